"""A kernel and the types of its arguments as one line of text, for another process to compile."""

import ast
import pkgutil
from typing import Any

from numba import types


def as_request(module: str, name: str, arguments: Any) -> str:
    """Such as `orebody.patterns.grouping _count ['int32:1', 'int64']`."""
    return f"{module} {name} {[*map(_spelt, arguments)]}"


def parsed(request: str) -> tuple[Any, tuple[Any, ...]]:
    """The kernel, and the types of its arguments."""
    module, name, arguments = request.split(" ", 2)
    return pkgutil.resolve_name(f"{module}:{name}"), tuple(map(_read, ast.literal_eval(arguments)))


def _spelt(kind: Any) -> Any:
    if isinstance(kind, types.Array) and kind == types.Array(kind.dtype, kind.ndim, "C"):
        return f"{kind.dtype}:{kind.ndim}"
    if isinstance(kind, types.BaseNamedTuple):
        named = kind.instance_class
        return {f"{named.__module__}:{named.__qualname__}": [*map(_spelt, kind)]}
    return [*map(_spelt, kind)] if isinstance(kind, types.BaseTuple) else str(kind)


def _read(spelt: Any) -> Any:
    if isinstance(spelt, dict):
        ((name, fields),) = spelt.items()
        return types.BaseTuple.from_types([*map(_read, fields)], pkgutil.resolve_name(name))
    if isinstance(spelt, list):
        return types.BaseTuple.from_types([*map(_read, spelt)])
    name, _, ndim = spelt.partition(":")
    element = types.boolean if name == "bool" else getattr(types, name)
    return types.Array(element, int(ndim), "C") if ndim else element
