"""The one recommendation of a comparison, from made-up scores."""

import numpy as np
import pytest

from boostbench.analysis.calibration import miscalibrated
from boostbench.analysis.recommendation import recommend
from boostbench.analysis.results import Result
from boostbench.analysis.verdict import judge_contests

WOBBLE = np.tile([0.01, -0.01], 5)


def model(entrant, contest, scores, seconds=1.0, **others):
    return Result(
        entrant=entrant,
        library=entrant,
        contest=contest,
        status="ok",
        score=float(np.mean(scores)),
        fold_scores=list(scores),
        fit_seconds=seconds,
        **others,
    )


def advised(*results, incumbent=None):
    results = [*results, model("constant", None, [0.5] * 10, None)]
    contests = dict.fromkeys(each.contest for each in results if each.contest)
    verdicts = judge_contests(results, contests, "auc", 1 / 9, "data", incumbent)
    advice = recommend(results, verdicts, "auc", 1 / 9, incumbent)
    if len(verdicts) == 1:
        assert [each.recommended for each in verdicts.values()] == [advice.entrant]
    return advice


def test_a_contests_pick_yields_to_a_clearly_better_model_of_another():
    advice = advised(
        model("lightgbm", "matched", 0.8 + WOBBLE, 0.1),
        model("catboost", "defaults", 0.9 - WOBBLE, 9),
    )
    assert (advice.entrant, advice.contest) == ("catboost", "defaults")
    assert advice.sentence.startswith("Use CatBoost at its defaults: it has the best AUC")


def test_a_model_that_its_own_contest_beat_is_not_brought_back():
    close = model("lightgbm", "defaults", 0.89 + WOBBLE, 0.1)
    best = model("xgboost", "matched", 0.901 - 3 * WOBBLE, 5)
    assert advised(close, best).entrant == "lightgbm"
    assert advised(close, best, model("catboost", "defaults", 0.9 + WOBBLE, 9)).entrant == "xgboost"


def test_a_sole_winner_claims_no_lead_over_a_baseline_that_is_level_with_it():
    advice = advised(
        model("catboost", "matched", 0.9 + WOBBLE),
        model("xgboost", "matched", 0.8 + WOBBLE),
        model("random-forest", None, 0.899 - WOBBLE),
    )
    assert advice.sentence.endswith("is clearly worse, though a random forest is not.")


def test_a_faster_model_that_does_not_beat_a_constant_is_named():
    advice = advised(
        model("catboost", "matched", 0.53 + WOBBLE, 9),
        model("xgboost", "matched", 0.52 - 9 * WOBBLE, 1),
    )
    assert "XGBoost fits faster, but is not significantly better than a constant" in advice.evidence


def test_a_quantile_that_every_model_misses_is_blamed_on_all():
    def covering(entrant, mean):
        errors = {"coverage": [{"mean": mean, "interval": (mean - 0.03, mean + 0.03)}]}
        return model(entrant, "matched", 0.9 + WOBBLE, errors=errors)

    def warned(*results):
        verdicts = judge_contests(results, ["matched"], "auc", 1 / 9, "data", None)
        return [each.message for each in miscalibrated(results, verdicts, advised(*results), 0.9)]

    assert warned(covering("xgboost", 0.9)) == []
    (of_one,) = warned(covering("xgboost", 0.6), covering("catboost", 0.9))
    assert of_one.startswith("XGBoost with matched settings has a coverage")
    (of_all,) = warned(covering("xgboost", 0.6), covering("catboost", 0.7))
    assert of_all.startswith("Every model has a coverage")


def test_tuning_must_clearly_pay():
    untuned = model("xgboost", "defaults", 0.9 + WOBBLE, 5)
    assert advised(untuned, model("xgboost", "tuned", 0.901 - WOBBLE, 1)).contest == "defaults"
    assert advised(untuned, model("xgboost", "tuned", 0.99 - WOBBLE, 9)).contest == "tuned"


