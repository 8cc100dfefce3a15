"""The methods that let any result show itself."""

from typing import TYPE_CHECKING, ClassVar

from orebody._base.checks import flag
from orebody._base.files import PathLike

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from orebody.tables.options import WriteOptions


class Reportable:
    """A result that `orebody.report.views.<view_name>.view(result)` describes."""

    view_name: ClassVar[str]
    write_options: "WriteOptions | None" = None  # Those of its input, if that was a file.

    def report(self, path: PathLike, rows: bool = False) -> None:
        """Write one self-contained HTML page to `path`: the findings, plots and settings.

        With `rows`, it also shows example rows and their ids.
        """
        from orebody._base.display import page

        page.write_page(page.view_of(self, flag("rows", rows)), path)

    def plot(self, name: str | None = None) -> "Figure":
        """The report's plot called `name`, as a Matplotlib figure; by default, the first."""
        from orebody._base.display import page

        return page.figure_of(page.view_of(self), name)

    def _repr_html_(self) -> str:
        from orebody._base.display import page

        return page.notebook_html(page.view_of(self))
