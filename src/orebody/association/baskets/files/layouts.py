"""Working out how a file holds its baskets, for users who have not said."""

from collections import defaultdict
from pathlib import Path

import polars as pl
import polars.selectors as cs

from orebody._base.errors import InputError
from orebody.association.baskets.files.ragged import split_ragged
from orebody.association.baskets.files.read import HEAD_BYTES, has_fimi_name, head_of, is_fimi
from orebody.association.baskets.onehot import PRESENT, flag_words
from orebody.columns.likely_columns import LikelyColumns, is_named_for, likely_columns
from orebody.patterns.item_lists import find_item_separator
from orebody.patterns.rows import HEAD_ROWS, run_starts
from orebody.tables.cells import as_text, without_blanks
from orebody.tables.formats.content import read_bytes, read_start
from orebody.tables.formats.registry import DELIMITED, sniff
from orebody.tables.formats.text_file import as_utf8, without_fence
from orebody.tables.options import ReadOptions
from orebody.tables.source import Source

_FEW_COLUMNS = 3
_MOST_CATEGORIES = 20
_BITS = ["0", "1", "0.0", "1.0", "true", "false"]


def is_basket_file(path: Path, options: ReadOptions) -> bool:
    """Whether a file has one basket a line, rather than columns."""
    if has_fimi_name(path):
        return True
    if options.header is not None or options.sheet is not None or options.types or path.is_dir():
        return False
    if path.exists() and not path.is_file():
        raise InputError(f"{path} can be read only once, so say what it holds with --layout.")
    data = read_start(path, HEAD_BYTES)
    if not data or sniff(data, path.name) is not DELIMITED:
        return False
    if b"\0" in data or not data.endswith(b"\n"):  # Only the whole can be decoded.
        data = read_bytes(path)
    text = without_fence(as_utf8(data, path.name, options.encoding)[0])
    head = head_of(text)
    return is_fimi(path, head) or _lines_are_baskets(split_ragged(head, options)[0], path.name)


def _lines_are_baskets(cells: pl.Series, name: str) -> bool:
    """Baskets have no header, seldom repeat an item, and put an item in any position."""
    lines = [[cell.strip().lower() for cell in line] for line in cells.to_list() if line]
    if len(lines) < 2:
        return True
    first, rest = lines[0], lines[1:]
    measured = cells.explode().str.contains(r"^\s*-?\d+[.,]\d+\s*$").sum() >= len(rest) / 2
    if measured or sum(len(set(line)) < len(line) for line in rest) > len(rest) / 2:
        return False
    positions = defaultdict(set)
    for line in rest:
        for position, cell in enumerate(line):
            positions[cell].add(position)
    recurs = 2 * sum(cell in positions for cell in first) >= len(first)
    for position, cell in enumerate(first):
        positions[cell].add(position)
    wandering = sum(len(positions[cell]) > 1 for line in rest for cell in line)
    if not recurs:
        return max(map(len, rest)) > len(first) and 2 * wandering > sum(map(len, rest))
    if not wandering and set(map(len, rest)) == {len(first)} != {1}:
        raise InputError(
            f"{name} has no header, and could hold one basket a line or a table. Add --layout "
            "baskets, or --header none for a table."
        )
    return True


def likely_order_columns(source: Source) -> LikelyColumns:
    """As `likely_columns`, but two columns are an id and an item, whatever they are called."""
    likely = likely_columns(source)
    if not is_named_for(likely.transaction or "", "transaction") and (pair := _order_lines(source)):
        return likely._replace(transaction=pair[0], item=pair[1], time=None)
    if len(source.names) == 2 and not (likely.transaction and likely.item):
        return likely._replace(transaction=source.names[0], item=source.names[1], quantity=None)
    return likely


def _order_lines(source: Source) -> tuple[str, str] | None:
    """The id and the item, if some column is filled on just the first line of each id."""
    head = source.original().head(HEAD_ROWS).select(~cs.nested())
    head = pl.DataFrame([without_blanks(as_text(column)) for column in head])
    firsts = {tuple(c.is_not_null().arg_true()) for c in head if c.null_count() > _FEW_COLUMNS}
    full = [column for column in head if firsts and not column.has_nulls()]
    for ids in full:
        starts = run_starts(ids.to_frame())
        if len(starts) == ids.n_unique() > _FEW_COLUMNS and tuple(starts) in firsts:
            words = (column for column in full if not column.str.contains(r"^\W*\d").all())
            items = [c for c in words if len(c.rle()) > len(starts) and c.is_duplicated().any()]
            return (ids.name, max(items, key=pl.Series.n_unique).name) if items else None
    return None


def likely_basket_id(likely: LikelyColumns) -> str | None:
    """The columns for `--transaction`: a person's basket is what they bought at one time."""
    if likely.transaction and likely.time and not is_named_for(likely.transaction, "transaction"):
        return f"{likely.transaction},{likely.time}"
    return likely.transaction


def table_layout(source: Source, ids: list[str], group: str | None = None) -> tuple[str, list[str]]:
    """Whether a table is "onehot", "long" or an ordinary "table", and its columns of ids."""
    ids = list(map(source.resolve, ids))
    taken = [*ids, *source.resolve_all(group)]
    others = (name for name in source.names if name not in taken and not _is_flag(source, name))
    other, another = next(others, None), next(others, None)
    if other is None:
        return "onehot", ids
    is_id = another is None and not ids and len(source.names) > 2 and _variety(source, other) == 1
    if is_id and other == source.names[0]:
        return "onehot", [other]
    return ("long", ids) if ids or _is_order_file(source) else ("table", [])


def _is_order_file(source: Source) -> bool:
    """Whether a column that is named like a basket's id, or has many values, and an item recur."""
    likely = likely_order_columns(source)
    if likely.transaction is None or likely.item is None:
        return False
    if max(_variety(source, likely.transaction), _variety(source, likely.item)) >= 0.9:
        items = source.text(likely.item).head(HEAD_ROWS)
        may_list = len(source.names) == 2 or is_named_for(likely.item, "item")
        return may_list and bool(find_item_separator(items, one_row_each=False))
    if _order_lines(source):
        return True
    is_named = is_named_for(likely.transaction, "transaction", "sequence")
    if len(source.names) > _FEW_COLUMNS:  # Among many columns, some will recur by chance.
        return is_named and is_named_for(likely.item, "item")
    ids = source.text(likely.transaction)
    comes_in_runs = (ids == ids.shift()).sum() > len(ids) / 3
    has_text_items = source.text(likely.item).cast(pl.Float64, strict=False).is_null().all()
    return is_named or (ids.n_unique() > _MOST_CATEGORIES and (comes_in_runs or has_text_items))


def _is_flag(source: Source, name: str) -> bool:
    """Whether a column holds 0 and 1, True and False, or ticks. Yes and no are categories."""
    words = flag_words(source.text(name).unique()).drop_nulls()
    return words.is_in(_BITS).all() or words.is_in(PRESENT).all()


def _variety(source: Source, name: str) -> float:
    """The share of a column's values that are distinct."""
    values = source.text(name)
    return values.n_unique() / max(len(values), 1)
