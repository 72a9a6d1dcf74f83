"""The losses that a search's candidates are fitted under, and the metric that suits them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import product

from boostbench.data import Dataset, Task
from boostbench.errors import InputError
from boostbench.libraries import LIBRARIES, get_adapter
from boostbench.tasks import BINARY, LOSSES, RANKING, REGRESSION
from boostbench.tuning.space import Params, Space


@dataclass(frozen=True)
class Loss:
    params: Params  # the library's parameters that ask for it; none for its default
    task: Task | None  # None for a loss that is not known here

    @property
    def metric(self) -> str | None:
        return self.task.metrics[0] if self.task else None

    @property
    def estimate(self) -> str | None:
        return self.task.estimates if self.task else None

    def __str__(self) -> str:
        return " with ".join(f"{name}={value}" for name, value in self.params.items())


def loss_of(library: str, task: Task, params: Params) -> Loss:
    adapter = get_adapter(library)
    if (found := adapter.loss_of(params)) is None:
        return Loss({}, task)
    (kind, options), stated = found, {adapter.loss_parameter: params[adapter.loss_parameter]}
    if kind not in ("quantile", "tweedie") or kind not in adapter.loss_shapes:
        return Loss(stated, _task_of(kind, task))
    name, default = adapter.loss_shapes[kind]
    if task.objective == kind and not options:
        default = task.shape
    try:
        shape = float((params | options).get(name, default or math.nan))
    except (TypeError, ValueError):
        shape = math.nan
    if not (0 < shape < 1 if kind == "quantile" else 1 <= shape < math.inf):
        limits = "between 0 and 1" if kind == "quantile" else "of 1 or more"
        raise InputError(f"{Loss(stated, None)} needs one {name} {limits}")
    under = replace(LOSSES[kind].task, shape=shape)
    if shape == 0.5:
        under = replace(under, estimates="median")
    return Loss(stated | {key: params[key] for key in params.keys() & {name}}, under)


def _task_of(kind: str | None, task: Task) -> Task | None:
    """Of a key of an adapter's `losses`. A delta is each library's own, so the MAE judges."""
    of_classes = task if task.is_classification else BINARY
    tasks = {name: loss.task for name, loss in LOSSES.items()} | {
        "huber": LOSSES["absolute"].task,
        "robust": LOSSES["absolute"].task,
        "ranking": RANKING,
        "logistic": of_classes,
        "hinge": replace(of_classes.led_by("accuracy"), estimates="class"),
    }
    return tasks.get(kind or "")


def losses_in(library: str, task: Task, space: Space) -> list[Loss]:
    """Every loss that the search can try; of a range of quantiles or powers, a few."""
    adapter = get_adapter(library)
    names = {adapter.loss_parameter, *(shape for shape, _ in adapter.loss_shapes.values())}
    varied = {each.name: each.grid for each in space.dimensions if each.name in names}
    losses = (
        loss_of(library, task, space.fixed | dict(zip(varied, cell, strict=True)))
        for cell in product(*varied.values())
    )
    return list({str(loss): loss for loss in losses}.values())


def for_search(
    library: str, dataset: Dataset, losses: list[Loss], named: str | None
) -> tuple[Dataset, str]:
    """The data set with the task that judges these losses, and the metric to tune for."""
    for fault in _faults(dataset, losses):
        raise InputError(fault)
    if dataset.task.objective:
        return dataset, dataset.task.choose_metric(named)
    tasks = {loss.task for loss in losses}
    if len(tasks) == 1 and (task := losses[0].task) and task.name == "regression":
        shared = () if task.estimates == "quantile" else REGRESSION.metrics
        task = replace(task, metrics=tuple(dict.fromkeys([*task.metrics, *shared])))
        dataset = dataset if task == REGRESSION else replace(dataset, stated_task=task)
    for loss in losses:
        if loss.estimate == "quantile" and len(tasks) > 1:
            raise InputError(
                f"no one metric suits {loss} and the other losses of --vary, which estimate other "
                "things; tune each by itself, with --set"
            )
        if loss.estimate == "quantile" and named and named.lower() != loss.metric:
            raise InputError(
                f"--metric {named} does not suit {loss}, which estimates a quantile; leave "
                f"--metric out, and the search uses {loss.metric}"
            )
        if loss.metric is None and named is None:
            raise InputError(
                f"no metric is known to suit {LIBRARIES[library].label}’s {loss}; check its "
                "spelling, or name the metric to tune for with --metric"
            )
    if named or len(tasks) == 1:
        return dataset, dataset.task.choose_metric(named or losses[0].metric)
    estimates = {loss.estimate for loss in losses}
    if len(estimates) > 1:
        raise InputError(
            f"the losses of --vary estimate a {' and a '.join(sorted(map(str, estimates)))}, so no "
            "one metric suits them all; name the one to tune for with --metric"
        )
    return dataset, {"mean": "rmse", "median": "mae"}.get(str(*estimates), str(losses[0].metric))


def _faults(dataset: Dataset, losses: list[Loss]) -> Iterator[str]:
    """Where a loss does not fit the target."""
    task, target, least = dataset.task, dataset.target, dataset.y.min()
    for loss in losses:
        if loss.task is None:
            continue
        if (is_for_classes := loss.task.is_classification) != bool(dataset.classes):
            needs, is_read = ("classes", "numbers") if is_for_classes else ("numbers", "classes")
            yield (
                f"{loss} is a loss for {needs}, but {target!r} is read as {is_read}; choose "
                "another loss, or say what the target is with --task"
            )
        elif loss.task.refuses(dataset.y).any():
            yield f"{loss} needs a target {loss.task.target}, but {target!r} goes down to {least:g}"
        elif loss.task.is_ranking and not task.is_ranking:
            yield f"{loss} is a loss for a ranking; name the queries with --query"
        elif task.objective and _quantile_of(loss.task) != _quantile_of(task):
            yield f"{loss} estimates another quantile than {task.label}; give one of the two"


def _quantile_of(task: Task) -> float | None:
    """Means and medians are near enough for one to be judged as the other."""
    return task.shape if task.estimates == "quantile" and task.shape != 0.5 else None
