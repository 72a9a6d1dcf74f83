"""A fitted model is plain data: a base score, and the trees that add to it.

The reference's estimators build an `Ensemble`, and every other library's model is imported into
one, so prediction, feature importances and the audit are written once.

A `Tree` is a set of parallel arrays with one entry a node. Node 0 is the root. At a numeric split
a row goes left when its value is at most the threshold. At a categorical split it goes left when
its category is listed. A missing value follows `missing_left` at both.

A `FeatureView` is the preprocessing between a user's matrix and the trees. It may round values to
float32, count zeros or unknown categories as missing, and append columns that encode categories.
"""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal, get_args

import numpy as np
from scipy import sparse, special

from reference_impl.arrays import Flags, Floats, Integers, Matrix, ZerosMissing, column_of
from reference_impl.conventions import Precision
from reference_impl.prediction import Predictor
from reference_impl.quantiles import weighted_row_medians

LEAF = -1


@dataclass(frozen=True, kw_only=True, eq=False)
class Tree:
    """One fitted tree. It adds `weight * value[leaf]` to the outputs from `output` on."""

    feature: Integers  # LEAF at a leaf
    threshold: Floats  # infinite where a split parts missing values from all others
    missing_left: Flags
    left: Integers  # a child comes after its parent; LEAF at a leaf
    right: Integers
    value: Floats  # (n_nodes, leaf_width), shrunk by the learning rate; read at leaves only
    gain: Floats
    cover: Floats  # the sum of the hessians, or of the weights, that the splits were scored on
    categories: dict[int, Floats] = field(default_factory=dict)  # node: sorted codes going left
    output: int = 0
    weight: float = 1.0  # set by DART and AdaBoost

    @property
    def is_leaf(self) -> Flags:
        """Which nodes are leaves."""
        return self.feature == LEAF

    @property
    def n_leaves(self) -> int:
        """The number of leaves, those that no training row reached included."""
        return int(np.count_nonzero(self.is_leaf))

    @property
    def depth(self) -> int:
        """The number of splits on the longest path."""
        depth, level = 0, np.zeros(1, dtype=np.intp)
        while (level := level[self.feature[level] != LEAF]).size:
            depth, level = depth + 1, np.concatenate([self.left[level], self.right[level]])
        return depth

    @property
    def outputs(self) -> slice:
        """The columns of the raw scores that this tree adds to."""
        return slice(self.output, self.output + self.value.shape[1])

    def goes_left(self, node: int, values: Floats) -> Flags:
        """The split of `node`, applied to values of its feature."""
        if node in self.categories:
            left = np.isin(values, self.categories[node])
        else:
            left = values <= np.float64(self.threshold[node])
        return np.where(np.isnan(values), self.missing_left[node], left)


def require(holds: object, fault: str) -> None:
    """Raise the fault unless the condition holds."""
    if not holds:
        raise ValueError(fault)


def check_tree(tree: Tree, n_columns: int, n_outputs: int) -> None:
    """Raise ValueError unless every row can walk the tree to a finite leaf."""
    n_nodes = len(tree.value)
    by_node = (tree.feature, tree.left, tree.right, tree.threshold, tree.missing_left)
    is_even = all(each.shape == (n_nodes,) for each in (*by_node, tree.gain, tree.cover))
    require(n_nodes and is_even and tree.value.ndim == 2, "its lists differ in length")
    require(((tree.feature >= LEAF) & (tree.feature < n_columns)).all(), "a split has no column")
    splits = np.flatnonzero(~tree.is_leaf)
    children = np.stack([tree.left[splits], tree.right[splits]])
    is_tree = np.array_equal(np.sort(children, axis=None), np.arange(1, n_nodes))
    require(is_tree and (children > splits).all(), "its nodes do not form a tree")
    require(set(tree.categories) <= set(splits), "a set of categories has no split")
    require(all(codes.ndim == 1 for codes in tree.categories.values()), "bad categories")
    require(not np.isnan(tree.threshold[splits]).any(), "a threshold is no number")
    require(np.isfinite(tree.value[tree.is_leaf] * tree.weight).all(), "a leaf is no finite number")
    require(0 <= tree.output < tree.outputs.stop <= n_outputs, "it adds to no output")


