"""Two models in common terms, so that only what they compute can differ.

Features are matched by name and categories by label, where both models have them. A tree's weight
goes into its leaves. So does the base score, if just one of the models keeps it there.
"""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, Self

import numpy as np

from boostbench.crosscheck.divergence import Tolerance, raised
from boostbench.libraries.importing import ImportedModel
from boostbench.libraries.importing.schema import label_text
from reference_impl.arrays import Floats, Integers
from reference_impl.conventions import convention_of
from reference_impl.model import LEAF, Encoding, Tree

ROUNDING = 1e-6  # of the range of a tree's leaves: about what float32 keeps of a sum
_LAST_PLACES = 4  # units in the last place, by which two ways to compute one number may differ


@dataclass(frozen=True, eq=False)
class Side:
    """One of the two models."""

    model: ImportedModel
    columns: Integers  # the common number of each of its columns
    codes: Mapping[int, Floats]  # by common column: the common code of each of its categories
    unknown: Mapping[int, Floats]  # likewise: the other model's categories, which it lacks
    moved: Floats  # the part of its base score that went into its first leaves

    @property
    def base_score(self) -> Floats:
        return self.model.ensemble.base_score - self.moved

    def tree(self, index: int) -> Tree:
        ensemble = self.model.ensemble
        tree = ensemble.trees[index]
        feature = np.where(tree.is_leaf, LEAF, self.columns[tree.feature])
        categories = {
            node: self._recoded(int(feature[node]), codes, tree.missing_left[node])
            for node, codes in tree.categories.items()
        }
        value = np.where(tree.is_leaf[:, None], tree.value, 0.0)
        tree = replace(tree, feature=feature, categories=categories, value=value)
        if ensemble.combine == "sum":
            tree = replace(tree, value=value * tree.weight, weight=1.0)
        return raised(tree, self.moved) if index < ensemble.trees_per_round else tree

    def _recoded(self, column: int, codes: Floats, missing_left: bool) -> Floats:
        if column not in self.codes:
            return codes
        common = self.codes[column]
        recoded = [common[int(code)] if 0 <= code < len(common) else code for code in codes]
        return np.sort([*recoded, *(self.unknown[column] if missing_left else ())])


