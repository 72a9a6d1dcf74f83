"""The two libraries that run in another process."""

import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import numpy as np
import psutil
import pytest

from boostbench.data import Matrix
from boostbench.libraries import UnsupportedError, get_adapter
from boostbench.libraries.h2o import server
from boostbench.libraries.r_gbm import session

X = np.random.default_rng(0).normal(size=(200, 3))
TRAIN = Matrix(X, X[:, 0] + X[:, 1] ** 2)


def fit(library, params, seed=0, train=TRAIN):
    return get_adapter(library).fit(train.X, train, params, threads=1, seed=seed)


@pytest.mark.parametrize(
    ("library", "advice"), [("r-gbm", "conda-forge r-gbm"), ("h2o", "Java|boostbench\\[h2o\\]")]
)
def test_an_absent_tool_says_how_to_install_it(library, advice, monkeypatch, tmp_path):
    monkeypatch.setenv("PATH", str(tmp_path))
    session.gbm_version.cache_clear()
    with pytest.raises(UnsupportedError, match=advice):
        get_adapter(library).version()


@pytest.mark.requires("r-gbm")
class TestGbm:
    def test_more_categories_than_it_takes_are_no_failure(self):
        codes = np.append(np.arange(1025.0), np.nan)[:, None]
        too_many, most = (
            Matrix(each, np.arange(len(each), dtype=float), categorical=(0,))
            for each in (codes, codes[1:])
        )
        with pytest.raises(UnsupportedError, match="at most 1,024 categories"):
            fit("r-gbm", {"n.trees": 1}, train=too_many)
        assert len(fit("r-gbm", {"n.trees": 1}, train=most).levels[0]) == 1024

    def test_cross_validation_equals_the_same_call_typed_into_r(self, tmp_path):
        train = Matrix(np.round(X * 8), np.round(TRAIN.y * 8))  # whole, so that text keeps them
        np.savetxt(tmp_path / "rows", np.column_stack([train.y, train.X]))
        script = (
            'library(gbm); rows <- read.table("rows"); set.seed(123, sample.kind = "Rounding"); '
            'model <- gbm(V1 ~ ., "gaussian", rows, n.trees = 20, cv.folds = 3, n.cores = 1); '
            'writeBin(model$cv.error, "errors")'
        )
        subprocess.run(["Rscript", "-e", script], cwd=tmp_path, check=True, capture_output=True)
        params = {"n.trees": 20, "cv.folds": 3}
        old = fit("r-gbm", params | {"sample.kind": "Rounding"}, 123, train).curves["cv.error"]
        new = fit("r-gbm", params, 123, train).curves["cv.error"]
        np.testing.assert_array_equal(old, np.fromfile(tmp_path / "errors"))
        assert not np.array_equal(old, new)

    def test_its_own_defaults_are_read_back(self):
        in_force = get_adapter("r-gbm").read_back(fit("r-gbm", {}))
        assert in_force.items() >= {"n.trees": 100, "shrinkage": 0.1, "bag.fraction": 0.5}.items()

    def test_an_error_is_reported_and_the_next_fit_works(self):
        with pytest.raises(RuntimeError, match=r"interaction\.depth must be less than 50"):
            fit("r-gbm", {"interaction.depth": 99})
        assert len(fit("r-gbm", {"n.trees": 2}).trees) == 2

    def test_text_stays_text(self):
        with pytest.raises(RuntimeError, match='Distribution a", "b is not supported'):
            fit("r-gbm", {"distribution": 'a", "b'})


@pytest.mark.requires("h2o")
class TestH2O:
    def test_it_listens_on_loopback_only(self):
        (java,) = psutil.Process(server.server_with(1).guard.pid).children()
        addresses = {each.laddr.ip for each in java.net_connections()}
        assert {address.removeprefix("::ffff:") for address in addresses} == {"127.0.0.1"}

    @pytest.mark.skipif(sys.platform != "linux", reason="threads are read from /proc")
    def test_its_memory_cleaner_gives_way_to_its_workers(self):
        fit("h2o", {"ntrees": 1})
        (java,) = psutil.Process(server.server_with(1).guard.pid).children()
        niceness = {}
        for thread in java.threads():
            with suppress(psutil.NoSuchProcess):
                task = psutil.Process(thread.id)
                niceness[task.name()] = task.nice()
        assert niceness["MemCleaner"] == 19
        workers = {nice for name, nice in niceness.items() if name.startswith("FJ-")}
        assert workers == {max(psutil.Process().nice(), 0)}

    def test_native_cross_validation_and_early_stopping(self):
        params = {"ntrees": 200, "nfolds": 2, "stopping_rounds": 1, "stopping_tolerance": 0.2}
        model = fit("h2o", params | {"score_each_iteration": True})
        assert get_adapter("h2o").read_back(model)["ntrees"] < 200
        assert model.rmse(xval=True) > model.rmse(train=True)

    def test_a_fit_leaves_no_table_behind(self):
        model = fit("h2o", {"ntrees": 1})
        get_adapter("h2o").predict(model, X)
        assert sys.modules["h2o"].frames()["frames"] == []

    def test_the_server_ends_with_a_process_that_is_killed(self):
        code = "from boostbench.libraries.h2o.server import *; server_with(1); print(); input()"
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        with psutil.Popen([sys.executable, "-u", "-c", code], **pipes) as owner:
            owner.stdout.readline()
            (guard,) = owner.children()
            (java,) = guard.children()
            folder = java.cmdline()[-1]
            owner.kill()
        psutil.wait_procs([java, guard], timeout=60)
        assert not java.is_running()
        assert not Path(folder).exists()
