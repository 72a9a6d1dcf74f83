"""A check's verdict and figures in words, as its page, the terminal and its files all give them."""

import re
from collections.abc import Iterator, Mapping, Sequence
from math import isclose
from typing import Any, NamedTuple

from boostbench.analysis.cells import LEAST_MIB
from boostbench.analysis.gate import LEAST_RISE_MIB
from boostbench.analysis.wording import MISSING, figure, in_words, rough, sentence_case
from boostbench.data.messages import counted
from boostbench.libraries import LIBRARIES
from boostbench.tasks import METRICS

Summary = Mapping[str, Any]


class _Words(NamedTuple):
    label: str
    change: str  # with a place for its size


_MEASURES = {
    "fit_seconds": _Words("fit time", "takes {} longer to fit"),
    "predict_seconds": _Words("prediction time", "takes {} longer to predict"),
    "fit_memory_mib": _Words("fit memory", "takes {} more memory"),
    "fit_gpu_memory_mib": _Words("GPU memory", "takes {} more GPU memory"),
    "score": _Words("score", "scores {} worse"),
}
HEADINGS = ("Measure", "Old (base)", "New (head)", "Paired change", "Interval", "Allowed", "Result")
SIDES = {"base": "old version", "head": "new version"}
_RELEASE = re.compile(r"([a-z-]+)@(\d[a-z\d.]*)")
_NUMBER = r"-?\d+(\.\d+)?(E-?\d+)?"


def sentence(summary: Summary) -> str:
    """It holds none of a user's text, so it can stand as it is in Markdown."""
    is_same, is_needed = summary["same_model"], summary["needs_same_model"]
    if summary["status"] == "regressed":
        fails = any(_unfinished(summary, "head"))
        if not changes(summary["measures"], False, fails):
            return _only_changed(summary)
        found = changes(summary["measures"], is_needed and is_same is False, fails)
        return f"Regressed: the new version {found}.{_first_changed(summary['bisection'])}"
    if summary["status"] == "pass":
        limits = "the limits on time, memory and score"
        model = {True: ", and builds the same model", False: ", though it builds a different model"}
        return f"Pass: the new version stays within {limits}{model.get(is_same, '')}."
    unsure = _unsure(summary)
    parts = [f"its {unsure} may be worse than is allowed"] * bool(unsure)
    parts += ["its model may be different"] * (is_needed and is_same is None)
    parts += ["one data set could not be compared"] * any(_unfinished(summary, "base"))
    return f"Inconclusive: the new version has not clearly regressed, but {in_words(parts)}."


def changes(measures: Sequence[Summary], has_other_model: bool, fails: bool) -> str:
    """What has regressed, as the end of a sentence; each measure by its worst case."""
    parts = ["fails where the old one does not"] * fails
    for name, words in _MEASURES.items():
        own = [each for each in measures if (each["name"], each["status"]) == (name, "regressed")]
        if own:
            size = f"{figure(100 * max(abs(each['ratio'] - 1) for each in own), digits=2)}%"
            parts.append(words.change.format("up to " * (len(own) > 1) + size))
    return in_words(parts + ["builds a different model"] * has_other_model)


def _only_changed(summary: Summary) -> str:
    """The check fails for --same-model alone, and a different model need not be a worse one."""
    old, new = (_RELEASE.fullmatch(summary[side]) for side in SIDES)
    subject = "the new version builds a different model"
    if old and new and old[1] == new[1] and old[2] != new[2] and new[1] in LIBRARIES:
        subject = f"{LIBRARIES[new[1]].label} {new[2]} builds a different model from {old[2]}"
    text = f"Changed: {subject}, which fails this check.{_first_changed(summary['bisection'])}"
    if not summary["measures"]:
        return text
    metrics = {_metric(case) for case in summary["cases"]}
    score = "score" if len(metrics) > 1 else metrics.pop()
    if unsure := _unsure(summary, score):
        return f"{text} Its {unsure} may be worse than is allowed, but the test is inconclusive."
    return f"{text} Time, memory and {score} are within their limits."


