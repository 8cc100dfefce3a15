"""The public call, which checks what was asked and hands it to the pipeline."""

import os
import re
from collections.abc import Iterable, Mapping, Sequence
from itertools import islice
from numbers import Integral
from typing import Any

from orebody._base.arrays import Seed, generator
from orebody._base.checks import flag, whole_number
from orebody._base.errors import InputError
from orebody._base.files import PathLike
from orebody._base.parallel.scale_out import is_dask
from orebody._base.parallel.threads import Job
from orebody._base.text import listed
from orebody.cluster.choose_k.choose import MOST_KS
from orebody.cluster.methods.base import Clusterer, make_clusterer
from orebody.cluster.methods.table import METHODS
from orebody.distance.registry import METRICS
from orebody.distance.spaces import metric_name
from orebody.distributed.data.inputs import in_parts, open_input
from orebody.workflow.saved import load
from orebody.workflow.segment.matching import Earlier
from orebody.workflow.segment.pipeline import SegmentRequest, learn, prepare
from orebody.workflow.segment.prepare.choices import ColumnChoices
from orebody.workflow.segment.prepare.geography import lengths_as_angles
from orebody.workflow.segment.result import Segmentation

_METRICS = [name for name in METRICS if name != "precomputed"]


def segment(
    table: object,
    k: int | str | Iterable[int] = "auto",
    method: str = "auto",
    columns: Sequence[str] | None = None,
    exclude: Sequence[str] | None = None,
    scale: str = "auto",
    random_state: Seed = 0,
    *,
    describe: Sequence[str] | None = None,
    like: Segmentation | PathLike | None = None,
    roles: Mapping[str, str | Sequence[Any]] | None = None,
    log: Mapping[str, bool] | None = None,
    weights: Mapping[str, float] | None = None,
    fill: Mapping[str, Any] | None = None,
    cap: bool | None = None,
    exact_text: bool = False,
    drop_anomalies: bool = False,
    probabilities: bool = False,
    explain: bool = False,
    n_jobs: int | None = None,
    **options: Any,
) -> Segmentation:
    """Split the rows of a raw table into segments, deciding how to prepare each column.

    Parameters
    ----------
    table : path, frame or Arrow table
        One row for each thing to be clustered. Every row gets a label. A glob, a very large file
        or a Dask frame is worked on in parts.
    k : int, range or "auto"
        The number of segments, or the numbers to choose among. Density methods find their own.
    method : str
        "auto" chooses among kmeans, ellipses and shapes. The others are pam, agnes, diana, dbscan,
        fuzzy and gmm. An option or a metric that "auto" does not take selects the first method
        that does, and `weights` select kmeans.
    columns, exclude : list of str, optional
        The only columns to use, and columns not to use. A listed column is used even if it
        looks like an id.
    scale : str
        "auto" standardises, takes logs where they help, caps extremes and plays down columns
        that show no sign of groups. standard, minmax, robust and none only scale.
    random_state : int
        The seed for samples and starts.
    describe : list of str, optional
        Columns that are reported on but do not shape the segments, such as churn or revenue.
    like : Segmentation or path, optional
        An earlier segmentation, whose numbers and names go to the matching new segments. Its
        choices of columns and their preparation carry over, unless they are given anew.
    roles : dict, optional
        Columns to treat as "number", "date", "category", "ordinal", "latitude" or "longitude",
        whatever they look like. A list of a column's values gives their order.
    log : dict, optional
        True or False for columns that should or should not be put on a log scale.
    weights : dict, optional
        How much columns count, where 1 is usual.
    fill : dict, optional
        A value to impute where a column has none; otherwise missing values follow similar rows.
    cap : bool, optional
        Whether to cap extreme values; by default, only when `scale` is "auto".
    exact_text : bool
        Keep categories apart that differ only in letter case or outer spaces.
    drop_anomalies : bool
        Fit again without the rows that the first fit flags. They still get labels and flags.
    probabilities : bool
        Add each segment's probability to the rows. It needs gmm, or ellipses, which "auto" takes.
    explain : bool
        Record the method's working in `.trace`.
    n_jobs : int, optional
        Threads to use; all cores by default. The result does not depend on it.
    **options
        For the method: `metric`, `linkage`, `eps`, `min_samples`, `m`, `covariance_type` and
        its other parameters. Distances such as `eps` are in prepared units; a length such as
        "500m" or "100km" clusters by latitude and longitude.
    """
    if isinstance(random_state, Integral):
        seed = whole_number("random_state", random_state, least=0)
    else:
        seed = int(generator(random_state, "segment").integers(2**31))
    angles, ks = lengths_as_angles(options), _checked_ks(k)
    metric = options.pop("metric", "haversine" if angles else "euclidean")
    metric = metric_name(metric, _METRICS, options.pop("p", None))
    if angles and metric != "haversine":
        raise InputError(f"A length on the Earth needs the haversine metric, not {metric}.")
    clusterer = make_clusterer(method, metric, options | angles, seed, explain, n_jobs)
    earlier = _earlier(like)
    is_weighted = weights or (earlier and earlier.settings.get("weights"))
    if clusterer.name == "auto" and (is_weighted or probabilities):
        method = "ellipses" if probabilities else "kmeans"  # An ellipse would undo the weights.
        clusterer = make_clusterer(method, metric, options, seed, explain, n_jobs)
    _require_able(clusterer, in_parts(table), flag("probabilities", probabilities))
    opened = open_input(table, n_jobs=n_jobs)
    for name in earlier.scorer.steps.names if earlier else ():
        if opened.outline.find(name) is None:
            raise InputError(f"The earlier segmentation uses {name!r}, which this table lacks.")
    choices = ColumnChoices.checked(
        opened.outline,
        columns=columns,
        exclude=exclude,
        scale=scale,
        roles=roles,
        log=log,
        weights=weights,
        fill=fill,
        cap=cap,
        exact_text=exact_text,
        describe=describe,
    )
    if earlier:
        choices = choices.following(earlier.settings, opened.outline)
    request = SegmentRequest(choices, clusterer, earlier, bool(drop_anomalies), probabilities)
    with Job("Preparing the table"):
        data = prepare(opened, request, is_dask(table), in_degrees=bool(angles))
    return learn(data, ks)


