"""R's gbm package, through `gbm()` in an Rscript process."""

import uuid
from collections.abc import Collection, Mapping
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from boostbench.data import Matrix
from boostbench.libraries.adapter import Adapter, Predictions, UnsupportedError
from boostbench.libraries.r_gbm.session import ask_r, gbm_version
from boostbench.libraries.spec import Spec, Translation, differences_from_newton, without_bins
from boostbench.tasks import MULTICLASS, Task

Doubles = NDArray[np.float64]

_NUMBERS = (
    *("n.trees", "interaction.depth", "n.minobsinnode", "shrinkage", "bag.fraction"),
    *("train.fraction", "cv.folds"),
)
# `sample.kind` goes to set.seed: "Rounding" draws the folds as R did before 3.6.
_OTHERS = ("distribution", "var.monotone", "class.stratify.cv", "sample.kind")
_CURVES = ("train.error", "valid.error", "cv.error", "oobag.improve")
_NODE_FIELDS = 8
_MOST_SPLITS = 49
_MOST_CATEGORIES = 1024


@dataclass(frozen=True, kw_only=True, eq=False)
class GbmModel:
    """A fitted gbm object, with the parts of it that Python reads."""

    name: str  # by which R knows whether it still holds the model
    rds: bytes
    parameters: dict[str, Any]
    seed: int
    n_features: int
    n_classes: int
    levels: dict[int, Doubles]  # the codes of each factor, in gbm's order
    start: float
    trees: list[Doubles]  # one row a node, with the columns of `pretty.gbm.tree`
    sides: list[Doubles]  # `c.splits`: for each level, -1 for left and 1 for right
    influence: Doubles  # `relative.influence`, unscaled
    curves: dict[str, Doubles]  # by gbm's names, one value a tree; empty where it has none


class RGbm(Adapter):
    rounds_parameter = "n.trees"
    loss_parameter = "distribution"
    model_format = "RDS"
    fits_in_child_process = True
    abilities = frozenset({"exact", "categorical"})
    fold_scheme = "gbm"
    losses = {
        "squared": "gaussian", "absolute": "laplace", "robust": "tdist", "poisson": "poisson",
        "quantile": "quantile", "logistic": "bernoulli adaboost",
    }  # fmt: skip
    lacking_losses = {"ranking": "boostbench does not drive gbm's pairwise loss"}

    def version(self) -> str:
        return gbm_version()

    def parameter_names(self) -> Collection[str]:
        return (*_NUMBERS, *_OTHERS)

    def loss_params(self, task: Task) -> dict[str, Any]:
        if task.objective == "quantile":
            return {"distribution": {"name": "quantile", "alpha": task.shape}}
        return super().loss_params(task)

    def translate(self, spec: Spec, train: Matrix) -> Translation:
        splits = min(spec.most_leaves - 1, _MOST_SPLITS)
        params = {
            "n.trees": spec.n_estimators,
            "shrinkage": spec.learning_rate,
            "interaction.depth": splits,
            "n.minobsinnode": spec.min_samples_leaf,
            "bag.fraction": spec.subsample,  # unset, it would be 0.5
        }
        unmatched = differences_from_newton(spec, train) | without_bins(spec)
        if spec.growth == "depthwise" and spec.leaves_bind:
            unmatched["grow_policy"] = "Grows trees leaf-wise (best first), not depth-wise."
        if spec.max_depth is not None or splits < spec.most_leaves - 1:
            unmatched["max_depth"] = f"Has no max_depth; interaction.depth={splits} counts splits."
        if spec.colsample_bytree < 1:
            unmatched["colsample_bytree"] = "Does not sample columns."
        return Translation(params, unmatched)

    def caveats(self, train: Matrix) -> dict[str, str]:
        caveats = {"threads": "Uses one thread."}
        if train.categorical:
            caveats["categoricals"] = "Orders a node's categories by mean gradient, unsmoothed."
        if np.isnan(train.X).any():
            caveats["missing"] = "Gives missing values a third branch at every split."
        return caveats

    def fit(
        self, features: Any, train: Matrix, params: Mapping[str, Any], *, threads: int, seed: int
    ) -> GbmModel:
        if train.task is MULTICLASS:
            raise UnsupportedError("gbm's own warning calls its multinomial loss broken")
        stated = {"distribution": "bernoulli" if train.n_classes else "gaussian", **params}
        if stated["distribution"] == "poisson" and (train.y % 1).any():
            raise UnsupportedError("gbm's Poisson loss takes whole counts only, and no rates")
        columns = (features[:, index] for index in train.categorical)
        if any(len(np.unique(each[~np.isnan(each)])) > _MOST_CATEGORIES for each in columns):
            raise UnsupportedError(f"gbm takes at most {_MOST_CATEGORIES:,} categories per column")
        request = {
            "action": "fit",
            "name": (model_name := uuid.uuid4().hex),
            "n_features": features.shape[1],
            "categorical": train.categorical,
            "seed": seed,
            "sample_kind": stated.get("sample.kind", "Rejection"),
            "parameters": {name: value for name, value in stated.items() if name != "sample.kind"},
            "read_back": _NUMBERS,
        }
        weights = np.ones(len(train.y)) if train.weights is None else train.weights
        files = ask_r(request, _as_files(X=features, y=train.y, weights=weights))

        def ragged(name: str) -> list[Doubles]:
            ends = np.cumsum(np.frombuffer(files[f"{name}_lengths"])).astype(np.intp)
            return np.split(np.frombuffer(files[name]), ends)[:-1]

        in_force = {name: np.frombuffer(files[name]).item() for name in _NUMBERS}
        return GbmModel(
            name=model_name,
            rds=files["model"],
            parameters=stated | {k: int(v) if v.is_integer() else v for k, v in in_force.items()},
            seed=seed,
            n_features=features.shape[1],
            n_classes=train.n_classes,
            levels=dict(zip(train.categorical, ragged("levels"), strict=True)),
            start=np.frombuffer(files["start"]).item(),
            trees=[nodes.reshape(-1, _NODE_FIELDS) for nodes in ragged("nodes")],
            sides=ragged("sides"),
            influence=np.frombuffer(files["influence"]),
            curves={name: np.frombuffer(files[name]) for name in _CURVES},
        )

    def predict(self, model: GbmModel, features: Any) -> Predictions:
        request = {
            "action": "predict_rows",
            "name": model.name,
            "n_features": model.n_features,
            "categorical": list(model.levels),
        }
        files = ask_r(request, {"model": model.rds, **_as_files(X=features)})
        return np.frombuffer(files["response"])

    def read_back(self, model: GbmModel) -> dict[str, Any]:
        return dict(model.parameters)

    def serialize(self, model: GbmModel) -> bytes:
        return model.rds

    def reload(self, model: GbmModel) -> GbmModel:
        return replace(model, name=uuid.uuid4().hex)

    def importances(self, model: GbmModel) -> dict[Any, Any]:
        return {"gain": model.influence}

    def reference_params(self, params: Mapping[str, Any], train: Matrix) -> dict[str, Any]:
        from boostbench.libraries.r_gbm.importer import parameters_of

        return parameters_of(params, train.n_classes, train.categorical)

    def fold_params(self, count: int, sampler: str) -> dict[str, Any]:
        return {"cv.folds": count, "sample.kind": sampler.title()}

    def fold_scores(self, model: GbmModel) -> dict[str, Any]:
        return {"curve": np.sqrt(model.curves["cv.error"])}


def _as_files(**arrays: Any) -> dict[str, bytes]:
    return {name: np.asarray(array, np.float64).tobytes() for name, array in arrays.items()}
