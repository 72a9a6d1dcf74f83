"""The losses that a search's candidates are fitted under, and the metric that suits them.

A loss decides what a model estimates. RMSE rewards an estimate of the mean, so among models of the
0.9 quantile it would choose the one that has least learnt its job.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Literal

from boostbench.analysis.results import choose_metric
from boostbench.data import Dataset, Task
from boostbench.errors import InputError
from boostbench.libraries import LIBRARIES, get_adapter
from boostbench.trials.metrics import METRICS, TASK_METRICS
from boostbench.tuning.space import Params, Space

Estimate = Literal["probability", "class", "mean", "median", "quantile"]

# Each family's names in all the libraries, in lower case.
_FAMILIES = {
    "squared": (
        "squared", "squared_error", "reg:squarederror", "reg:linear", "regression", "regression_l2",
        "l2", "mse", "mean_squared_error", "rmse", "l2_root", "root_mean_squared_error", "gaussian",
    ),
    "poisson": ("poisson", "count:poisson"),
    "gamma": ("gamma", "reg:gamma"),
    "tweedie": ("tweedie", "reg:tweedie"),
    "quantile": ("quantile", "reg:quantileerror"),
    # Absolute error, and the losses that are linear or flatter in large errors.
    "robust": (
        "absolute", "absolute_error", "reg:absoluteerror", "regression_l1", "l1", "mae",
        "mean_absolute_error", "laplace", "huber", "reg:pseudohubererror", "fair", "logcosh",
        "tdist",
    ),
    "probabilistic": (
        "logistic", "log_loss", "logloss", "binary", "binary:logistic", "bernoulli",
        "cross_entropy", "crossentropy", "xentropy", "softmax", "multiclass", "multinomial",
        "multi:softprob", "multi:softmax", "multiclassova", "multiclass_ova", "ova", "ovr",
        "multiclassonevsall", "exponential", "adaboost", "focal",
    ),
    "hinge": ("binary:hinge",),
}  # fmt: skip
_FAMILY_OF = {name: family for family, names in _FAMILIES.items() for name in names}

# The parameter that holds a family's quantile or power, and its default. CatBoost writes it into
# the loss's name, as in Quantile:alpha=0.9.
_SHAPES: dict[tuple[str, str], tuple[str, float | None]] = {
    ("reference", "quantile"): ("quantile", 0.5),
    ("xgboost", "quantile"): ("quantile_alpha", None),
    ("xgboost", "tweedie"): ("tweedie_variance_power", 1.5),
    ("lightgbm", "quantile"): ("alpha", 0.9),
    ("lightgbm", "tweedie"): ("tweedie_variance_power", 1.5),
    ("catboost", "quantile"): ("alpha", 0.5),
    ("catboost", "tweedie"): ("variance_power", None),
    ("sklearn-hist", "quantile"): ("quantile", None),
    ("sklearn-gb", "quantile"): ("alpha", 0.9),
    ("h2o", "quantile"): ("quantile_alpha", 0.5),
    ("h2o", "tweedie"): ("tweedie_power", 1.5),
}


@dataclass(frozen=True)
class Loss:
    params: Params  # the library's parameters that ask for it; none for its default
    estimate: Estimate | None  # None, with `metric`, for a loss that is not known here
    metric: str | None

    def __str__(self) -> str:
        return " with ".join(f"{name}={value}" for name, value in self.params.items())


def loss_of(library: str, task: Task, params: Params) -> Loss:
    parameter = get_adapter(library).loss_parameter
    of_classes = Loss({}, "probability", TASK_METRICS[task][0])
    if (given := params.get(parameter)) is None or str(given).lower() == "auto":
        return Loss({}, "mean", "rmse") if task == "regression" else of_classes

    stated, name, written_in = {parameter: given}, str(given), {}
    if library == "catboost":
        name, _, options = name.partition(":")
        written_in = dict(option.partition("=")[::2] for option in options.split(";"))
    family = _FAMILY_OF.get(name.lower())
    if (library, family) in _SHAPES:
        shape, default = _SHAPES[library, str(family)]
        stated |= {shape: params[shape]} if shape in params else {}
        value = (params | written_in).get(shape, default)
        metric = f"{'pinball' if family == 'quantile' else 'tweedie_deviance'}:{value}"
        try:
            METRICS[metric]
        except KeyError:
            limits = "between 0 and 1" if family == "quantile" else "of 1 or more"
            raise InputError(f"{parameter}={given} needs one {shape} {limits}") from None
        if family == "tweedie":
            return Loss(stated, "mean", metric)
        return Loss(stated, "median" if float(str(value)) == 0.5 else "quantile", metric)
    judged_by: dict[str | None, tuple[Estimate, str]] = {
        "squared": ("mean", "rmse"),
        "poisson": ("mean", "poisson_deviance"),
        "gamma": ("mean", "gamma_deviance"),
        "robust": ("median", "mae"),
        "probabilistic": ("probability", TASK_METRICS[task][0]),
        "hinge": ("class", "accuracy"),
    }
    return Loss(stated, *judged_by.get(family, (None, None)))


def losses_in(library: str, task: Task, space: Space) -> list[Loss]:
    """Every loss that the search can try; of a range of quantiles or powers, a few."""
    names = {get_adapter(library).loss_parameter, *(shape for shape, _ in _SHAPES.values())}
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
        named = meant.pop() if len(meant) == 1 else choose_metric(dataset.task, named)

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
        is_for_classes = loss.estimate in ("probability", "class")
        if loss.estimate and is_for_classes != bool(dataset.classes):
            needs, is_read = ("classes", "amounts") if is_for_classes else ("amounts", "classes")
            yield (
                f"{loss} is a loss for {needs}, but {target!r} is read as {is_read}; choose "
                "another loss, or say what the target is with --task"
            )
        elif loss.metric == "gamma_deviance" and least <= 0:
            yield f"{loss} needs a target above 0, but {target!r} goes down to {least:g}"
        elif "deviance" in str(loss.metric) and least < 0:
            yield f"{loss} needs a target of 0 or more, but {target!r} goes down to {least:g}"
