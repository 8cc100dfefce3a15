import itertools
import json
import pickle
import tracemalloc

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays
from numpy.testing import assert_allclose, assert_array_equal
from scipy import sparse
from threadpoolctl import threadpool_info

from orebody import InputError, LimitError
from orebody._base.parallel.partitions import LocalPartitions
from orebody._base.parallel.threads import Job
from orebody.regression import linear_model
from orebody.regression.batches import Batch, split_batch
from orebody.regression.inference import broken_relations
from orebody.regression.influence import measure_influence
from orebody.regression.linear_model import fit_linear_model
from orebody.regression.solvers.least_squares import solve
from tests.naive.regression import exact_least_squares

NIST = ["Norris", "Pontius", "NoInt1", "NoInt2", "Filip", "Longley"]
NIST += [f"Wampler{number}" for number in range(1, 6)]


def fit_of(x, y, weights=None, n_jobs=None, **options):
    whole = Batch(x, y.reshape(len(y), -1), weights)
    return solve(split_batch(whole, Job("", n_jobs)), **options)


def problem(n, p, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, p)) + rng.normal(size=p)
    return x, x @ rng.normal(size=p) + 2 + rng.normal(size=n)


def by_lstsq(x, y, weights=None):
    roots = np.ones(len(y)) if weights is None else np.sqrt(weights)
    x_mean, y_mean = (np.average(values, axis=0, weights=weights) for values in (x, y))
    slopes = np.linalg.lstsq((x - x_mean) * roots[:, None], (y - y_mean) * roots, rcond=1e-11)[0]
    return np.r_[y_mean - x_mean @ slopes, slopes]


class Shipped(LocalPartitions):
    """Parts that, like remote ones, see only pickled copies and merge two at a time."""

    def __init__(self, parts):
        self.parts = parts

    def __len__(self):
        return len(self.parts)

    def map(self, function, *args):
        return Shipped(self.collect(function, *args))

    def collect(self, function, *args):
        def copied(value):
            return pickle.loads(pickle.dumps(value))

        return [copied(copied(function)(copied(part), *copied(args))) for part in self.parts]

    def reduce(self, summarise, merge, *args):
        summaries = self.collect(summarise, *args)
        while len(summaries) > 1:
            summaries[:2] = [merge(summaries[:2])]
        return summaries[0]


@pytest.mark.parametrize("name", NIST)
def test_certified_problems_get_every_attainable_digit(data_dir, name):
    certified = json.loads((data_dir / "nist" / "certified.json").read_text())[name]
    data = np.loadtxt(data_dir / "nist" / f"{name}.csv", delimiter=",", skiprows=1)
    x = data[:, 1:]
    if certified["degree"]:
        x = x ** np.arange(1, certified["degree"] + 1)
    model = fit_linear_model(Batch(x, data[:, :1]), certified["intercept"])
    first = 1 - certified["intercept"]
    tolerance = 10 ** (0.3 - certified["attainable_digits"])
    assert_allclose(
        model.coefficients[0, first:, 0], np.double(certified["coefficients"]), tolerance
    )
    assert_allclose(
        model.std_errors[0, first:], np.double(certified["standard_errors"]), 1e-7, 1e-13
    )


@given(st.data(), st.integers(1, 12), st.integers(1, 5), st.booleans(), st.booleans())
def test_small_problems_match_exact_fractions(data, n, p, intercept, weighted):
    cells = data.draw(arrays(np.int64, (n, p + 1), elements=st.integers(-2, 2)))
    offsets = data.draw(arrays(float, p + 1, elements=st.sampled_from([0, 0, 100, 1e6])))
    powers = data.draw(arrays(np.int64, p + 1, elements=st.integers(-40, 40)))
    table = np.ldexp(cells + offsets * intercept, powers)
    weights = None
    if weighted:
        weights = data.draw(arrays(float, n, elements=st.sampled_from([0, 0.5, 1, 3])))
        weights[-1] += 1
    x, y = table[:, :-1], table[:, -1]
    estimates, squares, dependent = exact_least_squares(x, y, weights, intercept)
    fit = fit_of(x, y, weights, intercept=intercept)
    assert list(fit.basis.dependent - 1) == dependent
    assert_allclose(fit.estimates[0], estimates, rtol=5e-16)
    assert_allclose(fit.residual_norms[0] ** 2, squares, rtol=1e-11)


