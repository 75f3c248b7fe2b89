"""A connection: its tables, and the start of each statement."""

from __future__ import annotations

import os
import threading
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import cast

from nilas import _native, _options, _parameters, _sources
from nilas._errors import Notice, StateError
from nilas._options import Properties
from nilas._result import Result
from nilas._sources import IcebergTable, Location, Source


def connect(
    *,
    threads: int | None = None,
    memory_limit: int | str | None = None,
    warehouse: str | os.PathLike[str] | None = None,
    catalogs: Mapping[str, Properties] | None = None,
    configured_catalogs: bool = True,
    storage: Properties | None = None,
    workers: str | Sequence[str] = (),
    worker_token: str | None = None,
    worker_ca: str | os.PathLike[str] | None = None,
) -> Connection:
    """Starts a connection, with its own tables, settings, cache and threads.

    Args:
        threads: How many threads run statements. The default is one for each core.
        memory_limit: What statements may hold together, in bytes or as text such as `"2G"`. The default is no limit.
        warehouse: A local folder of tables with its own catalog, which is named `nilas`.
        catalogs: Each catalog's properties by its name, as PyIceberg spells them.
        configured_catalogs: Whether to add the catalogs of `.pyiceberg.yaml` and the environment.
        storage: Properties for object stores, such as `s3.endpoint`, as PyIceberg spells them.
        workers: The `nilas worker` processes that run large queries, each `host:port`, or `https://host:port` for
            TLS. One string may list several, with commas between.
        worker_token: The token that they demand.
        worker_ca: A PEM file with the authorities that vouch for their certificates. The default is the system's.
    """
    session = _native.Session(
        None if threads is None else _options.count("threads", threads),
        None if memory_limit is None else _options.size("memory_limit", memory_limit),
        None if warehouse is None else _options.path(warehouse),
        {name: _options.properties(f"catalog {name!r}", given) for name, given in dict(catalogs or {}).items()},
        configured_catalogs,
        _options.properties("storage", storage or {}),
        workers.split(",") if isinstance(workers, str) else list(workers),
        worker_token,
        None if worker_ca is None else Path(worker_ca).read_bytes(),
    )
    return Connection(session)


@dataclass
class _Followed:
    """A PyIceberg table, and where it was when the engine last heard of it."""

    table: IcebergTable
    storage: dict[str, str] = field(repr=False)
    location: Location
    engine_path: str | None


class Connection:
    """Tables, views and settings, and the statements that use them. `connect` makes one.

    Several threads may use a connection at once.
    """

    def __init__(self, session: _native.Session) -> None:
        self._session: _native.Session | None = session
        self._followed: dict[str, _Followed] = {}
        # Keeps `_followed` in step with the engine's names.
        self._naming = threading.RLock()

    def register(self, name: str, source: Source, *, storage: Properties | None = None) -> None:
        """Gives `name` to a table, in place of whatever had that name.

        Args:
            name: The table's name in SQL.
            source: A path or URL, which each statement reads as it stands then. Or a PyIceberg table, which each
                statement reads at the snapshot that the object has then. Or rows, which are taken now: a pandas or
                Polars frame, or any object with `__arrow_c_stream__`, such as a pyarrow table.
            storage: Properties for the object store that holds this table, over those of the connection.
        """
        session = self._open()
        properties = _options.properties("storage", storage or {})
        if _sources.is_iceberg_table(source):
            with self._naming:
                self._follow(session, name, cast(IcebergTable, source), properties)
        elif isinstance(source, str | os.PathLike):
            with self._naming:
                session.register_path(name, _options.path(source), properties)
                self._followed.pop(name, None)
        elif properties:
            raise ValueError("storage applies only to a path or a PyIceberg table")
        else:
            # A result is read directly, so that its errors keep their types.
            rows = source._batches() if isinstance(source, Result) else _native.read_stream(_sources.stream(source))
            with self._naming:
                session.register_batches(name, rows)
                self._followed.pop(name, None)
        _warn(session)

    def unregister(self, name: str) -> bool:
        """Forgets a table or view, and returns whether there was one. No file is touched."""
        session = self._open()
        with self._naming:
            self._followed.pop(name, None)
            return session.unregister(name)

    def sql(self, statement: str, parameters: Sequence[object] | None = None) -> Result:
        """Starts one statement. One that returns no rows has taken effect when this returns.

        Args:
            statement: The SQL, with `$1`, `$2` or `?` where parameters go.
            parameters: The values for those places. They are bound as values, and never become SQL text.

        Raises:
            Error: If the statement cannot be planned. An error in its rows is raised when they are read.
        """
        session = self._open()
        bound = _parameters.bind(() if parameters is None else parameters)
        if self._followed:
            self._catch_up(session)
        try:
            return Result(session.sql(statement, bound))
        finally:
            _warn(session)

    def close(self) -> None:
        """Lets go of the tables and threads. Results that are still open can be read to their end."""
        self._session = None
        self._followed = {}

    def __enter__(self) -> Connection:
        return self

    def __exit__(self, *exception: object) -> None:
        self.close()

    def __repr__(self) -> str:
        return "<nilas.Connection, closed>" if self._session is None else "<nilas.Connection>"

    def _open(self) -> _native.Session:
        session = self._session
        if session is None:
            raise StateError("this connection is closed")
        # Before any lock is taken: in a fork, its holder may be gone.
        session.check()
        return session

    def _follow(self, session: _native.Session, name: str, table: IcebergTable, storage: dict[str, str]) -> None:
        location = _sources.locate(table, storage)
        session.register_path(name, location.path, location.storage)
        self._followed[name] = _Followed(table, storage, location, session.path_of(name))

    def _catch_up(self, session: _native.Session) -> None:
        """Registers anew each PyIceberg table that has moved on, unless SQL has dropped or replaced its name."""
        with self._naming:
            for name, followed in list(self._followed.items()):
                if _sources.locate(followed.table, followed.storage) == followed.location:
                    continue
                if session.path_of(name) == followed.engine_path:
                    self._follow(session, name, followed.table, followed.storage)
                else:
                    self._followed.pop(name, None)


def _warn(session: _native.Session) -> None:
    for notice in session.take_notices():
        warnings.warn(notice, Notice, stacklevel=3)
