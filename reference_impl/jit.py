"""What the compiled code stands on. It holds nothing of boosting.

A *kernel* is a numba function that allocates nothing: Python allocates its arrays. Kernels are
compiled once, into a disk cache. This module has their decorators, the structures that they pass to
one another, the few operations that numba lacks, and the care of their threads.
"""

import ctypes
import hashlib
import logging
import math
import os
import sys
import tempfile
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import fields
from functools import cache, cached_property, partial
from pathlib import Path
from typing import Any, NamedTuple, TypeVar

import numba
import numpy as np
from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils, event
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate
from numba.extending import (
    NativeValue,
    infer_getattr,
    lower_builtin,
    models,
    register_model,
    type_callable,
    unbox,
)
from numba.misc.appdirs import user_cache_dir

from reference_impl.arrays import Floats, Integers, Numbers

Function = TypeVar("Function", bound=Callable[..., Any])

index: Any = np.uint64  # spares numba's check for negative indices
signed: Any = np.int64  # a `prange` counts unsigned, which would compile its callees once more


@cache
def cache_folder() -> str:
    """A writable folder named after all the package's source.

    numba notices a change only in a function's own file, and would go on running an old copy of
    whatever that function calls.
    """
    sources = b"".join(path.read_bytes() for path in sorted(Path(__file__).parent.glob("*.py")))
    name = f"kernels-{hashlib.sha256(sources).hexdigest()[:16]}"
    folder = Path(numba.config.CACHE_DIR or user_cache_dir("boostbench"), name)
    try:
        folder.mkdir(parents=True, exist_ok=True)
        tempfile.TemporaryFile(dir=folder).close()
    except OSError:
        # The cache holds pickles, so in the shared temporary folder it must be this user's alone.
        folder = Path(tempfile.gettempdir(), f"boostbench-{os.getuid()}-{name}")
        folder.mkdir(mode=0o700, exist_ok=True)
        if folder.lstat().st_uid != os.getuid():
            raise PermissionError(f"{folder} is another user's; set NUMBA_CACHE_DIR.") from None
    return str(folder)


# Without numba's runtime there is no reference counting, which would otherwise cost more than the
# work in the small kernels.
OPTIONS = {"error_model": "numpy", "_nrt": False, "no_cfunc_wrapper": True}


def entry(function: Function, parallel: bool = False) -> Function:
    """A kernel that Python calls. It is cached together with all the kernels that it calls."""
    users_folder, numba.config.CACHE_DIR = numba.config.CACHE_DIR, cache_folder()
    try:
        return numba.njit(cache=True, nogil=True, parallel=parallel, **OPTIONS)(function)
    finally:
        numba.config.CACHE_DIR = users_folder


def parallel_entry(function: Function) -> Function:
    """An entry whose `prange` loops run on threads."""
    return entry(function, parallel=True)


def kernel(function: Function, **options: Any) -> Function:
    """A kernel that only kernels call. Called from Python, it runs as Python."""
    if not numba.config.DISABLE_JIT:
        compiled = numba.njit(no_cpython_wrapper=True, **OPTIONS, **options)(function)
        template_for = compiled.get_call_template
        # numba would compile one more copy for each constant that a caller passes.
        compiled.get_call_template = lambda given, named: template_for(
            tuple(map(numba.types.unliteral, given)), named
        )
        vars(function).update(_numba_type_=numba.typeof(compiled), compiled=compiled)
    return function


def reordered(function: Function) -> Function:
    """A kernel that may take its numbers in any order, which lets a maximum be vectorised.

    Its result means nothing if one is NaN.
    """
    return kernel(function, fastmath={"nnan", "nsz"})


def inlined(function: Function) -> Function:
    """A kernel too small to be worth a call."""
    return kernel(function, forceinline=True)


def spliced(function: Function) -> Function:
    """A kernel that is pasted into its callers before they are compiled.

    Without the runtime no real call may return part of an array. And each level of real calls
    compiles all that lies below it again, so a thin level over large kernels is better pasted.
    """
    return numba.njit(inline="always")(function)


@contextmanager
def threads(n_threads: int) -> Iterator[None]:
    """Let the parallel kernels called from this thread use that many threads."""
    before = numba.get_num_threads()
    numba.set_num_threads(min(n_threads, numba.config.NUMBA_NUM_THREADS))
    try:
        yield
    finally:
        numba.set_num_threads(before)


