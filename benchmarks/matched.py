"""The matched contest of `boostbench compare`, on the first fold of two bundled data sets."""

from typing import Any

from boostbench.data import folds, load_dataset
from boostbench.libraries import DEFAULT_LIBRARIES, Spec
from boostbench.trials import Trial
from boostbench.trials.machine import available_cores

from .suite import Cells, Suite


class Matched(Suite):
    param_names = ["dataset", "library"]
    params = [["adult", "ames"], list(DEFAULT_LIBRARIES)]

    def setup_cache(self) -> Cells:
        return self.measure()

    def trial(self, *cell: Any) -> Trial:
        name, library = cell
        dataset = load_dataset(name)
        split = folds(dataset, n_folds=10, seed=0)[0]
        return Trial(dataset, split, library, Spec(), threads=available_cores())
