"""The errors and the warning that orebody raises on purpose."""

import sys
import warnings
from collections.abc import Iterable


class InputError(ValueError):
    """The data or an argument cannot be used. The message names the cause and the fix."""


class LimitError(RuntimeError):
    """The work would pass a stated limit. The message names the ways out."""


class OrebodyWarning(UserWarning):
    """The result is what was asked for, but probably not what was wanted."""


def warn(notes: Iterable[str]) -> None:
    """Raise each note as an `OrebodyWarning`, at the line that called the library."""
    level, frame = 1, sys._getframe()
    while frame.f_back and frame.f_globals.get("__name__", "").startswith("orebody."):
        level, frame = level + 1, frame.f_back
    for note in notes:
        warnings.warn(note, OrebodyWarning, stacklevel=level)
