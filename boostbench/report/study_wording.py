"""A study's claims in words: its numbers as printed, what each statement tests, and each cause."""

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import Any, NamedTuple

from boostbench.analysis.wording import MISSING, figure, in_words, sentence_case
from boostbench.libraries import LIBRARIES
from boostbench.study.measures import DEVIATION, ON_TRAINING_ROWS
from boostbench.study.verdicts import AT_ODDS
from boostbench.tasks import METRICS

Summary = Mapping[str, Any]
Row = Mapping[str, Any]

_MEASURES = {
    "error": "error rate",
    "mse": "MSE",
    "rmsle": "RMSLE",
    "recall": "recall of class “{}”",
    "recall_rank": "rank by recall (1 is the best) of class “{}”",
    "rank": "rank of “{}” by total gain (1 is the top feature)",
    "importance": "relative importance of “{}” (1 is the top feature's)",
    "rounds": "number of trees",
    "oob_rounds": "number of trees that the out-of-bag estimate chooses",
    "runs": "whether the fit succeeds",
    "grid_fits": "number of fits in the grid",
    "seconds": "fit time in seconds",
    "memory": "fit memory in MiB",
}
# What an interval was computed over, as a row's notes end.
_SAMPLES = {
    "draws of the rows": "random samples of the rows",
    "draws": "seeds",
    "repeats": "repeated fits",
}
_CAUSE_HEADINGS = {
    "all": "A likely cause was found.",
    "by_spread": "A possible cause was found.",
    "documented": "The cause is documented.",
    "most": "Most of the gap is explained.",
    "part": "This is partly explained.",
    "little": "No cause is known.",
    "period": "The libraries have changed since.",
}
_PLUS_OR_MINUS = re.compile(r" ?\(?(?:±|\+/?-) ?")
_MOST_DECIMALS = 4  # of a percentage; a fraction gets two more
_FEW_DIGITS = 100  # in units of the last printed one
_LEAST_IN_FULL, _MOST_IN_FULL = 1e-6, 1e6
_MOST_PARAMETERS_NAMED = 3
_DIGITS_BEYOND_CHANCE = 4  # two figures that share so many are one figure, printed twice


def as_printed(value: float | None, row: Mapping[str, Any], more_digits: int = 0) -> str:
    """In the unit of the row's published figure, and to its digits."""
    if value is None:
        return MISSING
    if not (printed := row["claim"]["published"]):
        if _is_yes_or_no(row):
            return "yes" if value else "no"
        scale, unit = _scale(row)
        return _as_known(*(scale * x for x in (value, *(row["interval"] or (value, value))))) + unit
    unit, printed = "%" * ("%" in printed), _PLUS_OR_MINUS.split(printed)[0]
    if "e" in printed.lower():
        if 1 < abs(row["published"]) < _MOST_IN_FULL:
            return figure(value, digits=4)
        return f"{value:.3e}".replace("e+0", "e").replace("-", "−")
    decimals = len(re.sub(r"\D", "", printed.partition(".")[2]))
    value *= 100 if unit else 1
    if (decimals or unit) and abs(value) * 10**decimals < _FEW_DIGITS:
        decimals += more_digits
    decimals = min(decimals, _MOST_DECIMALS + 2 * (not unit))
    sign = "+" if printed[0] in "+-−" and not more_digits else ""
    return f"{value:{sign}z,.{decimals}f}{unit}".replace("-", "−")


def _scale(row: Row) -> tuple[int, str]:
    """A statement's relative change is in per cent, or it would read as a difference."""
    return (100, "%") if row["claim"].get("relative_to") else (1, "")


def is_hardly_tested(row: Row) -> bool:
    """Within noise, but of an interval whose margin exceeds the published number itself."""
    if row["verdict"] != "within_noise":
        return False
    low, high = row["interval"]
    return 0 < abs(row["published"]) < (high - low) / 2


def _is_yes_or_no(row: Row) -> bool:
    return row["claim"].get("measure") == "runs" and not row["claim"]["minus"]


def gap(value: float, row: Row) -> str:
    """How far a value is from the published number, and on which side."""
    size = as_printed(abs(value - row["published"]), row).removeprefix("+")
    side = "higher" if value > row["published"] else "lower"
    return f"{size.replace('%', ' percentage points')} {side}"


def both_values(row: Row) -> str:
    """Of the two models whose difference tests a statement. Earlier runs did not keep them."""
    if not (means := row["notes"].get("means")):
        return ""
    if row["claim"].get("relative_to"):
        return " against ".join(figure(mean, digits=4) for mean in means)
    return " against ".join(as_printed(mean, row) for mean in means)


def published(row: Mapping[str, Any]) -> str:
    """The row's figure, with its ± as printed."""
    _, *error = _PLUS_OR_MINUS.split((row["claim"]["published"] or "").rstrip(")"))
    return " ± ".join([as_printed(row["published"], row), *error])


