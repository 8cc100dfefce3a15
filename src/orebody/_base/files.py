"""Writing a file whole or not at all."""

import contextlib
import os
import shutil
import uuid
from collections.abc import Iterator
from pathlib import Path
from typing import TypeAlias

from orebody._base.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]


def as_path(path: object) -> Path:
    """`path` as a `Path`, if it can name a file at all."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A file is named by text or a Path, not by {type(path).__name__}.")
    return Path(path)


def located(path: object) -> Path:
    """The path with its `~` spelt out. `~$book.xlsx` names no user, and stays as it is."""
    given = as_path(path)
    if "\0" in str(given):
        raise InputError(f"The path {str(path)!r} holds a NUL character, which no file's name has.")
    return Path(os.path.expanduser(given))  # noqa: PTH111


def writable_file(path: PathLike) -> Path:
    """The file that `path` leads to, if it may be written. Call this before the work starts."""
    given = as_path(path)
    try:
        target = located(given).resolve()
        if not target.parent.is_dir():
            cause = f"there is no folder {given.parent}"
        elif target.exists() and not target.is_file():
            cause = "it is a folder" if target.is_dir() else "it is not an ordinary file"
        elif not all(os.access(p, os.W_OK) for p in (target.parent, target) if p.exists()):
            cause = "permission denied"
        else:
            return target
    except (OSError, RuntimeError, ValueError) as error:  # Too long, a loop of links, a NUL.
        cause = str(getattr(error, "strerror", error))
    raise InputError(f"Cannot write {path}: {cause}.")


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it to `path` if the block succeeds."""
    target = writable_file(path)
    temporary = target.with_name(f".{uuid.uuid4().hex[:12]}{''.join(target.suffixes[-2:])}")
    try:
        temporary.touch()
        if target.exists():
            shutil.copymode(target, temporary)
        yield temporary
        temporary.replace(target)
    except OSError as error:
        raise InputError(f"Cannot write {path}: {error.strerror or error}.") from error
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()
