"""Check compare's intervals and verdicts by real fits, on data whose truth is known.

Seven equal contenders are one small LightGBM model, each given its own noisy copy of the features.
For the power, the first is also given a copy without that noise. A metric's true value is the mean
score that the folds' models reach on new rows. It writes reports/methods/verdicts.md.
"""

import sys
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import combinations, product

import numpy as np
import pandas as pd
from recording import as_markdown, write_record
from scipy.special import expit

from boostbench.analysis.results import Result, Scheme, summarise
from boostbench.analysis.verdict import judge
from boostbench.analysis.wording import sentence_case
from boostbench.data import Dataset, Split, folds
from boostbench.data.splits import FOLDS
from boostbench.data.validation.targets import for_task
from boostbench.libraries import CONSTANT, LIBRARIES, Spec
from boostbench.tasks import METRICS, RANKING, task_of_loss
from boostbench.trials import Outcome, ResultTable, Trial
from boostbench.trials.executors import record_of
from boostbench.trials.fit import Fit

TASKS = {
    "claim counts": task_of_loss("poisson"),
    "claim amounts": task_of_loss("tweedie:1.5"),
    "claim sizes": task_of_loss("gamma"),
    "0.9 quantile": task_of_loss("quantile:0.9"),
    "Huber loss": task_of_loss("huber:1.5"),
    "ranking": RANKING,
}
KINDS = ("balanced", "5% positives", "heavy tails", "groups", "three classes", *TASKS)
SIZES = (300, 3000)
N_DATASETS = 200  # of each kind and size
SPEC = Spec(n_estimators=15, learning_rate=0.2, max_depth=3, min_samples_leaf=5, max_bins=63)
N_FEATURES, GROUP_SIZE, FEATURE_NOISE, NEW_ROWS = 4, 10, 0.6, 3000
# A verdict knows contenders by their names, so the seven borrow these.
NAMES = [name for name, library in LIBRARIES.items() if library.role == "contender"][:7]


@dataclass(frozen=True)
class Entry:
    result: Result
    on_new_rows: dict[str, float]


def generate(kind: str, n_rows: int, rng: np.random.Generator) -> Dataset:
    X, groups, effect = rng.normal(size=(n_rows, N_FEATURES)), None, np.zeros(n_rows)
    if kind in ("groups", "ranking"):
        # A group's rows share half of their features' variance, and a hidden effect.
        groups = np.arange(n_rows) // GROUP_SIZE
        X = (X + rng.normal(size=X.shape)[groups]) / np.sqrt(2)
        effect = rng.normal(size=n_rows)[groups]
    signal = 1.2 * X[:, 0] + 0.6 * X[:, 1] * (X[:, 2] > 0)
    if kind in TASKS:
        return for_loss(kind, pd.DataFrame(X), signal + effect, rng)
    y: np.ndarray
    if kind == "heavy tails":
        y = signal + rng.standard_t(3, n_rows)
    elif kind == "three classes":
        y = np.digitize(signal + rng.logistic(size=n_rows), [0, 2.5])
    else:
        y = rng.random(n_rows) < expit(signal + effect - 3.64 * (kind == "5% positives"))
    task = "regression" if kind == "heavy tails" else "classification"
    return replace(Dataset.from_frame(pd.DataFrame(X).assign(y=y), "y", task=task), groups=groups)