def _unsure(summary: Summary, score: str = "score") -> str:
    names = dict.fromkeys(each["name"] for each in summary["measures"] if each["status"] != "pass")
    return in_words([score if name == "score" else _MEASURES[name].label for name in names])


def _metric(case: Summary) -> str:
    """The name of a user's scorer is a user's text."""
    label = case["metric"]
    is_built_in = any(each.label == label for each in METRICS.values())
    return label if is_built_in or re.fullmatch(r"NDCG@\d+(, linear gain)?", label) else "score"


def _first_changed(bisection: Summary | None) -> str:
    if not bisection:
        return ""
    first, untested = bisection["first_changed"]["release"], bisection["untested"]
    doubt = f", or in {' or '.join(untested)}, which could not be tested" * bool(untested)
    return f" The change came in {first}{doubt}."


def explanations(summary: Summary) -> list[str]:
    """What stands under the verdict. These hold a user's text."""
    return [*model_lines(summary["model_change"]), *bisection_lines(summary), *problems(summary)]


def model_lines(change: Summary | None) -> list[str]:
    if not change:
        return []
    if not change["is_repeatable"]:
        return [
            "The old version builds a different model each time that it is fitted, so the new "
            "version's model cannot be compared with it. Give it a seed, or one thread."
        ]
    rows = counted(change["rows"], "held-out row")
    effect = f"the prediction changes in {change['rows_changed']:,} of {rows}"
    largest = change["largest_change"]
    effect += f", by at most {figure(largest)}" if largest else ", though no probability does"
    effect = effect if change["rows_changed"] else f"no prediction changes in any of {rows}"
    lines = [change["sentence"] or f"The trees are not compared: {change['not_compared']}."]
    if change["identical"] and change["rows_changed"]:
        lines = ["The trees are identical, but the new version predicts differently from them."]
    if (place := change["first_difference"]) and place["node"] is not None:
        lines.append(
            f"There the old model has {place['first']}, and the new one has {place['second']}."
        )
        lines.append(change["evidence"] or "No cause could be established.")
    elif change["evidence"]:
        lines.append(change["evidence"])
    if change["parameters"]:
        both = (
            f"{name} from {_value(a)} to {_value(b)}"
            for name, (a, b) in change["parameters"].items()
        )
        lines.append(f"These parameters changed: {'; '.join(both)}.")
    return [*lines, f"On {change['case']} ({change['split']}), {effect}."]


def _value(value: Any) -> str:
    """XGBoost keeps a list of numbers as text, and the largest integer for no limit."""
    if isinstance(value, str) and re.fullmatch(rf"\[{_NUMBER}(,{_NUMBER})*\]", value):
        return f"[{', '.join(f'{float(each):.6g}' for each in value[1:-1].split(','))}]"
    return "no limit" if value == 2**64 - 1 else str(value)


def bisection_lines(summary: Summary) -> list[str]:
    if not (bisection := summary["bisection"]):
        return []
    first, last = bisection["first_changed"], bisection["last_unchanged"]
    lines = [
        f"Release {last} is the last without the change; {first['release']} {first['reason']}."
    ]
    own, newest = first["model_change"], summary["model_change"]
    if own is None or own == newest:
        return lines
    if not (newest and own["sentence"] and own["sentence"] == newest["sentence"]):
        opening = f"Release {first['release']} itself compares with the old version as follows."
        return [*lines, " ".join([opening, *model_lines(own)])]
    if any(own[key] != newest[key] for key in ("first_difference", "largest_change")):
        lines.append(
            f"The model of {first['release']} first differs from the old one at the same place as "
            "the new version's does, but by other amounts: a later release changed it again."
        )
    return lines


