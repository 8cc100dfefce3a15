"""Numbers as people type them: `1.234,5`, `$1,200`, `(30)`, `12 %`.

Plain numbers take one cast. Otherwise each digit is replaced by 9, which leaves a column with a
handful of shapes, such as `$9,999.99`, that are judged one by one.
"""

import re
from functools import lru_cache
from typing import NamedTuple

import polars as pl

from orebody._base.errors import InputError
from orebody.tables.cells import FEW_CELLS, any_match, first_true, sampled, without_nan
from orebody.tables.notes import Note
from orebody.tables.types.column_format import ColumnFormat, Context, Misfit, Typed, keep_as_text
from orebody.tables.types.missing import first_non_marker, is_marker

_CURRENCY = (
    r"(?:US|AU|CA|NZ|HK|[ACRS])?\$|[€£¥￥₹₩₽₺₪₫฿₴₦₱]|kr\.?|zł|Kč|Rs\.?"
    r"|(?:USD|EUR|GBP|JPY|CHF|CAD|AUD|NZD|CNY|INR|SEK|NOK|DKK|PLN|BRL|MXN|ZAR)(?= |$)"
)
# A single letter counts only after a space: `82494L` is a code.
UNIT = (
    rf"{_CURRENCY}|%|°[CF]?|[kcm]m|[km]g|ml|lbs?|oz|kWh|min|ms|pcs|years|yrs|days|hrs"
    r"|\b(?:[gmlLsh]|ft)"
)
_SHAPE = re.compile(
    rf"(?P<before>[(+-]? ?(?:(?P<prefix>{_CURRENCY}) ?)?[(+-]?)"
    r"(?P<body>[.,]?9(?:[9.,' ]*9)?\.?)(?P<exponent>[eE][+-]?9+)?"
    rf"(?P<after>[)-]? ?(?P<suffix>{UNIT})?[)-]?)"
)
_ACCOUNTING_ZERO = re.compile(rf"({_CURRENCY}) *-|- *({_CURRENCY})")  # `$ -`
_BODY_WITH_POINT = re.compile(
    r"(?:9+|9{1,3}(?:,999)+|9{1,2}(?:,99)+,999|9{1,3}(?: 999)+|9{1,3}(?:'999)+)(?:\.9*)?|\.9+"
)
_SWAP_MARKS = str.maketrans(".,", ",.")
_RESPELT = {
    **dict.fromkeys("\u00a0\u202f\u2009", " "),
    **dict(zip("−’０１２３４５６７８９．，－", "-'0123456789.,-", strict=True)),
}
_SHAPE_OF = str.maketrans(_RESPELT | dict.fromkeys("0123456789０１２３４５６７８９", "9"))
_INFINITIES = {"inf", "+inf", "-inf", "infinity", "+infinity", "-infinity"}
_CUSTOMARY_MARK = {",": ".", ";": ","}  # By separator.

_CODE = r"^\s*(?:[+-]?0[0-9]|\+[0-9 ]{8,}$)"  # A leading zero, or a telephone number.
_CODE_NAME = re.compile(
    r"(?i:code|zip|postal|phone|sku|isbn|plz|fips|icd|invoice|account)|I[dD]\b"
    r"|(?i:(?<![a-z])(?:id|no|nr|key|ref|order|item|house)(?![a-z]))"
)
_PADDED = r"^\s*[+-]?0[1-9][0-9]?\s*$"
_LETTERED = r"^\s*(?:[0-9]+E|[0-9]{2,}e)[0-9]+\s*$"  # No program writes an exponent so.
_EXACT = 2.0**53  # Floats hold every whole number below it.
_LONG = r"^\s*-?[0-9]{15,}[1-9]0*(?:\.0*)?\s*$"
_SHOWS_POINT = r"\.[0-9]{0,2}$|\.[0-9]{4}|[0-9]{4}\.|^[+-]?0?\.|\.[0-9]*[eE]"
_SHOWS_COMMA = r"^-?[0-9]+,(?:[0-9]{1,2}|[0-9]{4,})$"


class _Shape(NamedTuple):
    """What a number's shape says: the decimal marks it allows, its sign and its unit."""

    marks: str
    body: str = ""
    exponent: bool = False
    negative: bool = False
    unit: str | None = None


@lru_cache(maxsize=4096)
def _shape(text: str) -> _Shape | None:
    if zero := _ACCOUNTING_ZERO.fullmatch(text):
        return _Shape(".,", unit=zero[1] or zero[2])
    if len(text) > 400 or not (found := _SHAPE.fullmatch(text)):
        return None
    signs = re.sub(r"[^()+-]", "", found["before"] + "|" + found["after"])
    if signs not in ("", "+", "-", "()") or (found["prefix"] and found["suffix"]):
        return None
    body = found["body"]
    marks = "." * bool(_BODY_WITH_POINT.fullmatch(body))
    marks += "," * bool(_BODY_WITH_POINT.fullmatch(body.translate(_SWAP_MARKS)) and body[-1] != ".")
    if found["exponent"] and len(marks) == 2:
        marks = next((mark for mark in marks if mark in body), marks)
    unit = found["prefix"] or found["suffix"]
    is_negative = signs in ("-", "()")
    return _Shape(marks, body, bool(found["exponent"]), is_negative, unit) if marks else None


