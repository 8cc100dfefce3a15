"""Telling data that must be worked on in parts from data that fits, and handing it over.

This is the one place where a lower layer calls up to `orebody.distributed`, and only on demand:
data in memory never imports Dask.
"""

import glob
import os
from pathlib import Path
from typing import Any

import numpy as np

from orebody._base.errors import InputError
from orebody._base.files import located
from orebody._base.parallel.memory import memory_budget

_WHOLE_SHARE = 4  # Data past the budget over this is streamed, as working on it takes more.
_MOST_PACKING = 100  # How many times larger than its file a table is thought able to be.


class InParts:
    """The base of tables that are never held whole."""


def is_dask(data: object) -> bool:
    """Whether `data` is a Dask array or frame."""
    return hasattr(type(data), "__dask_graph__")


def is_bag(data: object) -> bool:
    """Whether `data` is a Dask bag or series, whose entries may be lists."""
    return is_dask(data) and getattr(data, "ndim", 1) == 1


def is_glob(data: object) -> bool:
    """Whether `data` is a path with a wildcard, and not also the name of a file."""
    if not isinstance(data, str | os.PathLike):
        return False
    return any(mark in os.fspath(data) for mark in "*?[") and not os.path.lexists(data)


def expanded(pattern: str | os.PathLike[str]) -> list[Path]:
    """The paths that a glob matches, in order of name; any other path stands for itself."""
    path = located(pattern)
    if not is_glob(path):
        return [path]
    return [Path(name) for name in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207


def is_numbered(destination: str | os.PathLike[str]) -> bool:
    """Whether a name to write to has a `*`, which stands for each part's number."""
    return "*" in Path(destination).name


def most_whole_bytes() -> int:
    return memory_budget() // _WHOLE_SHARE


def in_parts(data: object) -> bool:
    """Whether `data` is a Dask collection, a glob, or a file or memory map too large to hold."""
    if type(data) is np.ndarray:
        return False
    if isinstance(data, np.memmap):
        return data.nbytes > most_whole_bytes()
    if isinstance(data, InParts) or is_dask(data) or is_glob(data):
        return True
    if not isinstance(data, str | os.PathLike) or not os.path.isfile(located(data)):  # noqa: PTH113
        return False
    path, most = located(data), most_whole_bytes()
    return _MOST_PACKING * path.stat().st_size > most and scaled().unpacked_size(path) > most


def scaled() -> Any:
    """The entry points for data in parts: `scaled().regress(table, ...)`."""
    from orebody.distributed import entry

    return entry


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
