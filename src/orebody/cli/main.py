"""The entry point: the list of commands, and how a run ends."""

import _thread
import atexit
import contextlib
import functools
import gc
import io
import os
import re
import signal
import sys
import threading
import warnings
from collections.abc import Sequence

from cyclopts import App, CycloptsError, Parameter, UnusedCliTokensError

import orebody
from orebody._base.errors import InputError, LimitError
from orebody._base.text import printable
from orebody.cli.wording import COMMAND_OPTIONS, in_command_words

# `orebody NAME` runs the function NAME of `orebody.cli.commands.NAME`, imported only then.
COMMANDS = {
    "demo": "Take the whole tour on generated data.",
    "rfm": "Roll an order log up into a row for each customer.",
    "cluster": "Split the rows of a table into segments, and describe them.",
    "itemsets": "Find the items that often occur together.",
    "rules": "Find association rules: baskets with X tend to hold Y.",
    "sequences": "Find what follows what in an event log.",
    "funnel": "Count how many sequences reach each of some steps.",
    "recommend": "Learn what else goes in a basket, or which event comes next.",
    "regress": "Fit a linear or logistic regression of one column on the others.",
    "subgroups": "Find the kinds of row in which a rate or a mean is highest.",
    "apply": "Use a saved model on a new file.",
    "sql": "Write a saved model as one SELECT for a database.",
    "warmup": "Compile everything now, so that no later run has to.",
}

# The parser quotes any argument that it cannot place, and that may be a database's URL.
_LOGIN = re.compile(r"(?<=\w\w:/)\S*:.*(?=@)|(?<=password=)\S+")

BAD_INPUT, INTERRUPTED, PIPE_CLOSED, TERMINATED = 2, 130, 141, 143


def application() -> App:
    """The parser of every command, from which the manual's reference is also written."""
    app = App(
        name="orebody",
        help="Clustering, association rules, sequential patterns and linear regression.",
        version=orebody.__version__,
        default_parameter=Parameter(negative=()),
        help_format="plaintext",
        result_action="return_value",
        suppress_keyboard_interrupt=False,
    )
    for position, (name, summary) in enumerate(COMMANDS.items()):
        function = f"orebody.cli.commands.{name}:{name}"
        app.command(function, name=name, help=summary, sort_key=position)
    return app


def _options_of(app: App, arguments: Sequence[str]) -> list[str]:
    command = app.parse_commands(list(arguments))[1][-1]
    known = command.assemble_argument_collection() if command.default_command else ()
    return [name for argument in known for name in argument.names]


def dispatch(arguments: Sequence[str]) -> int:
    """Run one command line and return the command's own status, letting errors through."""
    app = application()
    COMMAND_OPTIONS.set(functools.cache(lambda: _options_of(app, arguments)))
    return app(list(arguments), exit_on_error=False, print_error=False) or 0


def _complain(message: object, kind: str = "error") -> None:
    text = _LOGIN.sub("***", in_command_words(str(message)))
    with contextlib.suppress(OSError):
        print(printable(f"orebody: {kind}: {text}"), file=sys.stderr)


def run(arguments: Sequence[str]) -> int:
    """Run one command line and return its exit status."""
    try:
        from orebody.cli.options import STARTED
        from orebody.cli.progress import showing_progress

        with warnings.catch_warnings(), showing_progress(), STARTED:
            warnings.showwarning = lambda message, *_, **__: _complain(message, "warning")
            status = dispatch(arguments)
            sys.stdout.flush()
    except UnusedCliTokensError as error:
        _complain(f"{error} To read several files as one table, give a glob in quotes: '*.csv'.")
        return BAD_INPUT
    except MemoryError:
        _complain("out of memory. Use fewer rows or columns, or a higher support.")
        return BAD_INPUT
    except KeyboardInterrupt as interrupt:
        print("orebody: interrupted", file=sys.stderr)
        return TERMINATED if signal.SIGTERM in interrupt.args else INTERRUPTED
    except BrokenPipeError:  # The reader has left, as `head` does.
        return PIPE_CLOSED
    except (InputError, LimitError, CycloptsError, OSError) as error:
        _complain(error)
        return BAD_INPUT
    return status


def _repeat_lost_interrupt(lost: "sys.UnraisableHookArgs") -> None:
    """Python drops a Ctrl-C that lands in a finaliser, of which the compiler runs thousands."""
    if lost.exc_type is KeyboardInterrupt:
        threading.Timer(0.02, _thread.interrupt_main).start()
    else:
        sys.__unraisablehook__(lost)


def _exit_in_order(number: int, _: object) -> None:
    """Unwind as Ctrl-C does, so that temporary files are removed and workers are stopped."""
    raise KeyboardInterrupt(number)


def main() -> None:
    signal.signal(signal.SIGTERM, _exit_in_order)
    sys.unraisablehook = _repeat_lost_interrupt
    # Imports and the compiler make many objects and little garbage, so searching them is wasted.
    gc.set_threshold(1_000_000)
    atexit.register(gc.freeze)
    sys.stdout, sys.stderr = sys.stdout or io.StringIO(), sys.stderr or io.StringIO()  # If closed.
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(errors="backslashreplace")
    status = run(sys.argv[1:])
    for stream in (sys.stdout, sys.stderr):
        try:
            stream.flush()
        except OSError:  # Python would complain again when it flushes at exit.
            os.dup2(os.open(os.devnull, os.O_WRONLY), stream.fileno())
    if status in (INTERRUPTED, TERMINATED):
        from orebody._base.parallel.threads import work_left_behind

        if work_left_behind():
            os._exit(status)
    sys.exit(status)
