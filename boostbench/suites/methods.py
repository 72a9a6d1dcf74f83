"""What each method costs and gives: ways to grow a tree, to sample, and to hand features over."""

from collections.abc import Iterator
from dataclasses import replace
from functools import partial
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
_LEVELS, _DENSITIES = (10, 100, 1000), (0.01, 0.1)

# What each variation uses that its baseline does not, as a sentence says it.
_GROWTH_CHANGES = {
    "leafwise, 64 leaves": "leafwise instead of depthwise trees",
    "symmetric, 64 leaves": "symmetric instead of depthwise trees",
    "depthwise, 15 bins": "15 bins instead of 255",
    "depthwise, 63 bins": "63 bins instead of 255",
    "depthwise, exact splits": "exact splits instead of 255 bins",
}
_CHANGES = {
    **_GROWTH_CHANGES,
    **{f"Adult, {case}": f"{change} on Adult" for case, change in _GROWTH_CHANGES.items()},
    "half of the rows": "half of the rows for each tree",
    "half of the columns": "half of the columns for each tree",
    "GOSS, 30% of the rows": "GOSS on 30% of the rows",
    "DART, dropping 10%": "DART with a drop rate of 10%",
    **{
        f"{n:,} levels, {form}": f"{words} instead of native encoding of {n:,} categories"
        for n in _LEVELS
        for form, words in (
            ("one-hot", "one-hot"),
            ("sparse one-hot", "sparse one-hot"),
            ("label codes", "ordinal"),
        )
    },
    **{
        f"{density:.0%} filled, sparse": f"a sparse matrix for data with {1 - density:.0%} zeros"
        for density in _DENSITIES
    },
}
_effects = partial(answers.effects, changes=_CHANGES)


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
    # Ordinally encoded, since XGBoost's exact splits take no categories.
    yield from _variations(profile, base, on_adult, tables.bundled("adult"), encoding="codes")


def _categoricals(profile: Profile) -> Iterator[SuiteCase]:
    spec = Spec(n_estimators=profile.trees)
    for n_levels in _LEVELS:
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
    for density in _DENSITIES:
        table = tables.mostly_zero(profile.rows // 2, 300, density)
        spec = Spec(n_estimators=profile.trees)
        dense, sparse = (f"{density:.0%} filled, {form}" for form in ("dense", "sparse"))
        yield SuiteCase(dense, table, spec)
        yield SuiteCase(sparse, table, spec, baseline=dense, trial={"sparse": True})


SUITES = (
    Suite(
        name="growth",
        question="How does the way that trees are grown change fit time and test loss?",
        about="Depthwise trees split all the nodes at one depth before the next, leafwise ones "
        "always split the best leaf next, and symmetric ones use one split for all the nodes at a "
        "depth. Exact splits try every value of a feature, instead of the edges of histogram bins. "
        "The data are generated, unless the Adult census data are named.",
        cases=_growth,
        analysis=_effects,
        is_race=False,  # its cases make the libraries grow other trees than their own
    ),
    Suite(
        name="sampling",
        varies="Sampling of rows and columns",
        question="How does sampling rows, columns or trees change fit time and test loss?",
        about="Each method is compared with plain boosting on all rows and columns. GOSS samples "
        "rows, and favours those with large gradients. DART drops a random share of the earlier "
        "trees in each round.",
        cases=lambda profile: _variations(
            profile, Spec(), _SAMPLING, tables.numeric(profile.rows, 14)
        ),
        analysis=_effects,
    ),
    Suite(
        name="categoricals",
        varies="Encodings of categories",
        question="How does the encoding of categorical columns change fit time and test loss?",
        about="Columns with 10 to 1,000 categories are passed in three ways: as they are, for the "
        "library’s native support; with one-hot encoding; and with ordinal encoding, as integers "
        "that the library treats as ordered numbers. scikit-learn hist’s native support takes 255 "
        "categories at most, so the rarest of 1,000 are given to it as missing.",
        cases=_categoricals,
        analysis=_effects,
    ),
    Suite(
        name="sparse",
        varies="Sparse and dense data",
        question="Is a fit faster on a sparse matrix than on a dense one?",
        about="The same data are passed as a dense array and as a sparse (CSR) matrix. “1% filled” "
        "means that 1% of the values are not zero.",
        cases=_sparse,
        analysis=_effects,
    ),
)
