"""`orebody sql`."""

import sys
from pathlib import Path
from typing import Annotated, Literal

from cyclopts import Parameter

from orebody._base.errors import InputError


def sql(
    model: Annotated[Path, Parameter(help="A segmentation or a regression, written by --save.")],
    /,
    table: str,
    *,
    dialect: Literal["postgres", "sqlite", "duckdb", "snowflake", "bigquery"] = "postgres",
    keep_rows: bool = False,
    out: Path | None = None,
) -> None:
    """Write a saved model, preparation included, as one SELECT that scores a database's table.

    Parameters
    ----------
    table
        The table or view to score, such as shop.customers.
    dialect
        The kind of database.
    keep_rows
        Allow the SQL to hold fitted rows, as that of k-medoids must.
    out
        Write the SQL to this file, and not to the terminal.
    """
    from orebody._base.files import replacing, writable_file
    from orebody._base.text import printable
    from orebody.workflow.saved import load

    if out is not None and writable_file(out, [model]).exists() and out.suffix.lower() != ".sql":
        raise InputError(f"Cannot write {out}: that would overwrite a file that is not .sql.")
    if not hasattr(loaded := load(model), "to_sql"):
        raise InputError(
            f"SQL cannot express a model of the kind {loaded.saved_kind!r}, only a segmentation or "
            "a regression. Use `orebody apply` for this one."
        )
    text = loaded.to_sql(table, dialect, keep_rows=keep_rows) + ";\n"
    if out is None:
        sys.stdout.write(printable(text) if sys.stdout.isatty() else text)
        return
    with replacing(out) as temporary:
        temporary.write_bytes(text.encode())
    print(printable(f"Wrote the SQL to {out}"), file=sys.stderr)
