"""Study files: the built-in ones, and malformed ones."""

from pathlib import Path

import pytest
from xgboost import XGBClassifier

from boostbench.data import encode
from boostbench.errors import InputError
from boostbench.study.encoding import encoded
from boostbench.study.loading import built_in_studies, load_study
from boostbench.study.tables import load_data
from reference_impl import AdaBoostClassifier

FORMAT_1 = (Path(__file__).parents[1] / "fixtures" / "study-1.toml").read_text(encoding="utf-8")


def tables_of(name):
    path = built_in_studies()[name]
    return {name: load_data(data, path.parent) for name, data in load_study(path).data.items()}


@pytest.mark.parametrize(
    ("name", "least"), [("adult", 20), ("ames", 30), ("catboost-paper", 26), ("elements", 12)]
)
def test_a_publications_figures_have_their_rows(name, least):
    claims = load_study(built_in_studies()[name]).claims.values()
    assert sum(claim.published is not None for claim in claims) >= least


def test_the_books_two_training_sets_share_1436_of_2054_rows():
    before, after = (set(tables_of("ames")[name][1].train) for name in ("before-r36", "ames"))
    assert (len(before), len(after), len(before & after)) == (2054, 2054, 1436)


def test_xgboosts_default_on_amazon_comes_out_to_the_benchmarks_six_digits():
    model = load_study(built_in_studies()["catboost-paper"]).models["XGBoost default"]
    dataset, split = tables_of("catboost-paper")["amazon"]
    dataset, (split,) = encoded(dataset, [split], model.encode)
    train, test = encode(dataset, split)
    fitted = XGBClassifier(**model.params, n_jobs=1).fit(train.X, train.y)
    assert round(test.score(fitted.predict_proba(test.X))["log_loss"], 6) == 0.165365


def test_spam_has_the_books_test_rows():
    path = built_in_studies()["elements"]
    _, split = load_data(load_study(path).data["spam"], path.parent)
    assert (len(split.train), len(split.test)) == (3065, 1536)


def test_samme_r_recovers_the_posts_tuned_accuracy():
    train, test = encode(*tables_of("adult")["blog"])
    model = AdaBoostClassifier(
        algorithm="SAMME.R", max_depth=4, min_samples_leaf=4, n_estimators=100, learning_rate=0.1
    )
    assert model.fit(train.X, train.y).score(test.X, test.y) == pytest.approx(0.8706, abs=0.001)


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        (
            'published = "0.99"',
            "published = 0.99",
            "claim 'wrong', key 'published': put it in quotes",
        ),
        ('published = "0.99"', 'published = "high"', "claim 'wrong', key 'published': must be a"),
        ('published = "0.99"', 'publishd = "0.99"', "claim 'wrong', key 'publishd': there is no"),
        ('published = "0.99"', "", "claim 'wrong', key 'published': give exactly one of"),
        ('minus = "stumps"', 'minus = "stump"', "claim 'depth', key 'minus': .*mean 'stumps'"),
        ('measure = "rounds"', 'measure = "round"', "claim 'trees', key 'measure': .*'rounds'"),
        ('"lightgbm"', '"lgbm"', "model 'ours', key 'library': unknown library"),
        ("count = 3", "count = 1", "model 'counted', key 'folds.count'"),
        ("folds = { count = 3 }", "", "model 'counted', key 'rounds': it needs `folds`"),
        ("format = 1", "format = 3", "study format 3, and this boostbench reads up to 2"),
        ("[data.loans]", "[data.loans", "line 4"),
    ],
)
def test_a_fault_names_its_file_its_claim_and_its_key(tmp_path, old, new, message):
    assert old in FORMAT_1
    (path := tmp_path / "mine.toml").write_text(FORMAT_1.replace(old, new), encoding="utf-8")
    with pytest.raises(InputError, match=f"mine.toml.*{message}"):
        load_study(path)


def test_a_file_saved_on_windows_is_the_same_study(tmp_path):
    for name, text in ("clean", FORMAT_1), ("windows", "\ufeff" + FORMAT_1.replace("\n", "\r\n")):
        (tmp_path / name).write_bytes(text.encode())
    assert load_study(tmp_path / "windows") == load_study(tmp_path / "clean")
