"""What --loss, --exposure and --query make of a table, and what they refuse."""

import numpy as np
import pandas as pd
import pytest

from boostbench import compare
from boostbench.analysis.scores import ScoredRows
from boostbench.data import folds, load_dataset
from boostbench.errors import InputError
from boostbench.trials import Outcome
from boostbench.trials.rounds import validation_split
from boostbench.workflows.scheme import plan_scheme
from tests.tasks.known_tables import OPTIONS, known_table

CLAIMS, RANKED = known_table("poisson", 400)[0], known_table("ranking", 600)[0]


def changed(frame, row, **cells):
    frame = frame.astype(dict.fromkeys(cells, float))
    frame.loc[row, list(cells)] = list(cells.values())
    return frame


def kinds(dataset):
    return {each.kind for each in dataset.warnings}


@pytest.mark.parametrize(
    ("frame", "options", "message"),
    [
        (changed(CLAIMS, 6, y=-1), {"loss": "poisson"}, "of 0 or more, but 'y' is -1 in row 7"),
        (CLAIMS, {"loss": "gamma"}, "above 0.*tweedie:1.5 takes zeros"),
        (changed(CLAIMS, 2, y=1, years=0), {"exposure": "years"}, "'years' is 0 in row 3"),
        (changed(CLAIMS, 2, years=-1), {"exposure": "years"}, "holds -1 in row 3"),
        (changed(CLAIMS, 2, years=np.nan), {"exposure": "years"}, "holds nan in row 3"),
        (changed(CLAIMS, 2, y=0.5), {"exposure": "years"}, "needs a loss"),
        (CLAIMS, {"exposure": "region"}, "--exposure needs numbers"),
        (CLAIMS, {"exposure": "years", "loss": "huber"}, "--exposure is for --loss poisson"),
        (CLAIMS, {"loss": "poison"}, "did you mean 'poisson'"),
        (CLAIMS, {"loss": "quantile"}, "above 0 and below 1, as in quantile:0.9"),
        (CLAIMS, {"loss": "quantile:90"}, "above 0 and below 1"),
        (CLAIMS, {"loss": "tweedie:2"}, "above 1 and below 2"),
        (CLAIMS, {"loss": "poisson:1"}, "takes no number"),
        (CLAIMS, {"loss": "poisson", "task": "classification"}, "is for regression"),
        (RANKED, {"task": "ranking"}, "needs --query"),
        (RANKED, {"query": "query", "loss": "poisson"}, "takes no --loss"),
        (changed(RANKED, 0, y=1.5), {"query": "query"}, "whole grades.*1.5 in row 1"),
        (RANKED, {"query": "a"}, "two or more queries whose rows differ"),
        (RANKED, {"query": "query", "group": "region"}, "one value for each query"),
        (RANKED.assign(w=RANKED.a.abs()), {"query": "query", "weight": "w"}, "for each query"),
    ],
)
def test_bad_input_gets_a_clear_error(frame, options, message):
    with pytest.raises(InputError, match=message):
        load_dataset(frame, "y", **options)


def test_an_exposure_makes_the_target_a_rate_and_weighs_it():
    frame = changed(CLAIMS, 0, y=0, years=0).assign(w=2)
    dataset = load_dataset(frame, "y", exposure="years", weight="w")
    assert (dataset.n_rows, dataset.task.metrics[0]) == (399, "poisson_deviance")
    assert "years" not in [each.name for each in dataset.columns]
    assert dataset.weights == pytest.approx(2 * frame.years[1:])
    rate = dataset.task.constant(dataset.y, dataset.weights)
    assert rate == pytest.approx(frame.y.sum() / frame.years.sum())


@pytest.mark.parametrize(
    ("frame", "options", "kind"),
    [
        (CLAIMS.assign(y=CLAIMS.y / CLAIMS.years), OPTIONS["poisson"], "rate"),
        (CLAIMS.assign(y=CLAIMS.y.replace(0, np.nan)), {"loss": "tweedie"}, "sentinel_target"),
        (CLAIMS, {"exposure": "years", "test": CLAIMS.assign(a=1, years=200)}, "rate"),
        (RANKED.assign(at=RANKED.groupby("query").y.rank("first")), OPTIONS["ranking"], "leak"),
        (RANKED.assign(at=RANKED.y + 9 * RANKED["query"]), OPTIONS["ranking"], "leak"),
        (CLAIMS[:150], {"loss": "poisson"}, "few_events"),
        (CLAIMS, {"loss": "quantile:0.5"}, "tied_quantile"),
        (changed(RANKED, 0, query=-1), OPTIONS["ranking"], "unscored_queries"),
    ],
)
def test_each_task_has_its_own_warnings(frame, options, kind):
    assert kind in kinds(load_dataset(frame, "y", **options))


