"""The draws of one round, replayed from the library's random stream: rows, and dropped trees."""

import math
from typing import cast

import numpy as np

from boostbench.crosscheck.audit.rules import Rules
from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.sampling import CongruentialStream, Stream, stream_for


def stream_of(rules: Rules) -> Stream:
    """A fit's random stream, before its first draw."""
    return stream_for(rules.convention, cast("int | None", rules.given.random_state), _select)


def _select(uniforms: Floats, needed: int) -> Flags:
    """Keep each item with the chance that those still needed have among those still to come."""
    kept = []
    for remaining, uniform in zip(range(len(uniforms), 0, -1), uniforms.tolist(), strict=True):
        kept.append(uniform * remaining < needed)
        needed -= kept[-1]
    return np.array(kept, dtype=bool)


def goss_block(n_rows: int, n_threads: int) -> int:
    """The rows that one thread samples: an even share, rounded up to whole generators' blocks."""
    return math.ceil(n_rows / n_threads / CongruentialStream.BLOCK) * CongruentialStream.BLOCK


def goss_factors(rules: Rules, stream: Stream, gradients: Floats, hessians: Floats) -> Floats:
    """One-side sampling (Ke et al., 2017): 1 for a large gradient, 0 for a row left out, and for
    a row drawn from the rest the factor that makes up for those left out."""
    assert rules.given.goss is not None
    n_rows, (top_share, other_share) = len(gradients), rules.given.goss
    sizes = sum(np.abs(gradients * hessians).T, np.zeros(n_rows, gradients.dtype))
    length = goss_block(n_rows, rules.details.goss_threads)
    blocks = np.split(np.arange(n_rows), range(length, n_rows, length))
    tops = [max(1, int(len(rows) * top_share)) for rows in blocks]
    is_top = np.zeros(n_rows, dtype=bool)
    for rows, n_top in zip(blocks, tops, strict=True):
        is_top[rows] = sizes[rows] >= np.sort(sizes[rows])[-n_top]

    factors, uniforms = is_top.astype(gradients.dtype), iter(stream.row_uniforms(~is_top))
    for rows, n_top in zip(blocks, tops, strict=True):
        needed = n_other = int(len(rows) * other_share)
        remaining = (len(rows) - np.arange(len(rows))) - (n_top - np.cumsum(is_top[rows]))
        for place in np.flatnonzero(~is_top[rows]):
            if next(uniforms) * remaining[place] < needed and needed > 0:
                factors[rows[place]], needed = (len(rows) - n_top) / n_other, needed - 1
    return factors


def dropped_rounds(rules: Rules, stream: Stream, weights: Floats) -> Integers:
    """The earlier rounds that DART leaves out of this one, given their weights."""
    given, dropped = rules.given, []
    if given.booster == "dart" and stream.drop_uniform() >= given.skip_drop and len(weights):
        chances = np.full(len(weights), given.drop_rate)
        if rules.convention.dropout == "by_weight":
            shrunk = weights * rules.rate
            cap = given.max_drop / shrunk.mean() / shrunk.sum() if given.max_drop > 0 else 1.0
            chances = min(given.drop_rate, cap) * shrunk / shrunk.mean()
        elif given.max_drop > 0:
            chances = np.minimum(chances, given.max_drop / len(weights))
        for index, chance in enumerate(chances):
            if stream.drop_uniform() < chance:
                dropped.append(index)
                if len(dropped) == given.max_drop:
                    break
    return np.array(dropped, dtype=np.intp)


def reweighted(rules: Rules, weights: Floats, dropped: Integers) -> Floats:
    """The rounds' weights after one more is added: Rashmi & Gilad-Bachrach (2015)."""
    share = len(dropped) + (1.0 if rules.convention.dropout_share == "one" else rules.rate)
    weights = np.append(weights, 1 / share if len(dropped) else 1.0)
    weights[dropped] *= len(dropped) / share
    return weights
