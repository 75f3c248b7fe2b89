"""What can be registered as a table, and how each kind is read."""

from __future__ import annotations

import os
from dataclasses import dataclass, field
from typing import Any, Protocol

from nilas import _options
from nilas._libraries import is_a, need


class ArrowStream(Protocol):
    """A table that speaks the Arrow PyCapsule interface."""

    def __arrow_c_stream__(self, requested_schema: Any = None) -> object: ...


class LazyFrame(Protocol):
    """A Polars `LazyFrame`."""

    def collect(self) -> Any: ...


class IcebergTable(Protocol):
    """A PyIceberg `Table`."""

    @property
    def metadata_location(self) -> str: ...

    @property
    def io(self) -> Any: ...


Source = str | os.PathLike[str] | IcebergTable | ArrowStream | LazyFrame


@dataclass(frozen=True)
class Location:
    """Where a table is, and how to reach it."""

    path: str
    storage: dict[str, str] = field(repr=False)


def is_iceberg_table(source: object) -> bool:
    """Whether `source` is a PyIceberg table."""
    return is_a(source, "pyiceberg.table", "Table")


def locate(table: IcebergTable, storage: dict[str, str]) -> Location:
    """The metadata file that `table` is at now, with its own storage properties under those of `storage`."""
    if not table.metadata_location:
        raise ValueError("the PyIceberg table has no metadata file yet: commit it first")
    # A catalog also leaves objects there, such as its login.
    plain = {key: value for key, value in table.io.properties.items() if isinstance(value, str | int | float)}
    return Location(table.metadata_location, _options.properties("the table's storage", plain) | storage)


def stream(source: Any) -> ArrowStream:
    """The rows of an object in memory."""
    if is_a(source, "pandas", "DataFrame"):
        return _pandas_rows(source)
    if is_a(source, "polars", "LazyFrame"):
        source = source.collect()
    if is_a(source, "polars", "DataFrame"):
        return _polars_rows(source)
    if not hasattr(source, "__arrow_c_stream__"):
        raise TypeError(
            f"cannot register a {type(source).__name__}: give a path, a PyIceberg table, a pandas or Polars frame, "
            "or an object with __arrow_c_stream__"
        )
    rows: ArrowStream = source
    return rows


def _polars_rows(frame: Any) -> ArrowStream:
    polars = need("polars", "reading a Polars frame")
    for name, kind in frame.schema.items():
        # Polars would export the objects' addresses.
        if kind == polars.Object:
            raise TypeError(f"column {name!r} holds Python objects, which have no SQL type")
    rows: ArrowStream = polars.DataFrame([column.cast(_without_null(polars, column.dtype)) for column in frame])
    return rows


def _without_null(polars: Any, kind: Any) -> Any:
    """`kind` with text in place of Polars' type `Null`, which it exports with a buffer that Arrow's reader refuses."""
    if isinstance(kind, polars.List):
        return polars.List(_without_null(polars, kind.inner))
    if isinstance(kind, polars.Array):
        return polars.Array(_without_null(polars, kind.inner), kind.size)
    if isinstance(kind, polars.Struct):
        return polars.Struct({member.name: _without_null(polars, member.dtype) for member in kind.fields})
    return polars.String if kind == polars.Null else kind


def _pandas_rows(frame: Any) -> ArrowStream:
    pyarrow = need("pyarrow", "reading a pandas frame")
    named_index = any(name is not None for name in frame.index.names)
    # Arrow would share NumPy's buffers, which pandas changes in place.
    rows: ArrowStream = pyarrow.Table.from_pandas(frame.copy(), preserve_index=named_index).replace_schema_metadata()
    return rows
