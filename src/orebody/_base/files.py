"""Naming files, and writing one whole or not at all."""

import contextlib
import glob
import os
import re
import shutil
import uuid
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, TypeAlias

from orebody._base.errors import InputError

PathLike: TypeAlias = str | os.PathLike[str]

# The endings of each kind of file that is no table, and what its first bytes hold.
_OWN_FILES = {"model": ((".orebody",), b"model.json"), "report": ((".html", ".htm"), b"<html")}
_URL = re.compile(r"([A-Za-z][\w+]+)://")
_WEB_SCHEMES = ("http", "https", "ftp", "s3", "gs", "az", "file")

if TYPE_CHECKING:
    _SystemPath = Path
else:
    _SystemPath = type(Path())  # Before Python 3.12, Path itself cannot be extended.


class DatabaseUrl(_SystemPath):
    """A server's database. As a path it is only the database's name, so that it is safe to show."""

    url: str


def as_source(source: object) -> Path:
    """What a table is read from: a path, or a `DatabaseUrl`. `sqlite:///a.db` is a path."""
    if not isinstance(source, str) or not (found := _URL.match(source)):
        return source if isinstance(source, Path) else as_path(source)
    scheme, rest = found[1].lower().partition("+")[0], source[found.end() :]
    if scheme in ("sqlite", "duckdb"):
        return Path(rest.removeprefix("/"))
    if scheme in _WEB_SCHEMES:
        raise InputError(f"orebody fetches no {scheme}:// address. Name a file on this machine.")
    name = re.fullmatch(r"(?s)(?:.*@)?[^/@]*/([\w.-]+)(?:\?[^@]*)?", rest.partition("password=")[0])
    address = DatabaseUrl(f"{scheme}:{name[1] if name else ''}")
    address.url = source
    return address


def as_path(path: object) -> Path:
    """`path` as a `Path`, if it can name a file at all."""
    if not isinstance(path, str | os.PathLike):
        raise InputError(f"A file is named by text or a Path, not by {type(path).__name__}.")
    if isinstance(path, str) and _URL.match(path):  # It is not quoted: it may hold a password.
        raise InputError("A URL was given where a file is needed.")
    return Path(path)


def located(path: object) -> Path:
    """The path with its `~` spelt out. `~$book.xlsx` names no user, and stays as it is."""
    given = as_path(path)
    if "\0" in str(given):
        raise InputError(f"The path {str(path)!r} holds a NUL character, which no file's name has.")
    return Path(os.path.expanduser(given))  # noqa: PTH111


def is_standard_input(path: object) -> bool:
    return isinstance(path, str | os.PathLike) and os.fspath(path) == "-"


def file_name(path: PathLike) -> str:
    """What messages and reports call the file."""
    return "standard input" if is_standard_input(path) else as_source(path).name or str(path)


def is_glob(data: object) -> bool:
    """Whether `data` is a path with a wildcard, and not also the name of a file."""
    if not isinstance(data, str | os.PathLike) or _URL.match(os.fspath(data)):
        return False
    return any(mark in os.fspath(data) for mark in "*?[") and not os.path.lexists(data)


def expanded(pattern: PathLike) -> list[Path]:
    """A glob's paths or a folder's Parquet files, in order; any other path stands for itself."""
    path = located(as_source(pattern))
    if is_glob(path):
        return [Path(name) for name in sorted(glob.glob(str(path), recursive=True))]  # noqa: PTH207
    if not path.is_dir():
        return [path]
    if (path / "_delta_log").exists():
        raise InputError(f"{pattern} is a Delta table, whose files hold old rows too. Export it.")
    return sorted(  # Writers keep unfinished work under names that start with _ or a dot.
        file
        for file in path.rglob("*")
        if file.suffix.lower() in (".parquet", ".parq", ".pq")
        and file.is_file()
        and not any(name[0] in "._" for name in file.relative_to(path).parts)
    )


def input_files(source: PathLike) -> tuple[Path, ...]:
    """The files that are read for `source`. Standard input can be a file too."""
    files = [Path("/dev/stdin")] if is_standard_input(source) else expanded(source)
    return tuple(file.absolute() for file in files)


def is_same_file(a: PathLike, b: PathLike) -> bool:
    a, b = located(a), located(b)
    return a.samefile(b) if a.exists() and b.exists() else a.resolve() == b.resolve()


def writable_file(path: PathLike, inputs: Iterable[Path] = ()) -> Path:
    """The file that `path` leads to, if it may be written. Call this before the work starts."""
    given = as_path(path)
    try:
        target = located(given).resolve()
        if not target.parent.is_dir():
            cause = f"there is no folder {given.parent}"
        elif target.exists() and not target.is_file():
            cause = "it is a folder" if target.is_dir() else "it is not an ordinary file"
        elif target.exists() and any(is_same_file(target, file) for file in inputs):
            cause = "that would overwrite an input. Choose another name"
        elif not all(os.access(p, os.W_OK) for p in (target.parent, target) if p.exists()):
            cause = "permission denied"
        else:
            return target
    except (OSError, RuntimeError, ValueError) as error:  # Too long, a loop of links, a NUL.
        cause = str(getattr(error, "strerror", error))
    raise InputError(f"Cannot write {path}: {cause}.")


def check_replaceable(path: PathLike, kind: str) -> None:
    """Refuse to put a "model" or a "report" in the place of a file that could be a table."""
    endings, mark = _OWN_FILES[kind]
    target = writable_file(path)
    if target.exists() and target.suffix.lower() not in endings:
        with target.open("rb") as file:
            start = file.read(100)
        if mark not in start.lower() and re.search(rb"\W", start.strip()):  # Not just a word.
            raise InputError(
                f"Cannot write {path}: that would overwrite a file that is not a {kind}. "
                f"Choose another name, such as {as_path(path).stem}{endings[0]}."
            )


@contextlib.contextmanager
def replacing(path: PathLike) -> Iterator[Path]:
    """Yield a temporary path beside `path`, and rename it to `path` if the block succeeds."""
    target = writable_file(path)
    temporary = target.with_name(f".{uuid.uuid4().hex[:12]}{''.join(as_path(path).suffixes[-2:])}")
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
