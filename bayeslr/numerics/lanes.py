"""Sixteen floats that Numba kernels treat as one number.

The matrices here are too small for BLAS or for loop vectorisation. So kernels work on sixteen chains,
draws or pairs at once: they are written for one, and each operation is a SIMD instruction on all.
An array holds them along its last axis, and `view(array)` hides that axis inside a kernel.
A comparison gives 1 or 0 in each lane. Views check no bounds, and do not keep their array alive.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic, lower_builtin, models, register_model, type_callable

from bayeslr.types import Array

WIDTH = 16

type Lanes = Any
type View = Any

VECTOR = ir.VectorType(ir.DoubleType(), WIDTH)
_INDEX = ir.IntType(32)


def zeros(*shape: int) -> Array:
    """Allocate an array of lanes that starts on a cache line."""
    size = math.prod(shape) * WIDTH
    memory = np.zeros(size + 8)
    start = -memory.ctypes.data // 8 % 8
    return memory[start : start + size].reshape(*shape, WIDTH)


def aligned(array: Array) -> Array:
    """Copy an array of lanes to the start of a cache line."""
    lanes = zeros(*array.shape[:-1])
    lanes[...] = array
    return lanes


def spread(array: Array) -> Array:
    """Put the same array in every lane."""
    return aligned(np.asarray(array)[..., None])


def pack(stack: Array) -> Array:
    """Deal the first axis into blocks of lanes, repeating its last entry to fill the last block."""
    whole, rest = divmod(len(stack), WIDTH)
    lanes = zeros(whole + bool(rest), *stack.shape[1:])
    by_lane = np.moveaxis(lanes, -1, 1)
    by_lane[:whole] = stack[: whole * WIDTH].reshape(whole, WIDTH, *stack.shape[1:])
    if rest:
        by_lane[whole] = stack[-1]
        by_lane[whole, :rest] = stack[-rest:]
    return lanes


def unpack(lanes: Array, count: int) -> Array:
    """Undo `pack`."""
    return np.moveaxis(lanes, -1, 1).reshape(-1, *lanes.shape[1:-1])[:count]


class _LanesType(types.Type):
    def __init__(self) -> None:
        super().__init__("Lanes")


class _ViewType(types.Type):
    def __init__(self, ndim: int) -> None:
        self.ndim = ndim
        super().__init__(f"LanesView{ndim}")


_LANES = _LanesType()


@register_model(_LanesType)
class _LanesModel(models.PrimitiveModel):
    def __init__(self, manager: Any, kind: _LanesType) -> None:
        super().__init__(manager, kind, VECTOR)


@register_model(_ViewType)
class _ViewModel(models.StructModel):
    def __init__(self, manager: Any, kind: _ViewType) -> None:
        members = [("data", types.CPointer(_LANES)), ("shape", types.UniTuple(types.intp, kind.ndim))]
        super().__init__(manager, kind, members)


def _as_vector(context: Any, builder: Any, kind: Any, value: Any) -> Any:
    if kind == _LANES:
        return value
    number = context.cast(builder, value, kind, types.float64)
    first = builder.insert_element(VECTOR(ir.Undefined), number, _INDEX(0))
    return builder.shuffle_vector(first, first, ir.VectorType(_INDEX, WIDTH)(None))


def _make_view(context: Any, builder: Any, data: Any, shape: list[Any]) -> Any:
    made = cgutils.create_struct_proxy(_ViewType(len(shape)))(context, builder)
    made.data, made.shape = data, cgutils.pack_array(builder, shape)
    return made._getvalue()


def _locate(context: Any, builder: Any, kinds: Any, values: Any) -> tuple[Any, list[Any]]:
    """Give the address that an index into a view points at, and the shape that is left."""
    viewed = cgutils.create_struct_proxy(kinds[0])(context, builder, value=values[0])
    shape = cgutils.unpack_tuple(builder, viewed.shape)
    index = cgutils.unpack_tuple(builder, values[1]) if isinstance(kinds[1], types.BaseTuple) else [values[1]]
    offset = index[0]
    for axis in range(1, len(shape)):
        offset = builder.mul(offset, shape[axis])
        offset = builder.add(offset, index[axis]) if axis < len(index) else offset
    return builder.gep(viewed.data, [offset]), shape[len(index) :]


@intrinsic
def _view(typing: Any, array: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        given = context.make_array(array)(context, builder, values[0])
        data = builder.bitcast(given.data, VECTOR.as_pointer())
        return _make_view(context, builder, data, cgutils.unpack_tuple(builder, given.shape)[:-1])

    if array.layout == "C" and array.dtype == types.float64:
        return _ViewType(array.ndim - 1)(array), emit
    return None


view: Callable[[Array], View] = _view


@type_callable(len)
def _type_length(typing: Any) -> Any:
    return lambda viewed: types.intp if isinstance(viewed, _ViewType) else None


@lower_builtin(len, _ViewType)
def _length(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    return builder.extract_value(values[0], (1, 0))


@type_callable(operator.getitem)
def _type_item(typing: Any) -> Any:
    def item(viewed: Any, index: Any) -> Any:
        if not isinstance(viewed, _ViewType):
            return None
        left = viewed.ndim - (len(index) if isinstance(index, types.BaseTuple) else 1)
        return _ViewType(left) if left else _LANES

    return item


@lower_builtin(operator.getitem, _ViewType, types.Any)
def _load(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address, shape = _locate(context, builder, signature.args, values)
    return _make_view(context, builder, address, shape) if shape else builder.load(address, align=8)


@type_callable(operator.setitem)
def _type_store(typing: Any) -> Any:
    return lambda viewed, index, value: types.none if isinstance(viewed, _ViewType) else None


@lower_builtin(operator.setitem, _ViewType, types.Any, types.Any)
def _store(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address, _ = _locate(context, builder, signature.args, values)
    builder.store(_as_vector(context, builder, signature.args[2], values[2]), address, align=8)
    return context.get_dummy_value()


def _locate_lane(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    address, _ = _locate(context, builder, signature.args, values)
    return builder.gep(builder.bitcast(address, ir.DoubleType().as_pointer()), [values[2]])


@intrinsic
def _get_lane(typing: Any, vector: Any, entry: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.load(_locate_lane(context, builder, signature, values))

    return types.float64(vector, types.intp, types.intp), emit


@intrinsic
def _set_lane(typing: Any, vector: Any, entry: Any, index: Any, number: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[3], _locate_lane(context, builder, signature, values))
        return context.get_dummy_value()

    return types.none(vector, types.intp, types.intp, types.float64), emit


# These get and set one lane of one entry of a vector. In a loop over the lanes, `lane_math.lane` is slower:
# it may store the whole entry at every turn.
get_lane: Callable[[View, int, int], float] = _get_lane
set_lane: Callable[[View, int, int, float], None] = _set_lane


def _arithmetic(function: Any, emit: Callable[..., Any]) -> None:
    """Define a binary operator between lanes, or between lanes and a number."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = zip(signature.args, values, strict=True)
        return emit(builder, *(_as_vector(context, builder, *operand) for operand in operands))

    type_callable(function)(lambda typing: lambda left, right: _LANES if _LANES in (left, right) else None)
    for kinds in ((_LanesType, _LanesType), (_LanesType, types.Number), (types.Number, _LanesType)):
        lower_builtin(function, *kinds)(lower)


