"""One XGBoost model over Dask's workers, through `xgboost.dask.train`."""

from collections.abc import Mapping
from typing import Any

import xgboost
from distributed.comm import get_address_host
from packaging.version import Version

from boostbench.libraries.adapter import UnsupportedError


def train(client: Any, X: Any, y: Any, settings: Mapping[str, Any]) -> tuple[Any, int]:
    """A two-class model as the adapter's `fit` gives it, and how many workers trained it."""
    if Version(xgboost.__version__) < Version("3"):
        raise UnsupportedError("this suite needs XGBoost 3.0 or later; run: pip install -U xgboost")
    from xgboost import collective, dask

    settings = {"objective": "binary:logistic", **settings}
    # Without n_jobs, each worker uses the threads that Dask gave it.
    params = {k: v for k, v in settings.items() if k not in ("n_estimators", "n_jobs")}
    rows = dask.DaskQuantileDMatrix(client, X, y, max_bin=params.get("max_bin"))
    # Its tracker runs beside the scheduler. Left alone, it would choose an interface by itself.
    tracker = collective.Config(tracker_host_ip=get_address_host(client.scheduler.address))
    booster = dask.train(client, params, rows, settings["n_estimators"], coll_cfg=tracker)[
        "booster"
    ]
    booster.set_param("n_jobs", settings["n_jobs"])
    booster.training_settings = settings
    return booster, len(rows.worker_map)
