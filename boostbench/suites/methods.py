"""What each method costs and gives: ways to grow a tree, to sample, and to hand features over."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from boostbench.analysis import readings
from boostbench.libraries import Spec
from boostbench.suites import tables
from boostbench.suites.suite import Case, Profile, Suite

_GROWTH: dict[str, dict[str, Any]] = {
    "depthwise, 64 leaves": {},
    "leafwise, 64 leaves": {"grow_policy": "leafwise", "max_depth": None, "max_leaves": 64},
    "symmetric, 64 leaves": {"grow_policy": "symmetric"},
    "depthwise, 15 bins": {"max_bins": 15},
    "depthwise, 63 bins": {"max_bins": 63},
    "depthwise, exact splits": {"split_method": "exact"},
}
_SAMPLING: dict[str, dict[str, Any]] = {
    "all rows and columns": {},
    "half of the rows": {"subsample": 0.5},
    "half of the columns": {"colsample_bytree": 0.5},
    "GOSS, 30% of the rows": {"sampling": "goss", "subsample": 0.3},
    "DART, dropping 10%": {"drop_rate": 0.1},
}
# These would ignore the one setting that the case varies, and be timed on other work.
_EXCUSED: dict[tuple[str, ...], dict[str, str]] = {
    ("subsample",): {"sklearn-hist": "this library does not sample rows"},
    ("colsample_bytree",): {"r-gbm": "this library does not sample columns"},
    ("max_bins",): dict.fromkeys(("sklearn-gb", "r-gbm"), "this library has no bins"),
}
_ENCODINGS = {"native": "native", "one_hot": "one-hot", "codes": "label codes"}


def _variations(profile: Profile, base: Spec, changes: dict[str, dict[str, Any]]) -> Iterator[Case]:
    table, spec = tables.numeric(profile.rows, 14), replace(base, n_estimators=profile.trees)
    for name, change in changes.items():
        yield Case(
            name,
            table,
            replace(spec, **change),
            baseline=next(iter(changes)) if change else None,
            # Named, the slow libraries run at any size: exact splits are their own ground.
            libraries=profile.libraries if "split_method" in change else None,
            excused=_EXCUSED.get(tuple(change), {}),
        )


def _categoricals(profile: Profile) -> Iterator[Case]:
    spec = Spec(n_estimators=profile.trees)
    for n_levels in (10, 100, 1000):
        table = tables.with_levels(profile.rows // 2, n_levels)
        for encoding, words in _ENCODINGS.items():
            # Nobody would hold thousands of one-hot columns densely.
            is_sparse = encoding == "one_hot" and n_levels > 100
            form = {"encoding": encoding, "sparse": is_sparse}
            name = f"{n_levels:,} levels, {'sparse ' * is_sparse}{words}"
            baseline = None if encoding == "native" else f"{n_levels:,} levels, native"
            excused = {} if baseline else {"sklearn-gb": "this library has no native categories"}
            yield Case(name, table, spec, baseline=baseline, excused=excused, trial=form)


def _sparse(profile: Profile) -> Iterator[Case]:
    for density in (0.01, 0.1):
        table = tables.mostly_zero(profile.rows // 2, 300, density)
        spec = Spec(n_estimators=profile.trees)
        dense, sparse = (f"{density:.0%} filled, {form}" for form in ("dense", "sparse"))
        yield Case(dense, table, spec)
        yield Case(sparse, table, spec, baseline=dense, trial={"sparse": True})


SUITES = (
    Suite(
        name="growth",
        question="What do the ways of growing a tree cost, and give?",
        cases=lambda profile: _variations(profile, Spec(grow_policy="depthwise"), _GROWTH),
        reading=readings.effects,
    ),
    Suite(
        name="sampling",
        question="What does sampling save, and lose?",
        cases=lambda profile: _variations(profile, Spec(), _SAMPLING),
        reading=readings.effects,
    ),
    Suite(
        name="categoricals",
        question="How should categories be handed over, as their number grows?",
        cases=_categoricals,
        reading=readings.effects,
    ),
    Suite(
        name="sparse",
        question="What does a sparse matrix save?",
        cases=_sparse,
        reading=readings.effects,
    ),
)