def decimal_marks(cell: str) -> str:
    """The decimal marks under which one cell is a number: ".", ",", both or neither."""
    shape = _shape(cell.translate(_SHAPE_OF).strip())
    if shape and (zero := re.match(r"[^0-9.,]*0([.,])[0-9]", cell)) and zero[1] in shape.marks:
        return zero[1]  # No number starts with a group of thousands that is 0.
    return shape.marks if shape else "." * (cell.strip().lower() in _INFINITIES)


def is_named_as_code(name: str) -> bool:
    """Whether a column's name speaks of codes, as `zip` and `CustomerID` do."""
    return bool(_CODE_NAME.search(name))


def zero_padded(cells: pl.Series) -> pl.Series:
    """The cells with a leading zero, and telephone numbers."""
    # Comparing is several times faster than searching. The colon follows the digit 9.
    if (low := (cells < "0:") & (cells != "0")).any():
        low &= (cells < "-") | (cells >= "00") | ((cells >= "-00") & (cells < "-0:"))
    return (few := cells.filter(low)).filter(few.str.contains(_CODE)) if low.any() else cells[:0]


def are_codes(padded: pl.Series, values: pl.Series) -> bool:
    """Whether a column's `zero_padded` cells make it one of codes, as `007` and `02134` do.

    An amount with decimals may be padded, and so may one small number in twenty: `09`.
    """
    if is_named_as_code(padded.name):
        return True
    if values.dtype.is_float() and padded.str.contains(r"[0-9][.,][0-9]").all():
        return False
    return len(padded) > (values.count() + 10) // 20 or not padded.str.contains(_PADDED).all()


def are_choice_lists(cells: pl.Series, separator: str | None = None) -> bool:
    """Whether the likes of `1,3` are the boxes ticked in a survey, rather than decimals.

    They then stand among single choices, repeat, and ascend. Two of these signs are enough where
    commas separate, since few such files have decimal commas.
    """
    few = [cell.strip() for cell in sampled(cells, 500) if cell and not is_marker(cell)]
    if not all(re.fullmatch(r"[1-9][0-9]?(,[1-9][0-9]?)?", cell) for cell in few):
        return False
    pairs = {tuple(map(int, cell.split(","))) for cell in few if "," in cell}
    if not {second for _, second in pairs} - {5} or any(a == b or max(a, b) > 20 for a, b in pairs):
        return False
    signs = [len(pairs) < len({*few}), len({*few}) < len(few), all(a < b for a, b in pairs)]
    return sum(signs) >= (2 if separator == "," else 3)


def are_rounded(cells: pl.Series, values: pl.Series) -> bool:
    """Whether floats would lose something of these cells, as of `12E3` or of twenty digits."""
    if values.dtype.is_integer():
        return False
    if not any_match(cells, "[.,]") and any_match(cells, _LETTERED):
        return True
    if all(isinstance(end, float) and abs(end) < _EXACT for end in (values.min(), values.max())):
        return False
    return not values.is_finite().any() or any_match(cells.filter(values.abs() >= _EXACT), _LONG)


def read_numbers(
    cells: pl.Series, context: Context, saved: ColumnFormat | None = None
) -> Typed | Misfit:
    """Text as Int64 if it is all whole numbers, or else as Float64, with null for markers."""
    head = cells.head(FEW_CELLS)
    if any_match(head, _SHOWS_COMMA) and not any_match(cells, r"\."):
        plain = _cast(cells.str.replace(",", ".", literal=True), pl.Float64)
        if isinstance(plain, pl.Series):
            return Typed(without_nan(plain), ColumnFormat("number", ","))
    pointed = any_match(head, _SHOWS_POINT)
    if not pointed and isinstance(whole := _cast(cells, pl.Int64), pl.Series):
        return Typed(whole, ColumnFormat("integer"))
    plain = _cast(cells, pl.Float64)
    if isinstance(plain, pl.Series):
        if pointed or any_match(cells, _SHOWS_POINT):
            return Typed(without_nan(plain), ColumnFormat("number", "."))
    elif not decimal_marks(cells[plain]):
        return Misfit(plain, "is not a number")
    return _read_by_shape(cells, context, saved or ColumnFormat())


def _cast(cells: pl.Series, dtype: type[pl.DataType]) -> pl.Series | int:
    """The cells if they are all markers or written as a program writes, or else the first other."""
    values = cells.cast(dtype, strict=False)
    if values.null_count() == cells.null_count():
        return values
    is_unread = values.is_null()
    first = first_non_marker(cells.filter(is_unread))
    return values if first is None else int(is_unread.arg_true()[first])