def for_loss(kind: str, X: pd.DataFrame, signal: np.ndarray, rng: np.random.Generator) -> Dataset:
    """About one policy in five has a claim, and the claims' sizes are lognormal."""
    n_rows, mean = len(X), np.exp(signal / 2)
    years = pd.Series(rng.uniform(0.05, 1, n_rows))
    claims, sizes = rng.poisson(0.35 * years * mean), rng.lognormal(size=n_rows)
    y, by_role = {
        "claim counts": (claims, {"exposure": years}),
        "claim amounts": (claims * sizes, {"exposure": years}),
        "claim sizes": (mean * sizes, {}),
        "0.9 quantile": (signal + mean * rng.standard_t(5, n_rows), {}),
        "Huber loss": (signal + rng.standard_t(3, n_rows), {}),
        "ranking": (
            rng.binomial(3, expit(signal - 1)),
            {"query": pd.Series(np.arange(n_rows) // GROUP_SIZE)},
        ),
    }[kind]
    return for_task(Dataset.from_frame(X.assign(y=y), "y", task="regression"), TASKS[kind], by_role)


def blurred(dataset: Dataset, rng: np.random.Generator) -> Dataset:
    return replace(dataset, X=dataset.X + FEATURE_NOISE * rng.normal(size=dataset.X.shape))


def enter(dataset: Dataset, splits: Sequence[Split], library: str, new: Dataset | None) -> Entry:
    """Cross-validate as compare does, and score each fold's model on `new` rows too."""
    records, on_new_rows = ResultTable(), []
    for split in splits:
        trial = Trial(dataset, split, library, SPEC)
        fit = Fit(trial, split)
        fit.run()
        records.append(record_of(trial, Outcome(predictions=fit.predictions)))
        if new is not None:
            rows = fit.adapter.prepare(replace(fit.test, X=new.X, y=new.y), training=False)
            predictions = fit.in_users_units(fit.adapter.predict(fit.model, rows))
            on_new_rows.append(new.task.score(new.y, predictions, new.weights, queries=new.queries))
    scheme = Scheme(dataset, splits, dataset.task.choose_metric(None))
    return Entry(summarise(records, scheme), pd.DataFrame(on_new_rows).mean().to_dict())


def datasets(kind: str, n_rows: int, rng: np.random.Generator) -> Iterator[Dataset]:
    """Without those that compare refuses, for a class with fewer rows than there are folds."""
    while True:
        dataset = generate(kind, n_rows, rng)
        if not dataset.classes or np.bincount(dataset.y).min() >= FOLDS:
            yield dataset


def simulate(kind: str, n_rows: int) -> tuple[dict[str, float], dict[str, float]]:
    """The share of intervals that hold the truth, by metric; and the share of each verdict."""
    rng = np.random.default_rng([KINDS.index(kind), n_rows])
    scored: dict[str, list[Entry]] = defaultdict(list)
    verdicts = []
    for seed, dataset in zip(range(N_DATASETS), datasets(kind, n_rows, rng), strict=False):
        splits = folds(dataset, FOLDS, seed)
        scheme = Scheme(dataset, splits, dataset.task.choose_metric(None))
        new = generate(kind, NEW_ROWS, rng)
        for library in ("lightgbm", CONSTANT):
            scored[library].append(enter(dataset, splits, library, new))
        better, floor = (scored[library][-1].result for library in ("lightgbm", CONSTANT))
        equals = [
            replace(enter(blurred(dataset, rng), splits, "lightgbm", None).result, entrant=name)
            for name in NAMES
        ]
        races = {"two": equals[:2], "seven": equals}
        races |= {
            f"{n}, one better": [replace(better, entrant=NAMES[0]), *own[1:]]
            for n, own in races.items()
        }
        pairs = [
            judge([*pair, floor], scheme.metric, scheme.test_to_train, kind)
            for pair in combinations(equals, 2)
        ]
        found = {
            name: judge([*race, floor], scheme.metric, scheme.test_to_train, kind)
            for name, race in races.items()
        }
        verdicts.append(
            {
                "Winner, of 2 equals": np.mean([each.winner is not None for each in pairs]),
                "Winner, of 7 equals": found["seven"].winner is not None,
                "Any beaten, of 7 equals": len(found["seven"].unbeaten) < len(NAMES),
                "Better one wins, of 2": found["two, one better"].winner == NAMES[0],
                "Better one wins, of 7": found["seven, one better"].winner == NAMES[0],
            }
        )
    coverage = {
        METRICS[metric].label: min(covered(entries, metric) for entries in scored.values())
        for metric in dataset.task.metrics
    }
    return coverage, pd.DataFrame(verdicts).mean().to_dict()


def covered(entries: Sequence[Entry], metric: str) -> float:
    truth = np.mean([entry.on_new_rows[metric] for entry in entries])
    intervals = [entry.result.metric_intervals.get(metric) for entry in entries]
    low, high = np.array([each for each in intervals if each]).T
    least, most = METRICS[metric].bounds
    if low.min() < least or high.max() > most:
        raise SystemExit(f"an interval of {metric} leaves its range")
    return float(np.mean((low - 1e-12 <= truth) & (truth <= high + 1e-12)))


def shares(rows: dict[str, dict[str, float]]) -> str:
    table = pd.DataFrame(rows).T.map(lambda share: "" if np.isnan(share) else f"{share:.1%}")
    return as_markdown(table, "Data")


def main() -> None:
    coverage: dict[tuple[str, ...], dict[str, dict[str, float]]] = defaultdict(dict)  # by metrics
    verdicts = {}
    for kind, n_rows in product(KINDS, SIZES):
        row = f"{sentence_case(kind)}, {n_rows:,} rows"
        by_metric, verdicts[row] = simulate(kind, n_rows)
        coverage[tuple(by_metric)][row] = by_metric
        print(row, by_metric, verdicts[row], file=sys.stderr)
    parts = [
        "## Intervals",
        f"How often the 95% interval contains the true score, in {N_DATASETS} data sets a row.",
        *map(shares, coverage.values()),
        "## Verdicts",
        "How often each verdict is given. Among equal models, a winner or a beaten one is a false "
        "alarm. In the last two columns, one model is truly better, and should win.",
        shares(verdicts),
    ]
    write_record(
        "verdicts",
        "How often a comparison's intervals and verdicts are wrong",
        parts,
        command="python scripts/check_calibration.py",
        manual="verdicts.md#how-often-it-is-wrong",
        packages=["lightgbm"],
    )


if __name__ == "__main__":
    main()
