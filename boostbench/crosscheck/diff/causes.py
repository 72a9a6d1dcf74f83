"""Why two models differ.

A cause is named only on evidence: a fact, found in the models or their data, which by itself makes
the trees differ at that place. Each function here looks for one, and the first that is found wins.
"""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np

from boostbench.crosscheck.audit import audit_model
from boostbench.crosscheck.audit.inputs import leaf_of_rows, rows_by_node
from boostbench.crosscheck.audit.result import BrokenRuleError
from boostbench.crosscheck.audit.training import Training
from boostbench.crosscheck.diff.difference import Difference, in_digits, told_apart
from boostbench.crosscheck.diff.pair import ROUNDING, Pair, holds_base_score_in_leaves
from boostbench.crosscheck.diff.parameters import (
    change_in_words,
    differ_only_in,
    differing_parameters,
    have_one_recipe,
)
from boostbench.crosscheck.divergence import children, paired_nodes, path_to, raised
from boostbench.errors import InputError
from boostbench.libraries import UnsupportedError
from boostbench.libraries.importing import ImportedModel
from reference_impl.arrays import Floats
from reference_impl.conventions import convention_of
from reference_impl.model import Tree

ORDINALS = ("first", "second")
_COLUMN_SHARES = ("colsample_bytree", "colsample_bylevel", "colsample_bynode")
_BINNING = {"max_bins", "min_samples_bin"}
_CLASS_WEIGHTS = {"scale_pos_weight", "is_unbalance", "class_weight", "class_weights"}
_FEWEST_THRESHOLDS = 5  # fewer could lie on the edges of other rows by chance


class Cause(NamedTuple):
    name: str
    evidence: str


