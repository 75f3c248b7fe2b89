"""Other libraries, none of which nilas requires or imports before it has to."""

import importlib
import sys
from typing import Any


def is_a(value: object, module: str, name: str) -> bool:
    """Whether `value` is of that class. It cannot be if no one has imported the module."""
    kind = getattr(sys.modules.get(module), name, None)
    return kind is not None and isinstance(value, kind)


def need(module: str, purpose: str) -> Any:
    """Imports `module`, or says what it is needed for."""
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        if error.name != module:
            raise
        raise ModuleNotFoundError(f"{purpose} needs {module}: pip install {module}", name=module) from None
