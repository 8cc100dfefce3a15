"""What segmentations and regressions both offer for later tables."""

import pkgutil
from collections.abc import Sequence

from orebody._base.checks import flag
from orebody._base.saveable import Saveable
from orebody.workflow.check.checkable import Checkable


class Reusable(Checkable, Saveable):
    """A model that `orebody.workflow.sql.<saved_kind>.write_sql` can write."""

    def to_sql(
        self, table: str | Sequence[str], dialect: str = "postgres", *, keep_rows: bool = False
    ) -> str:
        """The model as one SELECT, which prepares a table's columns as the library does.

        It adds `cluster` and `name`, or `prediction`, or `probability` to the table's columns.
        A model that SQL cannot express is refused.

        Parameters
        ----------
        table
            The table or view to score, such as "shop.customers"; or a list of its name's parts.
        dialect
            postgres, sqlite, duckdb, snowflake or bigquery.
        keep_rows
            Allow the SQL to hold fitted rows, as that of k-medoids must.
        """
        query = pkgutil.resolve_name("orebody.workflow.sql.query:SqlQuery")(table, dialect)
        write = pkgutil.resolve_name(f"orebody.workflow.sql.{self.saved_kind}:write_sql")
        return str(write(self, query, flag("keep_rows", keep_rows)))
