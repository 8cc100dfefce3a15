"""Files with one basket a line: FIMI, whose items are parted by spaces, and ragged CSV.

A large file is cut between lines. Each piece is coded by its own spellings, which are then merged.
"""

import itertools
import re
from dataclasses import replace
from operator import itemgetter
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.files import PathLike, file_name
from orebody._base.parallel.partitions import Partitions
from orebody._base.parallel.threads import Job
from orebody._base.text import counted, listed
from orebody.association.baskets.files.fimi import plain_baskets
from orebody.association.baskets.files.ragged import (
    has_row_ids,
    shown_separator,
    split_ragged,
    without_row_ids,
)
from orebody.distributed.data.inputs import in_parts
from orebody.distributed.data.table import leading_notes, matching_files
from orebody.distributed.runtime.lazy import lazy_parts, part_bytes
from orebody.patterns.item_lists import find_item_separator, split_items
from orebody.patterns.parts.lists import Lists, by_part, one_part
from orebody.patterns.parts.shuffle import with_one_type
from orebody.patterns.rows import coded_items, plain_integers
from orebody.patterns.vocabulary import Vocabulary
from orebody.tables.formats.delimited_parts import first_block, record_spans
from orebody.tables.formats.text_file import as_utf8, read_text
from orebody.tables.options import ReadOptions
from orebody.tables.types.missing import WAY_OUT, without_markers

HEAD_BYTES = 1 << 17  # The start of a file, from which its layout is worked out.

_SPACED_ENDINGS = {".dat", ".fimi"}
_SEPARATORS = b",;|"
_NUMBERS = b"0123456789 \t\r\n"
_SPMF_COMMENT = re.compile(rb"^[#%@].*\n?", re.MULTILINE)


class _Piece(NamedTuple):
    """A file's text, or where to find it, and what the file's first lines show."""

    path: PathLike
    content: bytes | range | None  # None is the whole file.
    looks_spaced: bool
    separator: str | None
    has_ids: bool = False
    item_separator: str = ""  # Where each line's items are listed in one cell.


class _Spellings(NamedTuple):
    labels: pl.DataFrame
    repeats: Array
    n_empty_lines: int
    notes: list[str]


def read_basket_files(
    path: PathLike,
    options: ReadOptions,
    exact_text: bool = False,
    row_ids: bool | None = None,
    parted: bool = False,
) -> tuple[Partitions[Lists], Vocabulary, list[str]]:
    """The baskets of a file or a glob, their items, and notes. A blank line is no basket."""
    options.refuse_sql("A file with a basket on each line")
    if parted or in_parts(path):
        job = Job("Reading baskets")
        cuts = lazy_parts(matching_files(path), job).collect(_cut, options, row_ids, part_bytes())
        pieces = list(itertools.chain(*cuts))
        parts: Partitions[_Piece] = lazy_parts(pieces, job)
    else:
        pieces = [_examine(path, read_text(path, options.encoding), options, row_ids)]
        parts = one_part(pieces[0])
    spaced = all(piece.looks_spaced for piece in pieces)
    separator = next((piece.separator for piece in pieces if piece.separator), ",")
    read = parts.map(_read, spaced, separator, options).keep()
    labels, repeats, n_empty, skipped = zip(*read.collect(itemgetter(1)), strict=True)

    items = pl.concat(with_one_type(labels)).to_series().rename("")
    if items.dtype == pl.String and (whole := plain_integers(items.str.strip_chars())) is not None:
        items = whole
    vocabulary, codes, merged = coded_items(items, exact_text or spaced, np.concatenate(repeats))
    notes = leading_notes(list(dict.fromkeys(itertools.chain(*skipped))))
    notes += [f"Skipped {counted(sum(n_empty), 'empty line')}."] if any(n_empty) else []
    tables = by_part(codes, list(map(len, repeats)))
    return read.map(itemgetter(0)).map_each(Lists.recoded, tables), vocabulary, notes + merged


def head_of(text: bytes) -> bytes:
    return text[: text.find(b"\n", HEAD_BYTES) + 1 or None]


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


