"""A Dataset is a table made ready to learn from: one numeric matrix, a target, and a task."""

import hashlib
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boostbench.data.columns import (
    Column,
    Parsing,
    Spelling,
    code_feature,
    code_target,
    matrix_dtype,
)
from boostbench.data.limits import check_size
from boostbench.data.messages import DataWarning, flag
from boostbench.data.options import find_column
from boostbench.data.scaling import TargetScale, choose_target_scale
from boostbench.errors import InputError
from boostbench.tasks import METRICS, Task, task_for

# With an exposure, `y` is the target per unit of it, and it is a factor of `weights`.
ROLES = ("group", "time", "weight", "exposure", "query")


@dataclass(frozen=True, eq=False)
class Original:
    """Rows as a user's own estimator or scorer gets them."""

    X: pd.DataFrame
    y: NDArray[Any]  # values, or labels
    weights: NDArray[np.float64] | None = None
    is_as_given: bool = False  # from the user's own frame, and not from text that was parsed

    def take(self, rows: NDArray[np.integer]) -> Self:
        weights = None if self.weights is None else self.weights[rows]
        return replace(self, X=self.X.iloc[rows], y=self.y[rows], weights=weights)

    def with_categories(self) -> Self:
        """With its text as categories, which boosters' estimators need."""
        dtypes = self.X.dtypes.items()
        texts = [name for name, dtype in dtypes if dtype.kind == "O" and dtype != "category"]
        X = self.X.astype(dict.fromkeys(texts, object)).astype(dict.fromkeys(texts, "category"))
        return replace(self, X=X)

    def fingerprint(self) -> str:
        """Of the values, since equal frames do not pickle alike."""
        levels = [
            (values.cat.ordered, values.cat.categories.tolist())
            for _, values in self.X.select_dtypes("category").items()
        ]
        layout = self.X.dtypes.astype(str).to_dict(), levels, self.y.dtype.kind, self.is_as_given
        digest = hashlib.sha256(repr(layout).encode())
        for part in (self.X, pd.Series(self.y), pd.Series(self.weights)):
            digest.update(pd.util.hash_pandas_object(part, index=False).to_numpy().tobytes())
        return digest.hexdigest()


