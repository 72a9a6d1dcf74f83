"""The audit of a user's own model, given its training data as the user has them."""

import math
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from sklearn.utils.class_weight import compute_sample_weight

from boostbench.crosscheck.audit import AuditResult
from boostbench.crosscheck.audit.constraints import check_monotonicity
from boostbench.crosscheck.audit.draws.streams import goss_block
from boostbench.crosscheck.audit.model import audit_training
from boostbench.crosscheck.audit.result import BrokenRuleError
from boostbench.crosscheck.audit.training import Training
from boostbench.crosscheck.cases import known_causes
from boostbench.crosscheck.lost_draws import likely_seeds, true_seed, without_draws, without_noise
from boostbench.crosscheck.missing_inputs import MissingInputError, explain, with_bins_of_a_gpu
from boostbench.errors import InputError
from boostbench.libraries import UnsupportedError
from boostbench.libraries.importing import ImportedModel, import_model
from boostbench.libraries.importing.sampling import PcgSampling
from boostbench.libraries.importing.saved import load_model
from reference_impl import BoostingRanker
from reference_impl.arrays import Floats, Integers

_RATE_NAMES = ("learning_rate", "eta", "shrinkage_rate")
_MOST_THREADS = 256


def audit(
    model: Any,
    X: Any,
    y: Any,
    sample_weight: Any = None,
    *,
    offset: Any = None,
    query: Any = None,
    settings: Mapping[str, Any] | None = None,
) -> AuditResult:
    """Check every split and leaf of a fitted model, or of a saved one, against its training data.

    The rows must be the ones that it was trained on, in their order. `offset` is what training got
    as base_margin, init_score or baseline. `query` is a ranker's: one id a row. `settings` gives
    parameters that the model does not keep, by the library's names; a list of learning rates is a
    schedule. The result's `status` is pass, fail or unsupported, and its `reason` says where and
    why, or which input is needed.
    ValueError is raised for bad input, and to ask for `settings` that a file has lost.
    """
    if isinstance(model, str | Path):
        model = load_model(Path(model).expanduser())
    return audit_inputs(Inputs(model, X, y, sample_weight, offset, settings or {}, query=query))


@dataclass(frozen=True, eq=False)
class Inputs:
    """One account of how a model was trained."""

    model: Any
    X: Any
    y: Any
    weights: Any
    offset: Any
    settings: Mapping[str, Any]
    other_readings: Sequence[Any] = ()  # what else the file that X comes from can be read as
    query: Any = None
    details: Mapping[str, Any] = field(default_factory=dict)
    assumed: tuple[str, ...] = ()

    @cached_property
    def imported(self) -> ImportedModel:
        """The model, with the settings laid over its own."""
        imported = import_model(self.model, self.X, _without_schedule(self.settings)[0])
        if self.settings:
            imported.check_parameters()
        return imported

    @cached_property
    def training(self) -> Training:
        """The model, with its data as it saw them."""
        imported, rates = self.imported, _without_schedule(self.settings)[1]
        X, y = imported.encode(self.X), imported.encode_labels(self.y)
        if len(y) != len(X) or not len(y):
            raise InputError(f"there are {len(X):,} rows of features and {len(y):,} labels")
        if rates and len(rates) < imported.ensemble.n_rounds:
            raise InputError(
                f"give a learning rate for each of {imported.ensemble.n_rounds} rounds"
            )
        offset = None if self.offset is None else _offset(self.offset, imported, len(y))
        queries = None if self.query is None else _queries(self.query, imported, len(y))
        imported = imported.with_details(
            offset=offset, queries=queries, rates=rates, **self.details
        )
        if rates:
            missing = {k: v for k, v in imported.missing.items() if k != "learning_rate"}
            imported = replace(imported, missing=missing)
        weights = self.weights
        if queries is not None and np.shape(weights) == (queries.max() + 1,):
            weights = np.asarray(weights)[queries]  # XGBoost takes one a query
        weights = None if weights is None else _weights(weights, len(y))
        return Training.of(imported, X, y, weights)

    @cached_property
    def result(self) -> AuditResult:
        """The audit of this account."""
        return replace(audit_training(self.training), assumed=self.assumed)

    @property
    def trees_passed(self) -> float:
        """How far the audit got."""
        return math.inf if self.result.status == "pass" else self.result.tree or 0

    def assuming(self, assumption: str, **changes: Any) -> Self:
        """Another account, which differs in one thing."""
        return replace(self, assumed=(*self.assumed, assumption), **changes)


