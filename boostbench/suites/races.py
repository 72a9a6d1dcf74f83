"""Races: to predict, to reach a loss, to build one model, and against the reference."""

from collections.abc import Iterator
from dataclasses import replace

from boostbench.analysis import answers
from boostbench.libraries import Spec, in_group
from boostbench.suites import tables
from boostbench.suites.scaling import leafwise
from boostbench.suites.suite import Profile, Suite, SuiteCase

_HISTOGRAM_LIBRARIES = in_group("histogram")


def _predict(profile: Profile) -> Iterator[SuiteCase]:
    table = tables.numeric(profile.rows // 5, held_out=2 * profile.rows)
    for n_trees in (profile.trees, 10 * profile.trees):
        spec, trial = Spec(n_estimators=n_trees), {"collect": ("latency",)}
        yield SuiteCase(f"{n_trees:,} trees", table, spec, trial=trial, figure="predict_seconds")


def _time_to_quality(profile: Profile) -> Iterator[SuiteCase]:
    table = tables.numeric(profile.rows, 14)
    for n_trees in (profile.trees * 2**doubling // 2 for doubling in range(5)):
        yield SuiteCase(f"{n_trees:,} trees", table, Spec(n_estimators=n_trees), x=n_trees)


def _same_model(profile: Profile) -> Iterator[SuiteCase]:
    # Large leaves make ties, which libraries break in their own ways, unlikely.
    spec = replace(leafwise(profile), max_leaves=31, min_samples_leaf=100)
    table, trial = tables.binned(profile.many_rows // 5), {"collect": ("partitions",)}
    yield SuiteCase("31 leaves", table, spec, libraries=_HISTOGRAM_LIBRARIES, trial=trial)


def _speed(profile: Profile) -> Iterator[SuiteCase]:
    rivals, trees, n_rows = _HISTOGRAM_LIBRARIES, profile.trees, profile.many_rows
    large, shape = tables.numeric(n_rows), f"{n_rows:,} × {tables.COLUMNS}"
    for name, spec, libraries in (
        ("63 leaves", leafwise(profile), rivals),
        ("depth 8", Spec(n_estimators=trees, max_depth=8), rivals),
        ("symmetric", Spec(n_estimators=trees, grow_policy="symmetric"), in_group("symmetric")),
    ):
        for threads, words in (1, "one thread"), (2, "two threads"):
            trial = {"threads": threads}
            yield SuiteCase(
                f"{shape}, {name}, {words}", large, spec, libraries=libraries, trial=trial
            )
    adult = tables.bundled("adult")
    for name, table, spec in (
        ("Adult", adult, Spec(n_estimators=4 * trees)),
        ("flights", tables.bundled("flights"), Spec(n_estimators=2 * trees)),
        ("Ames, depth 3", tables.bundled("ames"), Spec(n_estimators=20 * trees, max_depth=3)),
        ("grants", tables.bundled("grants"), Spec(n_estimators=4 * trees)),
    ):
        yield SuiteCase(name, table, spec, libraries=rivals, rotates=True)
    seven = tables.many_classes(n_rows // 10, 7)
    yield SuiteCase("7 classes", seven, Spec(n_estimators=trees // 2), libraries=rivals)
    yield SuiteCase(
        "Adult, exact splits",
        adult,
        Spec(n_estimators=trees, split_method="exact"),
        libraries=in_group("exact"),
        trial={"encoding": "codes"},
        rotates=True,
    )
    yield SuiteCase(
        f"predicting {n_rows:,} rows",
        tables.numeric(n_rows // 10, held_out=n_rows),
        leafwise(profile),
        libraries=rivals,
        figure="predict_seconds",
    )


SUITES = (
    Suite(
        name="predict",
        question="How fast does a fitted model predict, and how large is it?",
        about="Each library predicts a single row, as a web service would, and then a large batch "
        "of rows in one call.",
        cases=_predict,
        analysis=answers.latencies,
    ),
    Suite(
        name="time_to_quality",
        varies="Number of trees",
        question="Which library is quickest to reach a given test log loss on generated data?",
        about="A library whose trees are slower to build may need fewer of them, so each is fitted "
        "with more and more trees.",
        axis="Trees",
        cases=_time_to_quality,
        analysis=answers.time_to_quality,
    ),
    Suite(
        name="same_model",
        varies="Identical trees",
        question="Which library is fastest when all of them build identical trees?",
        about="The data have so few distinct values that every library finds the same bins. A "
        "library is timed only if each of its trees puts the same training rows in each leaf as "
        "the others’ do, so all do equal work.",
        absences="CatBoost takes no part, since it scores splits in another way, and so builds "
        "other trees.",
        cases=_same_model,
        analysis=answers.same_model,
    ),
    Suite(
        name="speed",
        varies="Assorted data sets",
        question="How fast is boostbench’s own implementation, compared with the libraries?",
        about="The gap shows how much faster the libraries could be. In each case, all grow the "
        "same kind of tree. The cases cover generated data (named by its rows × columns, or its "
        "classes) and real data sets (Adult, flights, Ames and grants).",
        absences="Each case has only the libraries that are designed for its kind of trees. So "
        "CatBoost runs only the cases with symmetric trees, and scikit-learn GB only the one with "
        "exact splits.",
        cases=_speed,
        analysis=answers.headroom,
    ),
)
