"""Why the automatic method chose as it did: in a few sentences, and as worked tables."""

from orebody._base.text import counted
from orebody._base.trace import Trace
from orebody.cluster.auto.evidence import Evidence
from orebody.cluster.auto.search import Choice, has_valleys, merit_beyond_shuffled

_SHOWN_KS = 12
_WHY_METHOD = {
    "kmeans": "Round groups describe them as well as any other shape.",
    "ellipses": "They differ in spread or in how their columns go together, so they are ellipses.",
    "shapes": "No ellipse fits them, so they follow the dense regions.",
}


def reason(evidence: Evidence, choice: Choice, method: str) -> str:
    if not choice.clear and choice.scores and merit_beyond_shuffled(evidence, choice.k):
        return (
            "The data has no clear groups: this division is better than it is with each column "
            "shuffled, but its parts overlap, and many rows could go either way."
        )
    if not choice.clear:
        return (
            "The data has no clear groups: no division is much better than it would be on rows "
            "without any, so this one is a matter of convenience."
        )
    if has_valleys(evidence, choice.k):
        return f"Sparse gaps part the rows into {choice.k} groups. {_WHY_METHOD[method]}"
    best = f", and {choice.k} of them explain the most for their number" * (len(choice.scores) > 1)
    return f"The groups touch or overlap{best}. {_WHY_METHOD[method]}"


def record(evidence: Evidence, choice: Choice) -> Trace:
    trace = Trace(f"Choosing groups on {counted(len(evidence.rows), 'row')}")
    ks = sorted({*range(2, _SHOWN_KS + 1), choice.k} & {*range(2, evidence.most_k + 1)})
    trace.add(
        "Valleys of density",
        "The excess mass counts the densely packed rows that the last cut parts from the others. "
        "The drop compares it with the next cut's, and is about 1 in rows with no groups.",
        ["k", "excess mass", "drop", "beyond chance"],
        [
            (k, valleys.mass(k), valleys.drop(k), "yes" if has_valleys(evidence, k) else "no")
            for k in ks
            if (valleys := evidence.valleys(k))
        ],
    )
    trace.add(
        "Ellipses",
        "The gain is in log-likelihood a row, over one ellipse and after a penalty for parameters. "
        "The merit is the gain times (1 + mean silhouette), over the cube root of k.",
        ["k", "gain", "silhouette", "merit"],
        [(k, fit.gain, fit.silhouette, fit.merit) for k in ks if (fit := evidence.ellipses(k))],
    )
    trace.add("Result", choice.reason, k=choice.k)
    return trace
