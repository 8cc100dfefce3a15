"""Showing centres and other parameters in a trace."""

from collections.abc import Mapping

from orebody._base.arrays import Array
from orebody._base.text import number
from orebody._base.trace import Trace


def point_text(values: Array) -> object:
    """A number as it is; a point or a matrix as text in brackets."""
    if values.ndim == 0:
        return values.item()
    parts = [number(v, 6) if values.ndim == 1 else point_text(v) for v in values[:8]]
    return f"({', '.join(map(str, parts))}{', ...' * (len(values) > 8)})"


def record_parameters(
    trace: Trace, title: str, text: str, parameters: Mapping[str, Array], always: bool = False
) -> None:
    rows = [
        (c, *map(point_text, own)) for c, own in enumerate(zip(*parameters.values(), strict=True))
    ]
    trace.add(title, text, ("cluster", *parameters), rows, always=always, **parameters)  # type: ignore[arg-type]
