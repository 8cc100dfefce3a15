"""The macros that write the reference from the code each time the site is built."""

import inspect
import json
from typing import Any

import orebody
from orebody.cli.main import application
from orebody.compat import mlxtend

# The packages whose public names each page under `api/` holds.
PAGES = {
    "workflow": {"workflow"},
    "association": {"association"},
    "sequential": {"sequential"},
    "recommend": {"recommend"},
    "estimators": {"estimators"},
    "cluster": {"cluster", "distance"},
    "tables": {"tables", "_base", "distributed"},
    "compat": {"compat"},
}
# Members through which orebody's own layers talk to each other.
INTERNAL = {
    "Recommender": "from_state|offers_to|read",
    "Regression": "forecast|from_state|place_rows|scored|without_rows",
    "Rules": "from_state|offers_to|read|sheets|simplest_unlike|recommendations",
    "Segmentation": "from_state|most_unusual|placed|rows|scored|shown|verdicts|with_originals"
    "|without_rows",
    "Transactions": "count|from_parts|highest_count|holding|ids_of"
    "|overlap|totals|whole|with_items_under",
}
CHECKING = ".*baseline.*|check_table|count_sizes|fitted_sizes|require_filled|sampler|used_columns"


def _public(page: str) -> list[Any]:
    """The functions, then the classes, that belong on one page."""
    everything = [getattr(module, name) for module in (orebody, mlxtend) for name in module.__all__]
    here = [thing for thing in everything if thing.__module__.split(".")[1] in PAGES[page]]
    return sorted(here, key=lambda thing: (inspect.isclass(thing), thing.__name__.lower()))


def _path(thing: Any) -> str:
    return f"{thing.__module__}.{thing.__name__}"


def _entry(thing: Any) -> str:
    options = {
        "filters": ["!^_", f"!^({INTERNAL.get(thing.__name__, '')}|{CHECKING})$"],
        # Results are returned, not built, so their constructors are not shown.
        "merge_init_into_class": "Parameters\n---" in thing.__doc__,
    }
    return f"::: {_path(thing)}\n    options: {json.dumps(options)}"


def entries(page: str) -> str:
    """A directive for mkdocstrings to describe each name."""
    return "\n\n".join(map(_entry, _public(page)))


def summaries(page: str) -> str:
    """A table of the names, each with its docstring's first line."""
    rows = [
        f"| [`{thing.__name__}`][{_path(thing)}] | {thing.__doc__.splitlines()[0]} |"
        for thing in _public(page)
    ]
    return "\n".join(["| Name | Summary |", "|---|---|", *rows])


def commands() -> str:
    """Each command's help, without the title and contents that the page has already."""
    text = application().generate_docs().replace(" *[default: False]*", "")
    return text[text.index("## orebody ") :]


def define_env(env: Any) -> None:
    for macro in (entries, summaries, commands):
        env.macro(macro)
