"""Models stay the same to the bit from one release to the next.

The data are whole numbers and the loss is squared, so these fits need only arithmetic that every
processor rounds alike. After a change that is meant to alter models, run this file to rewrite the
digests.
"""

import hashlib
import json
from pathlib import Path

import numpy as np
import pytest

from reference_impl import BoostingRegressor
from reference_impl.conventions import CONVENTIONS

DIGESTS = Path(__file__).parents[1] / "fixtures" / "reference-digests.json"
CATEGORIES = {"categorical_features": [3], "category_smoothing": 2.0}
METHODS = {
    "leafwise": {"max_leaves": 6, "reg_lambda": 1.0, "reg_alpha": 0.5},
    "depthwise": {"grow_policy": "depthwise", "prune": True, "min_split_gain": 0.01},
    "categories": CATEGORIES,
    "exact": {"split_method": "exact"},
    "quantile": {"loss": "quantile", "quantile": 0.75},
    "sampled": {"subsample": 0.7, "colsample_bytree": 0.8, "colsample_bynode": 0.7},
    "goss": {"goss": (0.3, 0.3), "learning_rate": 0.9},
    "dart": {"booster": "dart", "skip_drop": 0.0, "drop_rate": 0.5},
    "symmetric": {"grow_policy": "symmetric", "split_method": "histogram"},
    "ordered": CATEGORIES
    | {"grow_policy": "symmetric", "split_method": "histogram", "ordered_boosting": True},
}
CASES = [
    f"{convention} {method}"
    for convention in CONVENTIONS
    for method, parameters in METHODS.items()
    if not (convention == "h2o" and parameters.get("split_method") == "histogram")
]


def digest_of(case):
    convention, method = case.split()
    rng = np.random.RandomState(0)
    X = rng.randint([-20, 0, 0, 0], [20, 9, 30, 7], (90, 4)).astype(float)
    y = X[:, 0] + X[:, 1] * (X[:, 2] > 12) + 5 * (X[:, 3] % 3) + rng.randint(5, size=90)
    X[::7, 2] = np.nan
    small = {"n_estimators": 3, "max_depth": 3, "max_bins": 12, "min_samples_leaf": 3}
    model = BoostingRegressor(convention=convention, random_state=0, **small | METHODS[method])
    return hashlib.sha256(model.fit(X, y).predict(X).astype("<f8").tobytes()).hexdigest()[:12]


@pytest.mark.parametrize("case", CASES)
def test_a_model_is_the_one_recorded(case):
    assert digest_of(case) == json.loads(DIGESTS.read_text(encoding="utf-8"))[case]


if __name__ == "__main__":
    digests = {case: digest_of(case) for case in CASES}
    DIGESTS.write_text(json.dumps(digests, indent=0) + "\n", encoding="utf-8")
