"""What each method costs and gives: ways to grow a tree, to sample, and to hand features over."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from boostbench.analysis import answers
from boostbench.libraries import Spec
from boostbench.suites import tables
from boostbench.suites.suite import Profile, Suite, SuiteCase, Table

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
_NOT_IN_ALL = {"subsample", "colsample_bytree", "max_bins"}
_ENCODINGS = {"native": "native", "one_hot": "one-hot", "codes": "label codes"}


def _variations(
    profile: Profile, base: Spec, changes: dict[str, dict[str, Any]], table: Table, **trial: Any
) -> Iterator[SuiteCase]:
    spec = replace(base, n_estimators=profile.trees)
    for name, change in changes.items():
        yield SuiteCase(
            name,
            table,
            replace(spec, **change),
            baseline=next(iter(changes)) if change else None,
            # Named, the slow libraries run at any size: exact splits are their own ground.
            libraries=profile.libraries if "split_method" in change else None,
            # A library that ignored the one setting that is varied would be timed on other work.
            trial={"requires": tuple(sorted(change.keys() & _NOT_IN_ALL)), **trial},
        )


def _growth(profile: Profile) -> Iterator[SuiteCase]:
    base, on_adult = Spec(grow_policy="depthwise"), {f"Adult, {k}": v for k, v in _GROWTH.items()}
    yield from _variations(profile, base, _GROWTH, tables.numeric(profile.rows, 14))
    # As label codes, since XGBoost's exact splits take no categories.
    yield from _variations(profile, base, on_adult, tables.bundled("adult"), encoding="codes")


def _categoricals(profile: Profile) -> Iterator[SuiteCase]:
    spec = Spec(n_estimators=profile.trees)
    for n_levels in (10, 100, 1000):
        table = tables.with_levels(profile.rows // 2, n_levels)
        for encoding, words in _ENCODINGS.items():
            # Nobody would hold thousands of one-hot columns densely.
            is_sparse = encoding == "one_hot" and n_levels > 100
            form: dict[str, Any] = {"encoding": encoding, "sparse": is_sparse}
            name = f"{n_levels:,} levels, {'sparse ' * is_sparse}{words}"
            baseline = None if encoding == "native" else f"{n_levels:,} levels, native"
            form["requires"] = () if baseline else ("categorical",)
            yield SuiteCase(name, table, spec, baseline=baseline, trial=form)


def _sparse(profile: Profile) -> Iterator[SuiteCase]:
    for density in (0.01, 0.1):
        table = tables.mostly_zero(profile.rows // 2, 300, density)
        spec = Spec(n_estimators=profile.trees)
        dense, sparse = (f"{density:.0%} filled, {form}" for form in ("dense", "sparse"))
        yield SuiteCase(dense, table, spec)
        yield SuiteCase(sparse, table, spec, baseline=dense, trial={"sparse": True})


SUITES = (
    Suite(
        name="growth",
        question="What do the ways of growing a tree cost, and give?",
        cases=_growth,
        analysis=answers.effects,
    ),
    Suite(
        name="sampling",
        question="What does sampling save, and lose?",
        cases=lambda profile: _variations(
            profile, Spec(), _SAMPLING, tables.numeric(profile.rows, 14)
        ),
        analysis=answers.effects,
    ),
    Suite(
        name="categoricals",
        question="How should categories be handed over, as their number grows?",
        cases=_categoricals,
        analysis=answers.effects,
    ),
    Suite(
        name="sparse",
        question="What does a sparse matrix save?",
        cases=_sparse,
        analysis=answers.effects,
    ),
)