@dataclass(frozen=True, kw_only=True, eq=False)
class Encoding:
    """A numeric column looked up from a categorical feature."""

    feature: int
    levels: Floats  # sorted; NaN, last, where missing values are a level of their own
    values: Floats  # one a level
    unseen: float

    def apply(self, codes: Floats) -> Floats:
        """The value of each code."""
        nearest = np.minimum(np.searchsorted(self.levels, codes), len(self.levels) - 1)
        found = (self.levels[nearest] == codes) | (np.isnan(self.levels[nearest]) & np.isnan(codes))
        return np.where(found, self.values[nearest], self.unseen)


@dataclass(frozen=True, kw_only=True, eq=False)
class FeatureView:
    """The steps from a user's matrix to the one that is split. Encoding i is column n + i."""

    n_features: int
    dtype: Precision = "float64"
    zero_as_missing: bool = False
    known_levels: dict[int, Floats] = field(default_factory=dict)  # other codes count as missing
    encodings: tuple[Encoding, ...] = ()

    @property
    def sources(self) -> Integers:
        """The user's feature behind each column."""
        return np.array([*range(self.n_features), *(each.feature for each in self.encodings)])

    def apply(self, X: Matrix, encoded: Floats | None = None) -> Matrix:
        """X as the trees see it; X itself where no step applies.

        Training passes `encoded`, the ordered statistics, to stand in for the looked-up columns.
        A sparse X stays sparse. Where zeros are missing, it comes back as a `ZerosMissing`.
        """
        if X.shape[1] != self.n_features:
            raise ValueError(f"X has {X.shape[1]} features; the model has {self.n_features}.")
        if self.dtype == "float32" or X.dtype not in (np.float32, np.float64):
            X = X.astype(self.dtype, copy=False)
        if sparse.issparse(X):
            return self._apply_sparse(_canonical(X), encoded)
        if self.zero_as_missing or self.known_levels:
            X = X.copy()
        if self.zero_as_missing:
            X[X == 0] = np.nan
        for feature, levels in self.known_levels.items():
            X[~np.isin(X[:, feature], levels), feature] = np.nan
        return np.hstack([X, self._encoded(X, encoded)]) if self.encodings else X

    def _apply_sparse(self, X: sparse.csc_array, encoded: Floats | None) -> sparse.csc_array:
        kind = ZerosMissing if self.zero_as_missing else sparse.csc_array
        for feature, levels in self.known_levels.items():
            rows = np.flatnonzero(~np.isin(column_of(X, feature), levels))
            unknown = (np.full(len(rows), np.nan, X.dtype), (rows, np.full(len(rows), feature)))
            X = X + sparse.csc_array(unknown, X.shape) if len(rows) else X
        if self.encodings:
            X = sparse.hstack([X, sparse.csc_array(self._encoded(kind(X), encoded))], format="csc")
        return kind(X)

    def _encoded(self, X: Matrix, encoded: Floats | None) -> Floats:
        if encoded is None:
            columns = [each.apply(column_of(X, each.feature)) for each in self.encodings]
            encoded = np.column_stack(columns)
        return encoded.astype(X.dtype)


def _canonical(X: Matrix) -> sparse.csc_array:
    """By column, with each entry once and in order. The caller's matrix is left as it is."""
    X = sparse.csc_array(X)
    if not X.has_canonical_format:
        X = X.copy()
        X.sum_duplicates()
    return X


Link = Literal["identity", "log", "logit", "half_logit", "softmax"]
Importance = Literal["gain", "cover", "frequency"]


