"""A trial that hands its model back, imported by the very release that fitted it."""

import base64
import pickle
from dataclasses import dataclass, replace
from typing import Any, NamedTuple

import cloudpickle
import numpy as np
from sklearn.pipeline import Pipeline

from boostbench.errors import InputError
from boostbench.libraries import UnsupportedError
from boostbench.libraries.estimator import FittedEstimator
from boostbench.libraries.importing import ImportedModel, import_model, library_of
from boostbench.libraries.importing.schema import Schema
from boostbench.trials.details import collect
from boostbench.trials.fit import Fit
from boostbench.trials.record import Outcome
from boostbench.trials.trial import Kind, Trial
from reference_impl.arrays import Floats

# Its record holds a pickle, so run it with a store in memory, and never with one in a file.
IMPORT = Kind("import", f"{__name__}:import_trial")


class Imported(NamedTuple):
    """A model, with its training rows as it reads them."""

    model: ImportedModel
    X: Floats
    y: Floats


@dataclass(frozen=True, kw_only=True, eq=False)
class _Encoded(Schema):
    """Of a model whose rows come encoded. Its names and levels are only shown."""

    def encode(self, X: Any) -> Floats:
        return X


def import_trial(trial: Trial) -> Outcome:
    (fit := Fit(trial, trial.split)).run()
    details = collect(fit)
    try:
        details["imported"] = base64.b64encode(cloudpickle.dumps(_imported(fit))).decode()
    except (UnsupportedError, InputError) as error:
        details["not_imported"] = str(error)
    return Outcome(details=details)


def imported_by(outcome: Outcome) -> Imported:
    return pickle.loads(base64.b64decode(outcome.details["imported"]))


def _imported(fit: Fit) -> Imported:
    fitted, features, y = fit.model, fit.train_features, fit.train.y
    if isinstance(fitted, FittedEstimator):
        fitted, y = fitted.estimator, np.array(fitted.order)[y] if fitted.order else y
        while isinstance(fitted, Pipeline):
            features = fitted[:-1].transform(features) if len(fitted) > 1 else features
            fitted = fitted[-1]
    if library_of(fitted) is None:
        raise UnsupportedError(f"boostbench cannot read the trees of a {type(fitted).__name__}")

    model = import_model(fitted, features)
    X, y = model.encode(features), y.astype(np.float64)
    try:
        model = model.given(X, y, fit.train.weights)
    except Exception as error:  # an old release may lack what tells its bin edges
        model = model.refusing(str(error))
    shown = vars(model.schema) | (_names_and_levels(fit, model) if fitted is fit.model else {})
    return Imported(replace(model, schema=_Encoded(**shown), classes=()), X, y)


def _names_and_levels(fit: Fit, model: ImportedModel) -> dict[str, Any]:
    """The table's own, where a library was given only positions and codes."""
    dataset, levels = fit.trial.dataset, {}
    for at in model.schema.categorical:
        column = dataset.X[fit.split.train, at]
        labels = [
            (dataset.columns[at].levels or ())[int(c)] for c in np.unique(column[column >= 0])
        ]
        # CatBoost numbers the codes anew, and gives missing values one.
        codes = model.schema.levels.get(at, range(len(labels)))
        levels[at] = [dict(enumerate(labels)).get(int(code), "missing") for code in codes]
    return {"names": tuple(dataset.columns[at].name for at in fit.sources), "levels": levels}
