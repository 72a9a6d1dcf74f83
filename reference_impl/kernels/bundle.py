"""A bundle is a dataclass of arrays and numbers that kernels pass to one another by address.

numba passes a named tuple as all its arrays' fields, a hundred arguments a call for those here.
That makes small kernels slow to call, and all of them several times slower to compile.
"""

from dataclasses import fields
from functools import cached_property
from typing import Any

from llvmlite import ir
from numba import typeof, types
from numba.core import cgutils
from numba.core.imputils import lower_getattr_generic
from numba.core.typing.templates import AttributeTemplate
from numba.extending import NativeValue, infer_getattr, models, register_model, unbox


class BundleType(types.Type):
    """A pointer to a structure with these members."""

    def __init__(self, name: str, members: dict[str, Any]) -> None:
        self.members = members
        super().__init__(f"{name}({', '.join(map(str, members.values()))})")


class Bundle:
    """Kernels can read a bundle's fields, and write into its arrays."""

    @cached_property
    def _numba_type_(self) -> BundleType:
        members = {each.name: typeof(getattr(self, each.name)) for each in fields(self)}  # type: ignore[arg-type]
        return BundleType(type(self).__name__, members)


@register_model(BundleType)
class _Model(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: BundleType) -> None:
        members = [manager.lookup(each).get_value_type() for each in kind.members.values()]
        super().__init__(manager, kind, ir.LiteralStructType(members).as_pointer())


@infer_getattr
class _Members(AttributeTemplate):
    key = BundleType

    def generic_resolve(self, kind: BundleType, name: str) -> Any:
        return kind.members.get(name)


@lower_getattr_generic(BundleType)
def _load_member(context: Any, builder: Any, kind: BundleType, address: Any, name: str) -> Any:
    return builder.load(cgutils.gep_inbounds(builder, address, 0, list(kind.members).index(name)))


@unbox(BundleType)
def _unbox(kind: BundleType, bundle: Any, call: Any) -> NativeValue:
    """Lay the members out on the stack. The bundle keeps its arrays alive during the call."""
    builder, failed = call.builder, cgutils.false_bit
    address = cgutils.alloca_once(builder, call.context.get_value_type(kind).pointee)
    # A dataclass's dictionary begins with its fields, in order. Looking each up by name is slow.
    python, attributes = call.pyapi, call.pyapi.object_getattr_string(bundle, "__dict__")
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