class CompileNotice(event.Listener):
    """Warns once why a first fit is slow. numba raises the event only when its cache misses."""

    has_warned = False

    def on_start(self, started: event.Event) -> None:
        if not self.has_warned and started.data["dispatcher"].__module__.startswith(__package__):
            self.has_warned = True
            logging.getLogger("reference_impl").warning(
                "Compiling the reference's kernels. This takes up to a minute, once."
            )

    def on_end(self, ended: event.Event) -> None:
        """Listeners must have this method."""


event.register("numba:compile", CompileNotice())


# Small helps for kernels of every stage.

THREAD_PADDING = 512  # numbers between two threads' scratch, so that neither prefetches the other's


@inlined
def thread_span(n_items: int, thread: int, n_threads: int) -> tuple[int, int]:
    """The start and stop of the items that one thread takes."""
    return n_items * thread // n_threads, n_items * (thread + 1) // n_threads


def even_blocks(work: Integers, n_threads: int) -> Integers:
    """Where to cut a list so that each thread has about the same work."""
    middles = np.cumsum(work) - work / 2
    return np.searchsorted(middles, np.linspace(0, work.sum(), n_threads + 1))


@kernel
def count_at_most(ascending: Numbers, bound: float) -> int:
    """How many of the values are at most `bound`."""
    low, high = 0, len(ascending)
    while low < high:
        middle = (low + high) // 2
        if ascending[middle] <= bound:
            low = middle + 1
        else:
            high = middle
    return low


class StridedMatrix(NamedTuple):
    """A dense matrix as its memory, with the steps from row to row and from column to column.

    numba compiles a kernel anew for every layout of an array, and this one serves for them all.
    """

    flat: Floats
    row_step: int
    column_step: int


def strided(X: Floats) -> StridedMatrix:
    """X itself where it is contiguous either way; else a copy."""
    if X.flags.f_contiguous and not X.flags.c_contiguous:
        matrix = StridedMatrix(X.ravel("F").view(), 1, X.shape[0])
    else:
        matrix = StridedMatrix(X.ravel("C").view(), X.shape[1], 1)
    matrix.flat.flags.writeable = False
    return matrix


# Passing a `Struct` to a kernel.


class StructType(types.Type):
    """A pointer to a structure with these members."""

    def __init__(self, name: str, members: dict[str, Any]) -> None:
        self.members = members
        super().__init__(f"{name}({', '.join(map(str, members.values()))})")


class Struct:
    """A dataclass of arrays and numbers that kernels pass to one another by address.

    Kernels can read its fields, and write into its arrays. numba would pass a named tuple as all
    its arrays' fields, a hundred arguments a call for those here. That makes small kernels slow to
    call, and all of them several times slower to compile.
    """

    @cached_property
    def _numba_type_(self) -> StructType:
        members = {each.name: typeof(getattr(self, each.name)) for each in fields(self)}  # type: ignore[arg-type]
        return StructType(type(self).__name__, members)


@register_model(StructType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: StructType) -> None:
        members = [manager.lookup(each).get_value_type() for each in kind.members.values()]
        super().__init__(manager, kind, ir.LiteralStructType(members).as_pointer())


@infer_getattr
class _Members(AttributeTemplate):
    key = StructType

    def generic_resolve(self, kind: StructType, name: str) -> Any:
        return kind.members.get(name)


@lower_getattr_generic(StructType)
def _load_member(context: Any, builder: Any, kind: StructType, address: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, address, 0, list(kind.members).index(name)))


@unbox(StructType)
def _unbox(kind: StructType, struct: Any, call: Any) -> NativeValue:
    """Lay the members out on the stack. The struct keeps its arrays alive during the call."""
    builder, failed = call.builder, cgutils.false_bit
    address = cgutils.alloca_once(builder, call.context.get_value_type(kind).pointee)
    # A dataclass's dictionary begins with its fields, in order. Looking each up by name is slow.
    python, attributes = call.pyapi, call.pyapi.object_getattr_string(struct, "__dict__")
    to_list = ir.FunctionType(python.pyobj, [python.pyobj])
    values_of = cgutils.get_or_insert_function(builder.module, to_list, "PyDict_Values")
    members = builder.call(values_of, [attributes])
    for place, member_type in enumerate(kind.members.values()):
        native = call.unbox(member_type, python.list_getitem(members, place))
        builder.store(native.value, cgutils.gep_inbounds(builder, address, 0, place))
        failed = builder.or_(failed, native.is_error)
    python.decref(members)
    python.decref(attributes)
    return NativeValue(address, is_error=failed)


