"""Which measurements from a cluster may stand side by side."""

from collections import Counter
from collections.abc import Sequence
from dataclasses import replace

from boostbench.trials.record import Record, strict_json

_ALIKE_IN = ("cpu", "cores", "memory_gib", "system", "python", "packages")


def poolable(records: Sequence[Record]) -> tuple[list[Record], list[str]]:
    """The records, with measurements from one kind of unshared machine only; and what was left out.

    The kind that made the most measurements is kept. Scores are never touched.
    """
    measured = [record for record in records if _is_measured_on_cluster(record)]
    kinds = Counter(_kind(record) for record in measured if not record.environment["shared"])
    kept = min(kinds, key=lambda kind: (-kinds[kind], kind), default=None)
    causes = {}
    for record in measured:
        if record.environment["shared"]:
            causes[record.key] = "shared their machine with another Dask worker"
        elif _kind(record) != kept:
            causes[record.key] = "ran on another kind of machine than the rest"
    warnings = [
        f"The times and memory of {count} of {len(measured)} trials are left out: they {cause}."
        for cause, count in Counter(
            causes[each.key] for each in measured if each.key in causes
        ).items()
    ]
    return [unmeasured(each) if each.key in causes else each for each in records], warnings


def ran_alike(records: Sequence[Record]) -> bool:
    """Whether all ran on one kind of machine, and had it to themselves."""
    is_shared = any(record.environment.get("shared") for record in records)
    return not is_shared and len({_kind(record) for record in records}) <= 1


def _is_measured_on_cluster(record: Record) -> bool:
    figures = (record.fit_seconds, record.fit_memory_mib, record.details.get("latency"))
    return "shared" in record.environment and any(each is not None for each in figures)


def _kind(record: Record) -> str:
    return strict_json([record.environment[name] for name in _ALIKE_IN], sort_keys=True)


def unmeasured(record: Record) -> Record:
    return replace(
        record,
        seconds=None,
        fit_seconds=None,
        fit_cpu_seconds=None,
        predict_seconds=None,
        fit_memory_mib=None,
        busy_cores=None,
        disturbed=False,
        details={name: each for name, each in record.details.items() if name != "latency"},
    )
