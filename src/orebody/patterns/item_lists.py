"""Cells that list several items: `tea, jam`, `tea|jam` or `['tea', 'jam']`."""

import polars as pl

_LIST_MARKS = ("\n", "\t", "|", ";", ",")
_WORD_MARKS = ("+", "/", "&", " ")  # These are also common within an item's name.
_BRACKETED = r"(?s)^\s*[\[{](.*)[\]}]\s*$"
_QUOTED = r"""(?s)^(?:"(.*)"|'(.*)')$"""
_ENTRY = r"""\s*(?:"[^"]*"|'[^']*'|[^,]+)"""


def find_item_separator(cells: pl.Series, one_row_each: bool) -> str:
    """The mark between the items in these cells, or "" if each cell is one item.

    Names hold such marks too. But in lists, what follows a mark is often first in another cell.
    Less is needed if the baskets have `one_row_each`, and would otherwise all be single items.
    """
    cells = cells.drop_nulls()
    if cells.str.contains(_BRACKETED).all() and cells.str.contains(",").any():
        return ","
    held = {mark: cells.str.contains(mark, literal=True).sum() for mark in _LIST_MARKS}
    for mark in (max(held, key=held.__getitem__), *(_WORD_MARKS if one_row_each else ())):
        if not cells.str.contains(mark, literal=True).any():
            continue
        lists = split_items(cells.unique(), mark)
        later = lists.list.slice(1).explode().drop_nulls()
        if 2 * later.is_in(lists.list.first().implode()).sum() > max(len(later), 2):
            return mark
        if one_row_each and mark in held:
            is_shared = lists.list.unique().explode().is_duplicated().any()
            if is_shared or 2 * held[mark] > max(len(cells), 2):
                return mark
    return ""


def split_items(cells: pl.Series, mark: str) -> pl.Series:
    """A list of each cell's items, without their outer spaces, brackets and quotes."""
    item = pl.element()
    lists = cells.str.split(mark).list.eval(item.str.strip_chars())
    if mark == "," and (inner := cells.str.extract(_BRACKETED)).count():
        unquoted = item.str.strip_chars().str.replace(_QUOTED, "${1}${2}").str.strip_chars()
        entries = inner.str.extract_all(_ENTRY).list.eval(unquoted)
        lists = entries.zip_with(inner.is_not_null(), lists)
    return lists.list.filter(item != "")
