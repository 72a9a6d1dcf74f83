"""Races: to predict, to reach a loss, to build one model, against the reference, and over time."""

from collections.abc import Iterator
from dataclasses import replace

from boostbench.analysis import readings
from boostbench.libraries import DEFAULT_LIBRARIES, Spec
from boostbench.suites import tables
from boostbench.suites.scaling import leafwise
from boostbench.suites.suite import Case, Profile, Suite

_HISTOGRAM_LIBRARIES = ("reference", "xgboost", "lightgbm", "sklearn-hist")


def _predict(profile: Profile) -> Iterator[Case]:
    table = tables.numeric(profile.rows // 5, held_out=2 * profile.rows)
    for n_trees in (profile.trees, 10 * profile.trees):
        spec, trial = Spec(n_estimators=n_trees), {"collect": ("latency",)}
        yield Case(f"{n_trees:,} trees", table, spec, trial=trial, figure="predict_seconds")


def _time_to_quality(profile: Profile) -> Iterator[Case]:
    table = tables.numeric(profile.rows, 14)
    for n_trees in (profile.trees * 2**doubling // 2 for doubling in range(5)):
        yield Case(f"{n_trees:,} trees", table, Spec(n_estimators=n_trees), x=n_trees)


def _same_model(profile: Profile) -> Iterator[Case]:
    # Large leaves make ties, which libraries break in their own ways, unlikely.
    spec = replace(leafwise(profile), max_leaves=31, min_samples_leaf=100)
    table, trial = tables.binned(profile.many_rows // 5), {"collect": ("partitions",)}
    yield Case("31 leaves", table, spec, libraries=_HISTOGRAM_LIBRARIES, trial=trial)


def _speed(profile: Profile) -> Iterator[Case]:
    rivals, trees, n_rows = _HISTOGRAM_LIBRARIES, profile.trees, profile.many_rows
    large, shape = tables.numeric(n_rows), f"{n_rows:,} × {tables.COLUMNS}"
    for name, spec, libraries in (
        ("63 leaves", leafwise(profile), rivals),
        ("depth 8", Spec(n_estimators=trees, max_depth=8), rivals),
        ("symmetric", Spec(n_estimators=trees, grow_policy="symmetric"), ("reference", "catboost")),
    ):
        for threads, words in (1, "one thread"), (2, "two threads"):
            trial = {"threads": threads}
            yield Case(f"{shape}, {name}, {words}", large, spec, libraries=libraries, trial=trial)
    adult = tables.bundled("adult")
    for name, table, spec in (
        ("Adult", adult, Spec(n_estimators=4 * trees)),
        ("flights", tables.bundled("flights"), Spec(n_estimators=2 * trees)),
        ("Ames, depth 3", tables.bundled("ames"), Spec(n_estimators=20 * trees, max_depth=3)),
        ("grants", tables.bundled("grants"), Spec(n_estimators=4 * trees)),
    ):
        yield Case(name, table, spec, libraries=rivals, rotates=True)
    seven = tables.many_classes(n_rows // 10, 7)
    yield Case("7 classes", seven, Spec(n_estimators=trees // 2), libraries=rivals)
    yield Case(
        "Adult, exact splits",
        adult,
        Spec(n_estimators=trees, split_method="exact"),
        libraries=("reference", "xgboost", "sklearn-gb"),
        trial={"encoding": "codes"},
        rotates=True,
    )
    yield Case(
        f"predicting {n_rows:,} rows",
        tables.numeric(n_rows // 10, held_out=n_rows),
        leafwise(profile),
        libraries=rivals,
        figure="predict_seconds",
    )


def _versions(profile: Profile) -> Iterator[Case]:
    table, libraries = tables.bundled("adult"), DEFAULT_LIBRARIES
    yield Case("Adult, matched", table, Spec(), libraries=libraries)
    yield Case("Adult, defaults", table, None, libraries=libraries)
    yield Case(
        "generated", tables.numeric(2 * profile.rows), leafwise(profile), libraries=libraries
    )


SUITES = (
    Suite(
        name="predict",
        question="How quickly does a fitted model answer, and how large is it?",
        cases=_predict,
        reading=readings.latencies,
    ),
    Suite(
        name="time_to_quality",
        question="Which library reaches a given loss first?",
        axis="Trees",
        cases=_time_to_quality,
        reading=readings.time_to_quality,
    ),
    Suite(
        name="same_model",
        question="Which library is fastest where all build the very same trees?",
        cases=_same_model,
        reading=readings.same_model,
    ),
    Suite(
        name="speed",
        question="How much speed do the libraries leave on the table?",
        cases=_speed,
        reading=readings.headroom,
    ),
    Suite(
        name="versions",
        question="What changed between two releases of a library?",
        cases=_versions,
        reading=readings.leaders,
    ),
)