# Operations that numba lacks, in portable LLVM. Each is a plain Python function, which states its
# meaning and runs when the JIT is off, followed by the form that kernels compile.

INT32, INT64, DOUBLE = ir.IntType(32), ir.IntType(64), ir.DoubleType()
_BOUND = types.none, (types.uintp, types.int64)  # the signature of what `bind` makes


def compiles(function: Callable[..., Any], result: Callable[..., Any]) -> Any:
    """Declare a function's compiled form. `result` gives its type from the arguments' types."""
    type_callable(function)(lambda _: result)
    return lower_builtin(function, types.VarArg(types.Any))


def _address(context: Any, builder: Any, signature: Any, arguments: Any, element: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, arguments[0]).data
    index = context.cast(builder, arguments[1], signature.args[1], types.uint64)
    return builder.gep(builder.bitcast(data, element.as_pointer()), [index])


def add_to_bin(histogram: Floats, bin_: Any, hessian: float, gradient: float) -> None:
    """Add one row to a histogram bin of four channels, with a single vector addition."""
    histogram[bin_, :3] += (1.0, hessian, gradient)


@compiles(add_to_bin, lambda histogram, bin_, hessian, gradient: types.void)
def _add_to_bin(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    vector = ir.VectorType(DOUBLE, 4)
    row = ir.Constant(vector, [1.0, 0.0, 0.0, 0.0])
    for channel in (1, 2):
        term = context.cast(
            builder, arguments[1 + channel], signature.args[1 + channel], types.float64
        )
        row = builder.insert_element(row, term, INT32(channel))
    address = _address(context, builder, signature, arguments, vector)
    builder.store(builder.fadd(builder.load(address, align=8), row), address, align=8)


def load_word(array: Integers, flat_index: Any) -> np.uint64:
    """Eight bytes of a contiguous array, the first lowest. Its memory must reach that far."""
    return np.uint64(int.from_bytes(array.reshape(-1)[flat_index:][:8].tobytes(), "little"))


@compiles(load_word, lambda array, flat_index: types.uint64)
def _load_word(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _address(context, builder, signature, arguments, ir.IntType(8))
    return builder.load(builder.bitcast(address, INT64.as_pointer()), align=1)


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


def atomic_load(array: Integers, flat_index: int) -> int:
    """An int64 that another thread stores. What that thread wrote before is then seen too."""
    return int(array.flat[flat_index])


@compiles(atomic_load, lambda array, flat_index: types.int64)
def _atomic_load(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _address(context, builder, signature, arguments, INT64)
    return builder.load_atomic(address, "acquire", align=8)


def atomic_store(array: Integers, flat_index: int, value: int) -> None:
    """Store an int64 for another thread to load."""
    array.flat[flat_index] = value


@compiles(atomic_store, lambda array, flat_index, value: types.void)
def _atomic_store(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    address = _address(context, builder, signature, arguments, INT64)
    builder.store_atomic(arguments[2], address, "release", align=8)


def compare_and_swap(array: Integers, flat_index: int, expected: int, value: int) -> bool:
    """In one step: if an int64 is as expected, replace it. Return whether it was."""
    if is_expected := bool(array.flat[flat_index] == expected):
        array.flat[flat_index] = value
    return is_expected


@compiles(compare_and_swap, lambda array, flat_index, expected, value: types.boolean)
def _compare_and_swap(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    address = _address(context, builder, signature, arguments, INT64)
    return builder.extract_value(builder.cmpxchg(address, *arguments[2:], "seq_cst"), 1)


def bind(function: Callable[..., None], arguments: tuple[Any, ...]) -> Any:
    """A kernel with all its arguments but the last, a thread's number, for `call`.

    It is valid until the caller returns. numba compiles all that a parallel loop calls three more
    times; a bound kernel is only an address to it.
    """
    return partial(function, *arguments)


@compiles(bind, lambda function, arguments: types.uintp)
def _bind(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    (function, kinds), convention = signature.args, context.call_conv
    inner_signature = function.get_call_type(context.typing_context, (*kinds, types.int64), {})
    name = builder.module.get_unique_name(f"{builder.function.name}.bound")
    outer = ir.Function(builder.module, convention.get_function_type(*_BOUND), name)
    closure = cgutils.make_anonymous_struct(builder, [outer, arguments[1]])
    inside = ir.IRBuilder(outer.append_basic_block())
    address, thread = convention.get_arguments(outer)
    held = inside.load(inside.inttoptr(address, closure.type.as_pointer()))
    given = cgutils.unpack_tuple(inside, inside.extract_value(held, 1))
    context.get_function(function, inner_signature)(inside, [*given, thread])
    convention.return_native_none(inside)
    return builder.ptrtoint(cgutils.alloca_once_value(builder, closure), cgutils.intp_t)


def call(bound: Any, thread: int) -> None:
    """Run what `bind` made."""
    bound(thread)


@compiles(call, lambda bound, thread: types.void)
def _call(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    pointer = context.call_conv.get_function_type(*_BOUND).as_pointer()
    outer = builder.load(builder.inttoptr(arguments[0], pointer.as_pointer()))
    context.call_conv.call_function(builder, outer, *_BOUND, arguments)


def yield_core() -> None:
    """Let any other thread that is ready run first."""
    os.sched_yield()


@compiles(yield_core, lambda: types.void)
def _yield_core(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
    kind = ir.FunctionType(INT32, [])
    builder.call(cgutils.get_or_insert_function(builder.module, kind, "sched_yield"), [])


def flat(array: Any) -> Any:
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


def fast_exp(x: float) -> float:
    """e**x within two units in the last place. Unlike libm's, it lets a loop be vectorised."""
    return math.exp(min(max(x, -700.0), 700.0))


@compiles(fast_exp, lambda x: types.float64)
def _fast_exp(context: Any, builder: Any, signature: Any, arguments: Any) -> Any:
    x = context.cast(builder, arguments[0], signature.args[0], types.float64)
    for comparison, limit in (("<", DOUBLE(-700.0)), (">", DOUBLE(700.0))):
        x = builder.select(builder.fcmp_ordered(comparison, x, limit), limit, x)
    # x = k ln 2 + r. Adding 1.5 * 2**52 rounds k and leaves it in the low bits.
    shifter = DOUBLE(1.5 * 2**52)
    shifted = builder.fadd(builder.fmul(x, DOUBLE(1 / math.log(2))), shifter)
    k, r = builder.fsub(shifted, shifter), x
    for part_of_ln2 in (0.6931471803691238, 1.9082149292705877e-10):
        r = builder.fsub(r, builder.fmul(k, DOUBLE(part_of_ln2)))
    # Estrin's scheme for all terms but the two largest: its short chains run side by side.
    terms, power = [DOUBLE(1 / math.factorial(order)) for order in range(2, 14)], r
    while len(terms) > 1:
        pairs = zip(terms[::2], terms[1::2], strict=False)
        sums = [builder.fadd(low, builder.fmul(high, power)) for low, high in pairs]
        terms, power = sums + terms[2 * len(sums) :], builder.fmul(power, power)
    rest = builder.fadd(r, builder.fmul(builder.fmul(r, r), terms[0]))
    series = builder.fadd(DOUBLE(1.0), rest)
    exponent = builder.shl(builder.add(builder.bitcast(shifted, INT64), INT64(1023)), INT64(52))
    return builder.fmul(series, builder.bitcast(exponent, DOUBLE))


# Forked processes, such as the workers of `multiprocessing.Pool`.

_PAUSE_SOFT = 1  # OpenMP's omp_pause_soft, which keeps the settings


def _dismiss_threads() -> None:
    """Even if no kernel has run, since LightGBM shares these threads."""
    with suppress(ImportError):  # without OpenMP, numba's threads survive a fork
        from numba.np.ufunc import omppool  # type: ignore[attr-defined]

        ctypes.CDLL(omppool.__file__).omp_pause_resource_all(_PAUSE_SOFT)


def _adopt_threads() -> None:
    """numba refuses the children of whichever process last launched its threads."""
    with suppress(ValueError):  # none were launched
        if numba.threading_layer() == "omp":
            from numba.np.ufunc import omppool  # type: ignore[attr-defined]

            launch = ctypes.CFUNCTYPE(None, ctypes.c_int)(omppool.launch_threads)
            launch(numba.config.NUMBA_NUM_THREADS)


def survive_forks() -> None:
    """Keep the kernels working after a fork. Call once a process.

    On Linux numba's threads are GNU OpenMP's. A fork copies its record of them but not the threads,
    so a child would wait for ever; numba kills the child instead, and then the pool waits for ever.
    So the threads are dismissed before a fork, and each side starts new ones when it needs them.
    """
    if sys.platform == "linux":
        os.register_at_fork(before=_dismiss_threads, after_in_child=_adopt_threads)
