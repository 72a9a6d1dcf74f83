"""CatBoost chooses its learning rate from the rows and the rounds, unless certain other parameters
are named: it then takes 0.03. A search that names one asks it what it would have chosen.
"""

from dataclasses import dataclass, field, replace

from boostbench.data import Split
from boostbench.trials import Kind, Outcome, Runner, Trial
from boostbench.trials.fit import Fit
from boostbench.tuning.space import Params

RATE = Kind("rate", f"{__name__}:read_rate", sources=("boostbench.trials",))

# Both from UpdateLearningRate, in CatBoost's options_helper.cpp.
_TURN_IT_OFF = {"l2_leaf_reg", "leaf_estimation_method", "leaf_estimation_iterations"}
_DECIDE_IT = ("iterations", "loss_function", "boost_from_average", "task_type")


@dataclass
class AutomaticRate:
    """For the training rows of `template`, so that the folds and the refit share one rate."""

    runner: Runner
    template: Trial
    _found: dict[str, Params] = field(default_factory=dict)

    def restored(self, params: Params) -> Params:
        is_lost = "learning_rate" not in params and params.keys() & _TURN_IT_OFF
        if self.template.library != "catboost" or not is_lost:
            return params
        deciding = {name: params[name] for name in _DECIDE_IT if name in params}
        if (key := repr(deciding)) not in self._found:
            # One watched row's loss soon stops falling, which ends the fit.
            rows = self.template.split.train
            split = Split(self.template.split.name, rows, rows[:1])
            trial = replace(self.template, split=split, native=deciding, kind=RATE)
            (record,) = self.runner.run([trial], quietly=True)
            # If this fit fails, so do the candidates, and they give the reason.
            self._found[key] = record.effective_params
        return params | self._found[key]


def read_rate(trial: Trial) -> Outcome:
    fit = Fit(trial, trial.split)
    fit.run(patience=1)
    rate = fit.adapter.read_back(fit.model)["learning_rate"]
    return Outcome(effective_params={"learning_rate": rate})
