"""Check the timing against itself: a library races itself, and itself with 20% more trees."""

from dataclasses import replace

from boostbench.analysis import timing
from boostbench.libraries import Spec
from boostbench.suites import PROFILES, tables
from boostbench.trials import Trial
from boostbench.workflows.bench import interleaved
from boostbench.workflows.running import RunOptions

RUNS, TREES = 40, 100


def main() -> None:
    plain = Trial(
        *tables.numeric(20_000, 14, held_out=1000)(), "lightgbm", Spec(n_estimators=TREES)
    )
    # A seed that no draw uses tells the twins apart.
    twin, slowed = (
        replace(plain, seed=1, case="twin"),
        replace(plain, spec=Spec(n_estimators=TREES * 6 // 5), case="slowed"),
    )
    repeats, held, flagged = PROFILES["standard"].repeats, 0, 0
    with RunOptions().runner() as runner:
        for run in range(RUNS):
            race = [replace(each, options={"run": run}) for each in (plain, twin, slowed)]
            by_case = interleaved(runner, [race], repeats, metered=False).by("case")
            times = {case: own.column("fit_seconds") for case, own in by_case.items()}
            same, slower = (timing.ratio(times[each], times[""]) for each in ("twin", "slowed"))
            held += same.low <= 1 <= same.high
            flagged += slower.low > 1
    print(f"Against itself, the interval held 1.0 in {held} of {RUNS} runs.")
    print(f"With 20% more trees, it lay wholly above 1.0 in {flagged} of {RUNS} runs.")


if __name__ == "__main__":
    main()
