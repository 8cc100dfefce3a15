"""The library's messages, reworded for the command: `min_count=5` becomes `--min-count 5`."""

import ast
import re
import shlex
from collections.abc import Callable, Collection
from contextvars import ContextVar

# Lists the running command's options. That takes time, so it is done only for a message.
COMMAND_OPTIONS: ContextVar[Callable[[], Collection[str]]] = ContextVar("options", default=tuple)

_QUOTED = "'[^']*'" + '|"[^"]*"'
_LITERAL = _QUOTED + r"|\{[^{}]*\}|\[[^][]*\]|True|False|-?\d+(?:[,.]\d+)*(?:e[-+]?\d+)?"
_KEYWORD = re.compile(
    rf"""(?<!\w)(?:{_QUOTED})  # The user's own text, which is passed over.
    | (?<![-\w./]) (?P<name>[a-z_]+)
      (?: =(?P<value>{_LITERAL}) (?: \ \( (?: --[-\w]+ | (?P<given>--[^)]+) ) \) )?  # `a=1 (--a)`
        | (?![-\w=/]|\.\w) )  # A name alone, but not within a path.
    """,
    re.VERBOSE,
)


def _spelt(value: object) -> str:
    if isinstance(value, dict):
        return ",".join(f"{key}={_spelt(item)}" for key, item in value.items())
    return ",".join(map(_spelt, value)) if isinstance(value, list) else str(value)


def in_command_words(message: str) -> str:
    """`message` with each keyword that is an option of the running command spelt as that."""
    if "=" not in message and "_" not in message:
        return message
    options = COMMAND_OPTIONS.get()()

    def reworded(found: re.Match[str]) -> str:
        name, value = found["name"] or "", found["value"]
        option = "--" + name.replace("_", "-")
        if option not in options or (value is None and "_" not in name):
            return found[0]
        if found["given"] or value in (None, "True"):
            return found["given"] or option
        if value[0] not in "'\"[{":
            return found[0] if value == "False" else f"{option} {value}"
        try:
            return f"{option} {shlex.quote(_spelt(ast.literal_eval(value)))}"
        except (SyntaxError, ValueError):
            return found[0]

    return _KEYWORD.sub(reworded, message)
