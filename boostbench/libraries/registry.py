"""The libraries that boostbench can run, with the name and colour that each has everywhere."""

import pkgutil
from collections.abc import Iterable
from dataclasses import dataclass
from functools import cache
from typing import Literal

from boostbench.errors import InputError, listed, unknown
from boostbench.libraries.adapter import Adapter

# A contender can win. The yardstick is ranked but never recommended. A baseline is a floor.
Role = Literal["contender", "yardstick", "baseline"]


@dataclass(frozen=True)
class Library:
    label: str
    adapter: str  # "module:Class" within this package
    colour: str
    role: Role = "contender"

    @property
    def module(self) -> str:
        return f"{__package__}.{self.adapter.partition(':')[0]}"


# Okabe and Ito's colours, which colour-blind readers can tell apart. Paul Tol's wine (#882255),
# indigo (#332288) and olive (#999933), and Okabe and Ito's sky blue (#56B4E9), go with them.
LIBRARIES = {
    "reference": Library("Reference", "reference:Reference", "#3B4252", "yardstick"),
    "xgboost": Library("XGBoost", "xgboost:XGBoost", "#0072B2"),
    "lightgbm": Library("LightGBM", "lightgbm:LightGBM", "#009E73"),
    "catboost": Library("CatBoost", "catboost:CatBoost", "#E69F00"),
    "sklearn-hist": Library("scikit-learn hist", "sklearn_hist:SklearnHist", "#CC79A7"),
    "sklearn-gb": Library("scikit-learn GB", "sklearn_gb:SklearnGB", "#882255"),
    "sklearn-adaboost": Library(
        "scikit-learn AdaBoost", "sklearn_adaboost:SklearnAdaBoost", "#999933"
    ),
    "r-gbm": Library("R gbm", "r_gbm:RGbm", "#332288"),
    "h2o": Library("H2O", "h2o:H2O", "#56B4E9"),
    "random-forest": Library("Random forest", "baselines:RandomForest", "#6B7280", "baseline"),
    "decision-tree": Library("Single tree", "baselines:DecisionTree", "#858B95", "baseline"),
    "constant": Library("Constant", "constant:Constant", "#9AA0A6", "baseline"),
}
DEFAULT_LIBRARIES = ("reference", "xgboost", "lightgbm", "catboost", "sklearn-hist")


@cache
def get_adapter(name: str) -> Adapter:
    return pkgutil.resolve_name(f"{__package__}.{LIBRARIES[name].adapter}")()


def choose_libraries(names: Iterable[str]) -> list[str]:
    """The boosters that a user named, once each, or an error that lists them all."""
    choices = [name for name, library in LIBRARIES.items() if library.role != "baseline"]
    chosen = list(dict.fromkeys(name.lower() for name in names))
    for name in chosen:
        if name not in choices:
            raise unknown("library", name, choices)
    if not chosen:
        raise InputError(f"no library was named; choose from {listed(choices)}")
    return chosen