@pytest.mark.parametrize("digits", [1, 3, 5, 8, 10, 12])
def test_ill_conditioned_noisy_problems_are_solved_to_the_last_digit(digits):
    rng = np.random.default_rng(digits)
    rotation = np.linalg.qr(rng.normal(size=(6, 6)))[0]
    x = rng.normal(size=(80, 6)) * np.logspace(0, -digits, 6) @ rotation
    y, weights = x.sum(axis=1) + rng.normal(size=80), rng.random(80)
    fit = fit_of(x, y, weights)
    assert fit.basis.rank == 6
    assert_allclose(fit.estimates[0], exact_least_squares(x, y, weights)[0], rtol=1e-15)


@pytest.mark.parametrize("p", [1, 6, 7, 8, 15, 23, 31, 40, 70])
@pytest.mark.parametrize("dtype", [np.float64, np.float32])
def test_every_width_and_layout_gives_the_same_bits(p, dtype):
    x, y = problem(701, p)
    x = x.astype(dtype)
    fit = fit_of(x, y)
    assert_allclose(fit.estimates[0], by_lstsq(x.astype(float), y), rtol=1e-10)
    among_gaps = np.full((2 * len(x), p + 3), np.nan, dtype)
    among_gaps[::2, 1:-2] = x
    for other in (np.asfortranarray(x), among_gaps[::2, 1:-2], x[::-1].copy()[::-1]):
        assert_array_equal(fit_of(other, y).std_errors, fit.std_errors)


def test_large_well_conditioned_input_takes_one_pass_and_no_copy():
    x, y = problem(100_000, 12)
    for layout in (x, np.asfortranarray(x)):
        fit_of(layout[:500], y[:500])
        tracemalloc.start()
        fit = fit_of(layout, y, n_jobs=2)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert (fit.method, fit.corrections) == ("moments", 0)
        assert peak < x.nbytes / 20
        assert_allclose(fit.estimates[0], by_lstsq(x, y), rtol=1e-11)


@pytest.mark.parametrize("correlation", [1e4, 1e7, 1e10])
def test_large_correlated_input_is_a_billionth_of_a_standard_error_from_exact(correlation):
    x, y = problem(200, 4)
    x[:, 1:] += correlation * x[:, :1]
    fit = fit_of(np.tile(x, (600, 1)), np.tile(y, 600))
    assert fit.method == "QR"
    assert (np.abs(fit.estimates - exact_least_squares(x, y)[0]) < 1e-9 * fit.std_errors).all()


def test_a_large_exact_fit_is_refined():
    x = np.random.default_rng(0).integers(0, 1000, (200_000, 3)) + np.array([0, 1.7e9, 0])
    fit = fit_of(x, 5 + x @ [2, -3, 0])
    assert_array_equal(fit.estimates[0], [5, 2, -3, 0])
    assert fit.residual_norms[0] == 0


def test_dependent_columns_are_named_all_along_a_wide_matrix():
    x, dependent = np.random.default_rng(0).normal(size=(300, 100)), [5, 30, 31, 32, 64, 99]
    for column in dependent:
        x[:, column] = x[:, 0] + x[:, column - 4]
    with Job("") as job:
        fit = solve(split_batch(Batch(x, x[:, :1]), job))
    assert (fit.basis.dependent - 1).tolist() == dependent


def test_rounded_dependence_is_found_in_many_rows():
    rng = np.random.default_rng(0)
    seconds, other = 1.7e9 + 1e4 * rng.random(400_000), rng.normal(size=400_000)
    indicators = np.eye(3)[np.sort(rng.integers(3, size=400_000))]
    fit = fit_of(np.column_stack([seconds, other, seconds / 86_400, indicators]), other + seconds)
    assert list(fit.basis.dependent) == [3, 6]
    assert list(np.isfinite(fit.unit_errors)) == [False, False, True, False, False, False, False]


def test_rows_unlike_the_sampled_ones_cost_no_digits():
    x, y = problem(3200, 2)
    weights = np.ones(3200)
    weights[np.arange(3200) % 100 == 0], x[0], weights[0] = 0, 1e3, 1.001
    expected = fit_of(x[weights > 0][::-1], y[weights > 0][::-1], weights[weights > 0][::-1])
    assert_allclose(fit_of(x, y, weights).std_errors, expected.std_errors, rtol=1e-9)