def _checked_ks(k: Any) -> list[int] | None:
    if isinstance(k, str) and k == "auto":
        return None
    if isinstance(k, str) and (ends := re.fullmatch(r"(\d{1,99})-(\d{1,99})", k)):
        first, last = map(int, ends.groups())
        if first > last:
            raise InputError(f"k={k!r} runs backwards; give it as {last}-{first}.")
        k = range(first, last + 1)
    if isinstance(k, str) or not isinstance(k, Iterable):
        return [whole_number("k", k)]
    ks = sorted({whole_number("k", one) for one in islice(k, MOST_KS + 1)})
    if not 0 < len(ks) <= MOST_KS:
        raise InputError(
            f"A range of k must hold from 1 to {MOST_KS:,} values, as range(4, 8) does."
        )
    return [one for one in ks if one > 1] or ks


def _require_able(clusterer: Clusterer, parted: bool, probabilities: bool) -> None:
    name = clusterer.name
    if parted and not clusterer.runs_in_parts:
        able = [other for other, method in METHODS.items() if method.in_parts and other != name]
        raise InputError(
            f"{name} with the {clusterer.metric} metric needs all the rows in memory at once, so "
            f"it cannot run on data in parts. Use {listed(able, joiner='or')}, or pass a sample."
        )
    if probabilities and not clusterer.method.has_probabilities:
        able = [other for other, method in METHODS.items() if method.has_probabilities]
        raise InputError(f"{name} gives no probabilities; use {listed(able, joiner='or')}.")


def _earlier(like: object) -> Earlier | None:
    if like is None:
        return None
    model = load(like) if isinstance(like, str | os.PathLike) else like
    if not isinstance(model, Segmentation):
        raise InputError(f"`like` must be a segmentation or its file, not {type(model).__name__}.")
    return Earlier(model.without_rows(), model.profiles, model.settings)
