"""The README and the manual: every example runs, and every link between pages leads somewhere.

A page's `python` and `sh` blocks run in order, in one empty folder. Of a shell block, only `cd` and
`orebody` lines run. A block that needs another machine follows the comment `<!-- not run -->`.
"""

import os
import re
import shlex
from itertools import pairwise
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

ROOT = Path(__file__).parents[2]
PAGES = [*sorted(ROOT.glob("*.md")), *sorted(ROOT.glob("docs/**/*.md"))]
SHELLS = {"sh", "bash", "shell", "console"}
ELSEWHERE = re.compile(r"--scheduler[ =](?!local\b)|\b(tcp|tls)://|Client\([\"']")

every_page = pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))


def tokens(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text(encoding="utf-8"))


def examples(page):
    """The blocks to run, each as its language, its text and the number of lines above it."""
    parsed = tokens(page)
    return [
        (token.info, token.content, token.map[0] + 1)
        for before, token in pairwise(parsed)
        if token.type == "fence"
        and token.info in {"python", *SHELLS}
        and before.content.strip() != "<!-- not run -->"
    ]


def shell_lines(block):
    for line in block.replace("\\\n", " ").splitlines():
        if re.match(r"(orebody|cd) ", line := line.removeprefix("$ ")):
            yield shlex.split(line, comments=True)


def anchors(page):
    parsed = tokens(page)
    headings = [parsed[i + 1] for i, token in enumerate(parsed) if token.type == "heading_open"]
    return {re.sub(r"[^\w\- ]", "", h.content.lower()).replace(" ", "-") for h in headings}


def links(page):
    inline = [child for token in tokens(page) for child in token.children or ()]
    targets = [token.attrs.get("href") or token.attrs.get("src") for token in inline]
    return [url for url in map(urlsplit, filter(None, targets)) if not url.scheme]


@pytest.mark.parametrize("page", [*filter(examples, PAGES)], ids=lambda page: page.name)
def test_examples_run(page, command, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    names = {"__name__": "__main__"}
    for language, block, lines_above in examples(page):
        assert not ELSEWHERE.search(block), "Put <!-- not run --> above a block with an address."
        if language == "python":
            exec(compile("\n" * lines_above + block, page, "exec"), names)
            continue
        for program, *arguments in shell_lines(block):
            if program == "orebody":
                ended = command(*arguments)
                assert ended.status == 0, f"orebody {shlex.join(arguments)}\n{ended.err}"
            elif arguments != ["orebody"]:  # The clone, in the steps that install it.
                os.chdir(*arguments)


@every_page
def test_links_lead_somewhere(page):
    for url in links(page):
        target = page.parent / unquote(url.path) if url.path else page
        assert target.exists(), url.geturl()
        assert not url.fragment or url.fragment in anchors(target), url.geturl()