@pytest.mark.parametrize("correlation", [0, 1e5])
def test_thread_count_changes_no_bit(correlation):
    x, y = problem(60_000, 9)
    x[:, 1] += correlation * x[:, 0]
    one, *others = (fit_of(x, y, n_jobs=n_jobs) for n_jobs in (1, 2, 8))
    assert one.method == ("QR" if correlation else "moments")
    for other in others:
        assert_array_equal(other.coefficients, one.coefficients)
        assert_array_equal(other.std_errors, one.std_errors)


@pytest.mark.parametrize("correlation", [0, 1e5])
def test_shipped_uneven_and_empty_batches_give_the_local_answer(correlation):
    x, y = problem(900, 4)
    x[:, 0] = 1.7e9 + np.sort(x[:, 0])
    x[:, 2] += correlation * x[:, 1]
    whole = Batch(x, y[:, None])
    edges = itertools.pairwise([0, 0, 0, 1, 3, 400, 400, 900])
    shipped, local = Shipped([whole.between(*rows) for rows in edges]), split_batch(whole, Job(""))
    there, here = solve(shipped), solve(local)
    assert_allclose(there.estimates, here.estimates, rtol=1e-15)
    assert_allclose(there.std_errors, here.std_errors, rtol=1e-9)
    far, near = measure_influence(shipped, there), measure_influence(local, here)
    assert_allclose(far.hc3_variances, near.hc3_variances, rtol=1e-8)
    assert_array_equal(far.strongest["row"], near.strongest["row"])


@pytest.mark.parametrize(("x_power", "y_power"), [(700, 0), (-700, 0), (0, 700), (-600, -700)])
@pytest.mark.parametrize("shape", [(50, 3), (4, 9)])
def test_sizes_whose_squares_leave_the_range_of_floats(x_power, y_power, shape):
    x, y = problem(*shape)
    plain = fit_linear_model(Batch(x, y[:, None]))
    scaled = fit_linear_model(Batch(np.ldexp(x, x_power), np.ldexp(y, y_power)[:, None]))
    powers = y_power - np.r_[0, np.full(shape[1], x_power)]
    assert_allclose(scaled.coefficients[0, :, 0], np.ldexp(plain.coefficients[0, :, 0], powers))
    assert_allclose(scaled.std_errors, np.ldexp(plain.std_errors, powers))


@pytest.mark.parametrize(("n", "p", "rank"), [(10, 40, 40), (30, 60, 4), (60, 20, 7), (20, 20, 20)])
def test_the_shortest_of_many_solutions_is_given(n, p, rank):
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(n, rank)) @ rng.normal(size=(rank, p)) + 3, rng.normal(size=n)
    weights = np.r_[0, 0.5 + rng.random(n - 1)]
    model = fit_linear_model(Batch(x, y[:, None], weights))
    assert model.rank == min(rank, n - 2)
    assert_allclose(model.coefficients[0, :, 0], by_lstsq(x, y, weights), rtol=1e-7)
    assert np.isnan(model.std_errors[0, 1:]).all()


def test_wide_rank_is_judged_on_scaled_columns():
    rng = np.random.default_rng(0)
    x, y = rng.normal(size=(8, 12)) * np.r_[1e9, 1e9, np.full(10, 1e-6)], rng.normal(size=8)
    model = fit_linear_model(Batch(x, y[:, None]))
    assert model.rank == 7
    assert_allclose(linear_model.predict_linear(x, model.coefficients)[:, 0], y, atol=1e-11)


def test_duplicates_share_an_effect_beside_a_tiny_column():
    x, y = problem(40, 2)
    x = x[:, [0, 1, 1]] * [1e-6, 1e9, 1e9]
    intercept, tiny, large = exact_least_squares(x[:, :2], y)[0]
    fit = fit_of(x, y, shortest=True)
    assert_allclose(fit.estimates[0], [intercept, tiny, large / 2, large / 2], rtol=1e-12)
    assert list(np.isfinite(fit.unit_errors)) == [True, True, False, False]


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("iterative", [True, False])
def test_sparse_input_gives_the_dense_answer(monkeypatch, iterative, intercept):
    if iterative:
        monkeypatch.setattr(linear_model, "_MOST_SPARSE_WORK", 0)
    x, y = problem(12_000, 30)
    x[np.abs(x) < 1.8] = 0
    x[:, 0], x[:, 1], x[:, 2] = 1e9 * intercept + np.arange(len(x)), 0, 1e-7 * x[:, 2]
    targets, weights = np.column_stack([y, y**2]), np.arange(len(x)) % 3.0
    dense = fit_linear_model(Batch(x, targets, weights), intercept)
    model = fit_linear_model(Batch(sparse.csr_array(x), targets, weights), intercept)
    assert (model.method == "LSQR") == iterative
    assert_allclose(model.coefficients[:, :, 0], dense.coefficients[:, :, 0], rtol=1e-8)