def problems(summary: Summary) -> list[str]:
    """What did not finish or could not be told, and what would help."""
    lines = [*_unfinished(summary, "head"), *_unfinished(summary, "base")]
    for case in filter(lambda case: case["no_score"], summary["cases"]):
        lines.append(f"{case['name']} has no score: {case['no_score']}.")
    for step in summary["bisection"]["steps"] if summary["bisection"] else ():
        if step["outcome"] == "skipped":
            lines.append(f"Release {step['release']} was skipped, since {step['reason']}")
    if summary["status"] != "inconclusive":
        return lines
    is_whole = {case["name"]: case["pairs"] >= case["splits"] for case in summary["cases"]}
    for each in summary["measures"]:
        if each["status"] != "inconclusive":
            continue
        if each["name"] != "score" or not is_whole[each["case"]]:
            lines.append(
                "Time ran out before the result was clear. "
                "Give a larger --budget, or use a quieter machine."
            )
        elif each["interval"]:
            lines.append(
                "The score's interval is too wide, and more fits cannot narrow it. "
                "Give more rows, or a larger --max-worse."
            )
    return list(dict.fromkeys(lines))


def _unfinished(summary: Summary, side: str) -> Iterator[str]:
    for case in summary["cases"]:
        if (found := case["unfinished"]) and found["side"] == side:
            status = found["status"].replace("_", " ").replace("skipped", "was skipped")
            yield f"On {case['name']}, the {SIDES[side]} {status}: {found['reason']}"


def tables(summary: Summary) -> list[tuple[Summary, list[list[str]]]]:
    """Each case that has figures, with a row of cells under HEADINGS for each of its measures."""
    return [
        (
            case,
            [measure_cells(m, summary) for m in summary["measures"] if m["case"] == case["name"]],
        )
        for case in summary["cases"]
        if case["pairs"] and any(each["case"] == case["name"] for each in summary["measures"])
    ]


def about(case: Summary) -> str:
    rows, fits = counted(case["dataset"]["rows"], "row"), counted(case["pairs"], "fit")
    return f"{case['name']}: {rows}, scored by {case['metric']}; {fits} of each version"


def measure_label(measure: Summary, summary: Summary) -> str:
    if measure["name"] != "score":
        return _MEASURES[measure["name"]].label
    return _metric(next(case for case in summary["cases"] if case["name"] == measure["case"]))


def measure_cells(measure: Summary, summary: Summary) -> list[str]:
    name, label = measure["name"], sentence_case(measure_label(measure, summary))
    is_score, is_time = name == "score", name.endswith("_seconds")
    if is_score:
        label += f" ({'higher' if measure['higher_is_better'] else 'lower'} is better)"
    # Where the least rise in memory is the limit, a percentage would not be the one asked for.
    mib = max(measure["base"] or 0, LEAST_MIB)
    is_in_mib = name.endswith("_mib") and isclose(
        ((measure["limit"] or 1) - 1) * mib, LEAST_RISE_MIB
    )

    def value(amount: float | None) -> str:
        if is_score or amount is None:
            return figure(amount)
        if not is_time:
            return f"{rough(amount)} MiB"
        least = min(measure["base"], measure["head"])
        scale, unit = (1, "s") if least >= 1 else (1e3, "ms") if least >= 1e-3 else (1e6, "µs")
        return f"{rough(amount * scale)} {unit}"

    def change(ratio: float | None) -> str:
        if ratio is None:
            return MISSING
        if abs(ratio) > 1e4:
            return "∞" if ratio > 0 else "−∞"
        if is_in_mib:
            return f"{round((ratio - 1) * mib, 2):+zg} MiB".replace("-", "−")
        text = f"{ratio - 1:+z,.{2 if is_score else 0}%}".replace("-", "−")
        return text if text.strip("+0.%") else "0%"

    return [
        label,
        *map(value, (measure["base"], measure["head"])),
        change(measure["ratio"]),
        " to ".join(map(change, measure["interval"] or [None])),
        change(measure["limit"]),
        measure["status"],
    ]


def side_name(summary: Summary, side: str) -> str:
    version = summary["versions"][side]
    is_told = not version or summary[side].endswith(f"@{version}")
    place = ", on the GPU" if summary.get("devices", {}).get(side) == "cuda" else ""
    return summary[side] + ("" if is_told else f" ({version})") + place
