"""A study's splits keep to the time and the groups that its options name."""

import numpy as np
import pandas as pd
import pytest

from boostbench.errors import InputError
from boostbench.study.definition import Data, Folds
from boostbench.study.folds import folds_of, held_out_ratio
from boostbench.study.loading import built_in_studies, load_study
from boostbench.study.tables import load_data, resplit


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """Its table is in no order of time or of shop."""
    folder, rng = tmp_path_factory.mktemp("splits"), np.random.default_rng(0)
    columns = {"day": rng.permutation(240), "shop": rng.integers(30, size=240)}
    frame = pd.DataFrame(columns | {name: rng.normal(size=240) for name in ("x", "y")})
    frame.to_csv(folder / "sales.csv", index=False)
    return folder


def splits_of(folder, scheme, **options):
    data = Data(source="sales.csv", target="y", train_rows=180, options=options)
    dataset, split = load_data(data, folder)
    parts = folds_of(dataset, split, Folds(count=3, scheme=scheme), 0, 0, "rejection")
    assert len(parts) == 3
    assert all(np.isin([*each.train, *each.test], split.train).all() for each, _ in parts)
    return data, dataset, split, parts


@pytest.mark.parametrize("scheme", ["shuffled", "in_order"])
def test_nothing_trains_on_the_future(folder, scheme):
    _, dataset, split, parts = splits_of(folder, scheme, time="day")
    for each in [split, *(part for part, _ in parts)]:
        assert dataset.times[each.train].max() < dataset.times[each.test].min()
    assert len(split.train) == 180
    assert held_out_ratio(parts) == 3 / (1 + 2 + 3)


@pytest.mark.parametrize("scheme", ["shuffled", "in_order"])
def test_no_group_is_parted(folder, scheme):
    data, dataset, split, parts = splits_of(folder, scheme, group="shop")
    for each in [split, resplit(dataset, split, data, 1), *(part for part, _ in parts)]:
        assert set(dataset.groups[each.train]).isdisjoint(dataset.groups[each.test])
    assert 180 - np.bincount(dataset.groups).max() < len(split.train) <= 180


@pytest.mark.parametrize("role", ["time", "group"])
@pytest.mark.parametrize("scheme", ["gbm", "h2o", "xgb.cv"])
def test_a_librarys_own_folds_cannot_keep_to_them(tmp_path, role, scheme):
    (path := tmp_path / "study.toml").write_text(
        f'title = ""\ndata.d = {{ source = "a.csv", options = {{ {role} = "day" }} }}\n'
        f'[models.m]\ndata = "d"\nlibrary = "xgboost"\nfolds = {{ count = 3, scheme = "{scheme}" }}'
    )
    with pytest.raises(InputError, match=f"key 'folds.scheme': .* ignore the {role} column"):
        load_study(path)


@pytest.mark.parametrize(
    ("name", "table", "count", "scheme", "seed", "first_fold"),
    [
        ("adult", "blog", 5, "in_order", 0, "aa5663666156"),
        ("adult", "blog", 5, "shuffled", 3, "250c73923b70"),
        ("ames", "ames", 10, "gbm", 123, "e0fb2b4097a9"),
        ("ames", "ames", 10, "h2o", 123, "123407f6c577"),
        ("ames", "codes", 10, "shuffled", 0, "a963ccef392d"),
        ("ames", "codes", 10, "xgb.cv", 123, "c93bd3f35ec9"),
    ],
)
def test_the_built_in_studies_keep_their_folds(name, table, count, scheme, seed, first_fold):
    path = built_in_studies()[name]
    dataset, split = load_data(load_study(path).data[table], path.parent)
    parts = folds_of(dataset, split, Folds(count=count, scheme=scheme), seed, seed, "rejection")
    assert parts[0][0].fingerprint.startswith(first_fold)
