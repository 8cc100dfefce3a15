"""Small operations on a column of cells that typing, matching and writing share."""

import polars as pl


def as_text(values: pl.Series) -> pl.Series:
    """Values as they would be typed: 17850.0 is `17850`, as a gap made pandas turn it to float."""
    if values.dtype.is_float():
        return values.fill_nan(None).cast(pl.String).str.strip_suffix(".0")
    return values.cast(pl.String)


def without_blanks(cells: pl.Series) -> pl.Series:
    """Text with null for each cell that is empty or all spaces."""
    blank = cells.str.strip_chars_start().str.len_bytes() == 0
    return cells.set(blank.fill_null(False), None) if blank.any() else cells
