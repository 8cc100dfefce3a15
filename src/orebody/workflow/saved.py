"""Opening any saved model."""

import pkgutil
from typing import Any

from orebody._base.archive import not_a_model, read_archive
from orebody._base.files import PathLike

# The function that rebuilds each kind from its state. It raises one of `_MISSHAPEN` on a state
# that `save` would not have written.
_LOADERS = {
    "rules": "orebody.association.rules.result:Rules.from_state",
    "regression": "orebody.workflow.regress.result:Regression.from_state",
    "segmentation": "orebody.workflow.segment.result:Segmentation.from_state",
}
_MISSHAPEN = (ArithmeticError, AttributeError, LookupError, TypeError, ValueError)


def load(path: PathLike) -> Any:
    """Open a saved segmentation, regression or set of rules. No code in the file is run.

    Parameters
    ----------
    path
        A file written by a result's `save` or by the command's `--save`.
    """
    kind, state = read_archive(path)
    if kind not in _LOADERS:
        raise not_a_model(path)
    rebuild = pkgutil.resolve_name(_LOADERS[kind])
    try:
        return rebuild(state)
    except _MISSHAPEN as error:
        raise not_a_model(path) from error
