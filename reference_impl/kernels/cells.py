"""Arithmetic on cells, lane by lane."""

from reference_impl.arrays import Flags, Floats, Integers
from reference_impl.jit import inlined, kernel
from reference_impl.kernels.layout import COUNT, HESSIAN


@inlined
def clear(cell: Floats) -> None:
    """cell = 0"""
    for lane in range(len(cell)):
        cell[lane] = 0.0


@inlined
def copy(cell: Floats | Flags, source: Floats | Flags) -> None:
    """cell = source"""
    for lane in range(len(cell)):
        cell[lane] = source[lane]


@inlined
def add(cell: Floats, first: Floats, second: Floats) -> None:
    """cell = first + second"""
    for lane in range(len(cell)):
        cell[lane] = first[lane] + second[lane]


@inlined
def subtract(cell: Floats, first: Floats, second: Floats) -> None:
    """cell = first - second"""
    for lane in range(len(cell)):
        cell[lane] = first[lane] - second[lane]


@inlined
def accumulate(lanes: Floats, terms: Floats, sign: float) -> None:
    """lanes += sign * terms. Unlike `add` in place, this is vectorised."""
    for lane in range(len(lanes)):
        lanes[lane] += sign * terms[lane]


@inlined
def add_row(cell: Floats, derivatives: Floats) -> None:
    """Count one row, with these derivatives, into a cell of any width."""
    cell[COUNT] += 1.0
    for lane in range(len(derivatives)):
        cell[HESSIAN + lane] += derivatives[lane]


@kernel
def sum_rows(cell: Floats, derivatives: Floats, rows: Integers) -> None:
    """cell = the sums over these rows"""
    clear(cell)
    for row in rows:
        add_row(cell, derivatives[row])
