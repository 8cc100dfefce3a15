"""Handing a result over: to the terminal, as JSON, and to the files that were asked for."""

import functools
import itertools
import json
import math
import sys
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import polars as pl

from orebody._base.display import page, terminal
from orebody._base.display.view import View
from orebody._base.errors import InputError
from orebody._base.files import check_replaceable, input_files, is_same_file, writable_file
from orebody._base.parallel.threads import Job
from orebody.cli.options import Output
from orebody.cli.wording import in_command_words
from orebody.distributed.data.inputs import in_parts
from orebody.distributed.data.rows import check_numbered, is_numbered, write_rows
from orebody.tables.formats.json_records import json_rows
from orebody.tables.notes import with_quote
from orebody.tables.write import check_writable, ending_of


def check_destinations(output: Output, save: Path | None = None, *, inputs: Sequence[Path]) -> None:
    """Refuse, before the work starts, a destination that cannot or must not be written."""
    given = {"--out": output.out, "--report": output.report, "--save": save}
    destinations = {option: path for option, path in given.items() if path is not None}
    inputs = [file for path in inputs for file in input_files(path)]
    if output.out is not None and is_numbered(output.out):
        check_numbered(destinations.pop("--out"), inputs)
    for path in destinations.values():
        writable_file(path, inputs)
    for first, second in itertools.combinations(destinations, 2):
        if is_same_file(destinations[first], destinations[second]):
            raise InputError(f"{first} and {second} name the same file; give each its own.")
    if "--out" in destinations:
        check_writable(destinations["--out"])
    for option, kind in (("--report", "report"), ("--save", "model")):
        if option in destinations:
            check_replaceable(destinations[option], kind)


def _jsonable(value: Any) -> Any:
    """`value` with NumPy's types made plain, and null for numbers that JSON cannot spell."""
    if hasattr(value, "tolist"):
        value = value.tolist()
    if isinstance(value, dict):
        return {str(key): _jsonable(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [_jsonable(item) for item in value]
    return None if isinstance(value, float) and not math.isfinite(value) else value


def _print_json(view: View, rows: Any) -> None:
    summary = json.dumps(_jsonable({**view.summary, "notes": list(view.notes)}), default=str)
    out = sys.stdout
    if hasattr(out, "reconfigure"):
        out.reconfigure(encoding="utf-8")  # JSON is UTF-8 whatever the terminal's encoding is.
    frames = rows.frames() if in_parts(rows) else [rows]
    out.write(f'{{"summary": {summary}, "rows": [')
    for position, frame in enumerate(frame for frame in frames if frame.height):
        out.write(f"{',' * bool(position)}{json_rows(frame)[1:-1]}")
    out.write("]}\n")


def deliver(
    result: Any,
    output: Output,
    rows: Callable[[], pl.DataFrame],
    save: Path | None = None,
    view: View | None = None,
) -> None:
    """Write the files, then print: a reader that closes the pipe early costs no file.

    `rows` builds the whole result, and is called only for `--out` and `--json`.
    """
    view, rows = view or page.view_of(result, output.example_rows), functools.cache(rows)
    written = []
    if output.out is not None:
        has_sheets = ending_of(output.out) == ".xlsx" and hasattr(result, "sheets")
        sheets = result.sheets() if has_sheets else None
        with Job(f"Writing {output.out}"):
            write_rows(rows(), output.out, result.write_options, sheets)
        written.append(f"Wrote {rows().height:,} rows to {output.out}")
    if output.report is not None:
        with Job("Drawing the report"):
            page.write_page(view, output.report)
        written.append(f"Wrote the report to {output.report}")
    if save is not None:
        result.save(save, output.keep_rows)
        written.append(f"Saved the model to {save}")

    messages = terminal.console(stderr=True)
    if output.json:
        if view.trace is not None:
            messages.print(terminal.plain(str(view.trace)), soft_wrap=True)
        _print_json(view, rows())
    else:
        terminal.print_view(view, terminal.console())
        if view.notes or written:
            messages.print()
    for note in map(with_quote, view.notes):
        messages.print(terminal.plain(f"Note: {in_command_words(note)}", "dim"), soft_wrap=True)
    for line in written:
        messages.print(terminal.plain(line, "green"), soft_wrap=True)