@dataclass(frozen=True, eq=False)
class Evidence:
    """The first difference, and all that can be asked about it."""

    pair: Pair
    difference: Difference
    X: Sequence[Floats] | None  # the rows, as each model reads them
    y: Any

    @property
    def index(self) -> int:
        return self.difference.tree or 0

    @cached_property
    def trees(self) -> tuple[Tree, Tree]:
        return self.pair.trees(self.index)

    @property
    def nodes(self) -> tuple[int, int]:
        return self.difference.node or 0, self.difference.other_node or 0

    @property
    def are_splits(self) -> bool:
        return not any(tree.is_leaf[at] for tree, at in zip(self.trees, self.nodes, strict=True))

    @cached_property
    def leaves(self) -> tuple[Floats, Floats]:
        """The values of the leaves that correspond, if the trees differ in nothing else."""
        one, other = self.trees
        if self.difference.what != "leaf value":
            return np.zeros(0), np.zeros(0)
        pairs = paired_nodes(one, other, self.pair.rounding_in(one))
        nodes, peers = np.array([each.nodes for each in pairs if one.feature[each.node] < 0]).T
        return one.value[nodes].ravel(), other.value[peers].ravel()

    @property
    def may_hold_base_score(self) -> bool:
        """Whether the leaves have a base score added to them."""
        return self.is_first_round and any(map(holds_base_score_in_leaves, self.pair.models))

    @property
    def have_one_loss(self) -> bool:
        """So that covers and gains are in the same units."""
        rules = {(m.library, getattr(m.estimator, "loss", None)) for m in self.pair.models}
        hessians = {
            (rule.softmax_hessian, rule.poisson_hessian, rule.poisson_hessian_shift)
            for rule in (convention_of(m.estimator.convention) for m in self.pair.models)
        }
        return len(rules) == len(hessians) == 1

    def agree_in(self, figure: str, nodes: Sequence[int]) -> bool:
        """Whether both trees record a gain or a cover for these nodes, and the same."""
        one, other = (getattr(t, figure)[at] for t, at in zip(self.trees, nodes, strict=True))
        return bool(one > 0 and abs(one - other) <= ROUNDING * one)

    @property
    def is_first_round(self) -> bool:
        return self.index < self.pair.models[0].ensemble.trees_per_round

    @property
    def part_rows_alike(self) -> bool:
        """Whether two thresholds on one feature did so in training, by the models' records."""
        if self.difference.what != "threshold":
            return False
        lefts = [children(tree, at)[0] for tree, at in zip(self.trees, self.nodes, strict=True)]
        return self.agree_in("cover", self.nodes) and self.agree_in("cover", lefts)

    @cached_property
    def n_rows_against_records(self) -> int:
        """Training rows that lie between two thresholds which are recorded to part them alike."""
        if self.X is None or not self.part_rows_alike:
            return 0
        tree, node, X = self.pair.models[0].ensemble.trees[self.index], self.nodes[0], self._seen(0)
        values = X[rows_by_node(tree, X, np.arange(len(X)))[node], tree.feature[node]]
        low, high = sorted(t.threshold[at] for t, at in zip(self.trees, self.nodes, strict=True))
        n_between = int(np.sum((low < values) & (values <= high)))
        # New rows may well lie there, and so may those that a sample left out.
        if n_between and (any(map(self._counts_these_rows, (0, 1))) or self.only_pass is not None):
            return n_between
        return 0

    def _seen(self, side: int) -> Floats:
        assert self.X
        return np.asarray(self.pair.models[side].ensemble.view.apply(self.X[side]), np.float64)

    def _counts_these_rows(self, side: int) -> bool:
        """Without weights or sampling, a first tree's covers are in the ratio of its rows."""
        tree, X = self.pair.models[side].ensemble.trees[0], self._seen(side)
        counts = np.bincount(leaf_of_rows(tree, X), minlength=len(tree.cover))[tree.is_leaf]
        covers = tree.cover[tree.is_leaf]
        is_in_ratio = np.allclose(counts * covers.sum(), covers * len(X), 10 * ROUNDING, 0)
        return bool(is_in_ratio and np.count_nonzero(covers) > 2)

    @cached_property
    def own_audits(self) -> tuple[str, str]:
        return self._audit(0, 0), self._audit(1, 1)

    @property
    def only_pass(self) -> int | None:
        """The model whose tree the audit passes, if it fails the other's."""
        return self.own_audits.index("pass") if {*self.own_audits} == {"pass", "fail"} else None

    def passes_audit(self, rules_of: int, tree_of: int, **parameters: Any) -> bool:
        """Whether one model's rules allow either's tree, after the trees that they share."""
        return self._audit(rules_of, tree_of, **parameters) == "pass"

    def _audit(self, rules_of: int, tree_of: int, **parameters: Any) -> str:
        own, source = self.pair.sides[rules_of], self.pair.sides[tree_of]
        ensemble = own.model.ensemble
        if self.X is None or self.y is None or not np.array_equal(own.columns, source.columns):
            return "unsupported"
        tree = source.model.ensemble.trees[self.index]
        if self.index < ensemble.trees_per_round:
            tree = raised(tree, source.moved - own.moved)
        trees = list(ensemble.first(self.index // ensemble.trees_per_round + 1).trees)
        trees[self.index] = tree
        model = replace(own.model, ensemble=replace(ensemble, trees=tuple(trees)))
        with suppress(UnsupportedError):
            y = model.encode_labels(self.y)
            return audit_model(model.with_parameters(**parameters), self.X[rules_of], y).status
        return "unsupported"


def cause_of(evidence: Evidence) -> Cause | None:
    difference = evidence.difference
    if difference.is_rounding:
        return Cause(
            "rounding", "Every other difference is as slight: the last digits of a number."
        )
    if difference.what == "number of trees":
        shared = f"The first {difference.tree:,} trees agree"
        return Cause("number of rounds", f"{shared}, and one model goes on from there.")
    searches = _IN_TREES if difference.node is not None else (_loss, _base_score)
    return next(filter(None, (search(evidence) for search in searches)), None)


def clues(evidence: Evidence) -> Iterator[str]:
    """What is known where no cause is shown."""
    if n_rows := evidence.n_rows_against_records:
        yield (
            f"The two splits record the same covers, yet {n_rows:,} of these training rows lie "
            "between them: a threshold was edited, or one model saw other values of that feature."
        )
    elif evidence.y is None:
        yield "The training rows, with --target, may show one."
    elif (side := evidence.only_pass) is not None:
        is_known = evidence.pair.models[1 - side].keeps_parameters
        others = "other data" if is_known else "other data or parameters"
        yield (
            f"On these rows the audit passes the {ORDINALS[side]}'s tree, and not the "
            f"{ORDINALS[1 - side]}'s: that was trained with {others}, or edited."
        )
    elif not all(model.keeps_parameters for model in evidence.pair.models):
        yield (
            "It may be a parameter that the files do not keep. To test that, run boostbench audit "
            "on each model, and give its parameters with --set."
        )


def _loss(evidence: Evidence) -> Cause | None:
    models = evidence.pair.models
    losses = [getattr(model.estimator, "loss", None) for model in models]
    if all(isinstance(loss, str) for loss in losses) and losses[0] != losses[1]:
        return Cause(
            "loss", "The first is fitted to the {} loss, and the second to the {}.".format(*losses)
        )
    links = [model.ensemble.link for model in models]
    if links[0] != links[1]:
        return Cause("loss", "The first has the {} link, and the second the {}.".format(*links))
    return None


def _base_score(evidence: Evidence) -> Cause | None:
    pair, follows = evidence.pair, ", so their trees are fitted to different gradients"
    if evidence.difference.node is None:
        if evidence.difference.what != "base score":
            return None
        return Cause("base score", "The trees agree, so every raw score moves by the same amount.")
    if not evidence.is_first_round:
        return None
    if pair.base_scores_differ:
        starts = told_apart(lambda side, digits: in_digits(pair.sides[side].base_score, digits))
        shown = "The first model's base score is {}, and the second's is {}".format(*starts)
        shown += f" (as raw scores, before any link function){follows}."
        if have_one_recipe(pair) and pair.stated("start_score") == (None, None):
            shown += " Each worked that out from its rows' labels and weights, which may differ."
        return Cause("base score", shown + _may_hold_out(pair))
    if not evidence.may_hold_base_score:
        return None
    shifts = evidence.leaves[1] - evidence.leaves[0]
    if len(shifts) > 1 and np.ptp(shifts) <= ROUNDING * np.ptp(evidence.leaves[0]):
        return Cause(
            "base score",
            f"The first tree's leaves include it, and all of them differ by {shifts[0]:.6g}.",
        )
    starts = pair.changed_parameters.get("start_score", (None, None))
    if starts.count(None) == 1:
        # The value of the one that is worked out lies hidden in the first leaves.
        side = 1 - starts.index(None)
        fixed = (
            f"Only the {ORDINALS[side]} starts from a fixed {in_digits(np.ravel(starts[side]), 6)}"
        )
        return Cause("base score", f"{fixed}{follows}.")
    return None


def _class_weights(evidence: Evidence) -> Cause | None:
    """They move the first round's gradients, covers and base score, just as other data would."""
    pair = evidence.pair
    names = differing_parameters(pair).keys() & _CLASS_WEIGHTS
    if not (names and evidence.is_first_round and all(model.n_classes for model in pair.models)):
        return None
    covers = [tree.cover[tree.is_leaf].sum() for tree in evidence.trees]
    if np.isclose(covers[0], covers[1], ROUNDING, 0) and not pair.base_scores_differ:
        return None  # they may change nothing, as when the classes are balanced already
    return Cause("class weights", f"The models weigh the classes differently, by {min(names)}.")


def _held_out_rows(evidence: Evidence) -> Cause | None:
    models = evidence.pair.models
    if evidence.y is None or not evidence.is_first_round or not any(m.fitted_rows for m in models):
        return None
    kept = []
    for model in models:
        try:
            y = model.encode_labels(evidence.y)
            rows = model.fitted_rows(y) if model.fitted_rows else np.arange(len(y))
        except (InputError, UnsupportedError):
            return None
        leaves = model.ensemble.trees[0].is_leaf
        if model.row_counts is None or model.row_counts[leaves].sum() != len(rows):
            return None
        kept.append(rows)
    n_common = len(np.intersect1d(kept[0], kept[1]))
    if n_common == len(kept[0]) == len(kept[1]):
        return None
    return Cause(
        "held-out rows",
        f"Early stopping holds out rows at random. The first was fitted to {len(kept[0]):,} of "
        f"these rows and the second to {len(kept[1]):,}, with {n_common:,} in common.",
    )


def _may_hold_out(pair: Pair) -> str:
    is_possible = any(model.fitted_rows for model in pair.models)
    return " Early stopping may have held out other rows, by random_state." * is_possible


def _rows(evidence: Evidence) -> Cause | None:
    """After equal trees, equal rows have equal hessians, whose sum a tree records as its cover."""
    pair, index = evidence.pair, evidence.index
    models, covers = pair.models, [tree.cover[tree.is_leaf].sum() for tree in evidence.trees]
    is_constant = all(
        m.cover_is_rows or getattr(m.estimator, "loss", "") == "squared" for m in models
    )
    if not evidence.have_one_loss or not (is_constant or _base_score(evidence) is None):
        return None
    if min(covers) <= 0 or abs(covers[0] - covers[1]) <= 10 * ROUNDING * covers[0]:
        return None
    shown = "The cover of its root is {} in the first and {} in the second".format(
        *told_apart(lambda side, digits: in_digits([covers[side]], digits))
    )
    # A base score that was worked out from the labels is a mark of the table.
    is_one_table = (
        all(
            m.ensemble.base_score.any() and getattr(m.estimator, "start_score", 0) is None
            for m in models
        )
        and not pair.base_scores_differ
    )
    # One release and one seed draw the same sample from the same table.
    draw_alike = have_one_recipe(pair) and bool(models[0].release)
    is_sampled = not draw_alike and any(_samples_rows(model, is_constant) for model in models)
    if (is_sampled or is_one_table) and not pair.base_scores_differ:
        return Cause(
            "sampled rows", f"Tree {index} was grown on different samples of rows. {shown}."
        )
    return Cause(
        "training data",
        f"Tree {index} was grown on different rows, labels or weights. {shown}."
        + _may_hold_out(pair),
    )


def _samples_rows(model: ImportedModel, has_constant_hessians: bool) -> bool:
    given = vars(model.estimator)
    if model.keeps_parameters:
        return given.get("subsample", 1) < 1 or bool(given.get("goss"))
    roots = [tree.cover[0] for tree in model.ensemble.trees]
    return has_constant_hessians and np.ptp(roots) > ROUNDING * max(roots)


def _draws(evidence: Evidence) -> Cause | None:
    """Most draws leave no mark in the covers, but the parameters tell of them."""
    pair, (first, second) = evidence.pair, evidence.pair.models
    if differ_only_in(pair, {"subsample"}):
        return Cause("sampled rows", "The models sample different shares of the rows.")
    is_choice = evidence.difference.what in ("feature", "split or leaf")
    if is_choice and differ_only_in(pair, _COLUMN_SHARES):
        return Cause("sampled columns", "The models sample different shares of the columns.")
    if not differ_only_in(pair, {"random_state"}):
        return None
    given = vars(first.estimator)
    round_ = evidence.index // second.ensemble.trees_per_round
    is_one_sided = given.get("goss") and round_ >= int(1 / given["learning_rate"])
    kinds = {
        "sampled rows": given.get("subsample", 1) < 1 or is_one_sided,
        "sampled columns": min(given.get(share, 1) for share in _COLUMN_SHARES) < 1,
        "dropped trees": given.get("booster") == "dart",
        "noise in the scores of splits": getattr(first.details.sampling, "noise", 0) > 0,
    }
    drawn = [kind for kind, is_drawn in kinds.items() if is_drawn]
    if not drawn:
        return None
    name = drawn[0] if len(drawn) == 1 and drawn[0].startswith("sampled") else "seed"
    return Cause(
        name,
        f"Of the parameters that shape a tree, only the seed differs. "
        f"It decides the {' and the '.join(drawn)}.",
    )


def _scaling(evidence: Evidence) -> Cause | None:
    """A learning rate multiplies all of a tree's leaves alike, and so does DART."""
    pair, (values, others) = evidence.pair, evidence.leaves
    if evidence.may_hold_base_score and len(values):
        values, others = values - values.mean(), others - others.mean()
    if len(values) < 2 or not values.any():
        return None
    ratio = float(values @ others / (values @ values))
    if np.abs(others - ratio * values).max() > 10 * ROUNDING * np.abs(others).max():
        return None
    shown = (
        "The trees have the same splits, "
        f"and the second's values are {ratio:.4g} times the first's in every leaf."
    )
    # A penalty or a scaled target would change the gain.
    are_gains_equal = evidence.agree_in("gain", (0, 0))
    rates = pair.stated("learning_rate")
    if rates and rates[0] != rates[1] and np.isclose(ratio * rates[0], rates[1], 1e-4, 0):
        return Cause("learning rate", shown)
    weights = {model.ensemble.trees[evidence.index].weight for model in pair.models}
    has_dart = "dart" in (
        pair.stated("booster") or [m.parameters.get("booster") for m in pair.models]
    )
    if has_dart and are_gains_equal and (rates or len(weights) > 1):
        return Cause(
            "dropped trees", f"{shown} DART shrinks a tree whenever a later round drops it."
        )
    is_rate = not rates and len(weights) == 1 and are_gains_equal
    return Cause("learning rate", shown) if is_rate else None


def _features(evidence: Evidence) -> Cause | None:
    pair = evidence.pair
    for side, (tree, node) in enumerate(zip(evidence.trees, evidence.nodes, strict=True)):
        feature, own = tree.feature[node], pair.sides[side]
        is_column = feature in own.columns[: own.model.schema.n_features]
        if is_column and feature not in pair.sides[1 - side].columns:
            lacking = f"The {ORDINALS[1 - side]} model has no feature {pair.names[feature]}."
            return Cause("features", lacking)
    return None


def _units(evidence: Evidence) -> Cause | None:
    """Trees go by a feature's order alone, so other units move nothing but its thresholds."""
    if not evidence.part_rows_alike:
        return None
    pair, feature = evidence.pair, evidence.trees[0].feature[evidence.nodes[0]]
    used = []
    for side in pair.sides:
        trees = map(side.tree, range(len(side.model.ensemble.trees)))
        thresholds = np.unique(np.concatenate([t.threshold[t.feature == feature] for t in trees]))
        used.append(thresholds[np.abs(thresholds) < np.finfo(np.float32).max])
    if min(map(len, used)) < _FEWEST_THRESHOLDS:
        return None
    if max(each[0] for each in used) <= min(each[-1] for each in used):
        return None
    first, second = (f"from {each[0]:.6g} to {each[-1]:.6g}" for each in used)
    return Cause(
        "training data",
        f"The two splits record the same covers, but the first model cuts {pair.names[feature]} "
        f"{first}, and the second {second}: they saw it in other units.",
    )


def _tree_size(evidence: Evidence) -> Cause | None:
    if evidence.difference.what != "split or leaf":
        return None
    side = int(not evidence.trees[0].is_leaf[evidence.nodes[0]])
    tree, node = evidence.trees[side], evidence.nodes[side]
    sizes = {"max_depth": len(path_to(tree, node)) - 1, "max_leaves": tree.n_leaves}
    for name, size in sizes.items():
        bounds = evidence.pair.changed_parameters.get(name)
        if bounds and bounds[side] == size and (bounds[1 - side] or np.inf) > size:
            limit = f"a depth of {size}" if name == "max_depth" else f"{size} leaves"
            return Cause(
                "tree size", f"The {ORDINALS[side]} model's tree has reached its limit: {limit}."
            )
    return None


def _bin_edges(evidence: Evidence) -> Cause | None:
    if not evidence.are_splits or evidence.n_rows_against_records:
        return None
    pair, nodes = evidence.pair, evidence.nodes
    if evidence.part_rows_alike and evidence.agree_in("gain", nodes):
        return Cause(
            "bin edges",
            "The two splits record the same gain and cover: "
            "they divide the training rows in the same way, at different bin edges.",
        )
    for side in (0, 1):
        if _is_off_the_edges(evidence, side):
            split = getattr(evidence.difference, ORDINALS[side])
            return Cause(
                "bin edges",
                f"The {ORDINALS[1 - side]} model has no bin edge there, so it could not split "
                f"at {split}. Its edges were worked out from the data, "
                "and all of its thresholds lie on them.",
            )
    if (
        evidence.difference.what == "threshold"
        and differ_only_in(pair, _BINNING)
        and evidence.agree_in("cover", nodes)
    ):
        return Cause(
            "bin edges",
            "Both split the same feature of a node with the same cover, "
            "and of the parameters that shape a tree only those of the bins differ.",
        )
    return None


def _is_off_the_edges(evidence: Evidence, side: int) -> bool:
    """Whether one model's threshold is shown to be none of the other's bin edges."""
    tree, node, other = evidence.trees[side], evidence.nodes[side], evidence.pair.sides[1 - side]
    model, n_features = other.model, other.model.schema.n_features
    features = np.flatnonzero(other.columns[:n_features] == tree.feature[node])
    if (
        evidence.X is None
        or node in tree.categories
        or not len(features)
        or not np.isfinite(tree.threshold[node])
    ):
        return False
    X = evidence.X[1 - side]
    y = (
        np.arange(float(len(X))) % model.n_classes if model.n_classes else np.ones(len(X))
    )  # bins need none
    try:
        edges = Training.of(replace(model, unsupported=()), X, y, None).table.edges
    except (InputError, UnsupportedError, BrokenRuleError):
        return False
    slack = evidence.pair.rounding_in(tree).threshold

    def is_edge(feature: int, threshold: float) -> bool:
        return bool(np.isclose(edges[feature], threshold, slack, 0).any())

    used = {
        (int(own.feature[at]), float(own.threshold[at]))
        for own in model.ensemble.trees
        for at in np.flatnonzero(~own.is_leaf & (own.feature < n_features))
        if at not in own.categories and abs(own.threshold[at]) < np.finfo(np.float32).max
    }
    is_proven = (
        len(used) >= _FEWEST_THRESHOLDS
        and features[0] in dict(used)
        and all(is_edge(*each) for each in used)
    )
    return is_proven and not is_edge(features[0], tree.threshold[node])


def _tie(evidence: Evidence) -> Cause | None:
    if not evidence.are_splits or evidence.n_rows_against_records:
        return None
    if evidence.agree_in("gain", evidence.nodes) and evidence.agree_in("cover", evidence.nodes):
        gain = evidence.trees[0].gain[evidence.nodes[0]]
        return Cause(
            "tie", f"The two splits are equally good: each model records a gain of {gain:.6g}."
        )
    return None


def _replay(evidence: Evidence) -> Cause | None:
    """On the training rows, the audit can tell which rules allow which tree."""
    if evidence.own_audits != ("pass", "pass"):
        return None
    changed = {k: v for k, v in evidence.pair.changed_parameters.items() if k != "n_estimators"}
    if not np.array_equal(evidence.pair.sides[0].columns, evidence.pair.sides[1].columns):
        return _other_columns(evidence.pair, bool(changed))
    if evidence.passes_audit(0, 1) or evidence.passes_audit(1, 0):
        return Cause(
            "tie", "The two trees are equally good: by one model's rules, the audit passes both."
        )
    for name, values in changed.items():
        if evidence.passes_audit(0, 1, **{name: values[1]}):
            return Cause(
                "parameters",
                f"The cause is that {change_in_words(evidence.pair, name)}: with that change "
                "alone, the first model's algorithm builds the second's tree.",
            )
    proven = "The audit passes each tree on these rows, but neither by the other model's"
    if len({convention_of(model.estimator.convention) for model in evidence.pair.models}) == 1:
        return Cause("parameters", f"{proven} parameters.")
    if changed or not all(model.keeps_parameters for model in evidence.pair.models):
        return None
    return Cause("library's rules", f"{proven} rules, though no parameter differs.")


def _other_columns(pair: Pair, have_other_parameters: bool) -> Cause | None:
    """Neither tree can be tried by the other's rules, but one thing alone may differ."""
    one, other = (side.columns[: side.model.schema.n_features].tolist() for side in pair.sides)
    proven = "The audit passes each tree on these rows, and only the"
    if one == other:  # they hold other target statistics
        is_shown = have_other_parameters and pair.models[0].library == pair.models[1].library
        return Cause("parameters", f"{proven} parameters differ.") if is_shown else None
    if not have_one_recipe(pair):
        return None
    if sorted(one) == sorted(other):
        return Cause("order of columns", f"{proven} order differs. It decides draws and ties.")
    return Cause("features", f"{proven} features that the models were given differ.")


_IN_TREES: tuple[Callable[[Evidence], Cause | None], ...] = (
    *(_loss, _class_weights, _held_out_rows, _rows, _base_score, _scaling, _features, _draws),
    *(_tree_size, _units, _bin_edges, _tie, _replay),
)
