"""mlxtend's `TransactionEncoder`, as a scikit-learn transformer."""

import itertools
from collections.abc import Iterable, Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, TransformerMixin
from sklearn.utils.validation import check_is_fitted

from orebody._base.arrays import Array
from orebody.association.baskets.transactions import Transactions
from orebody.patterns.vocabulary import flattened


class TransactionEncoder(TransformerMixin, BaseEstimator):
    """Lists of items to a boolean matrix and back. `columns_` names the matrix's columns."""

    def fit(self, X: Iterable[Iterable[Any]], y: Any = None) -> Self:
        """Learn the distinct items of the baskets `X`. `y` is ignored."""
        self.columns_ = sorted(set(itertools.chain.from_iterable(X)))
        self.columns_mapping_ = {item: column for column, item in enumerate(self.columns_)}
        return self

    def transform(self, X: Iterable[Iterable[Any]], sparse: bool = False) -> Any:
        """A row for each basket of `X`: a NumPy array or, if `sparse`, a SciPy CSR matrix."""
        check_is_fitted(self)
        offsets, items = flattened(X)
        columns = np.fromiter(map(self.columns_mapping_.__getitem__, items), np.int64, len(items))
        shape = len(offsets) - 1, len(self.columns_)
        cells = np.repeat(np.arange(shape[0]), np.diff(offsets)), columns
        if sparse:
            from scipy.sparse import csr_matrix

            return csr_matrix((np.ones(len(items), np.bool_), cells), shape)
        matrix = np.zeros(shape, np.bool_)
        matrix[cells] = True
        return matrix

    def fit_transform(self, X: Sequence[Iterable[Any]], sparse: Any = False) -> Any:
        """`fit` to `X`, then `transform` it, to a SciPy matrix if `sparse`."""
        # A pipeline passes its target in the place of `sparse`.
        return self.fit(X).transform(X, np.ndim(sparse) == 0 and bool(sparse))

    def inverse_transform(self, array: Array) -> list[list[Any]]:
        """The baskets that the rows of `array` stand for."""
        baskets = Transactions.from_onehot(array).to_lists()
        return [[self.columns_[int(column)] for column in basket] for basket in baskets]

    def get_feature_names_out(self, input_features: Any = None) -> Array:
        """`columns_`, as an array. `input_features` is ignored."""
        check_is_fitted(self)
        return np.array(self.columns_, object)
