"""The answer to a suite's question, from its results: a `sentence`, and figures by library.

`others` are the sentences that follow it. No sentence quotes the time of a disturbed fit.
"""

from boostbench.analysis.answers.counts import leaders, who_is_fastest, who_is_leanest
from boostbench.analysis.answers.races import (
    headroom,
    latencies,
    only_same_models,
    same_model,
    time_to_quality,
)
from boostbench.analysis.answers.scaling import (
    WITHOUT_DASK,
    by_series,
    exponents,
    gpu_gains,
    speed_ups,
    worker_gains,
)
from boostbench.analysis.answers.variations import effects

__all__ = [
    "WITHOUT_DASK",
    "by_series",
    "effects",
    "exponents",
    "gpu_gains",
    "headroom",
    "latencies",
    "leaders",
    "only_same_models",
    "same_model",
    "speed_ups",
    "time_to_quality",
    "who_is_fastest",
    "who_is_leanest",
    "worker_gains",
]
