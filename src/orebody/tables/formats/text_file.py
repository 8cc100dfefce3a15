"""From a path to UTF-8 bytes, within the limits on file, unpacked and line size."""

import codecs
import contextlib
import io
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
from zlib_ng import gzip_ng, zlib_ng  # Twice as fast as the standard library's.

from orebody._base.arrays import Array
from orebody._base.errors import InputError, LimitError
from orebody._base.files import PathLike, as_path, located
from orebody._base.parallel.memory import memory_budget
from orebody._base.text import byte_size, suggestion

MOST_LINE_BYTES = 64_000_000
LARGE_BYTES = 8_000_000  # With less, kernels would save less time than loading them takes.
_PIECE = 1 << 22
_CACHED = 1 << 16  # Bytes that stay in cache while they are checked.
_LINE_END = re.compile(rb"\r{0,2}\n|\r")
_FENCE = re.compile(rb"(`{3,}+|~{3,}+)[\w ]*+\r?\n")
GZIP = b"\x1f\x8b"
_DAMAGE: tuple[Any, ...] = (OSError, EOFError, zlib_ng.error)  # What unpacking can raise.


def most_bytes() -> int:
    """The limit on a file's size, packed or unpacked; its cells take as much memory again."""
    return memory_budget() // 2


def check_size(n_bytes: int, name: str, verb: str = "holds") -> None:
    """Refuse a file, or what it unpacks to, past `most_bytes`."""
    if n_bytes > (most := most_bytes()):
        raise LimitError(
            f"{name} {verb} more than {byte_size(most)}, the limit for one file: half of the "
            "memory budget, which OREBODY_MEMORY_MB sets. Raise that, or split the file."
        )


def read_bytes(path: PathLike) -> bytes:
    """The content of a file, unpacked if it is gzip."""
    name = as_path(path).name
    with _opened(path) as (stream, size):
        data = stream.read() if size else _drained(stream, name, "holds")  # A pipe.
    return _unpacked(data, name) if data.startswith(GZIP) else data


def read_array(path: PathLike) -> Array:
    """An ordinary file's bytes as they lie. NumPy's large pages fill several times faster."""
    with _opened(path) as (stream, _):
        return np.fromfile(stream, np.uint8)


@contextlib.contextmanager
def _opened(path: PathLike) -> Iterator[tuple[io.BufferedReader, int]]:
    """A file that is within the limit, and its size."""
    file = located(path)
    try:
        if file.is_dir():
            raise InputError(f"{path} is a folder; name a file in it.")
        check_size(size := file.stat().st_size, file.name)
        with file.open("rb") as stream:
            yield stream, size
    except FileNotFoundError:
        nearby = [other.name for other in file.parent.glob("*")]
        raise InputError(f"There is no file {path}.{suggestion(file.name, nearby)}") from None
    except OSError as error:
        raise InputError(f"Cannot read {path}: {error.strerror or error}.") from None


def unpacked_start(path: PathLike, n_bytes: int) -> bytes | None:
    """Whole lines up to about `n_bytes`, unpacked if the file is gzip.

    None if only the whole can be decoded, or if `read_bytes` has an error to report.
    """
    with contextlib.suppress(*_DAMAGE), located(path).open("rb") as file:
        stream = gzip_ng.GzipFile(fileobj=file) if file.peek().startswith(GZIP) else file
        start = stream.read(n_bytes) + stream.readline(MOST_LINE_BYTES)
        return start if start.endswith(b"\n") and b"\0" not in start else None
    return None


def large_start(path: PathLike) -> bytes | None:
    """The first lines of a file of `LARGE_BYTES` or more, if `as_utf8` would not alter them."""
    with contextlib.suppress(OSError):  # `read_bytes` reports it.
        if LARGE_BYTES <= (file := located(path)).stat().st_size <= most_bytes():
            with file.open("rb") as stream:
                start = stream.read(_CACHED) + stream.readline(MOST_LINE_BYTES)
            return start if _is_utf8(start) and _with_plain_lines(start) == start else None
    return None


def _drained(stream: io.BufferedIOBase, name: str, verb: str) -> bytes:
    content = io.BytesIO()
    while piece := stream.read(_PIECE):
        content.write(piece)
        check_size(content.tell(), name, verb)
    return content.getvalue()


