"""Each row's nearest centre, exactly, for dense or sparse rows and centres that keep moving.

Hamerly, "Making k-means even faster" (2010), keeps two bounds a row. Only their difference decides
whether a row can be skipped, so a `Tracker` keeps that alone: the *lead* of the nearest centre over
the runner-up, which shrinks by at most as far as the centres move. A row costs 8 bytes, and dense
rows are read where they lie. The cosine metric is the Euclidean one on rows of length 1.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Iterator
from typing import Any

import numpy as np

from orebody._base.arrays import Array, kernel_array
from orebody._base.errors import InputError
from orebody._base.jit import lean_kernel
from orebody._base.threads import STOP
from orebody.distance import dense_search, sparse_search
from orebody.distance.dense_search import UNKNOWN, exact_raw
from orebody.distance.screen import pack_centres, screen_for
from orebody.distance.sparse_rows import require_finite_rows

_SPARSE_CELLS = 1 << 16  # Distances that a sparse search holds at a time.
_SHRINK = 1 - 2.0**-22  # Outweighs the rounding of float32.


@lean_kernel
def _losses(centres: Array, seen: Array, scale: float, manhattan: bool, out: Array) -> None:
    """The most lead that a row of each centre can have lost since the centres were at `seen`."""
    most, next_most = 0.0, 0.0
    for c in range(len(centres)):
        raw = exact_raw(centres, c, seen, c, manhattan)
        out[c] = (raw if manhattan else math.sqrt(raw)) * scale
        next_most, most = max(next_most, min(out[c], most)), max(most, out[c])
    for c in range(len(centres)):
        out[c] = (out[c] + (next_most if out[c] == most else most)) * (1 + 1e-6)


@lean_kernel
def _unsettled(losses: Array, labels: Array, leads: Array, picks: Array) -> int:
    """Take the losses from the leads, list the rows left with none, and count those."""
    count = 0
    for i in range(len(labels)):
        lead = leads[i] * np.float32(_SHRINK) - losses[np.uint32(labels[i])]
        leads[i], picks[np.uintp(count)] = lead, i
        count += not lead > 0
    return count


class Tracker(ABC):
    """The labels of some rows, kept up to date as a fixed number of centres move."""

    def __init__(self, rows: Any, manhattan: bool, signal: Array, first_row: int) -> None:
        self.rows, self.manhattan, self.signal, self.first_row = rows, manhattan, signal, first_row
        self.labels = np.full(rows.shape[0], UNKNOWN, np.int32)
        self.leads = np.empty(rows.shape[0], np.float32)
        self.scale = 1.0
        self.centres: Any = None  # Those last followed.

    def follow(self, centres: Array) -> Array:
        """Relabel for `centres`, which must not change later. Returns (row, old label) moves."""
        if self.centres is None:
            picks = np.arange(len(self.labels), dtype=np.int32)
        else:
            losses, picks = np.empty(len(centres), np.float32), np.empty_like(self.labels)
            _losses(centres, self.centres, self.scale, self.manhattan, losses)
            picks = picks[: _unsettled(losses, self.labels, self.leads, picks)]
        moves = np.empty((len(picks), 2), np.int32)
        n_moves = self._search(picks, centres, moves) if len(picks) else 0
        if n_moves == UNKNOWN:
            require_finite_rows(self.rows, self.first_row)
            raise InputError("X is too large for its distances to be summed; rescale it.")
        self.centres = centres
        if self.signal[STOP]:  # The result will be discarded, but must be safe to index with.
            self.labels.fill(0)
            return moves[:0]
        return moves[:n_moves]

    def forget_leads(self) -> None:
        """Make the next `follow` search every row, and so measure every lead afresh."""
        self.leads.fill(0)

    @abstractmethod
    def own_raws(self) -> Array:
        """Each row's raw distance (squared, unless Manhattan) to its centre."""

    @abstractmethod
    def all_raws(self, centres: Array) -> Array:
        """Each row's raw distance to each of any `centres`."""

    @abstractmethod
    def _search(self, picks: Array, centres: Array, moves: Array) -> int: ...


class DenseTracker(Tracker):
    def own_raws(self) -> Array:
        raws = np.empty(len(self.rows))
        dense_search.own_raws(self.rows, self.labels, self.centres, self.manhattan, raws)
        return raws

    def all_raws(self, centres: Array) -> Array:
        raws = np.empty((len(self.rows), len(centres)))
        dense_search.all_raws(self.rows, centres, self.manhattan, raws, self.signal)
        return raws

    def _search(self, picks: Array, centres: Array, moves: Array) -> int:
        if self.centres is None:
            self._screen = screen_for(centres, self.manhattan)
            self._numbers, self.scale = np.arange(len(centres), dtype=np.int32), self._screen.scale
        screen, scratch = self._screen, dense_search.scratch_for(*centres.shape)
        trusted = pack_centres(centres, self._numbers, screen, scratch.stage, scratch.packed)
        found = (self.labels, self.leads, moves)
        return dense_search.search(
            self.rows, picks, centres, screen, scratch, trusted, *found, self.signal
        )


class SparseTracker(Tracker):
    def __init__(self, rows: Any, manhattan: bool, signal: Array, first_row: int) -> None:
        super().__init__(rows, manhattan, signal, first_row)
        self.stored = sparse_search.SparseRows(
            kernel_array(rows.indptr, np.int64),
            kernel_array(rows.indices, np.int32),
            kernel_array(rows.data, np.float64),
        )

    def own_raws(self) -> Array:
        raws = np.empty(len(self.labels))
        columns = sparse_search.centre_columns(self.centres, self.manhattan)
        for picks, found in self._batches(np.arange(len(raws), dtype=np.int32), columns):
            raws[picks] = found[np.arange(len(picks)), self.labels[picks]]
        return raws

    def all_raws(self, centres: Array) -> Array:
        raws = np.empty((len(self.labels), len(centres)))
        columns = sparse_search.centre_columns(centres, self.manhattan)
        for picks, found in self._batches(np.arange(len(raws), dtype=np.int32), columns):
            raws[picks] = found[:, : len(centres)]
        return raws

    def _batches(
        self, picks: Array, columns: sparse_search.CentreColumns
    ) -> Iterator[tuple[Array, Array]]:
        width = columns.values.shape[1]
        length = _SPARSE_CELLS // width + 1
        for start in range(0, len(picks), length):
            batch = picks[start : start + length]
            raws = np.zeros((len(batch), width))
            sparse_search.all_raws(self.stored, batch, columns, raws, self.signal)
            yield batch, raws

    def _search(self, picks: Array, centres: Array, moves: Array) -> int:
        n_moves, columns = 0, sparse_search.centre_columns(centres, self.manhattan)
        for batch, raws in self._batches(picks, columns):
            more = sparse_search.choose(
                raws, batch, columns, self.labels, self.leads, moves[n_moves:]
            )
            if more == UNKNOWN:
                return UNKNOWN
            n_moves += more
        return n_moves


def tracker(rows: Any, manhattan: bool, signal: Array, first_row: int = 0) -> Tracker:
    """A tracker for a C-ordered float matrix, or a CSR matrix in canonical form."""
    kind = DenseTracker if isinstance(rows, np.ndarray) else SparseTracker
    return kind(rows, manhattan, signal, first_row)
