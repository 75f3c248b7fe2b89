"""The exceptions and the warning. An argument of the wrong type or value raises `TypeError` or `ValueError`."""


class Error(Exception):
    """The base of every exception that nilas defines."""


class InvalidError(Error):
    """The request is wrong: bad SQL, an unknown name, a division by zero."""


class UnsupportedError(Error):
    """The SQL or the file is valid, but uses something that nilas does not offer."""


class DamagedError(Error):
    """A file breaks its format's rules."""


class StorageError(Error, OSError):
    """A file, an object store or a catalog cannot be read or written."""


class MemoryLimitError(Error):
    """The statement does not fit in the connection's memory limit."""


class ConflictError(Error):
    """Other writers kept changing what the statement read. It changed nothing, and can be run again."""


class UnknownOutcomeError(Error):
    """A commit was sent and may have taken effect. Look at the table before running the statement again."""


class StateError(Error):
    """The connection or result is closed, has already been read, or belongs to the parent of a forked process."""


class InternalError(Error):
    """A bug in nilas."""


class Notice(UserWarning):
    """Something to know that does not stop a statement, such as a stale version hint."""
