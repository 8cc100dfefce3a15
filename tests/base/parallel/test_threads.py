import _thread
import gc
import multiprocessing
import threading
import weakref
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest

from orebody import InputError
from orebody._base.compile.jit import kernel
from orebody._base.parallel.partitions import IterativeFit, LocalPartitions, iterate, spans
from orebody._base.parallel.signals import advance, stopped
from orebody._base.parallel.threads import DONE, Job, thread_count, work_left_behind
from orebody._base.progress import reporting_to


@kernel
def _spin_until_stopped(signal):
    advance(signal, 1)
    while not stopped(signal):
        pass


def _squares(n_jobs=4, cost=np.inf):
    return Job("Squaring", n_jobs).map(lambda i: i * i, range(50), cost)


@pytest.mark.parametrize("n_jobs", [1, 2, 8])
@pytest.mark.parametrize("cost", [1, 1e6, np.inf])
def test_results_keep_their_order(n_jobs, cost):
    assert _squares(n_jobs, cost) == [i * i for i in range(50)]


def test_jobs_nest_and_run_from_several_threads():
    expected = _squares()
    assert Job("Outer", 2).map(lambda _: _squares(), range(4)) == [expected] * 4
    with ThreadPoolExecutor(6) as callers:
        assert list(callers.map(_squares, [3] * 12)) == [expected] * 12


@pytest.mark.filterwarnings("ignore:.*fork")
def test_the_pool_works_after_a_fork():
    expected = _squares()
    with multiprocessing.get_context("fork").Pool(1) as child:
        assert child.apply_async(_squares).get(120) == expected


def test_a_failure_stops_the_other_kernels_and_is_raised():
    job = Job("Failing", 2)

    def task(index):
        if index:
            raise InputError("bad part")
        _spin_until_stopped(job.signal)

    with pytest.raises(InputError, match="bad part"):
        job.map(task, range(2))


def test_ctrl_c_stops_a_running_kernel_that_reports_progress():
    heard = []

    def listen(label, done, total):
        heard.append((label, done, total))
        if done == 1 and threading.current_thread() is threading.main_thread():
            _thread.interrupt_main()

    with pytest.raises(KeyboardInterrupt), reporting_to(listen), Job("Spinning", 1, 5) as job:
        job.run(lambda: _spin_until_stopped(job.signal))
    assert job.signal[DONE] == 1
    assert heard[-2:] == [("Spinning", 1, 5), ("Spinning", None, 5)]


def _interrupt_on_first_report():
    return reporting_to(lambda *_: _thread.interrupt_main())


def test_ctrl_c_stops_a_job_inside_a_task_and_drops_its_result():
    inner, used, ended = Job("Inner"), [], threading.Event()

    def task():
        try:
            used.append(inner.run(lambda: _spin_until_stopped(inner.signal)))
        finally:
            ended.set()

    with pytest.raises(KeyboardInterrupt), _interrupt_on_first_report():
        Job("Outer").run(task)
    assert ended.wait(120) and not used


def test_ctrl_c_does_not_wait_for_a_task_that_cannot_stop():
    release = threading.Event()
    with pytest.raises(KeyboardInterrupt), _interrupt_on_first_report():
        Job("Compiling").run(lambda: release.wait(120))
    assert work_left_behind()
    release.set()


def test_a_failed_task_frees_its_memory_without_the_collector():
    held = []

    def task():
        array = np.zeros(10)
        held.append(weakref.ref(array))
        raise InputError("bad part")

    gc.disable()
    try:
        with pytest.raises(InputError):
            Job("Failing").run(task)
        assert held[0]() is None
    finally:
        gc.enable()


def test_a_panic_in_a_task_is_raised():
    class Panic(BaseException):
        pass

    def task():
        raise Panic

    with pytest.raises(Panic):
        Job("Panicking").run(task)


@pytest.mark.parametrize("n_jobs", [0, 1.5, "2", True])
def test_senseless_thread_counts_are_refused(n_jobs):
    with pytest.raises(InputError, match="n_jobs"):
        thread_count(n_jobs)


@pytest.mark.parametrize("n_rows", [1, 63, 64, 1000, 10**7 + 1])
def test_spans_cover_the_rows_once_from_aligned_starts(n_rows):
    starts, stops = zip(*spans(n_rows, 500, multiple=64), strict=True)
    assert (0, *stops) == (*starts, n_rows)
    assert all(start % 64 == 0 and start < stop for start, stop in zip(starts, stops, strict=True))


def test_iterate_feeds_each_model_to_the_next_pass():
    halve_the_gap = IterativeFit(
        lambda part, at: (part - at).sum(), sum, lambda gap, at: at + gap / 8
    )
    parts = LocalPartitions([np.array([6.0, 8.0]), np.array([8.0, 10.0])], Job("Fitting", 2))
    steps = iterate(parts, halve_the_gap, 0.0)
    assert [next(steps) for _ in range(2)] == [(1, 0, 32, 4), (2, 4, 16, 6)]
