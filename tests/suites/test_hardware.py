"""The suites that depend on the hardware: threads, device and workers."""

import shutil
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from boostbench.analysis import answers
from boostbench.analysis.cells import Cell
from boostbench.libraries.gpu import describe_gpu
from boostbench.report.suites import notes
from boostbench.suites import PROFILES, SUITES, scaling
from boostbench.trials import LocalExecutor, Store
from boostbench.trials.machine import available_cores, describe_machine
from boostbench.workflows import bench, running
from boostbench.workflows.bench import Bench

WOBBLE = np.array([1.02, 0.98, 1.0])
QUICK = PROFILES["quick"]
# XGBoost and LightGBM listen on every interface, so there must be none but loopback.
ON_LOOPBACK = [
    "unshare",
    "--net",
    "--map-root-user",
    "sh",
    "-c",
    'ip link set lo up && exec "$@"',
    "sh",
]


def pair(library, x, gain, disturbed=0):
    base = Cell(
        case=f"{x} base", library=library, x=x, times=[1.0] * 3, loss=0.5, disturbed=disturbed
    )
    times, distance = list(WOBBLE / gain), {"mean": 0.01, "largest": x / 100}
    changes = {"times": times, "distance": distance, "loss": 0.51, "disturbed": 0}
    return [base, replace(base, case=str(x), baseline=base.case, **changes)]


@pytest.mark.parametrize(
    ("gains", "busy_at", "words"),
    [
        ((0.5, 2, 3), None, "is clearly faster from 20 rows"),
        ((2, 1.01, 3), None, "is clearly faster from 30 rows"),
        ((2, 2, 3), None, "is clearly faster from 10 rows (the smallest size compared)"),
        ((0.5, 2, 3), 20, "is clearly faster from 30 rows"),
        ((2, 2, 1.01), None, "is not clearly faster at 30 rows"),
    ],
)
def test_a_gpu_pays_from_where_it_stays_clearly_faster(gains, busy_at, words):
    sizes = zip((10, 20, 30), gains, strict=True)
    cells = [cell for x, gain in sizes for cell in pair("xgboost", x, gain, x == busy_at)]
    found = answers.gpu_gains(cells)
    assert found["sentence"] == f"On the GPU instead of the CPU, XGBoost {words}."
    assert [row["loss_gap"] for row in found["gains"]] == pytest.approx([0.02] * 3)


def test_workers_are_judged_at_the_most_that_had_their_cores():
    cells = [*pair("xgboost", 2, 1.5), *pair("xgboost", 4, 9, disturbed=1)]
    assert "with one worker, XGBoost ran 1.50 times as" in answers.worker_gains(cells)["sentence"]
    cells[:2] = replace(cells[0], case="one machine"), replace(cells[1], baseline="one machine")
    found = answers.worker_gains(cells)
    assert found["sentence"] == (
        "On 2 Dask workers, compared with a fit without Dask that has only one worker’s threads, "
        "XGBoost ran 1.50 times as fast."
    )
    assert found["others"][0].endswith("up to 0.040 in XGBoost.")
    assert "too busy" in answers.worker_gains(cells[2:])["sentence"]
    assert "took 2.00 times as long" in answers.worker_gains(pair("xgboost", 2, 0.5))["sentence"]


@pytest.mark.parametrize(
    ("unlike", "baselines"),
    [
        ({}, ["one machine"] * 2),
        ({"cpu": "a faster one"}, [None, "1 worker"]),
        ({"threads": available_cores() + 1}, [None, "1 worker"]),
    ],
)
def test_workers_are_not_set_against_a_lesser_machine(unlike, baselines):
    worker = {"address": "", "cpu": describe_machine()["cpu"], "threads": 1} | unlike
    _, *cases = SUITES["workers"].cases(replace(QUICK, workers=[worker] * 2))
    assert [(case.name, case.baseline) for case in cases] == list(
        zip(["1 worker", "2 workers"], baselines, strict=True)
    )


def test_each_table_has_its_own_speed_up():
    cells = [
        Cell(case=f"{series} {x}", library=library, series=series, x=x, times=list(WOBBLE / x**k))
        for series, k in [("generated data", 1), ("flights", 0.5)]
        for library in ("xgboost", "lightgbm")
        for x in (1, 4)
    ]
    found = SUITES["threads"].read(cells)
    gain = "with 4 threads instead of one, XGBoost and LightGBM ran {} times as fast."
    assert found["sentence"] == f"On flights, {gain.format('2.00')}"
    assert found["others"] == [f"On generated data, {gain.format('4.00')}"]