@dataclass(frozen=True, kw_only=True, eq=False)
class Ensemble:
    """A boosted model. Raw scores have shape (n_rows, n_outputs)."""

    view: FeatureView
    base_score: Floats  # (n_outputs,)
    trees: tuple[Tree, ...] = ()  # round by round
    trees_per_round: int = 1
    # The linear booster's coefficients after each round, each (n_features + 1, n_outputs) with
    # the intercept last.
    coefficients: tuple[Floats, ...] = field(default=(), repr=False)
    link: Link = "identity"
    combine: Literal["sum", "weighted_median"] = "sum"
    score_dtype: Precision = "float64"

    @property
    def n_rounds(self) -> int:
        """The number of boosting rounds."""
        return len(self.coefficients) or len(self.trees) // self.trees_per_round

    def round(self, index: int) -> tuple[Tree, ...]:
        """The trees of one round."""
        return self.trees[index * self.trees_per_round : (index + 1) * self.trees_per_round]

    def first(self, n_rounds: int) -> "Ensemble":
        """The model cut after `n_rounds`. DART's trees keep their final weights."""
        return replace(
            self,
            trees=self.trees[: n_rounds * self.trees_per_round],
            coefficients=self.coefficients[:n_rounds],
        )

    def predict_raw(self, X: Matrix, n_threads: int = 1) -> Floats:
        """Raw scores: the model's output before the inverse link."""
        if self.combine == "weighted_median":
            return self._median_of(self._votes(X))
        scores = self._base_scores(X)
        if self.coefficients:
            scores += linear_scores(self.view.apply(X), self.coefficients[-1])
        elif self.trees:
            self._predictor.add_scores(self._view_for_predictor.apply(X), scores, n_threads)
        return scores.astype(np.float64, copy=False)

    def staged_raw(self, X: Matrix) -> Iterator[Floats]:
        """Raw scores after each round."""
        if self.combine == "weighted_median":
            votes = self._votes(X)
            yield from (self._median_of(votes[:, :n]) for n in range(1, self.n_rounds + 1))
            return
        scores, X_viewed = self._base_scores(X), self.view.apply(X)
        for index in range(self.n_rounds):
            if self.coefficients:
                yield scores + linear_scores(X_viewed, self.coefficients[index])
            else:
                Predictor(self.round(index)).add_scores(X_viewed, scores)
                yield scores.astype(np.float64)

    def predict(self, X: Matrix, n_threads: int = 1) -> Floats:
        """Means, or probabilities: of the positive class alone where there is one output."""
        return inverse_link(self.link, self.predict_raw(X, n_threads))

    def importances(self, kind: Importance = "gain") -> Floats:
        """For each feature, its splits' total gain, total cover or number."""
        if kind not in get_args(Importance):
            raise ValueError(f"kind must be one of {get_args(Importance)}; got {kind!r}.")
        totals = np.zeros(self.view.n_features)
        sources = self.view.sources
        for tree in self.trees:
            splits = ~tree.is_leaf
            amounts = 1.0 if kind == "frequency" else getattr(tree, kind)[splits]
            np.add.at(totals, sources[tree.feature[splits]], amounts)
        return totals

    @cached_property
    def _predictor(self) -> Predictor:
        return Predictor(self.trees, self.view.known_levels)

    @property
    def _view_for_predictor(self) -> FeatureView:
        """The view less the step that the predictor takes itself, which spares a copy of X."""
        return replace(self.view, known_levels={}) if self.view.known_levels else self.view

    def __getstate__(self) -> dict[str, object]:
        """Pickle the model without its packed copy."""
        return {name: value for name, value in vars(self).items() if name != "_predictor"}

    def _base_scores(self, X: Matrix) -> Floats:
        return np.tile(self.base_score.astype(self.score_dtype), (X.shape[0], 1))

    def _votes(self, X: Matrix) -> Floats:
        """Each tree's own prediction, as a column."""
        votes = np.zeros((X.shape[0], len(self.trees)))
        apart = [replace(tree, output=index, weight=1.0) for index, tree in enumerate(self.trees)]
        Predictor(apart).add_scores(self.view.apply(X), votes)
        return votes

    def _median_of(self, votes: Floats) -> Floats:
        weights = np.array([tree.weight for tree in self.trees[: votes.shape[1]]])
        return weighted_row_medians(votes, weights)[:, None]


def linear_scores(X: Matrix, coefficients: Floats) -> Floats:
    """The linear booster's scores. A missing value adds nothing."""
    if sparse.issparse(X):
        X = sparse.csr_array(X, copy=True)
        X.data[np.isnan(X.data)] = 0
    else:
        X = np.where(np.isnan(X), 0, X)
    return X @ coefficients[:-1] + coefficients[-1]


def inverse_link(link: Link, raw: Floats) -> Floats:
    """Raw scores as means or probabilities."""
    match link:
        case "identity":
            return raw
        case "log":
            return np.exp(raw)
        case "logit":
            return special.expit(raw)
        case "half_logit":
            return special.expit(2 * raw)
        case "softmax":
            return special.softmax(raw, axis=1)
