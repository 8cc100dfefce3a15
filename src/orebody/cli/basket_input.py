"""The options with which `orebody itemsets` and `orebody rules` turn a file into baskets."""

import shlex
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, Literal

from cyclopts import Group, Parameter

from orebody._base.errors import InputError
from orebody._base.text import listed
from orebody.cli.options import SOURCE, Reading, names

if TYPE_CHECKING:
    from orebody.association.baskets.ordinary_table import BinsArgument
    from orebody.association.baskets.transactions import Transactions
    from orebody.sequential.sequences import Sequences
    from orebody.tables.source import Source

BasketFile = Annotated[
    Path,
    SOURCE,
    Parameter(help="An order file, a file with one basket a line, or a one-hot or ordinary table."),
]

_LAYOUT_ROWS = 100_000
_LAYOUT_NOTES = {
    "baskets": "Each line was read as one basket",
    "onehot": "Each row was read as a basket, and each column as an item",
    "table": "Each row was read as a basket of column=value items",
}


@Parameter(name="*", group=Group.create_ordered("Baskets", sort_key=-4))
@dataclass(frozen=True)
class BasketInput:
    transaction: list[str] | None = None
    """The column, or columns, that say which basket a row belongs to."""
    item: str | None = None
    """The column that names the item."""
    quantity: str | None = None
    """A column whose rows of zero or less, such as returns, are left out."""
    customer: str | None = None
    """The column that says whose basket it is. Evidence then counts customers."""
    value: list[str] | None = None
    """The column of each row's money, or columns to multiply, such as Price,Quantity."""
    products: Path | None = None
    """A lookup file that shares the item column, for the items' names and levels."""
    levels: list[str] | None = None
    """Columns, such as department, to mine as items too."""
    describe: str | None = None
    """The column whose text to show beside each item's code."""
    item_separator: str | None = None
    """The mark between items that are listed in one cell, or '' if no cell lists several."""
    row_ids: bool | None = None
    """Whether each line of a basket file starts with a row number or an id."""
    layout: Literal["auto", "baskets", "onehot", "table"] = "auto"
    """Without --item: one basket a line, a column per item, or an ordinary table."""
    exact_text: bool = False
    """Keep apart items that differ only in letter case or outer spaces."""
    columns: list[str] | None = None
    """In an ordinary table, the columns to use."""
    exclude: list[str] | None = None
    """In an ordinary table, the columns to leave out."""
    bins: list[str] | None = None
    """Bins for columns of numbers: 4 by default. For one column, age=6 or edges, age=18,40,65."""
    binning: Literal["quantile", "width", "kmeans"] | None = None
    """How to place the bins' edges; by default, by quantile."""
    merge_intervals: bool = False
    """Also make an item of each run of adjacent bins, so that no pattern is lost to an edge."""

    def read(
        self, file: Path, reading: Reading, n_jobs: int | None, group: str | None = None
    ) -> "Transactions":
        """The baskets in `file`. If their layout had to be worked out, a note names it.

        The column `group` joins their ids.
        """
        from orebody.association.baskets.files.layouts import table_layout

        layout: str = self._stated_layout()
        if layout == "auto" and not (self.transaction or group) and _is_basket_file(file, reading):
            layout = "baskets"
        if layout == "baskets":
            if group:
                raise InputError("A file with one basket a line has no column to compare by.")
            data = self._of_lines(file, reading, n_jobs)
        else:
            source, ids = reading.open(file, n_jobs), names(self.transaction) or []
            if layout == "auto":
                layout, ids = table_layout(layout_sample(source), ids, group)
            data = self._of_table(source, layout, ids, group)
        if self._stated_layout() == "auto":
            data.notes.insert(0, f"{_LAYOUT_NOTES[layout]}; --layout changes that.")
        return data

    def _stated_layout(self) -> str:
        """The layout that the options imply, or "auto"; "long" is a row for each item bought."""
        binned = self.bins or self.binning or self.merge_intervals
        of_orders = self.customer, self.value, self.products, self.levels, self.describe
        implied = {
            "long": any((self.item, self.quantity, self.item_separator, *of_orders)),
            "baskets": self.row_ids is not None,
            "table": binned or self.columns or self.exclude,
        }
        layouts = {self.layout, *filter(implied.get, implied)} - {"auto"}
        if len(layouts) > 1 or (self.transaction and layouts & {"baskets", "table"}):
            raise InputError(
                "These options describe different kinds of file. Give --transaction and --item for "
                "an order file, or --columns, --exclude and the bins for an ordinary table."
            )
        return layouts.pop() if layouts else "auto"

    def _of_lines(self, file: Path, reading: Reading, n_jobs: int | None) -> "Transactions":
        from orebody.association.baskets.files.read import read_basket_files
        from orebody.association.baskets.origin import InputFile
        from orebody.association.baskets.transactions import Transactions

        reading.connect(file, n_jobs)
        how = reading.options(), self.exact_text, self.row_ids, reading.in_parts(file)
        return Transactions.from_parts(*read_basket_files(file, *how), file=InputFile.of_path(file))

    def _of_table(
        self, source: Any, layout: str, ids: list[str], group: str | None
    ) -> "Transactions":
        from orebody.association.baskets.groups import with_group_column
        from orebody.association.baskets.transactions import Transactions

        groups = [group] if group else []
        if layout == "long":
            if not (ids and self.item):
                raise self._missing_columns(layout_sample(source), ids)
            return self._of_orders(source, ids + groups, self.item)
        if layout == "onehot":
            if len(ids := ids + groups) > 1:
                raise InputError("A one-hot table has one column of ids or groups; name only that.")
            return Transactions.from_onehot(source, transaction=ids[0] if ids else None)
        data = Transactions.from_table(
            source,
            _bins(self.bins or []),
            self.binning or "quantile",
            merge_intervals=self.merge_intervals,
            columns=names(self.columns),
            exclude=(names(self.exclude) or []) + groups,
            exact_text=self.exact_text,
        )
        return with_group_column(data, source, group) if group else data

    def _of_orders(self, source: Any, ids: list[str], item: str) -> "Transactions":
        from orebody.association.baskets.products import naming_column
        from orebody.association.baskets.transactions import Transactions

        data = Transactions.from_long(
            source,
            ids,
            item,
            self.quantity,
            customer=self.customer,
            value=names(self.value),
            products=self.products,
            levels=names(self.levels),
            describe=self.describe,
            item_separator=self.item_separator,
            exact_text=self.exact_text,
        )
        codes = data.vocabulary.labels.cast(str).str.contains(r"^\S*\d\S*$")
        likely = naming_column(source, str(data.origin.item))
        if likely and not data.descriptions and 2 * codes.sum() > len(codes):
            data.notes.append(
                f"The items are codes; --describe {shlex.quote(likely)} may name them."
            )
        return data

    def _missing_columns(self, source: "Source", ids: list[str]) -> InputError:
        from orebody.association.baskets.files.layouts import likely_basket_id, likely_order_columns

        likely = likely_order_columns(source)
        guesses = {
            "transaction": ",".join(ids) or likely_basket_id(likely) or "COLUMN",
            "item": self.item or likely.item or "COLUMN",
            "quantity": self.quantity or likely.quantity,
        }
        otherwise = " If each row is a basket, use --layout table."
        return columns_wanted(
            source, "the basket and the item of an order file", guesses, otherwise
        )


