"""From bytes to UTF-8 text, within the limit on a line's size."""

import codecs
import re

from orebody._base.errors import InputError, LimitError
from orebody._base.files import PathLike, file_name
from orebody._base.text import byte_size
from orebody.tables.formats.content import read_bytes

MOST_LINE_BYTES = 64_000_000
_LINE_END = re.compile(rb"\r{0,2}\n|\r")
_FENCE = re.compile(rb"(`{3,}+|~{3,}+)[\w ]*+\r?\n")


def read_text(path: PathLike, encoding: str | None = None) -> bytes:
    """A text file as UTF-8, with no byte-order mark and with lines that end in LF or CRLF."""
    return without_fence(as_utf8(read_bytes(path), file_name(path), encoding)[0])


def without_fence(text: bytes, first_line: bytes = b"") -> bytes:
    """The text inside a Markdown code fence, if one encloses it; `first_line` replaces its top."""
    if opening := _FENCE.match(text):
        inside, _, closing = text[opening.end() :].rstrip().rpartition(b"\n")
        if closing.strip() == opening[1]:
            return first_line + inside + b"\n"
    return text


def as_utf8(data: bytes, name: str, encoding: str | None = None) -> tuple[bytes, list[str]]:
    """`read_text` for the content of the file called `name`, with a note on any guess."""
    guess = None if encoding or _is_utf8(data) else _guessed_encoding(data, name)
    if encoding := encoding or guess:
        try:
            data = data.decode(encoding).encode()
        except UnicodeError as error:
            line = data.count(b"\n", 0, getattr(error, "start", 0)) + 1
            raise InputError(
                f"Line {line:,} of {name} is not {encoding} text. Name another encoding."
            ) from None
    _check_lines(data := _with_plain_lines(data), name)
    note = (
        f"{name} was read as Windows-1252. If its letters look wrong, name the encoding with "
        "encoding= (--encoding)."
    )
    return data, [note] * (guess == "cp1252")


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
    """Such bytes go on as they are: no guess may outvote valid UTF-8."""
    try:
        return not _is_binary(data) and (data.isascii() or bool(data.decode()))
    except UnicodeDecodeError:
        return False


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
