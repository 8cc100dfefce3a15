import numpy as np
import pandas as pd
import pytest
from mlxtend import frequent_patterns as theirs
from mlxtend.preprocessing import TransactionEncoder

from orebody.compat import mlxtend as ours

pytestmark = pytest.mark.filterwarnings("ignore:::mlxtend")


def onehot(seed=0, gaps=0.0):
    rng = np.random.default_rng(seed)
    cells = rng.random((97, 7)) < np.linspace(0.2, 1, 7)
    frame = pd.DataFrame(cells, columns=list("gcfaebd"))
    return frame.astype(float).mask(rng.random(cells.shape) < gaps) if gaps else frame


def assert_same_rows(found, expected):
    def in_order(frame):
        sets = frame.select_dtypes(object).map(sorted).astype(str)
        return frame.loc[sets.sort_values(list(sets)).index].reset_index(drop=True)

    assert len(expected)
    pd.testing.assert_frame_equal(in_order(found), in_order(expected), rtol=1e-9, atol=1e-12)


FORMS = {
    "bool": lambda frame: frame,
    "int": lambda frame: frame.astype(int),
    "float": lambda frame: frame.astype(float),
    "sparse": lambda frame: frame.astype(pd.SparseDtype(bool, False)),
    "row-major": lambda frame: pd.DataFrame(np.ascontiguousarray(frame), copy=False),
}


@pytest.mark.parametrize("name", ["apriori", "fpgrowth", "fpmax"])
@pytest.mark.parametrize("form", FORMS)
@pytest.mark.parametrize("options", [{}, {"use_colnames": True, "max_len": 4}])
def test_itemsets_are_mlxtends(name, form, options):
    frame = FORMS[form](onehot())
    assert_same_rows(*(getattr(module, name)(frame, 0.2, **options) for module in (ours, theirs)))


def test_apriori_gives_mlxtends_row_order():
    frames = (module.apriori(onehot(), 0.1, use_colnames=True) for module in (ours, theirs))
    pd.testing.assert_frame_equal(*frames)


@pytest.mark.parametrize(
    "options",
    [
        {},
        {"metric": "confidence", "min_threshold": 0.613, "num_itemsets": 97},
        {"metric": "lift", "min_threshold": 1.013},
        {"metric": "support", "min_threshold": 0.3, "return_metrics": ["jaccard", "lift"]},
        {"metric": "leverage", "min_threshold": -0.005},
        {"metric": "conviction", "min_threshold": 1.21},
        {"metric": "zhangs_metric", "min_threshold": 0.11},
        {"support_only": True, "min_threshold": 0.3},
    ],
)
def test_rules_are_mlxtends(options):
    options = {"min_threshold": 0.801} | options
    itemsets = theirs.fpgrowth(onehot(1), 0.15, use_colnames=True).sample(frac=1, random_state=0)
    assert_same_rows(*(module.association_rules(itemsets, **options) for module in (ours, theirs)))


def test_supports_need_not_be_ratios_of_counts():
    itemsets = pd.DataFrame({"support": np.sqrt([0.5, 0.3, 0.2]), "itemsets": ["a", "b", "ab"]})
    itemsets["itemsets"] = itemsets["itemsets"].map(frozenset)
    assert_same_rows(*(module.association_rules(itemsets) for module in (ours, theirs)))


@pytest.mark.parametrize("use_colnames", [False, True])
def test_missing_cells_are_allowed_for_as_in_mlxtend(use_colnames):
    # Without the item that every row holds: mlxtend rounds its confidence of 1 to just under.
    frame = onehot(gaps=0.05).drop(columns="d")
    options = {"null_values": True, "use_colnames": use_colnames}
    for name in ("fpmax", "fpgrowth"):
        found = getattr(ours, name)(frame, 0.3, **options)
        assert_same_rows(found, getattr(theirs, name)(frame, 0.3, **options))
    arguments = found, len(frame), frame, True, "confidence", 0.701
    assert_same_rows(*(module.association_rules(*arguments) for module in (ours, theirs)))


def test_a_rule_on_the_threshold_is_kept():
    frame = pd.DataFrame({"a": [1] * 4 + [0] * 6, "b": [1] * 3 + [0] * 7})
    rules = ours.association_rules(ours.apriori(frame, 0.3), min_threshold=0.75)
    assert sorted(rules["confidence"]) == [0.75, 1]


def test_nothing_found_has_the_usual_columns():
    frame = onehot().iloc[:, :3]
    assert ours.apriori(frame, 1).columns.tolist() == ["support", "itemsets"]
    assert ours.fpgrowth(frame[:0]).empty
    found, expected = (m.association_rules(m.apriori(frame, 0.3)) for m in (ours, theirs))
    assert found.empty
    assert found.columns.equals(expected.columns)


def test_missing_subsets_need_support_only():
    maximal = ours.fpmax(onehot(), 0.3)
    with pytest.raises(KeyError, match="support_only"):
        ours.association_rules(maximal)
    options = {"support_only": True, "min_threshold": 0.1}
    assert_same_rows(*(module.association_rules(maximal, **options) for module in (ours, theirs)))


@pytest.mark.parametrize("module", [ours, theirs])
@pytest.mark.parametrize(
    ("frame", "support"), [(onehot() * 2, 0.5), (onehot(gaps=0.1), 0.5), (onehot(), 0)]
)
def test_bad_input_is_a_value_error_as_in_mlxtend(module, frame, support):
    with pytest.raises(ValueError):
        module.fpgrowth(frame, support)


@pytest.mark.parametrize("sparse", [False, True])
def test_the_encoder_is_mlxtends(sparse):
    baskets = [["b", "a", "b"], [], ["c"]]
    encoder = ours.TransactionEncoder()
    found = encoder.fit_transform(baskets, sparse=sparse)
    expected = TransactionEncoder().fit_transform(baskets, sparse=sparse)
    assert (type(found), found.dtype, (found != expected).sum()) == (type(expected), bool, 0)
    assert encoder.inverse_transform(found) == [["a", "b"], [], ["c"]]


def test_the_encoder_is_a_transformer():
    from sklearn.base import clone
    from sklearn.naive_bayes import BernoulliNB
    from sklearn.pipeline import make_pipeline

    baskets = [["tea", "jam"], ["rye"], ["jam"]]
    found, expected = (
        clone(kind().set_output(transform="pandas")).fit_transform(baskets)
        for kind in (ours.TransactionEncoder, TransactionEncoder)
    )
    assert found.equals(expected) and list(found) == ["jam", "rye", "tea"]
    model = make_pipeline(ours.TransactionEncoder(), BernoulliNB()).fit(baskets, [1, 0, 1])
    assert model.predict([["rye"], ["jam"]]).tolist() == [0, 1]
