"""A training set is the rows of one fit, in the convention's precision, ready to be split."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from reference_impl.arrays import Flags, Floats, Integers, Matrix, column_of
from reference_impl.binning import Binning, bin_table
from reference_impl.binning.cuts import Cuts
from reference_impl.kernels.layout import Bins
from reference_impl.model import Ensemble, FeatureView
from reference_impl.settings import Settings
from reference_impl.target_statistics import (
    Novelty,
    Statistic,
    positives_of,
    statistic_edges,
    statistics_of,
)


@dataclass(frozen=True)
class Labels:
    """Targets, as values or class indices, and weights; None where all rows weigh the same."""

    y: Floats
    weights: Floats | None = None

    def __getitem__(self, rows: Integers | Flags | slice) -> "Labels":
        return Labels(self.y[rows], None if self.weights is None else self.weights[rows])

    def rounded(self, dtype: str) -> "Labels":
        """As a library that reads them in this precision sees them."""
        y, weights = (
            None if each is None else each.astype(dtype, copy=False).astype(np.float64, copy=False)
            for each in (self.y, self.weights)
        )
        assert y is not None
        return Labels(y, weights)

    def scaled(self, positive_weight: float) -> "Labels":
        """With the positive class's weights multiplied."""
        if positive_weight == 1:
            return self
        return Labels(self.y, self.all_weights * np.where(self.y == 1, positive_weight, 1.0))

    @property
    def all_weights(self) -> Floats:
        """A weight for each row, even where none was given."""
        return np.ones(len(self.y)) if self.weights is None else self.weights

    @property
    def mean_weight(self) -> float:
        """The mean of the rows' weights."""
        return 1.0 if self.weights is None else float(self.weights.mean())


@dataclass(frozen=True, kw_only=True)
class Features:
    """The training rows' features."""

    view: FeatureView
    seen: Matrix  # as the trees see them in training
    bins: Bins
    usable: Flags  # the columns that may be split on
    order: Integers  # of the rows in time, where anything is ordered
    novelty: Novelty


def features_of(
    X: Matrix,
    labels: Labels,
    categorical: Sequence[int],
    settings: Settings,
    earlier: Ensemble | None = None,
) -> Features:
    """Encode and bin X. A model that goes on training keeps the view that it has."""
    given, convention = settings.given, settings.convention
    view = FeatureView(
        n_features=X.shape[1], dtype=convention.feature_dtype, zero_as_missing=given.zero_as_missing
    )
    if earlier is not None:
        view = replace(earlier.view, encodings=())
    seen = view.apply(X)
    encoded = _encoded_features(seen, categorical, settings)
    order = _order(X.shape[0] if encoded or given.ordered_boosting else 0, settings)
    statistics = _statistics(seen, labels, encoded, order, settings)
    if statistics:
        view = replace(view, encodings=tuple(each.encoding for each in statistics))
        seen = view.apply(X, np.column_stack([each.ordered for each in statistics]))
    binning = Binning(
        convention=convention,
        method=settings.split_method,
        # An encoded feature is never split on, so it is given one numeric bin.
        categorical=frozenset(categorical) - set(encoded),
        max_bins=given.max_bins,
        min_samples_bin=given.min_samples_bin,
        given_edges=_given_edges(view, encoded, settings),
    )
    bins, cuts = bin_table(seen, binning, labels.weights, settings.n_threads)
    usable = np.array([_can_split(each, settings) for each in cuts])
    usable[encoded] = False
    if earlier is not None:
        _check_same_statistics(earlier.view, view)
    elif convention.category_bins == "seen" and settings.categorical_method == "sorted":
        view = replace(view, known_levels={at: cuts[at].edges for at in categorical})
    novelty = Novelty.of(view.n_features, statistics, given.statistic_penalty)
    return Features(view=view, seen=seen, bins=bins, usable=usable, order=order, novelty=novelty)


def _encoded_features(X: Matrix, categorical: Sequence[int], settings: Settings) -> list[int]:
    if settings.categorical_method != "target_statistics":
        return []
    most = settings.given.max_one_hot
    return [at for at in categorical if len(np.unique(column_of(X, at))) > most]


def _order(n_rows: int, settings: Settings) -> Integers:
    if settings.given.shuffle and n_rows:
        return np.random.default_rng(settings.seed).permutation(n_rows)
    return np.arange(n_rows)


def _statistics(
    X: Matrix, labels: Labels, encoded: Sequence[int], order: Integers, settings: Settings
) -> list[Statistic]:
    positives = positives_of(labels.y, settings.n_classes) if encoded else []
    return [
        statistic
        for at in encoded
        for statistic in statistics_of(at, column_of(X, at), positives, order, settings.given)
    ]


def _given_edges(
    view: FeatureView, encoded: Sequence[int], settings: Settings
) -> dict[int, Sequence[float] | Floats]:
    listed = settings.given.bin_edges
    if listed is not None and len(listed) != view.n_features:
        raise ValueError(f"bin_edges has {len(listed)} entries; X has {view.n_features} features.")
    edges = {
        at: each for at, each in enumerate([] if listed is None else listed) if each is not None
    }
    for at, each in edges.items():
        if np.ndim(each) != 1 or np.isnan(each).any() or (np.diff(each) <= 0).any():
            raise ValueError(f"bin_edges[{at}] must be a list of increasing numbers.")
    of_statistic = statistic_edges(settings.given.statistic_borders)
    return {
        **edges,
        **dict.fromkeys(encoded, ()),
        **dict.fromkeys(range(view.n_features, len(view.sources)), of_statistic),
    }


def _can_split(cuts: Cuts, settings: Settings) -> bool:
    """Whether a feature is worth trying. Sampling draws from those that are."""
    if not settings.convention.prefilters_features:
        return True
    below, n_rows = np.cumsum(cuts.counts), cuts.counts.sum()
    sides = below if not cuts.is_categorical else cuts.counts
    is_many = cuts.is_categorical and np.count_nonzero(cuts.counts) > 1 and len(cuts.edges) > 1
    least = max(1, settings.given.min_samples_leaf)
    return bool(is_many or (np.minimum(sides, n_rows - sides) >= least).any())


def _check_same_statistics(earlier: FeatureView, view: FeatureView) -> None:
    is_same = len(earlier.encodings) == len(view.encodings) and all(
        np.array_equal(old.values, new.values)
        for old, new in zip(earlier.encodings, view.encodings, strict=True)
    )
    if not is_same:
        raise ValueError(
            "warm_start cannot change the model's target statistics: pass the same rows, and the "
            "same settings for categories, as before."
        )