def _read_by_shape(cells: pl.Series, context: Context, saved: ColumnFormat) -> Typed | Misfit:
    text = cells
    if any_match(cells, f"[{''.join(_RESPELT)}]"):
        text = cells.str.replace_many(_RESPELT)
    text = text.str.strip_chars()
    outlines = text.str.replace_many(list("012345678"), ["9"] * 9)
    shapes: dict[int, _Shape] = {}  # By the first row that has each.
    firsts = outlines.arg_unique()
    for row, outline in zip(firsts, outlines.gather(firsts), strict=True):
        if is_marker(text[row]) or outline.lower() in _INFINITIES:
            continue
        if (shape := _shape(outline)) is None:
            return Misfit(row, "is not a number")
        shapes[row] = shape

    units = dict.fromkeys(shape.unit for shape in shapes.values() if shape.unit)
    unit = saved.unit or next(iter(units), None)
    for row, shape in shapes.items():
        if shape.unit not in (None, unit):
            return Misfit(row, f"is not in {unit}")
        if not shape.unit and not shape.body.isdecimal() and "%" in units:
            return Misfit(row, "could be a share or a percentage")
    mark, notes = _decimal_mark(text, shapes, context, saved)
    values = _values(text, outlines, shapes, mark or ".").alias(cells.name)
    # 5% is 0.05, as a workbook stores it, unless most numbers do without the sign.
    n_percentages = text.str.count_matches("%").sum() if "%" in units and not saved.unit else 0
    if 2 * n_percentages > (values != 0).sum():
        shifted = (values.cast(pl.String) + "e-2").cast(pl.Float64, strict=False)
        values, unit = shifted.fill_null(values / 100), None  # Dividing would round twice.
        notes += (f"In {cells.name!r}, percentages were read as shares: 5% is 0.05.",)
    kind = "integer" if values.dtype.is_integer() else "number"
    return Typed(values, ColumnFormat(kind, mark, unit=unit), notes)


def _values(
    text: pl.Series, outlines: pl.Series, shapes: dict[int, _Shape], mark: str
) -> pl.Series:
    units = sorted({shape.unit for shape in shapes.values() if shape.unit})
    around = "".join({*"".join(units), *"()+- "} - {"."})
    bare = text.str.replace_many(units, [""] * len(units)) if "." in "".join(units) else text
    bare = bare.str.strip_chars(around)
    for grouping in {*"".join(shape.body for shape in shapes.values())} - {"9", mark}:
        bare = bare.str.replace_all(grouping, "", literal=True)
    if mark == ",":
        bare = bare.str.replace(",", ".", literal=True)

    values = without_nan(bare.cast(pl.Float64, strict=False))
    if not any(shape.exponent or mark in shape.body for shape in shapes.values()):
        whole = bare.cast(pl.Int64, strict=False)
        values = whole if whole.null_count() == values.null_count() else values
    negative = [outlines[row] for row, shape in shapes.items() if shape.negative]
    values = (-values).zip_with(outlines.is_in(negative) | outlines.str.starts_with("-"), values)
    zeros = [outlines[row] for row, shape in shapes.items() if not shape.body]
    return values.set(outlines.is_in(zeros).fill_null(False), 0) if zeros else values


def _decimal_mark(
    text: pl.Series, shapes: dict[int, _Shape], context: Context, saved: ColumnFormat
) -> tuple[str | None, tuple[str, ...]]:
    """The column's decimal mark, or None if its values do not depend on one, and any note."""
    shown = {shape.marks: row for row, shape in reversed(shapes.items()) if len(shape.marks) == 1}
    doubtful = [row for row, s in shapes.items() if len(s.marks) == 2 and {*s.body} & {*".,"}]
    for mark in ".," if doubtful else "":
        # No number starts with a group of thousands that is 0.
        if (row := first_true(text.str.contains(f"^[^0-9.,]*0[{mark}][0-9]"))) is not None:
            shown.setdefault(mark, row)
    if len(shown) == 2:
        raise InputError(
            f"Column {text.name!r} has a decimal point in {context.cell(text, shown['.'])} and a "
            f"decimal comma in {context.cell(text, shown[','])}. Use one mark throughout, or "
            f"pass {keep_as_text(text.name)}."
        )
    if shown or not doubtful:
        return next(iter(shown), None), ()
    if context.options.decimal:
        return context.options.decimal, ()

    example, body = context.cell(text, doubtful[0]), shapes[doubtful[0]].body
    if (guess := _mark_from_outside(context, saved)) is None:
        raise InputError(
            f"In column {text.name!r}, the mark in {example} could set off decimals or thousands. "
            "Name the decimal mark: decimal='.' or decimal=',' (--decimal)."
        )
    note = Note(
        f"In {text.name!r}, a mark was taken to set off thousands; "
        "decimal= (--decimal) names the decimal mark."
    ).quoting([text[doubtful[0]]])
    return guess, () if guess in body or guess == saved.decimal else (note,)


def _mark_from_outside(context: Context, saved: ColumnFormat) -> str | None:
    """The decimal mark for a column of `1,234` or `1.234`, from the file or the saved format."""
    elsewhere = context.conventions().decimals
    if len(elsewhere) == 1:
        return next(iter(elsewhere))
    customary = _CUSTOMARY_MARK.get(context.separator or "")
    if saved.decimal:
        same_kind_of_file = context.separator == saved.separator
        return saved.decimal if same_kind_of_file or customary in (None, saved.decimal) else None
    return "." if context.separator in (",", " ", None) else None
