"""A `View` in a terminal. All text goes through `Text`, so `[red]` in a name stays as typed."""

from rich import box
from rich.console import Console
from rich.table import Table as RichTable
from rich.text import Text

from orebody._base.display.view import Table, View
from orebody._base.text import printable

_WIDTH_WHEN_PIPED = 120


class _Screen(Console):
    def on_broken_pipe(self) -> None:
        raise BrokenPipeError  # Rich would exit here, with the status of a crash.


def console(*, stderr: bool = False) -> Console:
    screen = _Screen(stderr=stderr, highlight=False, markup=False, emoji=False)
    if not screen.is_terminal:
        screen.width = max(screen.width, _WIDTH_WHEN_PIPED)
    return screen


def plain(text: str, style: str = "") -> Text:
    return Text(printable(text), style)


def _grid(table: Table) -> RichTable:
    grid = RichTable(box=box.SIMPLE_HEAD, show_edge=False, pad_edge=False, collapse_padding=True)
    cells = [
        [plain(column.text(value)) for column, value in zip(table.columns, row, strict=True)]
        for row in table.rows
    ]
    for index, column in enumerate(table.columns):
        numeric = table.is_numeric(index)
        # Text wraps to make room; a number is never cut.
        grid.add_column(
            plain(column.title),
            justify="right" if numeric else "left",
            overflow="fold",
            no_wrap=numeric and len(column.title) <= 12,
            min_width=max(len(row[index]) for row in cells) if numeric else None,
        )
    for row in cells:
        grid.add_row(*row)
    return grid


def print_view(view: View, screen: Console) -> None:
    if view.trace is not None:
        screen.print(plain(f"{view.trace}\n"), soft_wrap=True)
    screen.print(plain(view.title, "bold"))
    for finding in view.findings:
        screen.print(plain(finding))
    for table in view.brief_tables():
        screen.print()
        screen.print(plain(table.title, "bold"))
        screen.print(_grid(table), crop=False)
        if footnote := f"{table.caption} {table.extent}".strip():
            screen.print(plain(footnote, "dim"))
