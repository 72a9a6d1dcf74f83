"""The error for input that the user can mend. The command line prints it as one line."""

from collections.abc import Iterable
from difflib import get_close_matches
from types import UnionType

_MOST_CHOICES_SHOWN = 30


class InputError(ValueError):
    """A file, name or setting is wrong; the message says which, and what would do."""


def unknown(what: str, name: str, choices: Iterable[str]) -> InputError:
    """The error for a name that is not among its choices, with the nearest one suggested."""
    choices = list(choices)
    by_folded_case = {choice.casefold(): choice for choice in choices}
    nearest = get_close_matches(name.casefold(), by_folded_case, n=1)
    hint = f" (did you mean {by_folded_case[nearest[0]]!r}?)" if nearest else ""
    return InputError(f"unknown {what} {name!r}{hint}; choose from {listed(choices)}")


def check_type(name: str, value: object, kind: type | UnionType, what: str) -> None:
    """For the arguments of a Python call. No argument that is checked here is a truth value."""
    if isinstance(value, bool) or not isinstance(value, kind):
        raise InputError(f"{name} must be {what}, not a value of type {type(value).__name__}")


def listed(choices: Iterable[str]) -> str:
    """The choices on one line, cut short where there are too many to read."""
    names = [name if name.isprintable() else repr(name) for name in choices]
    hidden = len(names) - _MOST_CHOICES_SHOWN
    return ", ".join(names[:_MOST_CHOICES_SHOWN]) + (f" and {hidden:,} more" if hidden > 0 else "")
