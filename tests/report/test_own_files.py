"""No command replaces its input, or a file that boostbench did not write."""

import shutil
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from boostbench.errors import InputError
from boostbench.report.files import (
    EXPORT_NAMES,
    check_outputs,
    export_comparison,
    write_csv,
    write_whole,
)
from boostbench.trials import Store
from boostbench.workflows.running import RunOptions, rebuild_pages

REPORTS = Path(__file__).parents[2] / "reports"


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture
def recorded(tmp_path):
    return shutil.copytree(REPORTS / "compare" / "digits", tmp_path / "runs" / "digits")


@pytest.mark.parametrize("name", ["index.html", *EXPORT_NAMES, "period.json", "notes.txt"])
@pytest.mark.parametrize("text", ["", "contest,library\nmine,too\n", "<!DOCTYPE html>\n<p>Mine"])
def test_a_users_file_is_never_written_over(tmp_path, name, text):
    (tmp_path / name).write_text(text)
    with pytest.raises(InputError, match=f"{name} would be replaced"):
        write_whole(tmp_path / name, "new")
    assert contents(tmp_path) == {tmp_path / name: text.encode()}


@pytest.mark.parametrize("leads_to", ["runs/digits/index.html", "nowhere"])
def test_a_link_is_the_users_own(tmp_path, recorded, leads_to):
    (tmp_path / "index.html").symlink_to(tmp_path / leads_to)
    with pytest.raises(InputError, match="would be replaced"), RunOptions(out=tmp_path).runner():
        pass
    assert not (tmp_path / "store.sqlite").exists()


def test_what_runs_have_written_may_be_replaced(recorded):
    for path in REPORTS.rglob("*"):
        if path.suffix in (".html", ".csv", ".json"):
            check_outputs(path.parent, [path.name])
    with Store(recorded) as store:
        export_comparison(recorded, store.runs("compare")[0])
    write_csv(recorded / "importances.csv", [])
    rebuild_pages(recorded)
    check_outputs(recorded, ["index.html", *EXPORT_NAMES])


@pytest.mark.parametrize(
    "script",
    [
        "CREATE TABLE mine (a)",
        "CREATE TABLE records (a); CREATE TABLE runs (b); PRAGMA user_version = 1",
        "PRAGMA application_id = 99",
    ],
)
def test_another_programs_database_is_left_alone(tmp_path, script):
    with closing(sqlite3.connect(tmp_path / "store.sqlite")) as database:
        database.executescript(script)
    before = contents(tmp_path)
    for use in Store, rebuild_pages:
        with pytest.raises(InputError, match="is not a store of boostbench's"):
            use(tmp_path)
    assert contents(tmp_path) == before


@pytest.mark.parametrize("page", ["index.html", "digits/index.html"])
def test_report_stops_at_a_users_page_before_it_draws_any(recorded, page):
    (recorded / "index.html").unlink()
    (recorded.parent / page).write_text("<h1>My site</h1>")
    before = contents(recorded.parent)
    with pytest.raises(InputError, match="would be replaced"):
        rebuild_pages(recorded.parent)
    assert contents(recorded.parent) == before
