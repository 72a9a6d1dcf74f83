"""A Comparison is what `boostbench.compare` returns."""

import json
from dataclasses import asdict, dataclass, field
from html import escape
from typing import Any

import pandas as pd

from boostbench.analysis.results import Result
from boostbench.analysis.verdict import Verdict
from boostbench.analysis.wording import printable
from boostbench.data.findings import GRAVE, Finding
from boostbench.report.exports import result_rows
from boostbench.report.pages import render
from boostbench.trials import strict_json


@dataclass(frozen=True, kw_only=True, repr=False)
class Comparison:
    """What `boostbench compare --json` prints, with each key as an attribute."""

    metric: str
    higher_is_better: bool
    winners: dict[str, str | None]
    verdicts: dict[str, Verdict]
    results: list[Result]
    baselines: list[Result]
    warnings: list[Finding]
    dataset: dict[str, Any]
    spec: dict[str, Any] | None  # the model of the matched contest
    patience: int | None
    folds: int
    repeats: int
    splits: list[str]
    shown_split: str  # whose model gave the memory, size, curve and parameters
    threads: int
    seed: int
    trials_run: int
    trials_reused: int
    environment: dict[str, Any]
    command: str
    finished: str
    handicaps: list[str] = field(default_factory=list)  # what the run took from a library

    def to_dict(self) -> dict[str, Any]:
        return json.loads(strict_json(asdict(self)))

    def to_frame(self, *, baselines: bool = False) -> pd.DataFrame:
        """One row for each library and contest."""
        results = self.results + self.baselines if baselines else self.results
        return pd.DataFrame(result_rows([vars(result) for result in results]))

    def __repr__(self) -> str:
        lines = [
            " ".join(filter(None, [f"{name}:", verdict.sentence, verdict.caveat]))
            for name, verdict in self.verdicts.items()
        ]
        lines += [f"warning: {finding}" for finding in self.warnings if finding.kind in GRAVE]
        return "\n".join(map(printable, lines))

    def _repr_html_(self) -> str:
        # In a frame of its own, so that the page's styles and the notebook's stay apart.
        page = escape(render("compare", self.to_dict()))
        style = "width: 100%; height: 46rem; border: 0"
        return f'<iframe title="boostbench compare" style="{style}" srcdoc="{page}"></iframe>'