def audit_inputs(given: Inputs) -> AuditResult:
    """A model fails only if no input that it could have lost accounts for it."""
    try:
        if contradiction := given.imported.contradiction:
            return AuditResult(status="fail", reason=BrokenRuleError(None, *contradiction).reason)
        check_monotonicity(given.imported)  # which no lost input could mend
        best = given
        while best.result.status == "fail" and (better := _better_guess(best)):
            best = better
    except UnsupportedError as error:
        return AuditResult(status="unsupported", reason=str(error))
    except BrokenRuleError as error:
        reason = _with_names(error.reason, given.imported) + known_causes(given.imported)
        return AuditResult(status="fail", reason=reason, tree=error.tree, node=error.node)
    result, imported = best.result, best.training.model
    if result.status == "fail" and "draws" in imported.may_lack:
        if "seed" not in imported.missing and (seed := true_seed(best.training)) is not None:
            reason = f"{_with_names(result.reason, imported)} The model follows from seed={seed}."
            return replace(result, reason=reason)
        result = without_draws(best.training, result)
    elif result.status == "fail" and isinstance(imported.details.sampling, PcgSampling):
        result = without_noise(best.training, result)
    if result.status != "fail":
        return result

    if imported.doubt:
        return AuditResult(status="unsupported", reason=imported.doubt)
    reason = f"{_with_names(result.reason, imported)} {imported.known_bug}"
    result = replace(result, reason=reason.rstrip())
    assumed = ", ".join(f"{name}={str(value) or '()'}" for name, value in imported.missing.items())
    request = (
        "the model does not keep all of its parameters, and does not follow from these: "
        f"{assumed}. Give those that you set, as in --set {next(iter(imported.missing), '')}=... "
        "(in Python, settings=)."
    )
    must_ask = bool(assumed) and not given.settings  # the fault may lie in what was assumed
    try:
        # A guess at the split method may have proved a tree more by chance.
        on_gpu = (with_bins_of_a_gpu(each.training) for each in dict.fromkeys([best, given]))
        surer = explain(best.training, result) or next(filter(None, on_gpu), None)
    except MissingInputError as error:
        if must_ask:
            raise InputError(f"{request} Besides, {error}") from None
        return AuditResult(status="unsupported", reason=str(error))
    if must_ask and (surer is None or surer.status != "fail"):
        raise InputError(f"{request} {result.reason}")
    if surer:
        return surer
    note = f" The model does not keep these parameters, which were assumed: {assumed}."
    return replace(result, reason=result.reason + note * bool(assumed) + known_causes(imported))


def _better_guess(inputs: Inputs) -> Inputs | None:
    """A guess is kept only if the audit proves more trees by it, which no wrong one could."""
    for guess in _guesses(inputs):
        with suppress(InputError):
            if guess.trees_passed > inputs.trees_passed:
                return guess
    return None


def _guesses(inputs: Inputs) -> Iterator[Inputs]:
    """The inputs that a model does not keep, where they can have only a few values."""
    training = inputs.training
    model, X, y = training.model, training.X, training.y
    for reading in inputs.other_readings:
        yield replace(inputs, X=reading)
    with np.errstate(over="ignore"):
        narrow = X.astype(np.float32)
    # LightGBM casts an array of integers so, and a text file does not keep its columns' types.
    if training.rules.convention.feature_dtype == "float64" and (narrow != X)[~np.isnan(X)].any():
        yield inputs.assuming("the features were float32", X=narrow)

    guesses = list(model.guesses)
    if "missing" in model.may_lack and np.isnan(model.schema.missing_value):
        guesses += [{"missing": float(str(value))} for value in _possible_markers(narrow)]
    for guess in guesses:
        if guess.keys().isdisjoint(inputs.settings):
            shown = ", ".join(f"{name}={value}" for name, value in guess.items())
            yield inputs.assuming(shown, settings={**inputs.settings, **guess})

    if model.n_classes and inputs.weights is None:
        yield inputs.assuming("class_weight=balanced", weights=compute_sample_weight("balanced", y))
    labels = pd.Series(np.ravel(inputs.y))
    if model.n_classes == 2 and not model.classes and not labels.isin([0, 1]).all():
        yield inputs.assuming(f"the positive class is {labels[y == 0].iloc[0]}", y=1 - y)
    if "draws" in model.may_lack and "seed" in model.missing:
        for seed in likely_seeds(training):
            yield inputs.assuming(f"seed={seed}", settings={**inputs.settings, "seed": seed})
    if training.rules.convention.random_stream == "lcg":
        yield from _other_draws(inputs)


