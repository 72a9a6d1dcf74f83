"""Figures as a study's page and the terminal print them."""

import pytest

from boostbench.report.study_headline import headline
from boostbench.report.study_wording import as_printed, bounds, explanation, gap, span
from boostbench.study.rules import Printed


@pytest.mark.parametrize(
    ("published", "value", "text"),
    [
        ("87.06%", 0.856397, "85.64%"),
        ("0.138114 ± 0.0004", 0.1399030, "0.139903"),
        ("3.4 ± 0.15%", 0.0351, "3.5%"),
        ("+17%", 0.168, "+17%"),
        ("22252", 22378.6, "22,379"),
        ("0.81e6", 810_000, "810,000"),
        ("4.462965966345138E8", 451_234_567.8, "4.512e8"),
    ],
)
def test_a_figure_follows_the_published_one(published, value, text):
    row = {"claim": {"published": published}, "published": Printed.of(published).value}
    assert as_printed(value, row) == text


@pytest.mark.parametrize(
    ("published", "width", "text"),
    [
        ("87.06%", 0.000251, "0.025%"),
        ("69%", 0.6887, "68.9%"),
        ("23240.38", 2603.866, "2,603.87"),
        ("1219", 3.4, "3"),
    ],
)
def test_only_a_narrow_width_gets_another_digit(published, width, text):
    assert as_printed(width, {"claim": {"published": published}}, more_digits=1) == text


@pytest.mark.parametrize(
    ("interval", "value", "text"),
    [
        ((-0.00262, 0.00274), 0.0000613, "0.0001"),
        ((-0.00000433, 0.00277), -0.00000433, "0.0000"),
        ((-1210.4, -157.2), -683.8, "−684"),
        ((1, 1), 1, "1"),
        (None, 3e-9, "3e-09"),
    ],
)
def test_a_statement_has_the_digits_that_its_interval_allows(interval, value, text):
    assert as_printed(value, {"claim": {"published": None}, "interval": interval}) == text


def test_a_gap_between_percentages_is_in_points():
    row = {"claim": {"published": "85.54%"}, "published": 0.8554}
    assert gap(0.8560, row) == "0.06 percentage points higher"


def test_the_headline_counts_models_that_sample_apart():
    def repeated(name, state, samples):
        claim = {"name": name, "change": "row_order", "samples": samples}
        row = {"id": name, "library": "xgboost", "kind": "repeatability", "verdict": "supported"}
        return row | {"claim": claim, "notes": {"state": state}}

    claims = [repeated("plain", "close", False), repeated("sampled", "different", True)]
    assert headline({"claims": claims, "versions": {"xgboost": "3"}, "partial": False}) == (
        "Without random sampling, no prediction changed beyond rounding. With sampling, where "
        "another order gives another sample, predictions changed beyond rounding with the rows "
        "shuffled (1 of 1 model)."
    )


def figure_row(name, published, interval, **more):
    claim = {"name": name, "published": str(published), "measure": "rmse"}
    row = {"id": name, "library": "xgboost", "kind": "figure", "verdict": "within_noise"}
    return row | {"claim": claim, "published": published, "interval": interval} | more


def test_the_headline_counts_apart_a_number_that_almost_any_result_would_reproduce():
    claims = [figure_row("tight", 0.4, (0.3, 0.5)), figure_row("loose", 0.4, (-0.04, 3.54))]
    assert headline({"claims": claims, "versions": {"xgboost": "3"}, "partial": False}) == (
        "2 of 2 published numbers were reproduced, though 1 of those varies too much to be a real "
        "test."
    )


@pytest.mark.parametrize(("after", "heading"), [(0.49, "A possible cause"), (0.41, "A likely")])
def test_a_cause_is_likely_only_if_it_closes_half_of_the_gap(after, heading):
    cause = {"text": "Bins.", "explains": "all", "verdict": "within_noise"}
    cause |= {"measured": after, "interval": (0.3, 0.6)}
    row = figure_row("a", 0.4, (0.48, 0.52), verdict="differs", measured=0.5, gap=0.1, cause=cause)
    assert explanation(row, {"claims": [row]}).heading.startswith(heading)


def test_a_number_that_two_models_reproduce_counts_once():
    rows = [figure_row(name, 0.87147, (0.86, 0.88)) for name in ("stated", "searched")]
    rows += [figure_row(name, 0.87, (0.86, 0.88)) for name in ("short", "equal by chance")]
    summary = {"claims": rows, "versions": {"xgboost": "3"}, "partial": False}
    assert headline(summary) == "3 of 3 published numbers were reproduced."
    rows[1] |= {"verdict": "differs", "claim": rows[1]["claim"] | {"section": "A", "text": "A"}}
    assert headline(summary) == "3 of 4 published numbers were reproduced; “A” differs."


def test_a_models_mse_and_rmse_count_once():
    rows = [figure_row("root", 20, (19, 21)), figure_row("square", 400, (360, 440))]
    rows[1]["claim"]["measure"] = "mse"
    summary = {"claims": rows, "versions": {"xgboost": "3"}, "partial": False}
    assert headline(summary).startswith("1 of 1 published number")
    rows[1]["claim"]["model"] = "another"
    assert headline(summary).startswith("2 of 2 published numbers")


def test_an_interval_that_misses_the_published_number_does_not_seem_to_reach_it():
    row = {"claim": {"published": "4.5%"}, "published": 0.045}
    assert span((0.04503, 0.0554), row) == "just above 4.50% to 5.54%"
    assert span((0.04497, 0.0554), row) == "4.50% to 5.54%"


@pytest.mark.parametrize(
    ("then", "heading", "evidence"),
    [
        (205, "The libraries have changed since.", "give 205. Which change matters is not known."),
        (190, "No cause is known.", "give 190, which leaves most of the gap."),
    ],
)
def test_the_libraries_of_the_sources_time_are_evidence_of_a_cause(then, heading, evidence):
    row = figure_row("a", 206, (157, 202), verdict="differs", measured=189, gap=-17, cause=None)
    why = explanation(row, {"claims": [row], "period": {"values": {"a": then}}})
    assert (why.heading, why.evidence) == (heading, f"The libraries of that time {evidence}")


def test_the_headline_says_on_how_many_rows_the_models_repeat():
    claim = {"name": "a", "model": "m", "change": "threads"}
    row = {"id": "a", "library": "catboost", "kind": "repeatability", "verdict": "supported"}
    summary = {
        "claims": [row | {"claim": claim, "notes": {"state": "identical"}}],
        "models": {"m": {"data": "d"}},
        "data": {"d": {"training_rows": 6000}},
    }
    assert headline(summary | {"versions": {"catboost": "1"}, "partial": False}).startswith(
        "On 6,000 training rows, every model tested came out identical with two threads."
    )


def test_a_relative_change_is_in_per_cent():
    claim = {"published": None, "relative_to": "other", "above": None, "below": -0.05}
    row = {"claim": claim, "interval": (-0.158, -0.09)}
    assert (as_printed(-0.124, row), bounds(row)) == ("−12.4%", "below −5%")
