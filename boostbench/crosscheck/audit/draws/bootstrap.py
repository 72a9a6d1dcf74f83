"""CatBoost's bootstraps, which give each row a factor in the search for a tree's splits."""

import math

import numpy as np

from boostbench.crosscheck.audit.fast_log import fast_log
from boostbench.crosscheck.audit.pcg import Pcg
from boostbench.libraries.importing.sampling import PcgSampling
from reference_impl.arrays import Floats

_VARIANCE_BLOCK, _BAYESIAN_BLOCK = 8192, 1000  # rows that share a generator


def bootstrap(
    main: Pcg, sampling: PcgSampling, share: float, sizes: Floats, leaf_size: float | None
) -> Floats:
    """The factors, given the gradients' sizes and the mean size of the last tree's leaves."""
    if sampling.bootstrap == "bayesian" and sampling.temperature:
        uniforms = _by_block(main, len(sizes), _BAYESIAN_BLOCK)
        return (-fast_log(uniforms)).astype(np.float64) ** sampling.temperature
    if share == 1:
        return np.ones(len(sizes))
    if sampling.bootstrap == "bernoulli":
        return 1.0 * (main.uniforms(len(sizes))[0] < share)
    # Minimal variance sampling: Ibragimov & Gusev (2019).
    regulariser = sampling.regulariser
    if regulariser is None:
        regulariser = float(sizes.mean() if leaf_size is None else leaf_size) ** 2
    sizes = np.sqrt(sizes**2 + regulariser)
    blocks = np.split(sizes, range(_VARIANCE_BLOCK, len(sizes), _VARIANCE_BLOCK))
    chances = np.concatenate([_chances(block, share) for block in blocks])
    is_kept = _by_block(main, len(sizes), _VARIANCE_BLOCK) < chances
    return is_kept / np.where(is_kept, chances, 1)


def _by_block(main: Pcg, n_rows: int, block: int) -> Floats:
    children = Pcg.children(main.word(), math.ceil(n_rows / block))
    return children.uniforms(min(block, n_rows)).ravel()[:n_rows]


def _chances(sizes: Floats, share: float) -> Floats:
    """Chances in proportion to the sizes but at most 1, which add up to a share of the rows."""
    wanted, rising = float(np.float32(share) * np.float32(len(sizes))), np.sort(sizes)
    # The size from which a row is sure, were the rows after each place the sure ones.
    room = wanted - np.arange(len(sizes))[::-1]
    with np.errstate(divide="ignore", invalid="ignore"):
        bounds = np.cumsum(rising) / room
        fits = np.flatnonzero((room > 0) & (rising <= bounds))
        return np.minimum(sizes / bounds[fits[-1]], 1) if len(fits) else np.ones(len(sizes))
