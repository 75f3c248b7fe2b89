"""A statement's result, and the forms in which it can be read."""

from __future__ import annotations

from collections.abc import Iterator
from typing import TYPE_CHECKING, Any

from nilas import _display, _native
from nilas._libraries import need

if TYPE_CHECKING:
    import pandas
    import polars
    import pyarrow


class Result:
    """The rows of one statement, as a stream that can be read once. `Connection.sql` makes one.

    Showing a result uses up none of it, and `fetchone` one row. Every other way of reading takes all the remaining
    rows, and a later one raises `StateError`. Closing or dropping a result cancels its statement, and so does Ctrl-C.
    """

    def __init__(self, cursor: _native.Cursor) -> None:
        self._cursor = cursor

    @property
    def columns(self) -> list[str]:
        """The names of the columns. A name may occur twice."""
        return self._cursor.columns

    def fetchone(self) -> tuple[Any, ...] | None:
        """The next row as a tuple of Python objects, or `None` after the last."""
        return self._cursor.next_row()

    def fetchall(self) -> list[tuple[Any, ...]]:
        """The rows as tuples of Python objects."""
        return self._cursor.reader().all_rows()

    def batches(self) -> Iterator[pyarrow.RecordBatch]:
        """The rows as pyarrow batches, computed as they are asked for. Dropping the iterator cancels the statement."""
        open_stream = need("pyarrow", "batches()").RecordBatchReader.from_stream
        return (open_stream(batch).read_next_batch() for batch in iter(self._cursor.reader().next_batch, None))

    def to_arrow(self) -> pyarrow.Table:
        """The rows as a pyarrow table, without a copy."""
        return need("pyarrow", "to_arrow()").table(self._batches())

    def to_polars(self) -> polars.DataFrame:
        """The rows as a Polars frame. A second column `id` is named `id:1`."""
        frame: polars.DataFrame = need("polars", "to_polars()").DataFrame(self._distinctly_named().for_polars())
        return frame

    def to_pandas(self) -> pandas.DataFrame:
        """The rows as a pandas frame. A second column `id` is named `id:1`.

        A column of integers or booleans with a NULL gets a nullable type, such as `Int64`: a float would lose digits.
        """
        pd, pa = need("pandas", "to_pandas()"), need("pyarrow", "to_pandas()")
        table = pa.table(self._distinctly_named())
        # pandas holds a time of day as Python's own object, which has no nanoseconds.
        fields = [it.with_type(pa.time64("us")) if it.type == pa.time64("ns") else it for it in table.schema]
        frame = table.cast(pa.schema(fields), safe=False).to_pandas()
        for name, column in zip(table.column_names, table.columns, strict=True):
            if column.null_count and (pa.types.is_integer(column.type) or pa.types.is_boolean(column.type)):
                nullable = pd.array(pa.array([], column.type).to_numpy(zero_copy_only=False)).dtype
                frame[name] = column.to_pandas(types_mapper={column.type: nullable}.get)
        return frame

    def close(self) -> None:
        """Cancels the statement if it still runs, and frees its memory. Any thread may call this."""
        self._cursor.close()

    def __arrow_c_schema__(self) -> object:
        """The columns and their types, through the Arrow PyCapsule interface."""
        return self._cursor.schema_capsule()

    def __arrow_c_stream__(self, requested_schema: object | None = None) -> object:
        """The rows through the Arrow PyCapsule interface, in their own types whatever schema is requested."""
        return self._cursor.stream_capsule()

    def __enter__(self) -> Result:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return _display.text(self._cursor)

    def _repr_html_(self) -> str:
        return _display.html(self._cursor)

    def _batches(self) -> _native.Batches:
        return self._cursor.reader().all_batches()

    def _distinctly_named(self) -> _native.Batches:
        given, names = set(self.columns), dict[str, None]()
        for column in self.columns:
            name, repeat = column, 0
            while name in names or (repeat and name in given):
                repeat += 1
                name = f"{column}:{repeat}"
            names[name] = None
        return self._batches().renamed(list(names))
