"""From a path to bytes: unpacked, and within the limits that every reader keeps."""

import contextlib
import functools
import io
import lzma
import re
import sys
import zipfile
from collections.abc import Iterator
from pathlib import PurePosixPath
from typing import IO, Any

from polars.exceptions import PanicException
from zlib_ng import gzip_ng  # Twice as fast as the standard library's.

from orebody._base.errors import InputError, LimitError
from orebody._base.files import PathLike, file_name, is_standard_input, located
from orebody._base.parallel.memory import memory_budget, require_memory
from orebody._base.text import byte_size, counted, listed, shortened, suggestion

ZIP = b"PK\x03\x04"
_PACKING = re.compile(
    rb"(?P<gzip>\x1f\x8b)|(?P<bz2>BZh\d1AY)|(?P<xz>\xfd7zXZ)|(?P<zstd>\x28\xb5\x2f\xfd)"
    rb"|(?P<zip>PK\x03\x04|PK\x05\x06)"
)
# Zip files with one of these members are documents, which their own formats read or name.
_DOCUMENT_PARTS = {"[Content_Types].xml", "mimetype", "Index/Document.iwa", "model.json"}
_PAPERWORK = re.compile(
    r"(readme|licen[cs]e|index$|thumbs\.db|desktop\.ini).*|.*\.(md|pdf|docx?|html?|names)", re.I
)
_BLOCK_BYTES = 1 << 22
CELL_BYTES = 16  # What Polars takes for a cell of text, even an empty one.


def check_size(n_bytes: int, name: str, verb: str = "holds") -> None:
    """Refuse a file, or what it unpacks to, that leaves its cells too little memory."""
    if n_bytes > (most := memory_budget() // 2):
        raise LimitError(
            f"{name} {verb} more than {byte_size(most)}, the limit for one file: half of the "
            "memory budget, which OREBODY_MEMORY_MB sets. Raise that, or split the file."
        )


def check_cells(n_cells: int, name: str, cell_bytes: int = CELL_BYTES) -> None:
    """Refuse a table that is too large to hold, however few bytes describe it."""
    require_memory(cell_bytes * n_cells, f"Reading {name}", "Split the file.")


@contextlib.contextmanager
def reporting_damage(name: str, kind: str) -> Iterator[None]:
    """Name the file in whatever a library raises over it. Each has its own classes of error."""
    try:
        yield
    except (InputError, LimitError, MemoryError):
        raise
    except (Exception, PanicException) as error:
        raise InputError(
            f"{name} cannot be read as {kind} ({shortened(str(error), 100)}). It may be damaged "
            "or incomplete: save it again, or get a new copy."
        ) from error


def read_bytes(path: PathLike) -> bytes:
    """The content of a file or of standard input, unpacked."""
    name = file_name(path)
    with _opened(path) as file, _unpacking(file, name) as stream:
        if stream is not file:
            return _read_within_limit(stream, name, "unpacks to")
        check_size(size := file.seek(0, io.SEEK_END), name)
        file.seek(0)
        return file.read(size)


def read_start(path: PathLike, n_bytes: int) -> bytes:
    """The first `n_bytes` of `read_bytes`, and the rest of the line that they end in."""
    with _opened(path) as file, _unpacking(file, file_name(path)) as stream:
        return stream.read(n_bytes) + stream.readline(_BLOCK_BYTES)


def is_packed(path: PathLike) -> bool:
    """Whether the file's own bytes are compressed, so that no reader can seek in them."""
    with _opened(path) as file:
        return bool(_PACKING.match(file.read(8)))


@contextlib.contextmanager
def _opened(path: PathLike) -> Iterator[IO[bytes]]:
    """A stream that can seek. A pipe is read to its end first."""
    if is_standard_input(path):
        yield io.BytesIO(_standard_input(sys.stdin))
        return
    file = located(path)
    try:
        with file.open("rb") as stream:
            yield stream if stream.seekable() else io.BytesIO(_read_within_limit(stream, file.name))
    except IsADirectoryError:
        raise InputError(f"{path} is a folder; name a file in it.") from None
    except FileNotFoundError:
        nearby = [other.name for other in file.parent.glob("*")]
        raise InputError(f"There is no file {path}.{suggestion(file.name, nearby)}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None


@functools.lru_cache(1)
def _standard_input(stream: Any) -> bytes:
    """Kept, because a command may look at its input before it reads it."""
    if stream is None or stream.isatty():
        raise InputError("'-' reads standard input, and nothing is piped to it.")
    if not hasattr(stream, "buffer"):
        return stream.read().encode()
    return _read_within_limit(stream.buffer, "Standard input")


def _read_within_limit(stream: IO[bytes], name: str, verb: str = "holds") -> bytes:
    content = io.BytesIO()
    while block := stream.read(_BLOCK_BYTES):
        content.write(block)
        check_size(content.tell(), name, verb)
    return content.getvalue()


@contextlib.contextmanager
def _unpacking(file: IO[bytes], name: str) -> Iterator[Any]:
    """What `file` unpacks to, or `file` itself if it is not packed."""
    found = _PACKING.match(file.read(8))
    file.seek(0)
    if not (packing := found and found.lastgroup):
        yield file
        return
    with reporting_damage(name, "a workbook or zip file" if packing == "zip" else packing):
        if packing == "gzip":
            yield gzip_ng.GzipFile(fileobj=file)
        elif packing == "xz":
            with lzma.open(file) as stream:
                yield stream
        elif packing == "zip":
            yield _only_member(file, name)
        else:
            import pyarrow as pa

            yield io.BufferedReader(pa.CompressedInputStream(file, packing))


def _only_member(file: IO[bytes], name: str) -> IO[bytes]:
    """The one table of a zip archive, beside any README; or `file`, if it is a document."""
    archive = zipfile.ZipFile(file)
    if _DOCUMENT_PARTS.intersection(archive.namelist()):
        file.seek(0)
        return file
    paths = {PurePosixPath(m.filename): m for m in archive.infolist() if not m.is_dir()}
    shown = [path for path in paths if not path.name.startswith(".")]  # macOS adds `._name`.
    tables = [path for path in shown if not _PAPERWORK.fullmatch(path.name)] or shown
    if len(tables) != 1:
        raise InputError(
            f"{name} is a zip archive of {counted(len(tables), 'file')}"
            f"{': ' * bool(tables)}{listed(tables, 5)}. Unpack it, and name the table to read."
        )
    try:
        return archive.open(paths[tables[0]])
    except RuntimeError:  # Of which an unknown method of compression is a kind.
        raise InputError(
            f"{name} is a zip archive with a password or a rare compression. Unpack it first."
        ) from None