def _unpacked(data: bytes, name: str) -> bytes:
    try:
        return _drained(gzip_ng.GzipFile(fileobj=io.BytesIO(data)), name, "unpacks to")
    except _DAMAGE as error:
        raise InputError(
            f"{name} is a damaged or incomplete gzip file ({error}). Get a new copy."
        ) from None


def read_text(path: PathLike, encoding: str | None = None) -> bytes:
    """A text file as UTF-8, with no byte-order mark and with lines that end in LF or CRLF."""
    return unfenced(as_utf8(read_bytes(path), Path(path).name, encoding)[0])


def unfenced(text: bytes, first_line: bytes = b"") -> bytes:
    """The text inside a Markdown code fence, if one encloses it; `first_line` replaces its top."""
    if opening := _FENCE.match(text):
        inside, _, closing = text[opening.end() :].rstrip().rpartition(b"\n")
        if closing.strip() == opening[1]:
            return first_line + inside + b"\n"
    return text


def as_utf8(data: bytes, name: str, encoding: str | None = None) -> tuple[bytes, list[str]]:
    """`read_text` for the content of the file called `name`, with a note on any guess."""
    notes = []
    if encoding is None and not _is_utf8(data):
        encoding = _guessed_encoding(data, name)
        if encoding == "cp1252":
            notes.append(
                f"{name} was read as Windows-1252. If its letters look wrong, name the encoding "
                "with encoding= (--encoding)."
            )
    if encoding is not None:
        data = _decoded(data, name, encoding)
    data = _with_plain_lines(data)
    _check_lines(data, name)
    return data, notes


def _with_plain_lines(data: bytes) -> bytes:
    if data.startswith(codecs.BOM_UTF8):  # Files that were joined each bring their own.
        data = data.removeprefix(codecs.BOM_UTF8).replace(b"\n" + codecs.BOM_UTF8, b"\n")
    first_end = _LINE_END.search(data, 0, MOST_LINE_BYTES)
    if first_end and first_end[0] == b"\r":  # As Excel for Mac saves.
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    elif first_end and first_end[0] == b"\r\r\n":  # As Python's csv module can write on Windows.
        data = data.replace(b"\r\r\n", b"\r\n")
    return data.removesuffix(b"\x1a")  # DOS ends a file so.


def _is_utf8(data: bytes) -> bool:
    """Whether the bytes can go on as they are, which spares large files two conversions."""
    if _is_binary(data):
        return False
    if data.isascii():
        return True
    decoder, view = codecs.getincrementaldecoder("utf-8")(), memoryview(data)
    try:
        for start in range(0, len(data), _CACHED):
            decoder.decode(view[start : start + _CACHED], final=start + _CACHED >= len(data))
    except UnicodeDecodeError:
        return False
    return True


def _is_binary(data: bytes) -> bool:
    head = data[:4096]
    return head.count(0) > 1 + len(head) // 5


def _guessed_encoding(data: bytes, name: str) -> str:
    from charset_normalizer import from_bytes

    match = from_bytes(data, cp_isolation=["utf_8", "utf_16", "cp1252"], threshold=1.0).best()
    if match is None or (_is_binary(data) and match.encoding != "utf_16"):
        raise InputError(
            f"{name} is not text in UTF-8, Windows-1252, or UTF-16 with a byte-order mark. If it "
            "is text, name its encoding, as in encoding='utf-16-le' (--encoding utf-16-le)."
        )
    return match.encoding


def _decoded(data: bytes, name: str, encoding: str) -> bytes:
    try:
        return data.decode(encoding).encode()
    except UnicodeError as error:
        line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
        raise InputError(
            f"Line {line:,} of {name} is not {encoding} text. Name another encoding."
        ) from None


def _check_lines(data: bytes, name: str) -> None:
    start = 0
    while len(data) - start > MOST_LINE_BYTES:
        end = data.rfind(b"\n", start, start + MOST_LINE_BYTES + 1)
        if end < 0:
            line = data.count(b"\n", 0, start) + 1
            raise LimitError(
                f"Line {line:,} of {name} is longer than {byte_size(MOST_LINE_BYTES)}, the limit "
                "for one line. Save the file with one record a line."
            )
        start = end + 1
