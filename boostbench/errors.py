"""The error for input that the user can mend. The command line prints it as one line."""

from collections.abc import Iterable
from difflib import get_close_matches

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


def listed(choices: Iterable[str]) -> str:
    """The choices on one line, cut short where there are too many to read."""
    names = [name if name.isprintable() else repr(name) for name in choices]
    hidden = len(names) - _MOST_CHOICES_SHOWN
    return ", ".join(names[:_MOST_CHOICES_SHOWN]) + (f" and {hidden:,} more" if hidden > 0 else "")
