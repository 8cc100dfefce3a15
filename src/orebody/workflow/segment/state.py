"""What a saved segmentation may hold, and how it is checked and restored."""

from typing import Any

import numpy as np
import polars as pl

from orebody._base.archive import saved_array
from orebody._base.arrays import Array
from orebody._base.errors import InputError
from orebody.cluster.methods.table import METHODS
from orebody.workflow.segment.anomalies.detector import Detector
from orebody.workflow.segment.describe.portrait import Portrait
from orebody.workflow.segment.describe.rules import RULES
from orebody.workflow.segment.model import Model
from orebody.workflow.segment.prepare.preparation import Preparation


def require_no_rows(method: str, sizes: Array) -> None:
    advice = "Pass keep_rows=True to save it anyway"
    if kept := METHODS[method].keeps_rows:
        raise InputError(
            f"A model by {method} places new rows by the coordinates of {kept}, from which "
            f"their values can be worked out. {advice}, or use a method such as kmeans."
        )
    if sizes.min() == 1:
        raise InputError(
            f"Segment {sizes.argmin()} is a single row, so the model holds that row's "
            f"values. {advice}, or ask for fewer segments."
        )


def restored_fields(state: dict[str, Any]) -> dict[str, Any]:
    """The fields of a `Segmentation`, checked against each other."""
    steps, model = Preparation.from_state(state["preparation"]), Model.from_state(state["model"])
    k, settings = model.k, dict(state["settings"])
    width = steps.n_continuous + len(steps.categories)
    width = width if model.space.metric == "gower" else steps.width
    if not len(state["names"]) == len(state["rules"]) == k or model.space.n_columns != width:
        raise ValueError("the model does not match its preparation")
    if settings.get("probabilities") and not METHODS[model.method].has_probabilities:
        raise ValueError("the method has no probabilities")
    rules = [rule and (str(rule[0]), float(rule[1]), float(rule[2])) for rule in state["rules"]]
    return {
        "steps": steps,
        "model": model,
        "detector": Detector.from_state(state, steps, k),
        "names": [*map(str, state["names"])],
        "portrait": Portrait.from_state(state, steps, k),
        "settings": settings,
        "notes": [*map(str, state["notes"])],
        "saved_labels": saved_array(state["labels"], np.min_scalar_type(-k), None).astype(np.int64),
        "saved_rules": pl.DataFrame([rule or [None] * 3 for rule in rules], RULES, orient="row"),
    }


def migrate_format_1(state: dict[str, Any]) -> dict[str, Any]:
    k, medians = len(state["names"]), state["profiles"]["medians"]
    unknown = dict.fromkeys(("means", "sums"), medians * np.nan)
    return state | {
        "preparation": Preparation.migrate_format_1(state["preparation"]),
        "profiles": state["profiles"] | unknown | {"is_flag": np.zeros(len(medians), bool)},
        "established": np.arange(k + 1) < k,
        "words": [[]] * k,
        "rules": [None] * k,
        **dict.fromkeys(("remoteness", "described", "leading")),
    }
