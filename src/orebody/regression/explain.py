"""The worked solution of a least-squares fit: the sums, and the coefficients that they give."""

from collections.abc import Sequence

import numpy as np

from orebody._base.arrays import Array
from orebody._base.parallel.partitions import Partitions
from orebody._base.text import counted, listed
from orebody._base.trace import MOST_ROWS, Trace
from orebody._base.trace import cell_text as show
from orebody.regression.batches import Batch, dense_pieces
from orebody.regression.kernels.moments import merge_moments
from orebody.regression.kernels.residuals import evaluate
from orebody.regression.solvers.least_squares import Fit, moments_of

_MOST_COLUMNS = 8  # Of the table of sums.


def _head(batch: Batch) -> Batch:
    return next(dense_pieces(batch.between(0, MOST_ROWS)))


def explain_fit(
    trace: Trace, batches: Partitions[Batch], fit: Fit, names: Sequence[str] | None = None
) -> None:
    """Add the working for the first target. `names` are the inputs', then the target's."""
    width = len(fit.basis.centre)
    if names is None:
        names = ["x", "y"] if width == 2 else [*(f"x{j}" for j in range(width - 1)), "y"]
    moments = moments_of(batches)
    origin = fit.means * fit.basis.has_intercept
    sums = merge_moments([moments], np.r_[0, origin[1:]]).symmetric[1 : width + 1, 1 : width + 1]
    head = batches.collect(_head)[0]
    if fit.basis.has_intercept:
        means = fit.means[1 : width + 1]
        text = f"Over {counted(fit.n_rows, 'row')}{'' if head.weights is None else ', weighted'}."
        trace.add("Means", text, ("column", "mean"), list(zip(names, means, strict=True)))
    if width == 2 and fit.basis.rank:
        _explain_line(trace, head, fit, names, sums)
    else:
        _explain_equations(trace, fit, names, sums)
    _explain_residuals(trace, head, fit, names[-1])


def _explain_line(trace: Trace, head: Batch, fit: Fit, names: Sequence[str], sums: Array) -> None:
    centred = fit.basis.has_intercept
    (x_mean, y_mean), (intercept, slope) = fit.means[1:3], fit.estimates[0]
    x, y = head.x[:, 0].astype(np.float64), head.y[:, 0]
    dx, dy = (x - x_mean, y - y_mean) if centred else (x, y)
    weights = 1.0 if head.weights is None else head.weights
    square, product = ("(x - x̄)²", "(x - x̄)(y - ȳ)") if centred else ("x²", "xy")
    table = {"x": x, "y": y} | ({"x - x̄": dx, "y - ȳ": dy} if centred else {})
    if head.weights is not None:
        table["w"], square, product = head.weights, f"w{square}", f"w{product}"
    table |= {square: weights * dx * dx, product: weights * dx * dy}
    sxx, sxy = sums[0]
    legend = "" if list(names) == ["x", "y"] else f"x is {names[0]} and y is {names[1]}.\n"
    text = f"{legend}Sxx = Σ {square} = {show(sxx)}\nSxy = Σ {product} = {show(sxy)}"
    rows = zip(*table.values(), strict=True)
    trace.add("Sums", text, list(table), rows, fit.n_rows, sxx=sxx, sxy=sxy)
    trace.add("Slope", f"b = Sxy / Sxx = {show(sxy)} / {show(sxx)} = {show(slope)}", slope=slope)
    if centred:
        text = f"a = ȳ - b x̄ = {show(y_mean)} - {show(slope)} × {show(x_mean)} = {show(intercept)}"
        trace.add("Intercept", text, intercept=intercept)


def _explain_equations(trace: Trace, fit: Fit, names: Sequence[str], sums: Array) -> None:
    inputs = names[:-1]
    shown = [*range(len(inputs))[:_MOST_COLUMNS], len(inputs)]
    about = "their means" if fit.basis.has_intercept else "zero"
    text = f"Each cell sums, over the rows, the product of two columns' differences from {about}."
    if len(inputs) > _MOST_COLUMNS:
        text += f" The first {_MOST_COLUMNS} inputs are shown across."
    rows = ((name, *sums[row, shown]) for row, name in enumerate(inputs))
    trace.add("Sums", text, ["", *(names[j] for j in shown)], rows, len(inputs), sums=sums)
    how = "Cholesky's method" if fit.method == "moments" else "QR, as the inputs are correlated"
    text = "In each row of the sums, the inputs' cells times the slopes add up to the last cell.\n"
    text += f"These equations were solved by {how}."
    if len(fit.basis.dependent):
        repeats = listed(inputs[j - 1] for j in fit.basis.dependent)
        text += f"\nThey have many solutions, because other columns determine {repeats}."
    intercept, *slopes = fit.estimates[0]
    trace.add("Slopes", text, ("input", "slope"), list(zip(inputs, slopes, strict=True)))
    if fit.basis.has_intercept:
        mean = fit.means[len(names)]
        text = f"a = ȳ - Σ slope × mean = {show(mean)} - {show(mean - intercept)}"
        text += f" = {show(intercept)}"
        trace.add("Intercept", text, intercept=intercept)


def _explain_residuals(trace: Trace, head: Batch, fit: Fit, target: str) -> None:
    left, whole = fit.residual_norms[0] ** 2, fit.spreads[len(fit.basis.centre)] ** 2
    about, total = ("the mean", "(y - ȳ)²") if fit.basis.has_intercept else ("zero", "y²")
    weight = "" if head.weights is None else "w "
    text = f"SSE = Σ {weight}residual² = {show(left)}\nSST = Σ {weight}{total} = {show(whole)}"
    if whole:
        text += f"\nR² about {about} = 1 - SSE / SST = {show(1 - left / whole)}"
    actual, residuals = head.y[:, 0], evaluate(head, fit.coefficients)[:, 0]
    rows = zip(actual, actual - residuals, residuals, strict=True)
    trace.add("Fit", text, (target, "fitted", "residual"), rows, fit.n_rows, sse=left, sst=whole)
