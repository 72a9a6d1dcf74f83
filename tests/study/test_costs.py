"""Claims about the time of a fit."""

from dataclasses import replace

import pytest

from boostbench.study.runs import Runs
from boostbench.workflows.study import study

STUDY = """
title = "Time"

[data.wine]
source = "wine"
train_rows = 150

[models.tree]
data = "wine"
library = "decision-tree"
draws = 5
cause = { text = "It was shallower then.", params = { max_depth = 1 } }

[claims]
quick = { text = "Quick", model = "tree", measure = "seconds", below = 1 }
"""


@pytest.mark.parametrize(("disturbed", "verdict"), [(False, "contradicted"), (True, "not_run")])
def test_a_time_is_judged_only_on_a_quiet_machine_and_by_no_cause_of_the_model(
    disturbed, verdict, tmp_path, monkeypatch
):
    def record(runs, trial, real=Runs.record):
        fitted = real(runs, replace(trial, timed=False, repeat=0))
        return replace(fitted, fit_seconds=2 + trial.repeat / 100, disturbed=disturbed)

    monkeypatch.setattr(Runs, "record", record)
    (tmp_path / "study.toml").write_text(STUDY, encoding="utf-8")
    (row,) = study(str(tmp_path), out=tmp_path / "out")["claims"]
    assert (row["verdict"], row["cause"]) == (verdict, None)
