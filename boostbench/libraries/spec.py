"""A Spec says what model to build, in one vocabulary: the reference's."""

import math
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, fields, replace
from numbers import Integral, Real
from typing import Any, Literal, Self, get_args

from boostbench.data import Matrix
from boostbench.errors import InputError, unknown
from boostbench.tasks import MULTICLASS

GrowPolicy = Literal["auto", "depthwise", "leafwise", "symmetric"]
SplitMethod = Literal["histogram", "exact"]
Sampling = Literal["uniform", "goss"]

_CHOICES = {"grow_policy": GrowPolicy, "split_method": SplitMethod, "sampling": Sampling}
_LEAST_WHOLE_NUMBER = {
    "n_estimators": 1, "max_depth": 1, "max_leaves": 2, "min_samples_leaf": 1, "max_bins": 2,
}  # fmt: skip
_FRACTIONS = ("learning_rate", "subsample", "colsample_bytree")
_UNBOUNDED = ("max_depth", "max_leaves", "min_child_weight")  # None is no bound
FIXING_ROUNDS = ("n_estimators", "drop_rate")  # given, nothing stops early; DART cannot
# Under a log link these count in claims, so that the unit of an amount has no say.
IN_HESSIANS = ("reg_lambda", "reg_alpha", "min_child_weight", "min_split_gain")
# scikit-learn's bound, which it does not let a user change. It only keeps a leaf's value finite.
LEAST_HESSIAN = 1e-3


@dataclass(frozen=True)
class Spec:
    """A plain Newton booster. A library keeps only its kind of tree and its guards on categories.

    With G and H a leaf's sums of gradients and hessians (p(1 − p) for the logistic and softmax
    losses), a leaf is −learning_rate · G / (H + reg_lambda), and a split's gain is the rise in
    ΣG² / (H + reg_lambda). The defaults are the values that every library can state.
    """

    n_estimators: int = 200
    learning_rate: float = 0.1
    grow_policy: GrowPolicy = "auto"  # symmetric in CatBoost; elsewhere see `growth`
    max_depth: int | None = 6  # None: no bound
    max_leaves: int | None = None  # None: no bound
    min_samples_leaf: int = 1
    min_child_weight: float | None = None  # None: no bound, unless it is a guard on categories
    reg_lambda: float = 1.0
    reg_alpha: float = 0.0
    min_split_gain: float = 0.0
    max_bins: int = 255
    subsample: float = 1.0
    colsample_bytree: float = 1.0
    split_method: SplitMethod = "histogram"
    sampling: Sampling = "uniform"  # how the `subsample` share of rows is picked
    drop_rate: float = 0.0  # above 0: DART, with each tree dropped at this rate in every round

    def __post_init__(self) -> None:
        if self.max_depth is None and self.max_leaves is None:
            raise InputError("a model needs max_depth, max_leaves or both")
        for name, value in vars(self).items():
            _check(name, value)
        if self.sampling == "goss" and (self.subsample == 1 or self.drop_rate):
            raise InputError("sampling=goss needs a subsample below 1 (try 0.3), and no drop_rate")

    @classmethod
    def from_settings(cls, settings: Mapping[str, Any]) -> Self:
        """A user's settings. A bound on leaves alone means leafwise growth, to any depth."""
        names = [each.name for each in fields(cls)]
        for name in settings:
            if name not in names:
                raise unknown("setting", name, names)
        if settings.get("max_leaves") is not None and settings.get("max_depth") is None:
            settings = {"max_depth": None, "grow_policy": "leafwise", **settings}
        return cls(**settings)

    def variations(self, name: str) -> Iterator[Self]:
        """This Spec with other values of one setting, where those would build another model."""
        matters = {"grow_policy": self.leaves_bind, "max_bins": self.split_method != "exact"}
        if not matters.get(name, True):
            return
        for value in get_args(_CHOICES[name]) if name in _CHOICES else (7, 2, 1, 0.4, 0.9):
            with suppress(InputError):
                if value != getattr(self, name) and value != "auto":
                    yield replace(self, **{name: value})

    @property
    def needs(self) -> set[str]:
        """The abilities of an adapter that it calls for."""
        return {
            self.grow_policy,
            self.split_method,
            self.sampling,
            *["dart"] * bool(self.drop_rate),
        }

    @property
    def growth(self) -> GrowPolicy:
        """The growth policy of a library whose own trees are not symmetric."""
        if self.grow_policy != "auto":
            return self.grow_policy
        return "leafwise" if self.max_depth is None else "depthwise"

    @property
    def least_hessian(self) -> float:
        return LEAST_HESSIAN if self.min_child_weight is None else self.min_child_weight

    @property
    def most_leaves(self) -> int:
        """The most leaves that the two bounds allow a tree."""
        by_depth = None if self.max_depth is None else 2**self.max_depth
        return min(bound for bound in (by_depth, self.max_leaves) if bound is not None)

    @property
    def full_depth(self) -> int:
        """For a library with no bound on leaves: the depth whose levels all fit.

        By custom 63 leaves stand for 64, unless trees were asked to grow level by level.
        """
        return (self.most_leaves + (self.grow_policy in ("auto", "leafwise"))).bit_length() - 1

    @property
    def goss_rates(self) -> tuple[float, float]:
        """The shares kept for their large gradients, and at random: 2 to 1, as in Ke et al."""
        return round(self.subsample * 2 / 3, 12), round(self.subsample / 3, 12)

    @property
    def leaves_bind(self) -> bool:
        """Whether the leaf bound can stop a tree. If not, the order of growth changes nothing."""
        return self.max_depth is None or self.most_leaves < 2**self.max_depth


