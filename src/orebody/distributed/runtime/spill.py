"""Where kept parts wait: in memory up to a quarter of the budget, and past that on disk.

The private temporary file is far quicker to read back than text is to parse, and vanishes with
the parts.
"""

import functools
import pickle
import tempfile
import threading
import weakref
from collections.abc import Callable
from typing import Any, TypeAlias

from orebody._base.errors import LimitError
from orebody._base.parallel.memory import memory_budget

_KEPT_SHARE = 4

# Gives a part, and says whether that very object is held in memory.
Loader: TypeAlias = Callable[[], tuple[Any, bool]]


def size_of(part: Any) -> int:
    """The bytes that a part holds, found without copying its arrays."""
    buffers: list[pickle.PickleBuffer] = []
    rest = pickle.dumps(part, protocol=5, buffer_callback=buffers.append)
    return len(rest) + sum(memoryview(buffer).nbytes for buffer in buffers)


class SpillStore:
    """One collection's kept parts. Without `spill`, those past its room are let go."""

    def __init__(self, spill: bool = True) -> None:
        self._spill = spill
        self._room, self._turn = memory_budget() // _KEPT_SHARE, threading.Lock()

    @functools.cached_property
    def _file(self) -> Any:
        file = tempfile.TemporaryFile(prefix="orebody-")  # noqa: SIM115
        weakref.finalize(self, file.close)
        return file

    def put(self, part: Any) -> tuple[Any, bool]:
        """A loader of the part, or None if it was let go; and whether it is in memory."""
        size = size_of(part)
        with self._turn:
            if size <= self._room:
                self._room -= size
                return lambda: (part, True), True
            if not self._spill:
                return None, False
            try:
                offset = self._file.seek(0, 2)
                pickle.dump(part, self._file, protocol=5)
                self._file.flush()
            except OSError as error:
                raise LimitError(
                    f"The rows that do not fit in memory cannot be set aside on disk "
                    f"({error.strerror}). Point TMPDIR at a folder with more room."
                ) from error
        return functools.partial(self._read, offset), False

    def _read(self, offset: int) -> tuple[Any, bool]:
        with self._turn:
            self._file.seek(offset)
            return pickle.load(self._file), False
