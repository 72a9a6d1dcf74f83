"""A library may choose its learning rate from the rows and the rounds, unless certain other
parameters are named. A search that names one asks the library what it would have chosen.
"""

from dataclasses import dataclass, field, replace

from boostbench.data import Split
from boostbench.libraries import get_adapter
from boostbench.trials import Runner, Trial
from boostbench.tuning.space import Params


@dataclass
class AutomaticRate:
    """For the training rows of `template`, so that the folds and the refit share one rate."""

    runner: Runner
    template: Trial
    _found: dict[str, Params] = field(default_factory=dict)

    def restored(self, params: Params) -> Params:
        turn_it_off, decide_it = get_adapter(self.template.library).automatic_rate
        if "learning_rate" in params or params.keys().isdisjoint(turn_it_off):
            return params
        deciding = {name: params[name] for name in decide_it if name in params}
        if (key := repr(deciding)) not in self._found:
            # One watched row's loss soon stops falling, which ends the fit.
            rows = self.template.split.train
            split = Split(self.template.split.name, rows, rows[:1])
            trial = replace(
                self.template,
                split=split,
                native=deciding,
                patience=1,
                search_metric=self.template.dataset.task.loss,
            )
            (record,) = self.runner.run([trial], quietly=True)
            # If this fit fails, so do the candidates, and they give the reason.
            in_force = record.effective_params
            self._found[key] = {
                name: in_force[name] for name in in_force.keys() & {"learning_rate"}
            }
        return params | self._found[key]