def _as_known(value: float, low: float, high: float) -> str:
    """To the second digit of its interval's width, past which all is noise."""
    if high - low > _LEAST_IN_FULL:
        return figure(value, like=high - low, digits=2)
    if 0 < abs(value) < _LEAST_IN_FULL:
        return f"{value:.2g}"
    return f"{value:,.0f}" if value == round(value) else figure(value, digits=3)


def span(interval: Sequence[float], row: Row) -> str:
    return " to ".join(_end(end, interval, row) for end in interval)


def _end(end: float, interval: Sequence[float], row: Row) -> str:
    """An interval that misses the published number must not seem to reach it."""
    number, text = row["published"], as_printed(end, row, 1)
    if number is None or interval[0] <= number <= interval[1] or text != as_printed(number, row, 1):
        return text
    return f"just {'above' if end > number else 'below'} {text}"


def outcome(row: Row) -> str:
    """Its verdict or, for a repeated fit, whether that was identical, close or different."""
    return row["notes"].get("state", row["verdict"])


def outcome_words(name: str) -> str:
    return "same but for rounding" if name == "close" else name.replace("_", " ")


def measure_words(measure: str) -> str:
    if measure.startswith(DEVIATION):
        return f"standard deviation of the {measure_words(measure.removeprefix(DEVIATION))}"
    if measure.startswith(ON_TRAINING_ROWS):
        return f"training {measure_words(measure.removeprefix(ON_TRAINING_ROWS))}"
    name, _, subject = measure.partition(":")
    return _MEASURES[name].format(subject) if name in _MEASURES else METRICS[measure].label


def claim_text(row: Row) -> str:
    """The text of a published table's cell ends with its column, which may be a measure's name."""
    text, measure = row["claim"]["text"], row["claim"]["measure"]
    if measure and text.endswith(f", {measure}"):
        return text.removesuffix(measure) + measure_words(measure)
    return text


def bounds(row: Row) -> str:
    """Where a statement's quantity must lie."""
    above, below = (row["claim"][side] for side in ("above", "below"))
    if _is_yes_or_no(row):
        return "yes" if (above is None or above < 1) and (below is None or below > 1) else "no"
    limits, (scale, unit) = {"above": above, "below": below}, _scale(row)
    return in_words(
        [f"{side} {_in_full(scale * at)}{unit}" for side, at in limits.items() if at is not None]
    )


def _in_full(limit: float) -> str:
    is_plain = _LEAST_IN_FULL <= abs(limit) < _MOST_IN_FULL
    text = f"{limit:,.10f}".rstrip("0").rstrip(".") if is_plain else f"{limit:g}"
    return text.replace("-", "−")


def quantity(row: Row, models: Mapping[str, Any]) -> str:
    """What a statement is judged by. Two models are told apart by what differs between them."""
    claim = row["claim"]
    first, other = claim["model"], claim["minus"] or claim.get("relative_to")
    measure, label = measure_words(claim["measure"]), _label(models[first])
    if not other:
        text = f"{measure}, for {label}"
    elif (claim["measure"], claim["minus_measure"]) == ("oob_rounds", "rounds") and (
        claim["minus"] and "rounds" in models[other]
    ):
        text = f"{measure}, minus the number that cross-validation chooses"
    else:
        one, two = _told_apart(first, other, models)
        second = "that"
        if (name := claim["minus_measure"]) and name != claim["measure"]:
            second = f"the {measure_words(name)}"
        relation = "minus" if claim["minus"] else "as a relative change from"
        text = f"{measure} {one}, {relation} {second} {two}"
        if models[first]["library"] == models[other]["library"]:
            text += f", for {label}"
    if (over := row["notes"].get("over")) and over != "one run":
        count, _, unit = over.partition(" ")
        if unit == "draws" and models[first].get("unknown") == "folds":
            unit = "seeds and sets of folds"
        text += f"; over {count} {_SAMPLES.get(unit, unit)}"
    return sentence_case(text) + "."


def _label(model: Mapping[str, Any]) -> str:
    library = LIBRARIES[model["library"]]
    is_name = library.role == "contender"
    return library.label if is_name else f"the {library.label.lower()}"


def _told_apart(first: str, second: str, models: Mapping[str, Any]) -> tuple[str, str]:
    one, two = models[first], models[second]
    if one["library"] != two["library"]:
        return f"of {_label(one)}", f"of {_label(two)}"
    params = [model.get("params", {}) for model in (one, two)]
    changed = [key for key in params[0] | params[1] if params[0].get(key) != params[1].get(key)]
    own, others = (list(_traits(model, changed)) for model in (one, two))
    sides = [trait for trait in own if trait not in others], [t for t in others if t not in own]
    if not all(sides) or len(changed) > _MOST_PARAMETERS_NAMED or one["data"] != two["data"]:
        return f"of the model “{first}”", f"of the model “{second}”"
    return f"with {in_words(sides[0])}", f"with {in_words(sides[1])}"


