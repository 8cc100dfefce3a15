import inspect
import pickle
import sys
from types import SimpleNamespace

import numba
import numpy as np
import pytest

from orebody._base.compile.ahead import recorded_jobs
from orebody._base.compile.jit import inline, kernel
from orebody._base.compile.signatures import as_request, parsed
from orebody._base.progress import announce_compiling
from orebody.cluster.common.union_find import unite_pairs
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


@inline
def _plus(x, y):
    return x + y


@kernel
def _sum_of_calls(x):
    return _plus(x, 1) + _plus(x, 2) + _plus(x, x)


def test_a_step_is_compiled_once_whatever_constants_it_is_passed():
    assert _sum_of_calls(10) == 43
    assert len(_plus._numba_type_.dispatcher.signatures) == 1


@kernel
def _next_after(x):
    if isinstance(x, float):
        return x + 0.5
    return x + 1


def test_a_branch_for_another_type_does_not_change_the_type_returned():
    assert _next_after(2**60) - 2**60 == 1 and _next_after(1.0) == 1.5


def test_a_kernel_is_pickled_by_name():
    assert pickle.loads(pickle.dumps(unite_pairs)) is unite_pairs
    assert len(pickle.dumps(unite_pairs)) < 100


def test_other_programs_get_numbas_own_compiler():
    _sum_of_calls(0.5)
    assert numba.types.BaseFunction.get_call_type.__module__.startswith("numba")
    assert numba.njit(lambda n: max(n, np.ones(n + 1).size))(3) == 4
