"""Fits one model with the libraries of 2017. It runs under Python 3.6, and needs no boostbench.

With no argument it prints its versions. Given a folder, it reads request.json and rows.npz there,
and writes answer.npz: the test rows' probabilities and, if asked, a metric after each round.
"""

import json
import platform
import sys
from pathlib import Path
from typing import Any, Dict, List, Tuple  # noqa: UP035

import lightgbm
import numpy as np
import sklearn
import xgboost
from sklearn import ensemble, tree

Settings = Dict[str, Any]  # noqa: UP006
Answer = Tuple[Any, List[float]]  # noqa: UP006


def build(library: str, params: Settings, seed: int) -> Any:
    if library == "sklearn-adaboost":
        own = {
            name: params.pop(name) for name in ("n_estimators", "learning_rate") if name in params
        }
        return ensemble.AdaBoostClassifier(
            tree.DecisionTreeClassifier(**params), random_state=seed, **own
        )
    if library == "lightgbm":
        return lightgbm.LGBMClassifier(seed=seed, nthread=1, **params)
    kinds = {
        "decision-tree": tree.DecisionTreeClassifier,
        "random-forest": ensemble.RandomForestClassifier,
        "sklearn-gb": ensemble.GradientBoostingClassifier,
        "xgboost": xgboost.XGBClassifier,
    }
    return kinds[library](random_state=seed, **params)


def fit(request: Settings, rows: Any) -> Answer:
    library, metric = request["library"], request["curve"]
    model = build(library, request["params"], request["seed"])
    if not metric:
        return model.fit(rows["X"], rows["y"]).predict_proba(rows["X_test"]), []
    error = "error" if library == "xgboost" else "binary_error"
    name = {"auc": "auc", "accuracy": error}[metric]
    held_out = [(rows["X_test"], rows["y_test"])]
    model.fit(rows["X"], rows["y"], eval_set=held_out, eval_metric=name, verbose=False)
    (curves,) = model.evals_result_.values()
    curve = [1 - value if metric == "accuracy" else value for value in curves[name]]
    return model.predict_proba(rows["X_test"]), curve


def main() -> None:
    if len(sys.argv) == 1:
        versions = {each.__name__: each.__version__ for each in (np, sklearn, xgboost, lightgbm)}
        print(json.dumps(dict(python=platform.python_version(), **versions)))
        return
    folder = Path(sys.argv[1])
    request = json.loads((folder / "request.json").read_text(encoding="utf-8"))
    predictions, curve = fit(request, np.load(str(folder / "rows.npz")))
    np.savez(str(folder / "answer.npz"), predictions=predictions, curve=np.array(curve))


if __name__ == "__main__":
    main()
