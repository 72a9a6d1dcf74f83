"""asv's own timers on the reference, for `asv continuous` to compare two commits."""

from typing import Any

from boostbench.data import generate
from reference_impl import AdaBoostClassifier, BoostingClassifier

_MODELS: dict[str, Any] = {
    "leafwise": BoostingClassifier(max_leaves=63),
    "depthwise": BoostingClassifier(grow_policy="depthwise"),
    "symmetric": BoostingClassifier(grow_policy="symmetric"),
    "exact": BoostingClassifier(split_method="exact", max_depth=3),
    "adaboost": AdaBoostClassifier(max_depth=2),
}


class Reference:
    param_names = ["model"]
    params = [list(_MODELS)]
    timeout = 300  # the first set-up of a commit compiles its kernels

    def setup(self, name: str) -> None:
        table = generate(50_000, 28)
        self.X, self.y = table.X, table.y
        self.model = _MODELS[name].set_params(n_estimators=10, n_jobs=1).fit(self.X, self.y)
        self.model.predict(self.X[:1])

    def time_fit(self, name: str) -> None:
        self.model.fit(self.X, self.y)

    def time_predict(self, name: str) -> None:
        self.model.predict(self.X)
