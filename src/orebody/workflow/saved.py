"""Opening any saved model."""

import pkgutil
from typing import Any

from orebody._base.archive import not_a_model, read_archive
from orebody._base.files import PathLike
from orebody._base.saveable import Saveable

# Each `Saveable` class under its `saved_kind`. Only the one that a file needs is imported.
KINDS = {
    "rules": "orebody.association.rules.result:Rules",
    "recommender": "orebody.recommend.result:Recommender",
    "regression": "orebody.workflow.regress.result:Regression",
    "segmentation": "orebody.workflow.segment.result:Segmentation",
}
# What a class raises on a state that `save` would not have written.
_MISSHAPEN = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def load(path: PathLike) -> Any:
    """Open a saved model of any kind. No code in the file is run.

    Parameters
    ----------
    path
        A file written by a result's `save` or by the command's `--save`.
    """
    kind, state, version = read_archive(path)
    if kind not in KINDS:
        raise not_a_model(path)
    model: type[Saveable] = pkgutil.resolve_name(KINDS[kind])
    try:
        return model.from_state(model.migrate_format_1(state) if version == 1 else state)
    except _MISSHAPEN as error:
        raise not_a_model(path) from error
