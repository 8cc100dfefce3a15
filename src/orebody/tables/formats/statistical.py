"""The data files of SPSS, Stata, SAS and Weka."""

import io
import re
from collections.abc import Mapping
from typing import Any

import polars as pl

from orebody._base.extras import import_extra
from orebody._base.text import listed
from orebody.tables.formats.content import check_cells
from orebody.tables.formats.frames import stored_grid
from orebody.tables.layout.body import Grid
from orebody.tables.options import ReadOptions

_DECLARATION = re.compile(r"""^ *(@attribute|@relation)\s+('.*?'|".*?"|[^\s{]+)(.*)""", re.I | re.M)


def read_with_readstat(reader: str, data: bytes, name: str, options: ReadOptions) -> Grid:
    """The table that pyreadstat's function `reader` gives. Declared missing values are null."""
    readstat = import_extra("pyreadstat", "stats", f"{name} is an SPSS, Stata or SAS file, which")
    given = {"encoding": options.encoding} if options.encoding and reader != "read_por" else {}
    if reader == "read_xport" and len(data) % 80:  # It states no number of rows.
        raise EOFError("it ends within a record of 80 bytes")
    table, about = getattr(readstat, reader)(io.BytesIO(data), output_format="polars", **given)
    labels = about.variable_value_labels
    columns = [_labelled(_whole_as_integers(c), labels.get(c.name, {})) for c in table]
    named = [column.name for column in columns if column.dtype == pl.Enum]
    nominal = [name for name in named if about.variable_measure.get(name) != "ordinal"]
    columns = [c.cast(pl.Categorical) if c.name in nominal else c for c in columns]
    grid = stored_grid(pl.DataFrame(columns))
    note = f"The codes of {listed(map(repr, named))} were read as their value labels."
    return grid._replace(notes=grid.notes + (note,) * bool(named))


def _labelled(codes: pl.Series, labels: Mapping[Any, str]) -> pl.Series:
    """Categories if every code has its own label. A scale with only its ends named is numbers."""
    names = {code: labels.get(code, "") for code in codes.drop_nulls().unique().sort()}
    if not names or len(set(names.values()) - {""}) < len(names):
        return codes
    return codes.replace_strict(names, return_dtype=pl.Enum(names.values()))


def _whole_as_integers(values: pl.Series) -> pl.Series:
    """These formats store every number as a float."""
    if values.dtype.is_float() and (whole := values.cast(pl.Int64, strict=False)).equals(values):
        return whole
    return values


def read_arff(data: bytes, name: str, options: ReadOptions) -> Grid:
    """Weka's format, dense or sparse. Nominal attributes are categories, except for 0 and 1."""
    import arff

    text, n_declared = _DECLARATION.subn(_plain_declaration, data.decode())
    check_cells(n_declared * (text.count("\n") - n_declared), name)  # Sparse rows are filled in.
    relation = arff.loads(text)
    columns = []
    for position, (attribute, kind) in enumerate(relation["attributes"]):
        values = [row[position] for row in relation["data"]]
        is_text = isinstance(kind, list) or kind == "STRING"
        column = pl.Series(attribute, values, pl.String if is_text else pl.Float64)
        if isinstance(kind, list):
            column = column.cast(pl.Int64 if set(kind) <= {"0", "1"} else pl.Categorical)
        columns.append(_whole_as_integers(column))
    return stored_grid(pl.DataFrame(columns))


def _plain_declaration(found: re.Match[str]) -> str:
    """The library takes less freedom than Weka does, and no dates: jobs type those as text."""
    keyword, name, kind = found[1], found[2], found[3].strip()
    kind = "string" if kind.lower().startswith("date") else kind
    return f"{keyword} {name} {kind if keyword.lower() == '@attribute' else ''}"
