"""From a Table to a Dataset: what each column is for, and which rows and columns stay out."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from boostbench.data.columns import as_numbers, calendar_unit, group_codes, joined
from boostbench.data.dataset import Dataset
from boostbench.data.messages import BLOCKING, DataWarning, counted, examples
from boostbench.data.options import TableOptions, find_column, find_columns, kind_of_target
from boostbench.data.reading import Table
from boostbench.data.splits import Split, without_shared_groups
from boostbench.data.validation.checks import target_warnings
from boostbench.data.validation.duplicates import find_copies, first_copies, keep_copies_together
from boostbench.data.validation.features import (
    could_hide_copies,
    repeated_identifier,
    row_numbers,
    sentinel,
    useless,
)
from boostbench.data.validation.leaks import ranking_leaks
from boostbench.data.validation.sample import shuffle_rows
from boostbench.data.validation.targets import (
    for_task,
    positive_class,
    queries_of_two_tables,
    stated_task,
    task_warnings,
    with_whole_queries,
)
from boostbench.errors import InputError


@dataclass(frozen=True, eq=False)
class ValidatedTable:
    frame: pd.DataFrame
    roles: dict[str, str]  # a column → feature, target, dropped, or one of the data set's ROLES
    warnings: tuple[DataWarning, ...]
    dataset: Dataset | None  # None without a target
    is_used: NDArray[np.bool_] | None = None  # the frame's rows that the data set has


def validate_table(table: Table, target: str | None, options: TableOptions) -> ValidatedTable:
    frame, names = table.frame, list(table.frame.columns)
    special = _special_columns(target, options, names)
    dropped = find_columns("--drop", options.get("drop"), names)
    trusted = find_columns("--keep", options.get("keep"), names)
    kept = trusted + find_columns("--categorical", options.get("categorical"), names)
    for role in "time", "weight", "exposure":
        for name in special.get(role, []):
            _check_numbers(role, frame[name])
    by_role = {role: joined(frame, columns) for role, columns in special.items()}
    if "target" in special and special["target"][0] in dropped:
        raise InputError(f"--drop names the target, {special['target'][0]!r}")

    task = stated_task(options, by_role["target"]) if "target" in special else None
    if "query" in by_role and table.n_test:
        by_role["query"] = queries_of_two_tables(by_role["query"], table.n_test, trusted)
    rows, warnings = _usable_rows(table, by_role)
    warnings = table.warnings + warnings
    roles = dict.fromkeys(names, "feature") | dict.fromkeys(dropped, "dropped")
    roles |= {name: role for role, columns in special.items() for name in columns}
    # The time is a feature as well, unless --drop names it.
    candidates = [n for n in names if roles[n] in ("feature", "time") and n not in dropped]
    used = frame if rows.all() else frame[rows]
    open_names = [name for name in candidates if name not in kept and roles[name] != "time"]
    counters = {str(each.column): each for each in row_numbers(used[open_names])}
    faults = {name: counters.get(name) or useless(name, used[name]) for name in open_names}
    is_free = special.keys().isdisjoint({"group", "time", "query"}) and not table.n_test
    features = []
    for name in candidates:
        fault = faults.get(name)
        if fault and (fault.kind == "constant" or len(candidates) > 1):
            warnings.append(fault)
            roles[name] = "dropped"
            continue
        features.append(name)
        if name not in trusted:
            repeats = repeated_identifier(name, used[name]) if is_free else None
            warnings += filter(None, [sentinel(name, used[name]), repeats])

    if "target" not in special:
        return ValidatedTable(frame, roles, tuple(warnings), None)

    numbers = np.arange(len(frame)) if table.numbers is None else table.numbers

    def build(rows: NDArray[np.bool_]) -> Dataset:
        (target,) = special["target"]
        dataset = Dataset.from_frame(
            frame[[*features, target]], target, task=kind_of_target(options), rows=rows
        )
        other_roles = {role: values for role, values in by_role.items() if role != "target"}
        read = {*features, *(special[role][0] for role in special.keys() - {"group", "time"})}
        spellings = {name: how for name, how in table.parsing.spellings.items() if name in read}
        dataset = replace(
            dataset,
            warnings=tuple(warnings),
            roles={role: str(values.name) for role, values in other_roles.items()},
            parsing=replace(table.parsing, spellings=dataset.parsing.spellings | spellings),
            table_rows=numbers[rows],
            n_table_rows=int(numbers[-1]) + 1,
            n_test=int(rows[len(rows) - table.n_test :].sum()),
            **_role_values(other_roles, rows),
        )
        dataset = replace(dataset, positive=positive_class(dataset, options.get("positive")))
        if table.n_test:
            _check_test_rows(dataset)
        if task:
            dataset = for_task(dataset, task, {role: v[rows] for role, v in other_roles.items()})
        return dataset

    dataset = build(rows)
    draws = shuffle_rows(dataset)
    serials = [name for name in features if could_hide_copies(used[name])]
    duplicates, firsts = options.get("duplicates"), np.arange(dataset.n_rows)
    if copies := find_copies(dataset, draws, {*special.get("time", [])}, serials):
        firsts = first_copies(dataset, copies, draws)
        if duplicates == "drop":
            message = f"Rows that duplicate another row: {rows.sum() - len(firsts):,}"
            if n_test := dataset.n_test - (firsts >= dataset.n_rows - dataset.n_test).sum():
                message += f", of which {n_test:,} in the test set"
            action = "They are left out. A page’s training code does not leave them out."
            warnings.append(DataWarning("duplicate_rows", None, f"{message}.", action))
            rows = np.isin(np.arange(len(rows)), np.flatnonzero(rows)[firsts])
            dataset, used, draws = build(rows), frame[rows], draws[firsts]
            firsts = np.arange(dataset.n_rows)
        elif duplicates != "keep":
            dataset = keep_copies_together(dataset, copies, firsts)

    # A number that counts the rows may count days as well, unless the target was sorted by it.
    times = [*features, *(name for name in counters if not _sorts_target(used[name], dataset.y))]
    shuffled = firsts[np.argsort(draws[firsts])]
    taken = {name for columns in special.values() for name in columns}
    found = target_warnings(dataset, used, shuffled, times, taken, trusted, options.get("task"))
    if dataset.queries is not None:
        found += ranking_leaks(dataset, {*trusted, *(e.column for e in found if e.kind == "leak")})
    found += task_warnings(dataset, used, frame[dataset.target], trusted)
    if time := next((each.column for each in found if each.kind == "time_folds"), None):
        roles[time] = "time"
        dataset = with_whole_queries(
            replace(dataset, times=as_numbers(used[time]), roles=dataset.roles | {"time": time})
        )
    suspects = {each.column for each in found if each.kind in BLOCKING}
    notes = [
        each
        for each in dataset.warnings
        if each.kind not in ("repeated_identifier", "identifier") or each.column not in suspects
    ]
    dataset = replace(dataset, warnings=(*notes, *found))
    return ValidatedTable(frame, roles, dataset.warnings, dataset, rows)


def _sorts_target(counter: pd.Series, y: NDArray[Any]) -> bool:
    in_order = y[np.argsort(as_numbers(counter))]
    is_monotonic = (in_order[1:] >= in_order[:-1]).all() or (in_order[1:] <= in_order[:-1]).all()
    n_runs = 1 + (in_order[1:] != in_order[:-1]).sum()
    return bool(is_monotonic or (y.dtype.kind == "i" and n_runs == len(np.unique(y))))


def _special_columns(
    target: str | None, options: TableOptions, names: list[str]
) -> dict[str, list[str]]:
    """A role → its columns."""
    wanted = {
        "target": [] if target is None else [find_column("target", target, names)],
        "group": find_columns("--group", options.get("group"), names),
        "time": find_columns("--time", options.get("time"), names),
    }
    for role in "weight", "exposure", "query":
        if (name := options.get(role)) is not None:
            wanted[role] = [find_column(f"--{role} column", name, names)]
    if wanted["group"] == wanted.get("query"):  # a query is a group in any case
        wanted["group"] = []
    if all(map(calendar_unit, wanted["time"])):  # so that day,month,year is in order too
        wanted["time"].sort(key=lambda name: calendar_unit(name) or ())
    taken: set[str] = set()
    for role, columns in wanted.items():
        for name in columns:
            if name in taken:
                raise InputError(f"--{role} names {name!r}, which already has another role")
            taken.add(name)
    return {role: columns for role, columns in wanted.items() if columns}


def _usable_rows(
    table: Table, by_role: dict[str, pd.Series]
) -> tuple[NDArray[np.bool_], list[DataWarning]]:
    frame = table.frame
    rows, warnings = np.ones(len(frame), bool), []

    def leave_out(kind: str, role: str, is_unusable: Any, fault: str) -> None:
        name = str(by_role[role].name)
        if n_rows := int((rows & is_unusable).sum()):
            message = f"It is {fault} in {counted(n_rows, 'row')} of {len(frame):,}."
            warnings.append(DataWarning(kind, name, message, "Those rows are left out."))
            rows[is_unusable] = False
        if not rows.any():
            raise InputError(f"{name!r} is {fault} in every row that could be used")

    if (target := by_role.get("target")) is not None:
        leave_out("missing_target", "target", target.isna().to_numpy(), "missing")
        if target.dtype.kind == "f":
            leave_out("missing_target", "target", np.isinf(as_numbers(target)), "infinite")
    for role in filter(by_role.__contains__, ["time", "query"]):
        leave_out("unusable_rows", role, by_role[role].isna().to_numpy(), "missing")
    for role in filter(by_role.__contains__, ["weight", "exposure"]):
        values, name = as_numbers(by_role[role]), by_role[role].name
        if (is_wrong := rows & ~(np.isfinite(values) & (values >= 0))).any():
            raise InputError(
                f"--{role} needs numbers of 0 or more, and {name!r} holds "
                f"{values[is_wrong][0]:g} in row {is_wrong.argmax() + 1:,}"
            )
        if role == "exposure" and target is not None and target.dtype.kind in "iuf":
            _check_exposed(target, name, rows & (values == 0))
        leave_out("unusable_rows", role, values == 0, "zero")
    if "group" in by_role and table.n_test:
        train, test = np.split(np.flatnonzero(rows), [rows[: -table.n_test].sum()])
        split = without_shared_groups(Split("", train, test), group_codes(by_role["group"]))
        is_shared = ~np.isin(np.arange(len(rows)), [*split.train, *split.test])
        leave_out("overlap", "group", is_shared, "shared by the training and test sets")
    return rows, warnings


def _check_exposed(target: pd.Series, name: object, is_zero: NDArray[np.bool_]) -> None:
    """Leaving such a row out would lose its claims."""
    if (is_wrong := is_zero & (as_numbers(target) != 0)).any():
        first = int(is_wrong.argmax())
        raise InputError(
            f"{name!r} is 0 in row {first + 1:,}, where {target.name!r} is {target.iloc[first]:g}, "
            f"so its rate has no bound; give {counted(int(is_wrong.sum()), 'such row')} an "
            "exposure, or remove them"
        )


def _check_numbers(role: str, values: pd.Series) -> None:
    if values.dtype.kind not in ("iufmM" if role == "time" else "iuf"):
        needed = "dates or numbers" if role == "time" else "numbers"
        raise InputError(
            f"--{role} needs {needed}, and {values.name!r} holds "
            f"{examples(values.dropna().unique()[:4])}"
        )


def _role_values(by_role: dict[str, pd.Series], rows: NDArray[np.bool_]) -> dict[str, Any]:
    group = by_role.get("group")
    if group is not None and group[rows].nunique(dropna=False) < 2:
        raise InputError(f"--group needs two or more groups, and {group.name!r} has one")
    return {
        f"{role}s": (group_codes if role == "group" else as_numbers)(values[rows])
        for role, values in by_role.items()
        if role in ("group", "time", "weight")
    }


def _check_test_rows(dataset: Dataset) -> None:
    n_train = dataset.n_rows - dataset.n_test
    if min(n_train, dataset.n_test) < 2:
        which = "test set" if n_train > 1 else "training set"
        raise InputError(f"the {which} needs two or more rows with a value of {dataset.target!r}")
    train, test = np.unique(dataset.y[:n_train]), np.unique(dataset.y[n_train:])
    if dataset.classes and not np.isin(test, train).any():
        known, new = (examples(dataset.classes[code] for code in part) for part in (train, test))
        raise InputError(f"the test set's classes are {new}, but the training ones are {known}")
