"""Notes on what reading skipped or assumed, which are safe to save and to share."""

from collections.abc import Iterable
from typing import Self

from orebody._base.errors import warn
from orebody._base.text import listed, shortened


class Note(str):
    """A sentence that holds nobody's data, and so may go into a model or a report.

    The cells that it is about ride along in `quote`, which only `with_quote` shows.
    """

    quote = ""
    was_asked_for = False  # Then it is no cause for a warning.

    def quoting(self, *rows: Iterable[object]) -> Self:
        """This note, about the first two of these rows of cells."""
        lines = (", ".join(str(cell).strip() for cell in row if cell) for row in rows[:2])
        self.quote = listed(repr(shortened(line, 60)) for line in lines if line)
        return self


def with_quote(note: str) -> str:
    """A note for the eyes of whoever has the file."""
    return f"{note} See {note.quote}." if isinstance(note, Note) and note.quote else note


def warn_of(notes: Iterable[str]) -> None:
    """Raise a table's notes as warnings, for a caller who gets a bare frame or array."""
    warn(with_quote(note) for note in notes if not getattr(note, "was_asked_for", False))
