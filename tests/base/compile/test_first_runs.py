import inspect
import sys
from types import SimpleNamespace

import numba
import numpy as np
import pytest

from orebody._base.compile.ahead import recorded_jobs
from orebody._base.compile.signatures import as_request, parsed
from orebody._base.progress import announce_compiling
from orebody.sequential.data.events import Timing


def test_a_request_spells_every_type_that_kernels_take():
    values = np.zeros((1, 2), np.float32), (1, 2), (True, np.zeros(1, bool)), Timing(), None
    kinds = tuple(map(numba.typeof, values))
    assert parsed(as_request("numpy", "sum", kinds)) == (np.sum, kinds)
    strided = np.zeros(4)[::2]
    requests = {as_request("m", "f", [numba.typeof(x)]) for x in (strided, strided.copy())}
    assert len(requests) == 2


def test_the_record_of_first_runs_still_fits_the_kernels():
    def fits(request):
        try:
            kernel, arguments = parsed(request)
        except (AttributeError, ImportError):
            return False
        return len(arguments) == len(inspect.signature(kernel.py_func).parameters)

    requests = {request for calls in recorded_jobs().values() for request in calls}
    assert np.mean([*map(fits, requests)]) > 0.9, "Run: python -m benchmarks.first_run --record"


@pytest.mark.parametrize("shell", [SimpleNamespace(kernel=1), None])
def test_a_notebook_is_told_of_compiling_and_a_log_is_not(shell, monkeypatch, capsys):
    monkeypatch.setitem(sys.modules, "IPython", SimpleNamespace(get_ipython=lambda: shell))
    announce_compiling.__wrapped__(kept=True)
    assert ("compiling once" in capsys.readouterr().err) == bool(shell)
