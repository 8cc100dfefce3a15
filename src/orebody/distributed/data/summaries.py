"""Totals and averages in a text file that is cut into parts, which only the whole file can show."""

from functools import cache, partial

import numpy as np

from orebody._base.parallel.threads import Job
from orebody.distributed.runtime.lazy import lazy_parts
from orebody.tables.files import Piece
from orebody.tables.formats.delimited_parts import TextLines
from orebody.tables.layout.digest import Digest, digest, join_digests, may_hold_summaries
from orebody.tables.layout.summaries import find_summaries
from orebody.tables.options import ReadOptions
from orebody.tables.types.column_format import Context
from orebody.tables.types.kinds import find_conventions


def with_summaries_marked(pieces: list[Piece], options: ReadOptions, job: Job) -> list[Piece]:
    """One file's pieces, each of which now skips its summary rows."""
    texts = [piece.rows for piece in pieces if isinstance(piece.rows, TextLines)]
    if len(texts) < 2 or options.all_rows:
        return pieces
    parts = lazy_parts(texts, job)
    if not (digests := list(filter(None, parts.collect(_digest, options, False)))):
        return pieces
    if len(digests) < len(texts):
        digests = list(filter(None, parts.collect(_digest, options, True)))
    rows, marked = np.array(find_summaries(join_digests(digests)), np.int64), []
    for text, part in zip(texts, digests, strict=True):
        height = part.sizes.sum()
        extent = text.extent._replace(summaries=rows[rows < height].tolist())
        marked.append(Piece(text.path, text._replace(extent=extent)))
        rows = rows[rows >= height] - height
    return marked


def _digest(text: TextLines, options: ReadOptions, is_needed: bool) -> Digest | None:
    cells = text.read(options).cells
    conventions = cache(partial(find_conventions, cells))
    context = Context(options, text.head.dialect.separator, conventions=conventions)
    return digest(cells, context) if is_needed or may_hold_summaries(cells, context) else None
