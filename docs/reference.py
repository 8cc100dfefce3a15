"""MkDocs hooks that write the reference from the code each time the site is built."""

import inspect
import json
from collections.abc import Iterator
from typing import Any

from mkdocs.config.defaults import MkDocsConfig
from mkdocs.structure.files import File, Files
from mkdocs.structure.pages import Page

import orebody
from orebody.cli.main import application
from orebody.compat import mlxtend

# Each page's title, and the packages whose public names it holds.
PAGES = {
    "workflow": ("Segments and regression", {"workflow"}),
    "association": ("Itemsets and rules", {"association"}),
    "sequential": ("Sequences", {"sequential"}),
    "estimators": ("Estimators", {"estimators"}),
    "cluster": ("Distances and cluster quality", {"cluster", "distance"}),
    "tables": ("Tables and errors", {"tables", "_base", "distributed"}),
    "compat": ("mlxtend's functions", {"compat"}),
}
# Methods through which orebody's own layers talk to each other.
INTERNAL = (
    "from_state|to_state|state|from_pairs|ids_at|holders|place_rows|forecast|scored|recommendations"
)


def _public(page: str) -> list[Any]:
    """The functions, then the classes, that belong on one page."""
    everything = [getattr(module, name) for module in (orebody, mlxtend) for name in module.__all__]
    here = [thing for thing in everything if thing.__module__.split(".")[1] in PAGES[page][1]]
    return sorted(here, key=lambda thing: (inspect.isclass(thing), thing.__name__.lower()))


def _path(thing: Any) -> str:
    return f"{thing.__module__}.{thing.__name__}"


def _entries(page: str) -> Iterator[str]:
    yield f"# {PAGES[page][0]}"
    for thing in _public(page):
        options = {
            "filters": ["!^_", f"!^({INTERNAL})$"],
            # Results are returned, not built, so their constructors are not shown.
            "merge_init_into_class": "Parameters\n---" in thing.__doc__,
        }
        yield f"::: {_path(thing)}\n    options: {json.dumps(options)}"


def _index() -> Iterator[str]:
    for page, (title, _) in PAGES.items():
        yield f"\n## {title}\n\n| Name | Summary |\n|---|---|"
        for thing in _public(page):
            summary = " ".join(thing.__doc__.split("\n\n")[0].split())
            yield f"| [`{thing.__name__}`][{_path(thing)}] | {summary} |"


def on_files(files: Files, config: MkDocsConfig) -> Files:
    for page in PAGES:
        files.append(File.generated(config, f"api/{page}.md", content="\n\n".join(_entries(page))))
    return files


def on_page_markdown(markdown: str, page: Page, **_: Any) -> str:
    if page.file.src_uri == "api.md":
        return markdown + "\n".join(_index())
    if page.file.src_uri == "commands.md":
        return markdown + "\n" + application().generate_docs()
    return markdown