@pytest.mark.parametrize("shape", [(90_000, 3), (5, 8)])
@pytest.mark.parametrize("form", [np.asarray, sparse.csr_array])
def test_the_first_cell_that_is_not_finite_is_named(shape, form):
    x, y = problem(*shape)
    y[2] = np.nan
    with pytest.raises(InputError, match="y holds NaN at row 2"):
        fit_linear_model(Batch(form(x), y[:, None]))
    x[-1, 1], y[2] = -np.inf, 0
    with pytest.raises(InputError, match=f"X holds infinity at row {len(x) - 1}, column 1"):
        fit_linear_model(Batch(form(x), y[:, None]))


def test_too_many_columns_for_memory_are_refused(monkeypatch):
    monkeypatch.setenv("OREBODY_MEMORY_MB", "1")
    with pytest.raises(LimitError, match="fewer columns"):
        fit_linear_model(Batch(np.ones((300, 300)), np.ones((300, 1))))


def test_blas_gets_its_threads_back():
    before = [pool["num_threads"] for pool in threadpool_info()]
    fit_of(*problem(10, 2))
    assert [pool["num_threads"] for pool in threadpool_info()] == before


@pytest.mark.parametrize("weighted", [True, False])
@pytest.mark.parametrize("offset", [0, 1e9])
def test_very_sparse_input_gives_the_dense_standard_errors(weighted, offset):
    rng = np.random.default_rng(0)
    x = rng.random((30_000, 40)) * (rng.random((30_000, 40)) < 0.02)
    x[:, 3] += offset
    targets, weights = 1e6 + rng.normal(size=(len(x), 2)), rng.random(len(x)) if weighted else None
    dense = fit_linear_model(Batch(x, targets, weights))
    model = fit_linear_model(Batch(sparse.csr_matrix(x), targets, weights))
    assert_allclose(model.coefficients[:, :, 0], dense.coefficients[:, :, 0], rtol=1e-9)
    assert_allclose(model.std_errors, dense.std_errors, rtol=1e-11)


def smooth_columns(kind):
    rng = np.random.default_rng(0)
    at, grid = rng.random((400, 1)), np.linspace(0, 1, 120)
    if kind.endswith("powers"):
        return (at if kind == "powers" else 5 + 10 * at) ** np.arange(1, 30)
    if kind == "bumps":
        return np.exp(-30 * (at - grid) ** 2)
    return rng.normal(size=(400, 12)) @ np.exp(-60 * (grid - grid[::10, None]) ** 2)


@pytest.mark.parametrize("kind", ["powers", "large powers", "bumps", "spectra"])
@pytest.mark.parametrize("shortest", [True, False])
def test_gradually_dependent_columns_lose_none_of_the_fit(kind, shortest):
    x = smooth_columns(kind)
    y = x[:, -3] / x[:, -3].std() + np.random.default_rng(1).normal(size=len(x)) / 100
    fit, theirs = fit_of(x, y, shortest=shortest), by_lstsq(x, y)
    misses = y - linear_model.predict_linear(x, fit.coefficients)[:, 0]
    assert np.linalg.norm(misses) == pytest.approx(fit.residual_norms[0])
    assert fit.residual_norms[0] <= 1.001 * np.linalg.norm(y - theirs[0] - x @ theirs[1:])
    assert fit.residual_norms[0] <= 1.0001 * fit_of(x, y).residual_norms[0]
    assert not broken_relations(x, fit).any()


@pytest.mark.parametrize("size", [1e-290, 1e290])
def test_only_the_ratios_of_weights_matter(size):
    (x, y), weights = problem(60, 2), np.linspace(1, 2, 60)
    x[:, 1] += 1e5 * x[:, 0]
    plain, scaled = (fit_linear_model(Batch(x, y[:, None], w)) for w in (weights, size * weights))
    assert_allclose(scaled.coefficients[:, :, 0], plain.coefficients[:, :, 0])
    assert_allclose(scaled.std_errors, plain.std_errors)


