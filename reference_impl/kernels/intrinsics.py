"""Five operations that numba cannot say by itself, in portable LLVM.

Each is a plain Python function, which states its meaning and runs when the JIT is off, followed by
the form that kernels compile.
"""

import math
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import lower_builtin, type_callable

from reference_impl.arrays import Floats

INT32, INT64, DOUBLE = ir.IntType(32), ir.IntType(64), ir.DoubleType()


def compiles(function: Callable[..., Any], result: Callable[..., Any]) -> Any:
    """Declare a function's compiled form. `result` gives its type from the arguments' types."""
    type_callable(function)(lambda _: result)
    return lower_builtin(function, types.VarArg(types.Any))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, element: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.uint64)
    return builder.gep(builder.bitcast(data, element.as_pointer()), [index])


def add_to_cell(cells: Floats, cell: Any, hessian: float, gradient: float) -> None:
    """Add one row to a four-lane cell, with a single vector addition."""
    cells[cell, :3] += (1.0, hessian, gradient)


@compiles(add_to_cell, lambda cells, cell, hessian, gradient: types.void)
def _add_to_cell(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    lanes = ir.VectorType(DOUBLE, 4)
    row = ir.Constant(lanes, [1.0, 0.0, 0.0, 0.0])
    for lane in (1, 2):
        term = context.cast(builder, arguments[1 + lane], signature.args[1 + lane], types.float64)
        row = builder.insert_element(row, term, INT32(lane))
    address = _address(context, builder, signature, arguments, lanes)
    builder.store(builder.fadd(builder.load(address, align=8), row), address, align=8)


def prefetch(array: Any, flat_index: Any) -> None:
    """Start fetching an element of a contiguous array into the cache."""


@compiles(prefetch, lambda array, flat_index: types.void)
def _prefetch(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    element = context.get_data_type(signature.args[0].dtype)
    address = _address(context, builder, signature, arguments, element)
    kind = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, INT32, INT32, INT32])
    function = cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0")
    read, every_level, data = INT32(0), INT32(3), INT32(1)
    builder.call(function, [builder.bitcast(address, kind.args[0]), read, every_level, data])


def flat(array: Floats) -> Floats:
    """A contiguous array as one run of numbers. numba's own `ravel` needs its runtime."""
    return array.reshape(-1)


@compiles(flat, lambda array: array.copy(ndim=1) if array.layout == "C" else None)
def _flat(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    whole = context.make_array(signature.args[0])(context, builder, arguments[0])
    run, size = context.make_array(signature.return_type)(context, builder), whole.itemsize
    context.populate_array(
        run, data=whole.data, shape=[whole.nitems], strides=[size], itemsize=size, meminfo=None
    )
    return run._getvalue()


def lowest_bit(word: np.uint64) -> int:
    """The position of the lowest set bit."""
    return (int(word) & -int(word)).bit_length() - 1


@compiles(lowest_bit, lambda word: types.int64 if word == types.uint64 else None)
def _lowest_bit(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    return builder.cttz(arguments[0], cgutils.true_bit)


def exp(x: float) -> float:
    """e**x within two units in the last place. Unlike libm's, it lets a loop be vectorised."""
    return math.exp(min(max(x, -700.0), 700.0))


@compiles(exp, lambda x: types.float64)
def _exp(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    x = context.cast(builder, arguments[0], signature.args[0], types.float64)
    for comparison, limit in (("<", DOUBLE(-700.0)), (">", DOUBLE(700.0))):
        x = builder.select(builder.fcmp_ordered(comparison, x, limit), limit, x)
    # x = k ln 2 + r. Adding 1.5 * 2**52 rounds k and leaves it in the low bits.
    shifter = DOUBLE(1.5 * 2**52)
    shifted = builder.fadd(builder.fmul(x, DOUBLE(1 / math.log(2))), shifter)
    k, r = builder.fsub(shifted, shifter), x
    for part_of_ln2 in (0.6931471803691238, 1.9082149292705877e-10):
        r = builder.fsub(r, builder.fmul(k, DOUBLE(part_of_ln2)))
    series = DOUBLE(1 / math.factorial(13))
    for power in range(12, -1, -1):
        series = builder.fadd(builder.fmul(series, r), DOUBLE(1 / math.factorial(power)))
    exponent = builder.shl(builder.add(builder.bitcast(shifted, INT64), INT64(1023)), INT64(52))
    return builder.fmul(series, builder.bitcast(exponent, DOUBLE))
