"""A `View` as one self-contained HTML page, or as a fragment for a notebook."""

import base64
import functools
import hashlib
import importlib
import math
from dataclasses import replace
from numbers import Real
from typing import TYPE_CHECKING, Any, ClassVar, Protocol

import orebody
from orebody._base.checks import one_of
from orebody._base.display.view import Plot, View
from orebody._base.errors import InputError
from orebody._base.files import PathLike, check_replaceable, replacing
from orebody._base.text import printable

if TYPE_CHECKING:
    from jinja2 import Environment
    from matplotlib.figure import Figure


class Viewable(Protocol):
    view_name: ClassVar[str]


def view_of(result: Viewable, example_rows: bool = False) -> View:
    """Only with `example_rows` may a view hold an id, a quoted cell or one row's values."""
    module = importlib.import_module(f"orebody.report.views.{result.view_name}")
    view: View = module.view(result, example_rows)
    return view


def _sort_key(value: object) -> str:
    """The number that a page sorts a cell by, as JavaScript spells it; blank for text."""
    if not isinstance(value, Real) or math.isnan(value):
        return ""
    return f"{float(value):.15g}".replace("inf", "Infinity")


def _shown(value: Any) -> Any:
    return printable(value) if type(value) is str else value


@functools.cache
def _templates() -> "Environment":
    from jinja2 import Environment, PackageLoader, StrictUndefined

    environment = Environment(
        loader=PackageLoader("orebody._base.display"),
        autoescape=True,
        finalize=_shown,
        undefined=StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["sort_key"] = _sort_key
    environment.tests["plot"] = lambda section: isinstance(section, Plot)
    return environment


def _page_html(view: View) -> str:
    from orebody._base.display import figures

    templates = _templates()
    sections = [s for s in view.sections if isinstance(s, Plot) or not s.terminal_only]
    script = templates.get_template("tables.js").render()
    return templates.get_template("page.html").render(
        view=replace(view, sections=sections),
        svg=figures.svg,
        version=orebody.__version__,
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def write_page(view: View, path: PathLike) -> None:
    check_replaceable(path, "report")
    html = _page_html(view)
    with replacing(path) as temporary:
        temporary.write_text(html, encoding="utf-8", errors="backslashreplace")


def notebook_html(view: View) -> str:
    return _templates().get_template("notebook.html").render(view=view)


def figure_of(view: View, name: str | None) -> "Figure":
    from orebody._base.display import figures

    plots = {section.name: section for section in view.sections if isinstance(section, Plot)}
    if not plots:
        raise InputError("This result has nothing to plot.")
    return figures.titled(plots[next(iter(plots)) if name is None else one_of("name", name, plots)])