def test_disturbed_times_decide_nothing():
    advice = advised(
        model("xgboost", "matched", 0.901 + WOBBLE, 3, disturbed=True),
        model("lightgbm", "matched", 0.9 - WOBBLE, 2),
    )
    assert (advice.entrant, "fit" in advice.evidence) == ("xgboost", False)
    assert advice.sentence.endswith("best mean of them (a busy machine disturbed their fit times).")


@pytest.mark.parametrize("incumbent", [None, "reference"])
def test_the_reference_is_never_recommended(incumbent):
    reference = model("reference", "matched", 0.99 + WOBBLE, 0.1)
    rival = model("xgboost", "matched", 0.8 - WOBBLE)
    assert advised(reference, rival, incumbent=incumbent).entrant == "xgboost"
    assert advised(reference, incumbent=incumbent).sentence.startswith("No model is recommended")


def test_nothing_is_recommended_that_has_learnt_nothing():
    advice = advised(model("xgboost", "matched", 0.501 + WOBBLE))
    assert (advice.entrant, advice.chosen) == (None, None)
    assert advice.sentence.endswith("does not clearly beat a constant prediction.")


def test_a_baseline_that_is_clearly_better_is_in_the_sentence():
    forest = model("random-forest", None, 0.9 - WOBBLE)
    advice = advised(model("xgboost", "matched", 0.7 + WOBBLE), forest)
    assert advice.sentence.endswith("But a random forest did clearly better still.")


@pytest.mark.parametrize(
    ("score", "opening"),
    [(0.901, "Keep prod: no other"), (0.99, "Use LightGBM at its defaults in place of prod")],
)
def test_the_incumbent_is_kept_unless_it_is_clearly_beaten(score, opening):
    advice = advised(
        *(model("prod", contest, 0.9 + WOBBLE, 9) for contest in ("matched", "defaults")),
        model("lightgbm", "matched", 0.8 - WOBBLE),
        model("lightgbm", "defaults", score - WOBBLE),
        incumbent="prod",
    )
    assert advice.sentence.startswith(opening)
    assert [each.name for each in advice.standings].count("prod") == 1
    assert advice.base == "prod"


def test_a_baseline_with_the_best_mean_is_said_to_have_it():
    advice = advised(
        model("xgboost", "matched", 0.8 + WOBBLE),
        model("lightgbm", "matched", 0.7 + WOBBLE),
        model("random-forest", None, 0.801 - WOBBLE),
    )
    assert advice.sentence.startswith("Use XGBoost: baselines aside, it has the best AUC")
    assert advice.caveats == [
        "Boosting may not be needed: a random forest scored better than XGBoost, though within "
        "noise."
    ]


@pytest.mark.parametrize(
    ("seconds", "entrant", "ending"),
    [
        (3.5, "xgboost", "the fastest of them to fit."),
        (4.1, "xgboost", "at most 10% slower to fit than the fastest of them."),
        (4.5, "lightgbm", "the fastest of them to fit."),
    ],
)
def test_no_score_is_given_up_for_a_trifle_in_fit_time(seconds, entrant, ending):
    advice = advised(
        model("catboost", "matched", 0.902 + WOBBLE, 60),
        model("xgboost", "matched", 0.901 - WOBBLE, seconds),
        model("lightgbm", "matched", 0.9 - 2 * WOBBLE, 4),
    )
    assert advice.entrant == entrant
    assert advice.sentence.endswith(ending)


def test_a_baseline_within_noise_is_said_to_be_left_out_of_the_count():
    advice = advised(
        model("xgboost", "matched", 0.802 + WOBBLE),
        model("lightgbm", "matched", 0.801 - WOBBLE),
        model("random-forest", None, 0.8 - WOBBLE, 0.1),
    )
    assert advice.sentence.startswith("Use XGBoost: baselines aside, it is one of 2 models")
