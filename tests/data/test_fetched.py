"""Tables from wheels. The wheels here are made on the spot, and uv is kept off the network."""

import hashlib
import os
from zipfile import ZipFile

import pytest

from boostbench.data import check_dataset, fetched, folds, load_dataset
from boostbench.data.fetched import Fetched, FetchError, Wheel
from boostbench.data.sources import BOARD

ROWS = "".join(f"{n % 7}, {n * 37 % 101}, {n % 2}, {'ab'[n % 2]}\n" for n in range(60))
KEEL = "@relation toy\n" + "".join(f"@attribute {name} x\n" for name in ("zone", "x", "after", "y"))


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    path = tmp_path / "toy_tables-1.0-py3-none-any.whl"
    with ZipFile(path, "w") as archive:
        for name, text in {
            "toy/table.dat": f"{KEEL}@data\n{ROWS}",
            "toy_tables-1.0.dist-info/METADATA": "Metadata-Version: 2.1\nName: toy-tables\n"
            "Version: 1.0\n",
            "toy_tables-1.0.dist-info/WHEEL": "Wheel-Version: 1.0\nRoot-Is-Purelib: true\n",
            "toy_tables-1.0.dist-info/RECORD": "",
        }.items():
            archive.writestr(name, text)
    (tmp_path / "uv.toml").write_text(f"no-index = true\nfind-links = ['{tmp_path}']")
    monkeypatch.setenv("UV_CONFIG_FILE", str(tmp_path / "uv.toml"))
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    sha256 = hashlib.sha256(path.read_bytes()).hexdigest()
    monkeypatch.setitem(fetched.WHEELS, "toy-tables", Wheel("1.0", sha256, "toy"))
    own = {"drop": ["after"], "options": {"categorical": ["zone"]}}
    entry = Fetched("A toy", "Nobody", "toy-tables", ["table.dat"], "y", "CC0", **own)
    monkeypatch.setitem(fetched.FETCHED, "toy", entry)
    return path


def test_a_table_is_built_once_without_its_leak_and_with_its_credit(wheel, capsys):
    dataset = load_dataset("toy")
    assert [each.name for each in dataset.columns] == ["zone", "x"]
    assert (dataset.categorical, dataset.classes, dataset.n_rows) == ((0,), ("a", "b"), 60)
    assert dataset.credit == "Nobody; CC0"
    assert "Fetching toy-tables==1.0" in capsys.readouterr().err
    wheel.unlink()
    assert load_dataset("toy").fingerprint == dataset.fingerprint


def test_another_wheel_than_the_pinned_one_is_never_read(wheel, tmp_path):
    with ZipFile(wheel, "a") as archive:
        archive.writestr("toy/more", "")
    with pytest.raises(FetchError, match=r"(?i)cannot fetch toy-tables==1\.0: .*hash mismatch"):
        load_dataset("toy")
    assert list((tmp_path / "cache/boostbench/tables").iterdir()) == []


def test_a_users_file_keeps_its_name(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "power").write_text("zone,x,after,y\n" + ROWS)
    assert load_dataset("power", "y").n_rows == 60


@pytest.mark.skipif(not os.environ.get("BOOSTBENCH_FETCH"), reason="it fetches four wheels")
@pytest.mark.parametrize("name", BOARD)
def test_a_table_of_the_board_passes_validation(name):
    dataset = load_dataset(name)
    check_dataset(dataset, folds(dataset, 3, seed=0))
    assert dataset.credit
    assert dataset.about