def _instruction(name: str) -> Callable[..., Any]:
    return lambda builder, left, right: getattr(builder, name)(left, right, flags=("contract",))


def _comparison(sign: str) -> Callable[..., Any]:
    return lambda builder, left, right: builder.uitofp(builder.fcmp_ordered(sign, left, right), VECTOR)


for _name, _code in (("add", "fadd"), ("sub", "fsub"), ("mul", "fmul"), ("truediv", "fdiv")):
    _arithmetic(getattr(operator, _name), _instruction(_code))
    _arithmetic(getattr(operator, f"i{_name}"), _instruction(_code))
_arithmetic(operator.gt, _comparison(">"))
_arithmetic(operator.lt, _comparison("<"))


def lanewise(emit: Callable[..., Any], result: Any = _LANES) -> Callable[..., Any]:
    """Make a function of one operand."""

    @intrinsic
    def function(typing: Any, value: Any) -> Any:
        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(builder, _as_vector(context, builder, value, values[0]))

        return result(value), lower

    return function


def _square_root(builder: Any, vector: Any) -> Any:
    kind = ir.FunctionType(VECTOR, [VECTOR])
    return builder.call(
        cgutils.get_or_insert_function(builder.module, kind, f"llvm.sqrt.v{WIDTH}f64"), [vector]
    )


def _is_set(builder: Any, vector: Any) -> Any:
    return builder.fcmp_ordered("!=", vector, VECTOR(None))


def _any_set(builder: Any, vector: Any) -> Any:
    bits = ir.IntType(WIDTH)
    return builder.icmp_unsigned("!=", builder.bitcast(_is_set(builder, vector), bits), bits(0))


@intrinsic
def _choose(typing: Any, condition: Any, if_set: Any, otherwise: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        operands = zip(signature.args, values, strict=True)
        mask, first, second = (_as_vector(context, builder, *operand) for operand in operands)
        return builder.select(_is_set(builder, mask), first, second)

    return _LANES(condition, if_set, otherwise), emit


choose: Callable[[Lanes, Lanes, Lanes], Lanes] = _choose
filled = lanewise(lambda builder, vector: vector)
any_lane = lanewise(_any_set, types.boolean)
sqrt = lanewise(_square_root)
