"""The derivatives of the three commonest losses, each in one pass. `losses` states them plainly.

Arithmetic is in the scores' own precision. Scores have shape (n_outputs, n_rows), and `out` has
(n_outputs, 2 n_rows), each hessian before its gradient. `weights` is empty where rows have none.
"""

from typing import Any

import numpy as np
from numba import prange

from reference_impl.arrays import Floats
from reference_impl.jit import exp, index, inlined, kernel, parallel_entry, signed

SQUARED, LOGISTIC, SOFTMAX = 0, 1, 2
BLOCK_ROWS = 2048


@inlined
def store(out: Floats, row: int, hessian: Any, gradient: Any, weights: Floats) -> None:
    """Write a row's weighted derivatives. `out` is flat, so that the stores can be vectorised."""
    if len(weights):
        hessian, gradient = hessian * weights[row], gradient * weights[row]
    out[index(2) * row], out[index(2) * row + index(1)] = hessian, gradient


@kernel
def squared(y: Floats, scores: Floats, weights: Floats, out: Floats) -> None:
    """g = F - y, h = 1"""
    for row in range(index(len(y))):
        store(out, row, scores.dtype.type(1), scores[row] - y[row], weights)


@kernel
def logistic(y: Floats, scores: Floats, weights: Floats, floor: float, out: Floats) -> None:
    """g = p - y, h = p (1 - p)"""
    real = scores.dtype.type
    for row in range(index(len(y))):
        p = real(1) / (real(1) + real(exp(-scores[row])))
        store(out, row, max(p * (real(1) - p), real(floor)), p - y[row], weights)


@kernel
def softmax(
    y: Floats,
    scores: Floats,
    weights: Floats,
    floor: float,
    factor: float,
    out: Floats,
    start: int,
    scratch: Floats,
) -> None:
    """g = p - [y = k], h = factor p (1 - p), for the rows from `start` on."""
    real, n_classes, stop = scores.dtype.type, len(scores), start + len(y)
    largest, total = scratch[n_classes, : len(y)], scratch[n_classes + 1, : len(y)]
    for row in range(len(y)):
        largest[row], total[row] = -np.inf, 0.0
    for k in range(n_classes):
        own = scores[k, start:stop]
        for row in range(len(y)):
            largest[row] = max(largest[row], own[row])
    for k in range(n_classes):
        own, powers = scores[k, start:stop], scratch[k]
        for row in range(len(y)):
            powers[row] = real(exp(own[row] - real(largest[row])))
            total[row] += powers[row]
    for k in range(n_classes):
        flat, powers = out[k, 2 * start : 2 * stop], scratch[k]
        for row in range(index(len(y))):
            p = real(powers[row]) / real(total[row])
            hessian = max(real(factor) * p * (real(1) - p), real(floor))
            store(flat, row, hessian, p - real(y[row] == k), weights)


@parallel_entry
def fill_derivatives(
    loss: int,
    y: Floats,
    scores: Floats,
    weights: Floats,
    floor: float,
    factor: float,
    out: Floats,
    scratch: Floats,
) -> None:
    """Write every row's derivatives. `scratch` has shape (n_threads, n_outputs + 2, BLOCK_ROWS)."""
    for thread in prange(len(scratch)):
        first, last = (
            len(y) * signed(thread) // len(scratch),
            len(y) * (signed(thread) + 1) // len(scratch),
        )
        fill_share(loss, y, scores, weights, floor, factor, out, scratch[thread], first, last)


@kernel
def fill_share(
    loss: int,
    y: Floats,
    scores: Floats,
    weights: Floats,
    floor: float,
    factor: float,
    out: Floats,
    scratch: Floats,
    first: int,
    last: int,
) -> None:
    """One thread's rows, block by block."""
    for start in range(first, last, BLOCK_ROWS):
        stop = min(start + BLOCK_ROWS, last)
        labels, own_weights, flat = y[start:stop], weights[start:stop], out[0, 2 * start : 2 * stop]
        if loss == SQUARED:
            squared(labels, scores[0, start:stop], own_weights, flat)
        elif loss == LOGISTIC:
            logistic(labels, scores[0, start:stop], own_weights, floor, flat)
        else:
            softmax(labels, scores, own_weights, floor, factor, out, start, scratch)