def _other_draws(inputs: Inputs) -> Iterator[Inputs]:
    """LightGBM's draws depend on where a fit was continued or reset, and GOSS's on its threads."""
    model, given = inputs.training.model, inputs.training.rules.given
    if given.goss and inputs.trees_passed:
        n_rows = len(inputs.training.y)
        by_block = {goss_block(n_rows, count): count for count in range(_MOST_THREADS, 0, -1)}
        for count in sorted(by_block.values()):
            details = {**inputs.details, "goss_threads": count}
            yield inputs.assuming(f"num_threads={count}", details=details)
    if (rates := inputs.training.rules.details.rates) and given.colsample_bytree < 1:
        later = tuple(np.flatnonzero(np.diff(rates, prepend=rates[0])).tolist())
        for resets in (0, *later), later:
            details = {**inputs.details, "resets": resets}
            assumption = f"reset_parameter set the learning rate {len(resets)} times"
            yield inputs.assuming(assumption, details=details)
    if given.goss or min(given.subsample, given.colsample_bytree) < 1:
        failed = int(inputs.trees_passed) // model.ensemble.trees_per_round
        # The draws may agree by chance for a few rounds after a restart.
        rounds = {model.earlier_rounds, *range(max(failed - 4, 0), failed + 1)}
        for round_ in sorted(rounds - {0, *model.details.restarts}):
            details = {**inputs.details, "restarts": (*model.details.restarts, round_)}
            yield inputs.assuming(f"a new fit continued it after {round_} rounds", details=details)


def _possible_markers(X: Floats) -> Iterator[Any]:
    """A number that stands for missing is zero, an extreme, or among the commonest."""
    values, counts = np.unique(X[np.isfinite(X)], return_counts=True)
    yield from dict.fromkeys(
        [*values[:1], *values[-1:], *values[values == 0], *values[np.argsort(-counts)[:3]]]
    )


def _without_schedule(settings: Mapping[str, Any]) -> tuple[dict[str, Any], tuple[float, ...]]:
    """The settings apart from a list of learning rates, and that list."""
    for name in _RATE_NAMES:
        value: Any = settings.get(name)
        if isinstance(value, str) and "," in value:
            value = value.strip("[]").split(",")
        if np.ndim(value):
            rates = pd.to_numeric(pd.Series(list(value)), errors="coerce")
            if not (len(rates) and rates.between(0, np.inf, "neither").all()):
                raise InputError(f"every {name} of a schedule must be a number above 0")
            return {k: v for k, v in settings.items() if k != name}, tuple(map(float, value))
    return dict(settings), ()


def _weights(given: Any, n_rows: int) -> Floats:
    weights = np.asarray(given)
    if weights.shape != (n_rows,) or weights.dtype.kind not in "biuf":
        raise InputError(f"the weights must be {n_rows:,} numbers, one a row")
    if not (np.isfinite(weights).all() and weights.min() >= 0 and weights.any()):
        raise InputError("the weights must be finite, none below zero and not all zero")
    return weights.astype(np.float64)


def _offset(given: Any, imported: ImportedModel, n_rows: int) -> Floats:
    if not imported.offset_dtype:
        raise InputError(
            "an offset is checked only for XGBoost, LightGBM, CatBoost and the reference"
        )
    offset, width = np.asarray(given), len(imported.ensemble.base_score)
    offset = offset[:, None] if offset.ndim == 1 else offset
    is_numeric = offset.dtype.kind in "biuf" and np.isfinite(offset).all()
    if offset.shape != (n_rows, width) or not is_numeric:
        each = "one a row" if width == 1 else f"in a column for each of {width} classes"
        raise InputError(f"the offset must be {n_rows:,} finite numbers, {each}")
    return offset.astype(imported.offset_dtype)


def _queries(given: Any, imported: ImportedModel, n_rows: int) -> Integers:
    """Codes, in the order in which the queries first appear."""
    if not (isinstance(imported.estimator, BoostingRanker) or imported.unsupported):
        raise InputError("the model is no ranker; leave out the query")
    if np.shape(given) != (n_rows,):
        raise InputError(
            f"the query must be {n_rows:,} ids, one a row. From the sizes of groups, make it by "
            "np.repeat(np.arange(len(sizes)), sizes)"
        )
    codes = pd.factorize(pd.Series(given))[0]
    if codes.min() < 0:
        raise InputError(f"the query is missing in {(codes < 0).sum():,} rows")
    return codes


def _with_names(reason: str, imported: ImportedModel) -> str:
    names = dict(enumerate(imported.schema.names))

    def named(found: re.Match[str]) -> str:
        if int(found[1]) >= imported.schema.n_features:
            return f"{found[0]} (a target statistic)"
        return f"{found[0]} ({names[int(found[1])]!r})" if int(found[1]) in names else found[0]

    return re.sub(r"feature (\d+)", named, reason)
