"""Files with one basket a line, read in parts that are cut between lines."""

import itertools
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import NamedTuple

import numpy as np
import polars as pl

from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody._base.files import PathLike
from orebody._base.parallel.threads import Job
from orebody.association.baskets.files import coded_cells, is_fimi, is_spaced, split_baskets
from orebody.association.baskets.layouts import is_basket_file
from orebody.distributed.data.table import leading_notes, matching_files
from orebody.distributed.jobs.patterns.baskets import BasketParts, tidy_baskets
from orebody.distributed.runtime.lazy import lazy_parts, part_bytes
from orebody.patterns.parts.lists import Lists, by_part, recoded
from orebody.patterns.vocabulary import Vocabulary
from orebody.tables.formats.content import is_packed
from orebody.tables.formats.delimited_parts import (
    is_plain_text,
    next_records,
    start_of,
    whole_lines,
)
from orebody.tables.formats.ragged import shown_separator
from orebody.tables.formats.text_file import as_utf8, read_text
from orebody.tables.options import ReadOptions


class _Lines(NamedTuple):
    """Some bytes of a file, or all of it, and what the file's first lines look like."""

    path: Path
    span: range | None
    looks_spaced: bool
    separator: str | None


class _Spellings(NamedTuple):
    texts: pl.Series
    repeats: Array
    notes: list[str]


def are_basket_files(pattern: PathLike, options: ReadOptions) -> bool:
    """`is_basket_file` for the largest of the files, which shows the most."""
    path = max(matching_files(pattern), key=lambda file: file.stat().st_size)
    return is_basket_file(path, options)


def baskets_of_files(pattern: PathLike, options: ReadOptions, exact_text: bool) -> BasketParts:
    """`Transactions.read` for a glob or a very large file."""
    job = Job("Reading baskets")
    cuts = lazy_parts(matching_files(pattern), job).collect(_cut, options, part_bytes())
    pieces = list(itertools.chain(*cuts))
    spaced = all(piece.looks_spaced for piece in pieces)
    shown = next((piece.separator for piece in pieces if piece.separator), ",")
    parts = lazy_parts(pieces, job).map(_read, spaced, shown, options).keep()
    texts, repeats, skipped = zip(*parts.collect(_spellings), strict=True)
    vocabulary, codes, merged = coded_cells(
        pl.concat(texts), spaced, exact_text, np.concatenate(repeats)
    )
    notes = leading_notes([*itertools.chain(*skipped)])
    coded = parts.map_each(recoded, by_part(codes, list(map(len, texts))))
    return tidy_baskets(coded, vocabulary, notes + merged)


def _cut(path: Path, options: ReadOptions, size: int) -> list[_Lines]:
    start = start_of(path)
    if (
        is_cut := path.stat().st_size > size
        and not is_packed(path)
        and is_plain_text(start, options)
    ):
        text = as_utf8(whole_lines(start), path.name, options.encoding)[0]
    else:
        text = read_text(path, options.encoding)
    separator = options.separator or shown_separator(text)
    spans = _spans(path, size, separator or ",") if is_cut else [None]
    return [_Lines(path, span, is_spaced(path, text, options), separator) for span in spans]


def _spans(path: Path, size: int, separator: str) -> Iterator[range]:
    offset = 0
    with path.open("rb") as file:
        while records := next_records(file, offset, size, separator.encode()):
            yield range(offset, offset := offset + len(records))


def _read(
    lines: _Lines, spaced: bool, separator: str, options: ReadOptions
) -> tuple[Lists, _Spellings]:
    path, span = lines.path, lines.span
    if span is None:
        text = read_text(path, options.encoding)
    else:
        with path.open("rb") as file:
            file.seek(span.start)
            text = as_utf8(file.read(len(span)), path.name, options.encoding)[0]
    if spaced and not is_fimi(path, text):
        raise InputError(
            f"{path.name} starts with items parted by spaces, but does not go on so. "
            "Name the separator (--separator)."
        )
    header = False if span is not None and span.start else options.header
    own_options = replace(options, separator=lines.separator or separator, header=header)
    offsets, items, notes = split_baskets(text, spaced, own_options)
    own, codes = Vocabulary.of_column(items)
    notes = [f"In {path.name}: {note}" for note in notes]
    return Lists(offsets, codes), _Spellings(own.labels, np.bincount(codes), notes)


def _spellings(part: tuple[Lists, _Spellings]) -> _Spellings:
    return part[1]
