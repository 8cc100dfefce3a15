"""scikit-learn's and SciPy's own tests, run from where they are installed, on orebody's classes.

    python -m benchmarks.drop_in [pytest options]

A test counts if it calls something of orebody's. The wording of errors and warnings is ignored.
Passes in which orebody handed the measuring of distances back to scikit-learn are counted too.
"""

import collections
import functools
import importlib.util
import inspect
import sys

import pytest

import orebody as ob
from orebody.distance.delegated import DelegatedMetric

STAND_INS = {
    "sklearn.cluster.tests.test_k_means": ["KMeans"],
    "sklearn.cluster.tests.test_dbscan": ["DBSCAN"],
    "sklearn.cluster.tests.test_hdbscan": ["HDBSCAN"],
    "sklearn.cluster.tests.test_hierarchical": ["AgglomerativeClustering"],
    "sklearn.mixture.tests.test_gaussian_mixture": ["GaussianMixture"],
    "sklearn.metrics.cluster.tests.test_unsupervised": [
        "calinski_harabasz_score",
        "davies_bouldin_score",
        "silhouette_samples",
        "silhouette_score",
    ],
    "sklearn.metrics.tests.test_pairwise": ["pairwise_distances"],
    "sklearn.linear_model.tests.test_base": ["LinearRegression"],
    "scipy.cluster.tests.test_hierarchy": ["linkage"],
}


def _any_wording(expecting):
    return lambda *args, match=None, **options: expecting(*args, **options)


class StandIns:
    """A pytest plugin that puts orebody's names in place of the library's, and keeps the score."""

    def __init__(self):
        self.passed, self.counted = collections.Counter(), collections.Counter()
        self.called, self.delegated = set(), 0

    def pytest_configure(self):
        pytest.raises, pytest.warns = _any_wording(pytest.raises), _any_wording(pytest.warns)

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if self._names_one(item)]

    def _names_one(self, item):
        names, source = STAND_INS[item.module.__name__], inspect.getsource(item.function)
        # A test that takes the class as a parameter also runs on its siblings.
        given = getattr(item, "callspec", None)
        classes = [value for value in given.params.values() if callable(value)] if given else []
        return any(getattr(value, "__name__", "") in names for value in classes) or any(
            f"{name}(" in source or f" {name}," in source for name in names
        )

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_call(self, item):
        self.called.clear()
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(DelegatedMetric, "measure", self._watched(DelegatedMetric.measure, patch))
            for name in STAND_INS[item.module.__name__]:
                theirs, ours = getattr(item.module, name), self._watched(getattr(ob, name), patch)
                patch.setattr(item.module, name, ours)
                for argument, value in item.funcargs.items():
                    if value is theirs:
                        item.funcargs[argument] = ours
            return (yield)

    def _watched(self, thing, patch):
        call = thing.__init__ if isinstance(thing, type) else thing

        @functools.wraps(call)
        def watched(*args, **options):
            self.called.add(thing.__name__)
            return call(*args, **options)

        if isinstance(thing, type):
            patch.setattr(thing, "__init__", watched)
        return thing if isinstance(thing, type) else watched

    @pytest.hookimpl(wrapper=True)
    def pytest_runtest_makereport(self, item, call):
        report = yield
        if call.when == "call" and self.called and not report.skipped:
            self.counted[item.module.__name__] += 1
            self.passed[item.module.__name__] += report.passed
            self.delegated += report.passed and "measure" in self.called
        return report

    def pytest_terminal_summary(self, terminalreporter):
        for module, count in self.counted.items():
            terminalreporter.line(f"{self.passed[module]:>4} of {count:<4} {module}")
        passed, count = self.passed.total(), self.counted.total()
        terminalreporter.line(f"{passed:>4} of {count:<4} in all: {passed / count:.1%}")
        terminalreporter.line(f"{self.delegated:>4} of those passes used scikit-learn's distances")


if __name__ == "__main__":
    for module in [name for name, own in STAND_INS.items() if not hasattr(ob, own[0])]:
        del STAND_INS[module]
    files = [importlib.util.find_spec(module).origin for module in STAND_INS]
    options = ["-q", "--tb=no", "-p", "no:cacheprovider", *sys.argv[1:]]
    pytest.main([*files, *options], plugins=[StandIns()])