def _is_basket_file(file: Path, reading: Reading) -> bool:
    from orebody.association.baskets.files.layouts import is_basket_file
    from orebody.distributed.data.table import matching_files
    from orebody.tables.formats.database import is_database

    if reading.query or reading.where or is_database(file):
        return False
    if reading.in_parts(file):  # The largest file shows the most.
        file = max(matching_files(file), key=lambda path: path.stat().st_size)
    return is_basket_file(file, reading.options())


def layout_sample(table: Any) -> "Source":
    """The rows to guess a layout from. Of a table in parts, the first and some from all over."""
    import numpy as np

    from orebody._base.parallel.scale_out import InParts

    if not isinstance(table, InParts):
        return table
    parted: Any = table
    first = np.arange(min(parted.height, _LAYOUT_ROWS))
    return parted.take(np.union1d(first, parted.sample_rows(_LAYOUT_ROWS // 10)))


def columns_wanted(
    source: "Source", roles: str, guesses: dict[str, str | None], otherwise: str = ""
) -> InputError:
    """The error for options that name columns and were not given, with a guess for each."""
    options = [f"--{role} {shlex.quote(name)}" for role, name in guesses.items() if name]
    return InputError(
        f"Say which columns hold {roles}; perhaps {' '.join(options)}. "
        f"The columns are {listed(source.names, 20)}.{otherwise}"
    )


def named_items(values: list[str] | None, data: "Transactions | Sequences") -> list[str] | None:
    """The items in options such as `--has tea,jam`. A value that is an item itself stays whole."""
    if values is None:
        return None
    lists = (names([value]) if data.vocabulary.code(value) is None else [value] for value in values)
    return [item for own in lists for item in own or ()]


def _bins(settings: list[str]) -> "BinsArgument":
    """`--bins 5`, or any number of `--bins age=5` and `--bins age=18,40,65`."""
    if len(settings) == 1 and settings[0].isdecimal():
        return int(settings[0])
    by_column: dict[str, int | list[float]] = {}
    for setting in settings:
        name, _, numbers = setting.rpartition("=")
        try:
            value = int(numbers) if numbers.isdecimal() else [*map(float, numbers.split(","))]
        except ValueError:
            name = ""
        if not name:
            raise InputError(
                f"--bins {setting} is not understood. Give one number for all columns, or for "
                "each column age=5 or its edges, age=18,40,65."
            )
        by_column[name.strip()] = value
    return by_column