@dataclass(frozen=True)
class Translation:
    """A Spec in a library's own parameters, and where the model will differ all the same."""

    params: dict[str, Any]
    # A field of Spec, or a topic such as "categoricals" → one sentence on the difference.
    unmatched: dict[str, str] = field(default_factory=dict)


def holding(differences: Mapping[str, tuple[bool, str]]) -> dict[str, str]:
    """Of topic → (whether it holds, sentence), the entries for a Translation's `unmatched`."""
    return {topic: how for topic, (holds, how) in differences.items() if holds}


def goss_warm_up(spec: Spec, learning_rate: float) -> dict[str, str]:
    """For `unmatched`: these rounds cost as much as those of a fit without GOSS."""
    if spec.sampling != "goss":
        return {}
    rounds = min(int(1 / learning_rate), spec.n_estimators)
    return {"sampling": f"Uses all rows in its first 1 / learning_rate rounds: here {rounds}."}


def _check(name: str, value: Any) -> None:
    if name in _CHOICES:
        if value not in get_args(_CHOICES[name]):
            raise unknown(name, str(value), get_args(_CHOICES[name]))
        return
    if value is None and name in _UNBOUNDED:
        return
    number = float(value) if isinstance(value, Real) and not isinstance(value, bool) else math.nan
    if name in _LEAST_WHOLE_NUMBER:
        least = _LEAST_WHOLE_NUMBER[name]
        is_valid = isinstance(value, Integral) and number >= least
        expected = f"a whole number of {least} or more"
    elif name in _FRACTIONS:
        is_valid, expected = 0 < number <= 1, "above 0 and at most 1"
    elif name == "drop_rate":
        is_valid, expected = 0 <= number < 1, "at least 0 and below 1"
    else:
        is_valid, expected = 0 <= number < math.inf, "a number of 0 or more"
    if not is_valid:
        raise InputError(f"{name} must be {expected}, not {value!r}")


def differences_from_newton(spec: Spec, train: Matrix) -> dict[str, str]:
    """Of Friedman's boosters, which fit least-squares trees to gradients and penalise nothing."""
    is_constant = train.task.has_constant_hessian
    differences = {
        "gain": (not is_constant, "Scores splits with row counts in place of hessians."),
        "min_child_weight": (
            spec.least_hessian > is_constant,
            "Has no min_child_weight (minimum sum of hessians in a leaf).",
        ),
        "reg_lambda": (spec.reg_lambda > 0, "Has no L2 penalty (reg_lambda)."),
        "reg_alpha": (spec.reg_alpha > 0, "Has no L1 penalty (reg_alpha)."),
        "min_split_gain": (spec.min_split_gain > 0, "Has no min_split_gain in these units."),
    }
    return holding(differences)


def softmax_scale(train: Matrix) -> float:
    """Friedman's boosters shrink a softmax leaf by (K − 1)/K. On the rate, this undoes that."""
    return train.n_classes / (train.n_classes - 1) if train.task is MULTICLASS else 1


def without_bins(spec: Spec) -> dict[str, str]:
    """For `unmatched`, of a library that has exact splits only."""
    if spec.split_method == "exact":
        return {}
    return {"split_method": "Tries every threshold (exact splits).", "max_bins": "Has no bins."}


def clipped_huber(train: Matrix) -> dict[str, str]:
    """For `unmatched`, of a library whose Huber leaves are means of clipped errors."""
    if not train.task.has_delta:
        return {}
    return {
        "leaves": "A round moves a prediction by the learning rate times delta at most, so a delta "
        "far below the errors needs many more rounds."
    }