@pytest.mark.parametrize("kind", OPTIONS)
def test_a_sound_table_gets_none(kind):
    assert not kinds(load_dataset(known_table(kind, 900)[0], "y", **OPTIONS[kind]))


@pytest.mark.parametrize("time", [None, "d"])
def test_queries_stay_whole_in_every_split_in_any_row_order(time):
    def tested(frame):
        dataset = load_dataset(frame, "y", query="query", time=time)
        names = frame["query"].to_numpy()
        splits = folds(dataset, 4, seed=0)
        for split in [*splits, validation_split(dataset, splits[-1], 0)]:
            for rows in split.train, split.test:
                assert np.isin(names, names[rows]).sum() == len(rows)
        return [set(names[split.test]) for split in splits]

    assert tested(RANKED) == tested(RANKED.sample(frac=1, random_state=0))


def test_own_folds_may_not_part_a_query():
    with pytest.raises(InputError, match="queries of 'query' that they train on"):
        compare(RANKED, "y", query="query", folds=[(range(300), range(300, 600))])


def test_coverage_cannot_decide():
    with pytest.raises(InputError, match="a constant gets it right"):
        compare(CLAIMS, "y", loss="quantile:0.9", metric="coverage")


def test_a_libsvm_file_brings_its_queries(tmp_path):
    lines = [f"{row.y} qid:{row.query + 1} 1:{row.a} 2:{row.b}" for row in RANKED.itertuples()]
    (path := tmp_path / "train.txt").write_text("\n".join(lines))
    dataset = load_dataset(path, query="qid")
    assert pytest.approx(RANKED[["a", "b"]].to_numpy()) == dataset.X
    assert (dataset.queries == RANKED["query"]).all()


def test_a_frames_credit_outlives_a_parquet_file(tmp_path):
    frame = pd.DataFrame(CLAIMS, copy=True)
    frame.attrs["credit"] = "An insurer"
    frame.to_parquet(path := tmp_path / "claims.parquet")
    assert {load_dataset(each, "y", loss="poisson").credit for each in (frame, path)} == {
        "An insurer"
    }


def test_two_files_may_each_number_their_queries():
    other = known_table("ranking", 300, seed=1)[0]
    with pytest.raises(InputError, match=r"20 of the values of 'query' are in both.*--keep query"):
        load_dataset(RANKED, "y", query="query", test=other)
    dataset = load_dataset(RANKED, "y", query="query", test=other, keep="query")
    assert (dataset.n_rows, dataset.describe()["queries"]) == (900, 60)


def test_clicks_may_be_true_and_false():
    assert (
        load_dataset(RANKED.assign(y=RANKED.y > 1), "y", query="query").y == (RANKED.y > 1)
    ).all()


def test_scorers_get_rates_with_their_exposure_and_see_the_query():
    def scheme_of(frame, metric, **table):
        return plan_scheme(frame, "y", table, 2, None, 1, metric, 0)[0]

    def scored(scheme):
        split = scheme.splits[0]
        guess = Outcome(predictions=np.full(len(split.test), 0.4))
        return ScoredRows.pool(scheme.dataset, [split], [guess], scheme.scorer)

    rows = scored(scheme_of(CLAIMS, name := "neg_mean_poisson_deviance", exposure="years"))
    low, high = rows.interval(name, [rows.score(name)], 0)
    assert low < rows.score(name) == pytest.approx(-rows.score("poisson_deviance"))
    assert rows.score(name) < high
    with pytest.raises(InputError, match="must take sample_weight"):
        scheme_of(CLAIMS, lambda model, X, y: 0, exposure="years")
    scheme = scheme_of(RANKED, lambda model, X, y: X["query"].nunique(), query="query")
    assert scored(scheme).score(scheme.metric) == 20