@pytest.mark.parametrize(
    ("usable", "cores", "physical", "threads"),
    [
        (range(12), 12, 6, [1, 2, 4, 6, 8, 12]),
        ([0, 1, 6, 7], 4, 2, [1, 2, 4]),  # both hardware threads of two cores
        (range(12), 3, 3, [1, 2, 3]),  # under a quota
    ],
)
def test_threads_has_a_case_where_the_physical_cores_end(
    tmp_path, monkeypatch, usable, cores, physical, threads
):
    for at in range(12):
        (folder := tmp_path / f"cpu{at}" / "topology").mkdir(parents=True)
        (folder / "thread_siblings_list").write_text(f"{at % 6},{at % 6 + 6}\n")
    monkeypatch.setattr(scaling, "_CPUS", tmp_path)
    monkeypatch.setattr(scaling, "_usable_cpus", lambda: set(usable))
    monkeypatch.setattr(scaling, "available_cores", lambda: cores)
    assert [case.x for case in SUITES["threads"].cases(QUICK)] == threads * 2
    (note,) = notes(SUITES["threads"].facts(QUICK) | {"environment": {"cores": cores}})
    assert f"{physical} physical cores" in note
    assert (f"beyond {physical} threads" in note) == (physical < cores)


def test_the_real_tables_sizes_are_nested_and_hold_out_the_same_rows():
    cases = [case for case in SUITES["rows"].cases(PROFILES["large"]) if "flights" in case.name]
    splits = [case.table()[1] for case in cases]
    assert [len(split.train) for split in splits] == [case.x for case in cases]
    assert np.isin(splits[0].train, splits[-1].train).all()
    assert np.array_equal(splits[0].test, splits[-1].test)
    assert not np.isin(splits[-1].test, splits[-1].train).any()


@pytest.mark.parametrize(("name", "remedy"), [("device", "GPU"), ("workers", "--scheduler")])
def test_without_its_hardware_a_suite_fits_nothing_and_says_why(tmp_path, name, remedy):
    if name == "device" and describe_gpu():
        pytest.skip("this machine has a GPU")
    (suite,) = Bench(out=tmp_path).run([name])["suites"]
    assert suite["passed"]
    assert {(cell["status"], remedy in cell["reason"]) for cell in suite["cells"]} == {
        ("skipped", True)
    }
    assert "No figure was measured" in (tmp_path / name / "index.html").read_text("utf-8")


def test_a_run_of_all_suites_opens_no_port_on_a_cluster(tmp_path, monkeypatch):
    monkeypatch.setattr(bench, "SUITES", {"workers": SUITES["workers"]})
    monkeypatch.setattr(running, "DaskExecutor", lambda _, limits: LocalExecutor(limits))
    monkeypatch.setattr(bench, "describe_workers", pytest.fail)
    (suite,) = Bench(out=tmp_path, scheduler="never used").run()["suites"]
    assert {cell["status"] for cell in suite["cells"]} == {"skipped"}


@pytest.mark.requires("dask")
def test_one_model_is_trained_over_two_workers(tmp_path):
    if (
        not shutil.which("unshare")
        or subprocess.run([*ON_LOOPBACK, "true"], capture_output=True).returncode
    ):
        pytest.skip("this machine cannot make a network namespace that has only loopback")
    pytest.importorskip("xgboost", minversion="3")
    script = Path(__file__).with_name("on_private_cluster.py")
    subprocess.run([*ON_LOOPBACK, sys.executable, script, tmp_path], check=True, timeout=600)
    with Store(tmp_path / "workers") as store:
        suite, table = store.latest_run()[1], store.results()
    assert [cell["reason"] for cell in suite["cells"]] == [None] * 6
    assert set(table.column("n_trees")) == {4}
    first = {(each.case, each.entrant): each for each in table if not each.repeat}
    for cell in suite["cells"][2:]:
        own, alone = (first[case, cell["library"]] for case in (cell["case"], "one machine"))
        largest = np.abs(own.predictions - alone.predictions).max()
        assert cell["distance"]["largest"] == pytest.approx(largest)
        assert cell["fit_memory_mib"] >= 0
        # One worker builds the same model. Two find their bins from their own halves.
        assert (largest < 1e-6) == (cell["x"] == 1)
        assert cell["loss"] == pytest.approx(alone.metrics["log_loss"], rel=0.02)
    assert "2 workers, with 2 threads in all, share" in notes(suite)[0]