def _examine(path: PathLike, text: bytes, options: ReadOptions, row_ids: bool | None) -> _Piece:
    if not options.header and options.separator is None and is_fimi(path, text):
        head = _without_spmf_comments(head_of(text))[0]
        if row_ids is None:  # A file that is named as FIMI holds nothing but items.
            row_ids = not has_fimi_name(path) and has_row_ids(_words(head))
        return _Piece(path, text, True, "\t" if b"\t" in head else None, row_ids)
    separator = options.separator or shown_separator(text)
    lines = split_ragged(head_of(text), replace(options, separator=separator))[0]
    has_ids = has_row_ids(lines) if row_ids is None else row_ids
    cells = lines.list.slice(int(has_ids))
    is_one_cell = options.separator is None and (cells.list.len() <= 1).all()
    mark = find_item_separator(cells.explode(), one_row_each=True) if is_one_cell else ""
    return _Piece(path, text, False, separator, has_ids, mark)


def _cut(path: Path, options: ReadOptions, row_ids: bool | None, size: int) -> list[_Piece]:
    if path.stat().st_size <= size or not (start := first_block(path, options.encoding)):
        whole = _examine(path, read_text(path, options.encoding), options, row_ids)
        return [whole._replace(content=None)]
    text = as_utf8(start, path.name, options.encoding)[0]
    first = _examine(path, text, options, row_ids)
    spans = record_spans(path, size, first.separator or ",")
    return [first._replace(content=span) for span, _ in spans]


def _read(
    piece: _Piece, spaced: bool, separator: str, options: ReadOptions
) -> tuple[Lists, _Spellings]:
    path, text = piece.path, piece.content
    if isinstance(text, range):
        options = replace(options, header=False) if text.start else options
        with Path(path).open("rb") as file:
            file.seek(text.start)
            text = as_utf8(file.read(len(text)), file_name(path), options.encoding)[0]
    elif text is None:
        text = read_text(path, options.encoding)
    notes: list[str] = []
    if spaced and not piece.has_ids and (plain := plain_baskets(text)):
        offsets, (own, codes) = plain[0], Vocabulary.of_integers(plain[1])
    else:
        options = replace(options, separator=piece.separator or separator)
        lines, notes = _split_lines(piece, text, spaced, options)
        offsets = np.append(0, np.cumsum(lines.list.len().to_numpy(), dtype=np.int64))
        own, codes = Vocabulary.of_column(lines.explode().drop_nulls())
    baskets = Lists(offsets[np.append(True, offsets[1:] > offsets[:-1])], codes)
    n_empty = len(offsets) - len(baskets.offsets)
    return baskets, _Spellings(own.labels.to_frame(), np.bincount(codes), n_empty, notes)


def _split_lines(
    piece: _Piece, text: bytes, spaced: bool, options: ReadOptions
) -> tuple[pl.Series, list[str]]:
    """The items of each line as they were typed, and notes on what was left out."""
    if not spaced:
        lines, notes = split_ragged(text, options)
    elif is_fimi(piece.path, text):
        text, notes = _without_spmf_comments(text)
        lines = _words(text)
    else:
        raise InputError(
            f"{file_name(piece.path)} starts with items parted by spaces, but does not go on so. "
            "Name its separator, as in separator=','."
        )
    if piece.has_ids:
        lines, more = without_row_ids(lines, may_have_header=options.header is None)
        notes += more
    if piece.item_separator:
        lines = split_items(lines.list.join(piece.item_separator), piece.item_separator)
        notes.append(f"Each line's one cell was split into items at {piece.item_separator!r}.")
    cells = lines.explode().drop_nulls().unique()
    is_marker = without_markers(cells.str.strip_chars(), options.missing).is_null()
    if markers := cells.filter(is_marker).to_list():
        lines = lines.list.filter(~pl.element().is_in(markers))
        notes.append(f"{listed(map(repr, sorted(markers)))} stood for no item. {WAY_OUT}")
    return lines, notes


def _words(text: bytes) -> pl.Series:
    lines = pl.Series([text.decode()]).str.strip_suffix("\n").str.split("\n")[0]
    lines = lines.head(len(lines) if text else 0).str.replace_all("\t", " ", literal=True)
    return lines.str.strip_chars().str.split(" ").list.filter(pl.element() != "")
