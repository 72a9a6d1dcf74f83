"""H2O's GBM, on a private server. A model lives there for as long as Python holds on to it."""

import inspect
import io
import uuid
import warnings
import weakref
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd

from boostbench.data import Matrix
from boostbench.libraries.adapter import (
    ADAPTIVE_HUBER,
    Adapter,
    Predictions,
    imported_stages,
    installed_version,
    stages_at,
)
from boostbench.libraries.h2o.server import find_jar, find_java, server_with
from boostbench.libraries.spec import Spec, Translation, differences_from_newton, softmax_scale

# The adapter sets these, so that the model's columns are the matrix's.
_FIXED = {
    *("model_id", "training_frame", "validation_frame", "response_column", "weights_column"),
    *("offset_column", "fold_column", "ignored_columns", "ignore_const_cols"),
}
_MANTISSA_BITS = 53
_LARGEST = float(np.finfo(np.float32).max)  # H2O has no bins for infinities
_forgotten: list[str] = []  # models that Python has let go, and the server still holds


class H2O(Adapter):
    rounds_parameter = "ntrees"
    loss_parameter = "distribution"
    model_format = "H2O binary"
    fits_in_child_process = True
    abilities = frozenset({"categorical"})
    fold_scheme = "h2o"
    losses = {
        "squared": "gaussian", "absolute": "laplace", "robust": "huber",
        "logistic": "bernoulli multinomial",
        **{name: name for name in ("quantile", "poisson", "gamma", "tweedie")},
    }  # fmt: skip
    loss_shapes = {"quantile": ("quantile_alpha", 0.5), "tweedie": ("tweedie_power", 1.5)}
    lacking_losses = {"huber": ADAPTIVE_HUBER}

    def version(self) -> str:
        find_jar()
        find_java()
        return installed_version("h2o")

    def parameter_names(self) -> Collection[str]:
        from h2o.estimators import H2OGradientBoostingEstimator

        return inspect.signature(H2OGradientBoostingEstimator).parameters.keys() - _FIXED

    def translate(self, spec: Spec, train: Matrix) -> Translation:
        depth = spec.full_depth
        params = {
            "ntrees": spec.n_estimators,
            "learn_rate": min(spec.learning_rate * softmax_scale(train), 1.0),
            "max_depth": depth,
            "min_rows": spec.min_samples_leaf,
            "min_split_improvement": 0.0,
            "nbins": spec.max_bins,
            "nbins_top_level": spec.max_bins,
            "sample_rate": spec.subsample,
            "col_sample_rate_per_tree": spec.colsample_bytree,
        }
        unmatched = differences_from_newton(spec, train)
        unmatched["max_bins"] = "Makes nbins equal-width bins at each node, not quantile bins."
        if spec.learning_rate * softmax_scale(train) > 1:
            unmatched["learning_rate"] = "Shrinks a softmax leaf by (K − 1)/K or more."
        if spec.growth == "leafwise" and spec.leaves_bind:
            unmatched["grow_policy"] = "Grows trees depth-wise, not leaf-wise."
        if spec.leaves_bind:
            unmatched["max_leaves"] = (
                f"Has no max_leaves; max_depth={depth} allows {2**depth} leaves."
            )
        return Translation(params, unmatched)

    def caveats(self, train: Matrix) -> dict[str, str]:
        caveats = {"time": "Its times include sending the data to its server, and polling it."}
        if train.categorical:
            caveats["categoricals"] = "Orders a node's categories by mean gradient, unsmoothed."
        return caveats

    def fit(
        self, features: Any, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> Any:
        import h2o

        server_with(threads)
        while _forgotten:
            h2o.api(f"DELETE /3/DKV/{_forgotten.pop()}")
        table = _table(features).assign(y=train.y)
        if train.weights is not None:
            table["weights"] = train.weights
        factors = [*table.columns[list(train.categorical)], *(["y"] if train.n_classes else [])]
        model = h2o.estimators.H2OGradientBoostingEstimator(
            **{"seed": seed, **params},
            ignore_const_cols=False,
            weights_column=None if train.weights is None else "weights",
        )
        with _sent(table, factors) as frame:
            model.train(y="y", training_frame=frame)
        weakref.finalize(model, _forgotten.append, model.model_id)
        return model

    def predict(self, model: Any, features: Any) -> Predictions:
        import h2o

        table, output = _table(features), model._model_json["output"]
        domains = dict(zip(output["names"], output["domains"], strict=True))
        with _sent(table, [name for name in table if domains[name]]) as frame:
            with warnings.catch_warnings():
                warnings.filterwarnings("ignore", "Test/Validation dataset")  # levels it never saw
                scored = model.predict(frame)
            text = scored.get_frame_data()
            h2o.remove(scored)
        columns = np.loadtxt(io.StringIO(text), delimiter=",", quotechar='"', skiprows=1, ndmin=2)
        return columns[:, 1:] if domains["y"] else columns[:, 0]

    def predict_at(self, model: Any, features: Any, rounds: Sequence[int]) -> Iterator[Predictions]:
        # Its own `staged_predict_proba` is not scikit-learn's.
        return stages_at(imported_stages(model, features), rounds)

    def read_back(self, model: Any) -> dict[str, Any]:
        in_force = {name: model.actual_params.get(name) for name in sorted(self.parameter_names())}
        return in_force | {"ntrees": int(model.summary()["number_of_trees"][0])}

    def serialize(self, model: Any) -> bytes:
        import h2o

        with TemporaryDirectory() as folder:
            return Path(h2o.save_model(model, folder)).read_bytes()

    def reload(self, model: Any) -> Any:
        import h2o

        with TemporaryDirectory() as folder:
            path = h2o.save_model(model, folder)
            h2o.api(f"DELETE /3/DKV/{model.model_id}")  # the loaded one takes its key
            return h2o.load_model(path)

    def fold_params(self, count: int, sampler: str) -> dict[str, Any]:
        return {"nfolds": count}

    def fold_scores(self, model: Any) -> dict[str, Any]:
        held_out = model.model_performance(xval=True)
        return {name: getattr(held_out, name)() for name in ("mse", "rmse", "mae", "rmsle")}


def _table(X: Any) -> pd.DataFrame:
    return pd.DataFrame(X.clip(-_LARGEST, _LARGEST)).add_prefix("x")


@contextmanager
def _sent(table: pd.DataFrame, factors: Collection[str]) -> Iterator[Any]:
    """The table as a frame on the server, with every bit of every number.

    H2O's parsers of CSV and Parquet both miss last bits, so it gets whole mantissas and exponents.
    """
    import h2o

    fractions, exponents = np.frexp(table.to_numpy(np.float64))
    parts = np.hstack([np.ldexp(fractions, _MANTISSA_BITS), exponents - _MANTISSA_BITS])
    path, width = server_with(None).folder / f"{uuid.uuid4().hex}.csv", table.shape[1]
    pd.DataFrame(parts).astype("Int64").to_csv(path, header=False, index=False)
    raw = h2o.import_file(str(path), header=-1, sep=",", col_types=["numeric"] * 2 * width)
    path.unlink()

    frame = raw[:, :width] * 2 ** raw[:, width:]
    frame = frame.set_names(list(table.columns))
    if factors:
        frame[list(factors)] = frame[list(factors)].asfactor()
    frame = h2o.assign(frame, f"table_{path.stem}")
    h2o.remove(raw)
    try:
        yield frame
    finally:
        h2o.remove(frame)