@dataclass(frozen=True, eq=False)
class Dataset:
    """Features as numbers or level codes with NaN for missing, and a target as values or codes."""

    name: str
    X: NDArray[np.floating]  # (rows, columns)
    y: NDArray[Any]  # (rows,): float64 values, or indices into `classes`
    columns: tuple[Column, ...]
    target: str
    classes: tuple[str, ...] = ()  # empty for regression
    about: str = ""
    credit: str = ""
    warnings: tuple[DataWarning, ...] = ()  # what was guessed or changed on the way in
    weights: NDArray[np.float64] | None = None  # (rows,)
    groups: NDArray[np.integer] | None = None  # (rows,): rows of one group share a fold
    times: NDArray[np.floating] | None = None  # (rows,): a fold trains on earlier rows only
    queries: NDArray[np.integer] | None = None  # (rows,): rows of one query are ranked together
    offsets: NDArray[np.float64] | None = None  # (rows,): the cross-check's, for `fit` alone
    n_test: int = 0  # so many rows at the end are the test rows that the user gave
    roles: dict[str, str] = field(default_factory=dict)  # one of ROLES → its column
    target_scale: TargetScale = field(default_factory=TargetScale)
    table_rows: NDArray[np.integer] | None = None  # (rows,): each one's number in the table
    n_table_rows: int = 0
    original: Original | None = None  # only where a trial needs it
    stated_task: Task | None = None  # where it is not the usual one for such a target
    parsing: Parsing = field(default_factory=Parsing)
    positive: int = 1  # of two classes. It changes no model, so the fingerprint leaves it out

    @classmethod
    def from_frame(
        cls,
        frame: pd.DataFrame,
        target: str,
        *,
        name: str = "table",
        task: str | None = None,
        rows: NDArray[np.bool_] | None = None,
    ) -> Self:
        """Every other column is a feature, as it is. `rows` defaults to those with a target."""
        frame = frame.rename(columns=str)
        target = find_column("target", target, list(frame.columns))
        features = frame.drop(columns=target)
        if features.columns.empty:
            raise InputError(f"the data set has no column to predict {target!r} from")
        rows = frame[target].notna().to_numpy() if rows is None else rows
        y, classes = code_target(frame[target][rows], task)
        check_size(len(y), features.shape[1], len(classes))

        X = np.empty((len(y), features.shape[1]), matrix_dtype(features))
        columns = []
        for index, (column_name, values) in enumerate(features.items()):
            X[:, index], column = code_feature(column_name, values if rows.all() else values[rows])
            columns.append(column)
        scale = TargetScale() if classes else choose_target_scale(y)
        spellings = {
            str(column_name): Spelling("dates" if dtype.kind == "M" else "durations")
            for column_name, dtype in frame.dtypes.items()
            if dtype.kind in "mM"
        }
        return cls(
            name,
            X,
            y,
            tuple(columns),
            target,
            classes,
            target_scale=scale,
            parsing=Parsing(spellings),
        )

    @property
    def n_rows(self) -> int:
        return len(self.y)

    @property
    def task(self) -> Task:
        task = self.stated_task or task_for(len(self.classes))
        return replace(task, positive=self.positive) if task.name == "binary" else task

    @property
    def categorical(self) -> tuple[int, ...]:
        return tuple(i for i, column in enumerate(self.columns) if column.levels is not None)

    @cached_property
    def fingerprint(self) -> str:
        """A hash of all that can change a model or its score. Names play no part."""
        arrays = [self.X, self.y, self.weights, self.groups, self.times, self.queries, self.offsets]
        layout = (
            [None if array is None else (array.shape, array.dtype.name) for array in arrays],
            [(c.levels is None, c.is_ranked) for c in self.columns],
            self.target_scale,
            len(self.classes),
            *filter(None, [self.stated_task, self.original and self.original.fingerprint()]),
        )
        digest = hashlib.sha256(repr(layout).encode())
        for array in arrays:
            if array is not None:
                digest.update(np.ascontiguousarray(array).data)
        return digest.hexdigest()

    def naming(self) -> list[Any]:
        """What the fingerprint leaves out, but a snippet shows."""
        names = [self.target, *(each.name for each in self.columns)]
        return [names, self.roles, repr(self.parsing)]

    def describe(self) -> dict[str, Any]:
        """The data set as a run's summary shows it."""
        return {
            "name": self.name,
            "about": self.about,
            "credit": self.credit,
            "rows": self.n_rows,
            "test_rows": self.n_test,
            "features": len(self.columns),
            "categorical_features": len(self.categorical),
            "target": self.target,
            "task": self.task.name,
            "classes": list(self.classes),
            "positive": self.classes[self.positive] if len(self.classes) == 2 else None,
            "loss": self.task.objective or None,
            "loss_shape": self.task.shape,
            "loss_label": self.task.label,
            "queries": None if self.queries is None else len(np.unique(self.queries)),
            **{role: self.roles.get(role) for role in ROLES},
            "fingerprint": self.fingerprint,
        }

    def scored_by(self, metric: str) -> Self:
        """Every fit then computes this metric too, such as NDCG at another cut-off."""
        is_known = metric in self.task.metrics
        return self if is_known else replace(self, stated_task=self.task.led_by(metric))

    def naming_positive(self, metric: str) -> Self:
        """With a note of the positive class, if the metric depends on it."""
        if not (METRICS[metric].is_of_one_class and len(self.classes) == 2):
            return self
        positive, other = self.classes[self.positive], self.classes[1 - self.positive]
        message = f"The {METRICS[metric].label} is that of the class {positive!r}."
        action = f"For the other class, give {flag('positive', other)}."
        warning = DataWarning("positive", self.target, message, action)
        return replace(self, warnings=(*self.warnings, warning))

    def sample(self, n_rows: int, seed: int = 0) -> Self:
        """At most `n_rows` rows drawn at random, query by query, in their present order."""
        return self.take(np.sort(self.shuffled_rows(seed)[:n_rows]))

    def shuffled_rows(self, seed: int) -> NDArray[np.integer]:
        """A query's rows stay together."""
        drawn = np.random.default_rng(seed).permutation(self.n_rows)
        if self.queries is not None:
            drawn = drawn[np.argsort(pd.factorize(self.queries[drawn])[0], kind="stable")]
        return drawn

    def take(self, rows: NDArray[np.integer]) -> Self:
        names = ("X", "y", "weights", "groups", "times", "queries", "offsets", "table_rows")
        taken = {name: array[rows] for name in names if (array := getattr(self, name)) is not None}
        return replace(self, **taken, n_test=int((rows >= self.n_rows - self.n_test).sum()))
