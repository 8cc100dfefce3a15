"""Libraries that only some users need."""

import importlib
from typing import Any

from orebody._base.errors import InputError


def import_extra(module: str, extra: str, purpose: str) -> Any:
    """The module, or an error that says which extra `purpose` needs."""
    try:
        return importlib.import_module(module)
    except ImportError:
        raise InputError(f"{purpose} needs {module}: pip install 'orebody[{extra}]'") from None