def _traits(model: Mapping[str, Any], changed: Sequence[str]) -> Iterator[str]:
    params = model.get("params", {})
    yield from (f"{key}={params[key]}" for key in changed if key in params)
    if unset := [key for key in changed if key not in params]:
        yield f"the default {in_words(unset)}"
    yield "the best settings of a search" if "search" in model else "the stated settings"
    if "rounds" in model:
        metric = measure_words(model["rounds"]["metric"])
        yield f"the number of trees chosen by cross-validated {metric}"
    if "encode" in model:
        yield f"{model['encode']['method'].replace('_', '-')} target statistics"


class Explanation(NamedTuple):
    heading: str  # how much is explained
    gist: str  # the cause, unless its test explained little
    evidence: str  # with the test, whatever it showed


def explanation(row: Row, summary: Summary) -> Explanation | None:
    """For a claim that its verdict is against: whether its cause is known, and the evidence."""
    if row["verdict"] not in AT_ODDS or row["kind"] == "repeatability":
        return None
    found = _by_its_cause(row, summary)
    then = ((summary.get("period") or {}).get("values") or {}).get(row["id"])
    if then is None or row["kind"] != "figure":
        return found
    rerun = f"The libraries of that time give {as_printed(then, row)}"
    if not _closes_half(then, row):
        rerun += ", which leaves most of the gap."
        return found._replace(evidence=f"{found.evidence} {rerun}".lstrip())
    if found.heading == _CAUSE_HEADINGS["little"]:
        evidence = f"{rerun}. Which change matters is not known. {found.evidence}".rstrip()
        return Explanation(_CAUSE_HEADINGS["period"], f"{rerun}.", evidence)
    return found


def _by_its_cause(row: Row, summary: Summary) -> Explanation:
    cause, twin = row["cause"], _printed_twice(row, summary)
    if not cause:
        return Explanation(_CAUSE_HEADINGS["little"], twin, twin)
    if cause["explains"] == "documented":
        return Explanation(_CAUSE_HEADINGS["documented"], cause["text"], cause["text"])
    result = as_printed(cause["measured"], row)
    if (interval := cause["interval"]) and interval[0] < interval[1]:
        of = "prediction" if row["kind"] == "figure" else "confidence"
        result += f" (95% {of} interval {span(interval, row)})"
    if row["kind"] == "figure":
        result += f", against the published {as_printed(row['published'], row)}"
    explains = cause["explains"]
    if explains == "little" and cause["verdict"] in AT_ODDS:
        ending = "That leaves at least half of the gap."
    elif explains == "little":
        target = "the published number" if row["kind"] == "figure" else "the claimed range"
        ending = (
            f"The interval now reaches {target}, but the result itself is no nearer to it. "
            "An idea counts as a cause only if it brings the result nearer."
        )
    elif cause["verdict"] == "within_noise" and not _closes_half(cause["measured"], row):
        explains = "by_spread"
        ending = "The result closes less than half of the gap, but its interval now covers it."
    elif row["kind"] == "figure":
        endings = {"exact": "That is exact.", "within_noise": "That is within noise."}
        nearer = f"That is nearer, but still {gap(cause['measured'], row)}."
        ending = endings.get(cause["verdict"], nearer)
    else:
        still = "still" if cause["verdict"] in AT_ODDS else "then"
        ending = f"The claim is {still} {cause['verdict']}."
    before = as_printed(row["measured"], row)
    test = f"With the model changed to test this, {before} becomes {result}. {ending}"
    heading, evidence = _CAUSE_HEADINGS[explains], f"{cause['text']} {test}"
    if explains == "little":
        return Explanation(heading, twin, f"One idea was tested. {evidence} {twin}".rstrip())
    return Explanation(heading, cause["text"], evidence)


def _closes_half(value: float, row: Row) -> bool:
    return abs(value - row["published"]) < abs(row["gap"]) / 2


def printed_number(row: Row) -> tuple[str, str] | None:
    """What rows share if they test one number. None, if it is so short that two could be equal."""
    text = row["claim"]["published"] or ""
    digits = re.sub(r"\D", "", _PLUS_OR_MINUS.split(text)[0]).strip("0")
    return (text, row["claim"]["measure"]) if len(digits) >= _DIGITS_BEYOND_CHANCE else None


def _printed_twice(row: Row, summary: Summary) -> str:
    """A figure that fits another model, for which it was printed too, may be a misprint."""
    for other in summary["claims"] if (number := printed_number(row)) else ():
        is_twin = printed_number(other) == number
        is_twin &= other["claim"]["model"] != row["claim"]["model"]
        is_twin &= other["library"] == row["library"]
        if is_twin and other["verdict"] in ("exact", "within_noise"):
            return (
                f"The source prints the same number for another model, “{claim_text(other)}”, "
                "where it is reproduced. So it may belong to that model alone."
            )
    return ""
