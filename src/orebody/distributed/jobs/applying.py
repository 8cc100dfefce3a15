"""`orebody apply` for baskets in parts: one pass for the summary, and one more to write."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import polars as pl

from orebody._base.errors import InputError
from orebody.association.baskets.files import read_basket_files
from orebody.association.baskets.transactions import Transactions
from orebody.distributed.data.part import TableFormat
from orebody.distributed.data.rows import PartitionedRows
from orebody.distributed.data.table import PartitionedTable, matching_files, open_parts
from orebody.distributed.runtime.lazy import LazyPartitions, part_bytes
from orebody.patterns.parts.shuffle import IdHash
from orebody.tables.cells import as_text
from orebody.tables.options import ReadOptions, WriteOptions
from orebody.tables.source import Source
from orebody.workflow.applying import TABLE_FORMS, Applied, Digest


def recommend_parts(
    rules: Any, file: Path, options: ReadOptions, top: int, n_jobs: int | None
) -> Applied:
    """Recommendations for each basket."""
    parts: Any
    files, notes = matching_files(file), []
    if rules.origin.form in TABLE_FORMS:
        table = open_parts(file, options, n_jobs)
        parts, notes = table.parts, table.notes
        if rules.origin.form == "long":
            parts = _by_basket(table, [table.resolve(name) for name in rules.origin.transaction])
    else:
        baskets = Transactions.from_parts(
            *read_basket_files(file, options, not rules.vocabulary.loose, parted=True)
        )
        parts, notes = baskets.each_part(), baskets.notes
    offers = parts.map(_offers, rules, top).keep()
    sizes, heights, own_notes = zip(*offers.collect(_extent), strict=True)
    if not (filled := np.flatnonzero(sizes).tolist()):
        raise InputError(f"{file.name} holds no basket.")
    frames = offers.map_each(_numbered, np.cumsum([0, *sizes[:-1]]).tolist()).only(filled)
    digest = Digest.merge(frames.collect(Digest.of, 0, "rules"), "rules")
    rows = PartitionedRows(
        frames, [heights[i] for i in filled], digest.shown, WriteOptions(tuple(files))
    )
    notes += list(dict.fromkeys(f"In one part: {note}" for own in own_notes for note in own))[:5]
    return Applied(rules, file.name, sum(sizes), digest, notes, lambda typed: rows)


def _by_basket(table: PartitionedTable, ids: list[str]) -> LazyPartitions[Source]:
    """The rows, regrouped so that no basket is split."""
    cells = table.outline.original()
    n_bytes = int(cells.estimated_size()) * table.height // max(1, cells.height)
    count = max(n_bytes // part_bytes() + 1, min(len(table.parts), 8))
    return table.parts.regroup(_dealt, count, ids, IdHash(count)).map(_joined, table.format)


def _dealt(part: Source, ids: list[str], hashing: IdHash) -> list[pl.DataFrame]:
    keys = pl.DataFrame([part.text(name).str.strip_chars() for name in ids])
    groups = hashing.groups(keys)
    return [part.original().filter(groups == group) for group in range(hashing.n_groups)]


def _joined(pieces: list[pl.DataFrame], settled: TableFormat) -> Source:
    return settled.source(pl.concat(pieces), "row {} of a group of baskets".format)


class _Offers(NamedTuple):
    frame: pl.DataFrame
    n_baskets: int = 0
    notes: Sequence[str] = ()
    is_numbered: bool = False  # Whether the baskets have no ids, and so count from 0.


def _offers(data: Any, rules: Any, top: int) -> _Offers:
    if isinstance(data, Source) and not data.height:
        return _Offers(pl.DataFrame())
    baskets = rules.baskets(data)
    frame = rules.recommendations(baskets, top)
    if baskets.ids is not None and not data.stored:  # Only some parts' ids may all be numbers.
        frame = frame.with_columns(as_text(frame[name]) for name in baskets.ids.columns)
    return _Offers(frame, len(baskets), baskets.notes, baskets.ids is None)


def _extent(offers: _Offers) -> tuple[int, int, Sequence[str]]:
    return offers.n_baskets, offers.frame.height, offers.notes


def _numbered(offers: _Offers, first: int) -> pl.DataFrame:
    frame = offers.frame
    return frame.with_columns(pl.col("basket") + first) if offers.is_numbered else frame
