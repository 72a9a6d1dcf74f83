"""The parameters in which two models differ, as far as both keep theirs."""

import re
from collections.abc import Collection, Mapping
from typing import Any

import numpy as np

from boostbench.crosscheck.diff.pair import Pair
from boostbench.libraries.importing.schema import label_text
from reference_impl.conventions import convention_of

# What the libraries call their seeds, and the numbers of rounds and threads.
_ROUNDS = re.compile(r"(num_)?iterations|n_estimators|max_iter|num_trees")
_INCIDENTAL = re.compile(rf".*seed|random_state|{_ROUNDS.pattern}|n_jobs|.*thread.*")


def differ_only_in(pair: Pair, allowed: Collection[str]) -> bool:
    """Whether some of these parameters of the reference differ, and nothing else shapes a tree."""
    changed = pair.changed_parameters.keys() - {"n_estimators"}
    rules = {(model.library, convention_of(model.estimator.convention)) for model in pair.models}
    # A library has parameters that the reference lacks, and these would outnumber the reference's.
    own = [name for name in differing_parameters(pair) if not _INCIDENTAL.fullmatch(name)]
    is_all = len(rules) == 1 and len(own) <= len(changed - {"random_state"})
    return bool(changed) and changed <= set(allowed) and is_all


def have_one_recipe(pair: Pair) -> bool:
    """Whether the same data would have given both the same first trees."""
    first, second = pair.models
    # XGBoost lists the base score that it worked out.
    changed = differing_parameters(pair).keys() - {"base_score"}
    return (
        (first.library, first.release) == (second.library, second.release)
        and first.keeps_parameters
        and second.keeps_parameters
        and pair.changed_parameters.keys() <= {"n_estimators"}
        and all(map(_ROUNDS.fullmatch, changed))
    )


def differing_parameters(pair: Pair) -> dict[str, list[Any]]:
    """By the library's own names; between libraries, by the reference's."""
    first, second = pair.models
    if first.library != second.library:
        return {name: [*map(_plain, each)] for name, each in pair.changed_parameters.items()}
    # A name that one lacks was left unset, unless its release or its file has no such name.
    are_alike = all(
        getattr(first, fact) == getattr(second, fact) for fact in ("release", "keeps_parameters")
    ) and bool(first.classes) == bool(second.classes)
    one, other = first.parameters, second.parameters
    names = {*one, *other} if are_alike else one.keys() & other.keys()
    values = {name: [_plain(one.get(name)), _plain(other.get(name))] for name in sorted(names)}
    return {name: each for name, each in values.items() if _spelt(each[0]) != _spelt(each[1])}


def _plain(value: Any) -> Any:
    """As JSON can hold it."""
    value = value.tolist() if isinstance(value, np.ndarray | np.generic) else value
    if isinstance(value, Mapping):
        return {str(key): _plain(each) for key, each in value.items()}
    if isinstance(value, list | tuple):
        return [*map(_plain, value)]
    is_plain = value is None or isinstance(value, str | int | float)
    return value if is_plain else getattr(value, "__name__", repr(value))


def _spelt(value: Any) -> str:
    """One spelling for 1, 1.0 and "1", and for a number and its nearest float32."""
    try:
        return f"{float(value):.7g}" if "." in str(value) else label_text(float(value))
    except (TypeError, ValueError, OverflowError):
        return repr(value)


def change_in_words(pair: Pair, name: str) -> str:
    """Of one of the reference's parameters; by the library's name, if only one changed so."""
    values = [*map(_plain, pair.changed_parameters[name])]
    own = [
        each
        for each, its in differing_parameters(pair).items()
        if [*map(_spelt, its)] == [*map(_spelt, values)]
    ]
    subject = own[0] if len(own) == 1 else f"{name} (the reference's name for it)"
    old, new = (f"{each:.7g}" if isinstance(each, float) else each for each in values)
    return f"{subject} changed from {old} to {new}"
