"""Four boosters that are no dependencies of boostbench, each at its defaults.

pip install perpetual ydf interpret-core chimeraboost
boostbench board --enter ydf=boosters.py:YDF
"""

import os

import numpy as np
from sklearn.base import BaseEstimator
from sklearn.utils.metaestimators import available_if


def threads():
    return int(os.environ.get("OMP_NUM_THREADS", 1))  # boostbench sets it to --threads


class Booster(BaseEstimator):
    """A classifier or a regressor, as the task needs. A subclass gives `train`."""

    def __init__(self, task):
        self.task = task

    @property
    def classifies(self):
        return self.task in ("binary", "multiclass")

    def fit(self, X, y):
        if self.classifies:
            self.classes_, y = np.unique(y, return_inverse=True)
        self.model_ = self.train(X, y)
        return self

    def outputs(self, X):
        return self.model_.predict_proba(X) if self.classifies else self.model_.predict(X)

    @available_if(lambda self: self.classifies)
    def predict_proba(self, X):
        found = np.asarray(self.outputs(X), float)
        return np.column_stack([1 - found, found]) if found.ndim == 1 else found

    def predict(self, X):
        if self.classifies:
            return self.classes_[self.predict_proba(X).argmax(axis=1)]
        return self.outputs(X)


class EBM(Booster):
    def train(self, X, y):
        from interpret.glassbox import ExplainableBoostingClassifier, ExplainableBoostingRegressor

        kind = ExplainableBoostingClassifier if self.classifies else ExplainableBoostingRegressor
        return kind(n_jobs=threads(), random_state=0).fit(X, y)


class Chimera(Booster):
    def train(self, X, y):
        from chimeraboost import ChimeraBoostClassifier, ChimeraBoostRegressor

        kind = ChimeraBoostClassifier if self.classifies else ChimeraBoostRegressor
        model = kind(thread_count=threads(), random_state=0)
        return model.fit(X, y, cat_features=list(X.select_dtypes("category")))


class Perpetual(Booster):
    def train(self, X, y):
        from perpetual import PerpetualBooster

        objective = "LogLoss" if self.classifies else "SquaredLoss"
        return PerpetualBooster(objective=objective, num_threads=threads()).fit(X, y)


class YDF(Booster):
    def train(self, X, y):
        from ydf import GradientBoostedTreesLearner, Task

        task = Task.CLASSIFICATION if self.classifies else Task.REGRESSION
        learner = GradientBoostedTreesLearner(label="label_", task=task, num_threads=threads())
        return learner.train(self.as_text(X).assign(label_=y), verbose=0)

    def outputs(self, X):
        return self.model_.predict(self.as_text(X))

    def as_text(self, X):  # ydf refuses a category that is missing, and reads "" as missing
        levels = X.select_dtypes("category").astype("string").fillna("").astype(object)
        return X.assign(**levels)
