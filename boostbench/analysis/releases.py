"""Two runs of one suite, with other releases of the libraries, set side by side.

The runs cannot be interleaved, so each time counts as a multiple of the reference's in its own run.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import asdict
from typing import Any

import numpy as np
from packaging.version import Version
from scipy import stats

from boostbench.analysis.intervals import CONFIDENCE, Estimate
from boostbench.analysis.wording import in_words
from boostbench.libraries import LIBRARIES, REFERENCE

Summary = Mapping[str, Any]


def can_be_paired(one: Summary, other: Summary) -> bool:
    """Whether they differ in their libraries, and in nothing that the control cannot even out."""
    alike = all(one[name] == other[name] for name in ("cases", "threads", "seed", "device"))
    alike &= all(
        one["environment"][name] == other["environment"][name] for name in ("cpu", "cores")
    )
    alike &= one["versions"].get(REFERENCE, "") == other["versions"].get(REFERENCE)
    return alike and bool(list(_pairs(one, other)))


def paired(one: Summary, other: Summary) -> dict[str, Any]:
    return read_pairs(list(_pairs(one, other)))


def read_pairs(pairs: Sequence[Summary]) -> dict[str, Any]:
    moved: dict[str, dict[str, None]] = {"faster": {}, "slower": {}}
    for pair in pairs:
        # Bonferroni: of a dozen intervals, one often misses 1 by chance.
        if not pair["disturbed"] and pair["p_value"] * len(pairs) < 1 - CONFIDENCE:
            how = "faster" if pair["time"]["mean"] < 1 else "slower"
            moved[how][LIBRARIES[pair["library"]].label] = None
    moves = [f"{in_words(list(names))} {how}" for how, names in moved.items() if names]
    speed = (
        f"made {', and '.join(moves)}, in at least one case" if moves else "changed no time clearly"
    )
    n_changed = sum(len(pair["changed_defaults"]) for pair in pairs)
    defaults = f"{n_changed or 'no'} default{'s' * (n_changed != 1)} changed"
    return {"sentence": f"The newer releases {speed}; {defaults}.", "releases": pairs}


def _pairs(*runs: Summary) -> Iterator[dict[str, Any]]:
    cells = [{(c["case"], c["library"]): c for c in run["cells"] if c["times"]} for run in runs]
    for case, library in cells[0]:
        if library == REFERENCE or not all(
            {(case, library), (case, REFERENCE)} <= set(c) for c in cells
        ):
            continue
        versions = [run["versions"][library] for run in runs]
        if versions[0] == versions[1]:
            continue
        order = sorted(range(2), key=lambda at: Version(versions[at]))
        old, new = (cells[at][case, library] for at in order)
        logs = [
            np.log(
                np.divide(cells[at][case, library]["times"], cells[at][case, REFERENCE]["times"])
            )
            for at in order
        ]
        test = stats.ttest_ind(logs[1], logs[0], equal_var=False)
        change = test.confidence_interval(CONFIDENCE)
        yield {
            "case": case,
            "library": library,
            "versions": [versions[at] for at in order],
            "time": asdict(Estimate(*np.exp([logs[1].mean() - logs[0].mean(), *change]).tolist())),
            "disturbed": any(
                c[case, name]["disturbed"] for c in cells for name in (library, REFERENCE)
            ),
            "p_value": float(test.pvalue),
            "fit_memory_mib": [old["fit_memory_mib"], new["fit_memory_mib"]],
            "loss": [old["loss"], new["loss"]],
            "changed_defaults": {
                name: [value, new["defaults"][name]]
                for name, value in old["defaults"].items()
                if new["defaults"].get(name, value) != value
            },
        }
