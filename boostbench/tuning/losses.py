"""The losses that a search's candidates are fitted under, and the metric that suits them."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product

from boostbench.data import Dataset, Task
from boostbench.errors import InputError
from boostbench.libraries import LIBRARIES, get_adapter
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
    if kind is None or kind not in adapter.loss_shapes:
        return Loss(stated, task.under(kind) if kind else None)
    shape, default = adapter.loss_shapes[kind]
    try:
        task = task.under(kind, (params | options).get(shape, default))
    except KeyError:
        limits = "between 0 and 1" if kind == "quantile" else "of 1 or more"
        raise InputError(f"{Loss(stated, None)} needs one {shape} {limits}") from None
    return Loss(stated | {name: params[name] for name in params.keys() & {shape}}, task)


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


def search_metric(library: str, dataset: Dataset, losses: list[Loss], named: str | None) -> str:
    """The metric that the user named, if it can judge these losses; or else the one that suits."""
    for fault in _faults(dataset, losses):
        raise InputError(fault)
    own = {loss.metric for loss in losses}
    if named is not None:
        named = named.lower().replace("-", "_")
        # `pinball` will do for `pinball:0.9`.
        meant = {each for each in own if each and named in (each, each.partition(":")[0])}
        named = meant.pop() if len(meant) == 1 else dataset.task.choose_metric(named)

    for loss in losses:
        if loss.estimate == "quantile" and own != {loss.metric}:
            raise InputError(
                f"no one metric suits {loss} and the other losses of --vary, which estimate other "
                "things; tune each by itself, with --set"
            )
        if loss.estimate == "quantile" and named not in (None, loss.metric):
            raise InputError(
                f"--metric {named} does not suit {loss}, which estimates a quantile; leave "
                f"--metric out, and the search uses {loss.metric}"
            )
        if loss.metric is None and named is None:
            raise InputError(
                f"no metric is known to suit {LIBRARIES[library].label}’s {loss}; check its "
                "spelling, or name the metric to tune for with --metric"
            )
    if named or len(own) == 1:
        return named or str(own.pop())
    estimates = {loss.estimate for loss in losses}
    if len(estimates) > 1:
        raise InputError(
            f"the losses of --vary estimate a {' and a '.join(sorted(map(str, estimates)))}, so no "
            "one metric suits them all; name the one to tune for with --metric"
        )
    return "rmse" if estimates == {"mean"} else "mae"


def _faults(dataset: Dataset, losses: list[Loss]) -> Iterator[str]:
    """Where a loss does not fit the target."""
    target, least = dataset.target, dataset.y.min()
    for loss in losses:
        if loss.task is None:
            continue
        if (is_for_classes := loss.task.is_classification) != bool(dataset.classes):
            needs, is_read = ("classes", "numbers") if is_for_classes else ("numbers", "classes")
            yield (
                f"{loss} is a loss for {needs}, but {target!r} is read as {is_read}; choose "
                "another loss, or say what the target is with --task"
            )
        elif not loss.task.admits(dataset.y):
            bound = loss.task.target.replace("0 or", "of 0 or")
            yield f"{loss} needs a target {bound}, but {target!r} goes down to {least:g}"
