"""The row numbers, ids or item counts with which some files start each basket's line."""

import polars as pl

_FEWEST_LINES = 3
_MANY_LINES = 10  # Among fewer, numbered items differ from line to line by chance.


def has_row_ids(lines: pl.Series) -> bool:
    """Whether the first cells, under any header, count the items or label each line."""
    lines = lines.filter(lines.list.len() > 0)
    if len(lines) < _FEWEST_LINES or (lines.list.len() == 1).all():
        return False
    firsts, items = lines.slice(1).list.first().str.strip_chars(), lines.list.slice(1).slice(1)
    numbers, cells = firsts.cast(pl.Int64, strict=False), items.explode().drop_nulls()
    are_words = 2 * cells.str.contains(r"\d").sum() < len(cells)
    if not firsts.str.contains(r"\d").all() or not (are_words or len(lines) >= _MANY_LINES):
        return False
    if not numbers.has_nulls() and (
        (numbers == items.list.len()).all() or (numbers.diff() == 1).all()
    ):
        return numbers.n_unique() > 1
    return firsts.is_unique().all() and not firsts.is_in(cells.implode()).any()


def without_row_ids(lines: pl.Series, may_have_header: bool) -> tuple[pl.Series, list[str]]:
    """Each line's other cells. A first line that is unlike the rest, as `id,items`, is a header."""
    notes = [
        "Each line starts with a row number or an id, which is no item; row_ids=False keeps it."
    ]
    firsts, items = lines.list.first().drop_nulls(), lines.list.slice(1)
    if may_have_header and len(firsts) > 1 and len(lines[0]):
        shapes = firsts.head(1000).str.replace_all(r"\d+", "0")
        is_an_id = shapes[0] in shapes.slice(1) and firsts[0] != firsts[1]
        if not (is_an_id or items.slice(1).explode().is_in(items[0].implode()).any()):
            return items.slice(1), [*notes, "Skipped the header; header=False keeps it."]
    return items, notes