@pytest.mark.parametrize(("x_power", "y_power"), [(0, 0), (700, 0), (-700, 0), (-600, -700)])
def test_the_iterative_solver_takes_repeated_entries_of_any_size(monkeypatch, x_power, y_power):
    monkeypatch.setattr(linear_model, "_MOST_SPARSE_WORK", 0)
    rng = np.random.default_rng(0)
    values, columns, y = rng.normal(size=600), rng.integers(9, size=600), rng.normal(size=200)
    x = sparse.csr_array((np.ldexp(values, x_power), columns, np.arange(0, 601, 3)))
    model = fit_linear_model(Batch(x, np.ldexp(y, y_power)[:, None]))
    assert_array_equal(x.indices, columns)
    powers = y_power - np.r_[0, np.full(9, x_power)]
    expected = np.ldexp(by_lstsq(np.ldexp(x.toarray(), -x_power), y), powers)
    assert_allclose(model.coefficients[0, :, 0], expected, rtol=1e-10)


def test_the_iterative_solver_meets_exact_and_constant_targets(monkeypatch):
    monkeypatch.setattr(linear_model, "_MOST_SPARSE_WORK", 0)
    x = sparse.random_array((60_000, 50), density=0.1, format="csr", rng=0)
    targets = np.column_stack([x @ np.arange(50.0) + 2, np.full(60_000, 7.0)])
    one, two = (fit_linear_model(Batch(x, targets), n_jobs=n).coefficients for n in (1, 2))
    assert_array_equal(one, two)
    assert_allclose(one[:, :, 0], [[2, *range(50)], [7] + [0] * 50], atol=1e-10)
    x.data[x.indptr[9]] = np.nan
    with pytest.raises(InputError, match="X holds NaN at row 9"):
        fit_linear_model(Batch(x, targets))


@pytest.mark.parametrize(("part", "value"), [("indices", 3), ("indices", -1), ("indptr", 99)])
def test_a_sparse_matrix_with_indices_outside_it_is_refused(part, value):
    x = sparse.csr_array(problem(9, 3)[0])
    getattr(x, part)[1] = value
    with pytest.raises(InputError, match="indices do not fit"):
        fit_linear_model(Batch(x, np.ones((9, 1))))


@pytest.mark.parametrize("step", [1, 2])
def test_overlapping_windows_are_read_in_place(step):
    series = np.random.default_rng(0).normal(size=127 * step + 11)
    x = np.lib.stride_tricks.sliding_window_view(series, 11)[::step]
    y = problem(128, 1)[1]
    assert_array_equal(fit_of(x, y).coefficients, fit_of(x.copy(), y).coefficients)


@pytest.mark.parametrize("intercept", [True, False])
@pytest.mark.parametrize("n", [7_000, 30_000])
@pytest.mark.parametrize("blur", [0, 1e-7])
def test_sparse_indicators_give_the_dense_answer(n, intercept, blur):
    rng = np.random.default_rng(0)
    amounts = rng.random((n, 2)) * (rng.random((n, 2)) < 0.1)
    double = 2 * amounts[:, 0] * (1 + blur * rng.normal(size=n))
    indicators = [np.eye(k)[rng.integers(k, size=n)] for k in (30, 20)]
    x = np.column_stack([*indicators, np.zeros(n), amounts, double])
    y, weights = x @ rng.normal(size=(54, 2)) + rng.normal(size=(n, 2)), np.arange(n) % 3.0
    dense, model = (
        fit_linear_model(Batch(form(x), y, weights), intercept)
        for form in (np.asarray, sparse.csr_array)
    )
    assert model.method == ("QR" if blur else "moments")
    assert list(model.dependent) == [29] * intercept + [49, 50] + [53] * (not blur)
    assert_allclose(model.coefficients[:, :, 0], dense.coefficients[:, :, 0], rtol=1e-9)
    assert_allclose(model.std_errors, dense.std_errors, rtol=1e-7)


def test_an_exact_sparse_fit_is_refined_to_the_last_bit():
    x = (100 * sparse.random_array((40_000, 30), density=0.1, format="csr", rng=0)).ceil()
    slopes = np.arange(30.0) - 3
    model = fit_linear_model(Batch(x, (x @ slopes + 1e9)[:, None], np.arange(40_000) % 3 / 7))
    assert_array_equal(model.coefficients[0, :, 0], [1e9, *slopes])