@dataclass(frozen=True, eq=False)
class Pair:
    """The two models, and the names of their common columns and categories."""

    sides: tuple[Side, Side]
    names: list[str]
    labels: dict[int, list[str]]
    exactly: Tolerance

    @classmethod
    def of(cls, first: ImportedModel, second: ImportedModel) -> Self:
        models = (first, second)
        by_name = bool(first.schema.names and second.schema.names)
        own_names = first.schema.names or second.schema.names
        keyed = [dict(_columns(model, by_name, own_names)) for model in models]
        names = keyed[0] | keyed[1] | keyed[0]
        places = {key: place for place, key in enumerate(names)}
        columns = [
            np.array([places[key] for key, _ in _columns(model, by_name, own_names)], np.intp)
            for model in models
        ]
        levels = [
            {int(own[at]): [*map(label_text, each)] for at, each in model.schema.levels.items()}
            for model, own in zip(models, columns, strict=True)
        ]
        labels = levels[1] | levels[0]
        relabelled = [at for at in levels[0] if levels[1].get(at, labels[at]) != labels[at]]
        labels |= {at: list(dict.fromkeys(levels[0][at] + levels[1][at])) for at in relabelled}

        is_moved = holds_base_score_in_leaves(first) != holds_base_score_in_leaves(second)
        sides = []
        for model, own_columns, own in zip(models, columns, levels, strict=True):
            codes = {at: _positions(own[at], labels[at]) for at in relabelled}
            unknown = {at: np.setdiff1d(np.arange(len(labels[at])), codes[at]) for at in codes}
            moved = model.ensemble.base_score * (is_moved and bool(model.ensemble.trees))
            sides.append(Side(model, own_columns, codes, unknown, moved))
        exactly = Tolerance(n_levels={at: len(labels[at]) for at in levels[0] if at in levels[1]})
        return cls((sides[0], sides[1]), list(names.values()), labels, exactly)

    @property
    def models(self) -> tuple[ImportedModel, ImportedModel]:
        return self.sides[0].model, self.sides[1].model

    def trees(self, index: int) -> tuple[Tree, Tree]:
        return self.sides[0].tree(index), self.sides[1].tree(index)

    def rounding_in(self, tree: Tree) -> Tolerance:
        """The differences from this tree that rounding alone can make."""
        leaves = tree.value[tree.is_leaf]
        largest = max(np.abs(leaves).max(), np.abs(self.sides[0].base_score).max())
        return replace(
            self.exactly,
            leaf=ROUNDING * np.ptp(leaves) + self._last_places("score") * largest,
            weight=ROUNDING * abs(tree.weight),
            threshold=self._last_places("feature"),
        )

    @cached_property
    def base_scores_differ(self) -> bool:
        """By more than rounding."""
        one, other = (side.base_score for side in self.sides)
        if one.shape != other.shape:
            return True
        trees = self.models[0].ensemble.trees
        slack = self.rounding_in(self.sides[0].tree(0)).leaf if trees else ROUNDING * abs(one).max()
        return bool(np.abs(one - other).max() > slack)

    def stated(self, parameter: str) -> tuple[Any, Any] | None:
        """The two values of one of the reference's parameters, if both models keep theirs."""
        first, second = self.models
        if all(
            each.keeps_parameters and hasattr(each.estimator, parameter) for each in self.models
        ):
            return getattr(first.estimator, parameter), getattr(second.estimator, parameter)
        return None

    @cached_property
    def changed_parameters(self) -> dict[str, tuple[Any, Any]]:
        """Those of the reference's parameters that are known to differ."""
        # The rest are worked out from these, or from the model.
        names = self.models[0].estimator.get_params().keys() - {"convention", "bin_edges", "n_jobs"}
        stated = {name: self.stated(name) for name in sorted(names)}
        return {name: each for name, each in stated.items() if each and not _are_equal(*each)}

    def _last_places(self, of: str) -> float:
        ensembles = [model.ensemble for model in self.models]
        dtypes = [each.score_dtype if of == "score" else each.view.dtype for each in ensembles]
        if of == "score":
            dtypes += [convention_of(each.estimator.convention).leaf_dtype for each in self.models]
        return _LAST_PLACES * max(float(np.finfo(dtype).eps) for dtype in dtypes)


def holds_base_score_in_leaves(model: ImportedModel) -> bool:
    is_zero = not model.ensemble.base_score.any()
    return is_zero and convention_of(model.estimator.convention).dropout_shrinks_start


def _columns(
    model: ImportedModel, by_name: bool, names: Sequence[str]
) -> Iterator[tuple[Hashable, str]]:
    """What identifies each column that the trees split, and what it is called."""
    n_features, names = model.schema.n_features, model.schema.names or names
    shown = [str(names[at]) if at < len(names) else f"feature {at}" for at in range(n_features)]
    # LightGBM writes a space in a name as an underscore.
    spelt = [name.replace(" ", "_") for name in shown]
    keys = (spelt if len(set(spelt)) == n_features else shown) if by_name else range(n_features)
    yield from zip(keys, shown, strict=True)
    for encoding in model.ensemble.view.encodings:
        feature = encoding.feature
        yield (keys[feature], _table_of(encoding)), f"statistic of {shown[feature]}"


def _table_of(encoding: Encoding) -> Hashable:
    """An importer gives a digest where the values that it could label are not the whole table."""
    whole = (encoding.levels.tobytes(), encoding.values.tobytes(), encoding.unseen)
    return getattr(encoding, "digest", "") or whole


def _positions(labels: Sequence[str], among: Sequence[str]) -> Floats:
    places = {label: place for place, label in enumerate(among)}
    return np.array([places[label] for label in labels], np.float64)


def _are_equal(one: Any, other: Any) -> bool:
    """Some libraries keep a parameter in float32."""
    if isinstance(one, int | float) and isinstance(other, int | float):
        is_rounded = isinstance(one, float) and np.float32(one) == np.float32(other)
        return bool(one == other or is_rounded)
    return repr(one) == repr(other)
