"""Telling data that must be worked on in parts from data that fits."""

from orebody._base.errors import InputError
from orebody._base.files import is_glob
from orebody._base.parallel.memory import memory_budget

_WHOLE_SHARE = 4  # Data past the budget over this is streamed, as working on it takes more.


class InParts:
    """The base of tables that are never held whole."""


def is_dask(data: object) -> bool:
    """Whether `data` is a Dask array or frame."""
    return hasattr(type(data), "__dask_graph__")


def is_bag(data: object) -> bool:
    """Whether `data` is a Dask bag or series, whose entries may be lists."""
    return is_dask(data) and getattr(data, "ndim", 1) == 1


def most_whole_bytes() -> int:
    return memory_budget() // _WHOLE_SHARE


def refuse_parts(data: object, what: str, instead: str = "") -> None:
    """Refuse to gather a Dask collection or a glob for `what`, which needs every row at once."""
    if isinstance(data, InParts) or is_dask(data) or is_glob(data):
        raise InputError(
            f"{what} needs all the rows in memory at once, so it cannot run on data in parts. "
            f"{instead or 'Pass a sample that fits in memory.'}"
        )


def refuse_hierarchy(data: object) -> None:
    refuse_parts(
        data,
        "A hierarchy",
        "k-means, mixtures and k-medoids run in parts; or build the tree on a sample.",
    )
