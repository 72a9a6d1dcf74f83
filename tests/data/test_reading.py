"""One table, as people really save it."""

import gzip
import hashlib

import numpy as np
import pandas as pd
import pytest

from boostbench.data import BUILT_IN, load_dataset, load_table
from boostbench.data.sources import BUNDLED_FOLDER
from boostbench.errors import InputError

HEADER = ["size", "city", "day", "sold"]
ROWS = [
    ["1.5", "Oslo", "2024-01-31", "yes"],
    ["-20.25", "東京", "2024-02-13", "no"],
    ["", "St. John's", "2024-03-01", "no"],
    ["4.75", "Oslo", "2024-12-25", "yes"],
]


def as_text(rows=(HEADER, *ROWS), separator=",", end="\n"):
    return "".join(separator.join(row) + end for row in rows)


CLEAN = as_text()
SAVED_OTHERWISE = {
    "semicolons": as_text(separator=";"),
    "tabs": as_text(separator="\t"),
    "spaces after commas": as_text(separator=", "),
    "windows": "\ufeff" + as_text(end="\r\n"),
    "quoted": as_text([[f'"{cell}"' for cell in row] for row in (HEADER, *ROWS)]),
    "decimal commas": as_text(
        [HEADER, *([row[0].replace(".", ","), *row[1:]] for row in ROWS)], ";"
    ),
    "a title": "Sales of 2024\n\n" + CLEAN,
    "a padded title": "Sales of 2024,,,\n,,,\n" + CLEAN,
    "empty rows": as_text([HEADER, ROWS[0], [""] * 4, [], *ROWS[1:], [""] * 4]),
    "empty columns": as_text(end=",,\n"),
    "a row of totals": CLEAN + "Total,,,\n",
    "a question mark": CLEAN.replace("\n,", "\n?,"),
    "letter case": CLEAN.replace("25,yes", "25,YES"),
    "dates with the day first": as_text(
        [HEADER, *([*row[:2], "/".join(row[2].split("-")[::-1]), row[3]] for row in ROWS)]
    ),
}


@pytest.fixture
def read(tmp_path):
    def load(content, name="table.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_table(tmp_path / name, **options)

    return load


def assert_is_the_table(frame):
    assert list(frame.columns) == HEADER
    np.testing.assert_array_equal(frame["size"], [1.5, -20.25, np.nan, 4.75])
    assert frame["city"].tolist() == [row[1] for row in ROWS]
    assert frame["day"].tolist() == [pd.Timestamp(row[2]) for row in ROWS]
    assert [str(each).lower() for each in frame["sold"]] == ["yes", "no", "no", "yes"]
    assert frame["sold"].nunique() == 2


@pytest.mark.parametrize(
    "text", [CLEAN, *SAVED_OTHERWISE.values()], ids=["clean", *SAVED_OTHERWISE]
)
def test_a_text_file_gives_the_table_however_it_was_saved(read, text):
    assert_is_the_table(read(text))


def test_the_other_formats_give_the_table(read, tmp_path):
    frame = read(CLEAN)
    frame.to_parquet(tmp_path / "table.parquet")
    frame.to_excel(tmp_path / "table.xlsx", index=False, startrow=2)
    for source in frame, tmp_path / "table.parquet", tmp_path / "table.xlsx":
        assert_is_the_table(load_table(source))
    assert_is_the_table(read(gzip.compress(as_text(separator="\t").encode()), "table.tsv.gz"))
    assert_is_the_table(read(CLEAN.encode("utf-16"), encoding="utf-16"))


def test_without_a_header_no_row_is_lost(read):
    frame = read(as_text(ROWS))
    assert list(frame.columns) == [f"column {number}" for number in (1, 2, 3, 4)]
    assert_is_the_table(frame.set_axis(HEADER, axis=1))


def test_arff(read):
    declared = (
        "% about\n@relation r\n@attribute 'a b' numeric\n@ATTRIBUTE kind { 1, 'x y'}\n@data\n"
    )
    frame = read(declared + "1.5, 'x y'\n?,1\n", "table.arff")
    np.testing.assert_array_equal(frame["a b"], [1.5, np.nan])
    assert frame["kind"].tolist() == ["x y", "1"]


def test_libsvm_needs_no_extension_and_an_absent_entry_is_zero(read):
    frame = read("+1 1:0.5 3:2\n-1 2:7\n", "heart")
    assert frame.to_dict("list") == {"label": [1, -1], "1": [0.5, 0], "2": [0, 7], "3": [2, 0]}


@pytest.mark.parametrize(
    ("text", "message", "option", "value"),
    [
        (
            "day,y\n01/02/2024,1\n03/04/2024,0\n",
            "--dates",
            {"dates": "mdy"},
            pd.Timestamp("2024-01-02"),
        ),
        ("x;y\n1,234;1\n2,500;0\n", "--decimal", {"decimal": ","}, 1.234),
        ("x,y\nné,1\nnó,0\n".encode("cp1252"), "--encoding", {"encoding": "cp1252"}, "né"),
    ],
)
def test_an_ambiguous_file_names_the_flag_that_settles_it(read, text, message, option, value):
    with pytest.raises(InputError, match=message):
        read(text)
    assert read(text, **option).iloc[0, 0] == value


@pytest.mark.parametrize(
    ("content", "name", "message"),
    [
        ("", "table.csv", "is empty"),
        (as_text([HEADER]), "table.csv", "no rows"),
        (as_text([HEADER, *ROWS, [*ROWS[0], "extra"]]), "table.csv", "line 6 of 'table.csv' has 5"),
        ("not parquet", "table.parquet", "cannot read 'table.parquet'"),
        ("not a workbook", "table.xlsx", "table.xlsx"),
        ("{}", "table.json", "give CSV"),
    ],
)
def test_a_damaged_file_is_named(read, content, name, message):
    with pytest.raises(InputError, match=message):
        read(content, name)


def test_an_openml_id_is_fetched_with_its_own_target(monkeypatch):
    from sklearn import datasets

    wine, asked = datasets.load_wine(as_frame=True), []
    wine.update(target_names=["target"], details={"name": "wine"}, url="https://example.org")
    monkeypatch.setattr(datasets, "fetch_openml", lambda **given: asked.append(given) or wine)
    dataset = load_dataset("openml:187")
    assert (asked[0]["data_id"], dataset.n_rows, dataset.target) == (187, 178, "target")


@pytest.mark.parametrize(
    ("name", "shape"),
    [
        ("adult", (48_842, 15)),
        ("ames", (2_930, 81)),
        ("credit", (4_454, 14)),
        ("grants", (8_190, 1_503)),
    ],
)
def test_a_bundled_table_is_whole(name, shape):
    content = (BUNDLED_FOLDER / f"{name}.parquet").read_bytes()
    assert hashlib.sha256(content).hexdigest() == BUILT_IN[name].sha256
    assert load_table(name).shape == shape
