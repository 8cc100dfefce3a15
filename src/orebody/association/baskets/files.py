"""Files with one basket a line: FIMI, whose items are parted by spaces, and ragged CSV."""

import re
from pathlib import Path

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.files import PathLike
from orebody._base.text import counted
from orebody.association.baskets.fimi import plain_baskets
from orebody.patterns.rows import coded_items, plain_integers
from orebody.patterns.vocabulary import Vocabulary
from orebody.tables.formats.ragged import split_ragged
from orebody.tables.formats.text_file import read_text
from orebody.tables.options import ReadOptions

_SPACED_ENDINGS = {".dat", ".fimi"}
_SEPARATORS = b",;|"
_NUMBERS = b"0123456789 \t\r\n"
_SPMF_COMMENT = re.compile(rb"^[#%@].*\n?", re.MULTILINE)


def has_fimi_name(path: PathLike) -> bool:
    return Path(str(path).lower().removesuffix(".gz")).suffix in _SPACED_ENDINGS


def is_fimi(path: PathLike, text: bytes) -> bool:
    """Whether spaces part the items: the file holds only numbers, or is a .dat with no commas."""
    text = _without_spmf_comments(text)[0]
    if has_fimi_name(path):
        return not any(separator in text for separator in _SEPARATORS)
    return not text.translate(None, _NUMBERS)


def _without_spmf_comments(text: bytes) -> tuple[bytes, list[str]]:
    """SPMF's comments and item names go only from among numbers: `#sale` can be an item."""
    if b"#" in text or b"%" in text or b"@" in text:
        rest, n_lines = _SPMF_COMMENT.subn(b"", text)
        if rest.strip() and not rest.translate(None, _NUMBERS):
            return rest, [f"Skipped {counted(n_lines, 'line')} starting with #, % or @."]
    return text, []


def read_baskets(
    path: PathLike, options: ReadOptions, exact_text: bool = False
) -> tuple[Array, Array, Vocabulary, list[str]]:
    """Offsets, codes, their vocabulary and notes. In FIMI, a blank line is an empty basket."""
    text = read_text(path, options.encoding)
    spaced = is_spaced(path, text, options)
    if spaced and (plain := plain_baskets(text)):
        vocabulary, codes = Vocabulary.of_integers(plain[1])
        return plain[0], codes, vocabulary, []
    offsets, items, skipped = split_baskets(text, spaced, options)
    vocabulary, codes, notes = coded_cells(items, spaced, exact_text)
    return offsets, codes, vocabulary, skipped + notes


def is_spaced(path: PathLike, text: bytes, options: ReadOptions) -> bool:
    return not options.header and options.separator is None and is_fimi(path, text)


def split_baskets(
    text: bytes, spaced: bool, options: ReadOptions
) -> tuple[Array, pl.Series, list[str]]:
    """Offsets, the items as they were typed, and notes on lines left out."""
    if spaced:
        text, skipped = _without_spmf_comments(text)
        cells = _words(text)
    else:
        cells, skipped = split_ragged(text, options)
    offsets = np.append(0, np.cumsum(cells.list.len().to_numpy(), dtype=np.int64))
    return offsets, cells.explode().drop_nulls().rename(""), skipped


def coded_cells(
    items: pl.Series, spaced: bool, exact_text: bool, repeats: Array | None = None
) -> tuple[Vocabulary, Array, list[str]]:
    """`coded_items` for the items of `split_baskets`."""
    if (numbers := plain_integers(items if spaced else items.str.strip_chars())) is not None:
        items = numbers
    return coded_items(items, exact_text or spaced, repeats)


def _words(text: bytes) -> pl.Series:
    lines = pl.Series([text.decode()]).str.strip_suffix("\n").str.split("\n")[0]
    lines = lines.head(len(lines) if text else 0).str.replace_all("\t", " ", literal=True)
    return lines.str.strip_chars().str.split(" ").list.filter(pl.element() != "")
