"""SQL on Apache Iceberg tables, files and data frames.

The API is the names in `__all__`. Modules and members whose names start with one underscore are internal.

Example:
    >>> import nilas
    >>> db = nilas.connect()
    >>> db.register("orders", "examples/orders")
    >>> db.sql("SELECT count(*) FROM orders WHERE status = $1", ["paid"]).fetchall()
    [(116,)]
"""

from nilas._connection import Connection, connect
from nilas._errors import (
    ConflictError,
    DamagedError,
    Error,
    InternalError,
    InvalidError,
    MemoryLimitError,
    Notice,
    StateError,
    StorageError,
    UnknownOutcomeError,
    UnsupportedError,
)
from nilas._native import VERSION as _VERSION
from nilas._result import Result

__version__: str = _VERSION

__all__ = [
    "ConflictError",
    "Connection",
    "DamagedError",
    "Error",
    "InternalError",
    "InvalidError",
    "MemoryLimitError",
    "Notice",
    "Result",
    "StateError",
    "StorageError",
    "UnknownOutcomeError",
    "UnsupportedError",
    "connect",
]

# Tracebacks and pickles name a class by its module.
for _name in __all__:
    globals()[_name].__module__ = __name__
