"""Record the workers suite on a cluster of this machine's own, which no other machine can reach.

    unshare --net --map-root-user sh -c 'ip link set lo up && python scripts/record_workers.py'

XGBoost and LightGBM listen on every interface, so it runs only where loopback is the only one.
"""

import sys
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import psutil
from distributed import LocalCluster

from boostbench.workflows.bench import Bench

OUT = Path(__file__).parents[1] / "reports" / "bench"
WORKERS = 4


@contextmanager
def private_cluster(n_workers: int) -> Iterator[str]:
    """The scheduler's address. Each worker has one thread."""
    if [name for name, each in psutil.net_if_stats().items() if each.isup] != ["lo"]:
        sys.exit(__doc__)
    with LocalCluster(
        n_workers=n_workers,
        threads_per_worker=1,
        memory_limit=0,
        host="127.0.0.1",
        dashboard_address=None,
    ) as cluster:
        yield cluster.scheduler_address


def main() -> None:
    with private_cluster(WORKERS) as scheduler:
        bench = Bench(out=OUT, profile="standard", scheduler=scheduler, progress=True)
        print(bench.run(["workers"])["suites"][0]["sentence"])


if __name__ == "__main__":
    main()
