"""Exponentials, logs and sums over lanes. LLVM's own `exp` and `log` take one lane at a time."""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from bayeslr.numerics.compiling import step
from bayeslr.numerics.lanes import VECTOR, WIDTH, Lanes, choose, lanewise

_INDEX = ir.IntType(32)
_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_MANTISSA_BITS = _BITS([52] * WIDTH)
_LN2, _SQRT2, _HALF_LN_2PI = math.log(2), math.sqrt(2), math.log(2 * math.pi) / 2
# Adding this rounds a float to a whole number, and leaves it in the low bits as a biased exponent.
_ROUNDER = 2.0**52 + 1023


def _low_bits_as_exponent(builder: Any, vector: Any) -> Any:
    return builder.bitcast(builder.shl(builder.bitcast(vector, _BITS), _MANTISSA_BITS), VECTOR)


def _exponent_as_low_bits(builder: Any, vector: Any) -> Any:
    exponent = builder.lshr(builder.bitcast(vector, _BITS), _MANTISSA_BITS)
    return builder.bitcast(builder.or_(exponent, _BITS([(1023 + 52) << 52] * WIDTH)), VECTOR)


def _run_of_lanes(start: int, count: int) -> Any:
    return ir.VectorType(_INDEX, count)(list(range(start, start + count)))


def _halves(builder: Any, vector: Any) -> list[Any]:
    half = vector.type.count // 2
    return [builder.shuffle_vector(vector, vector, _run_of_lanes(start, half)) for start in (0, half)]


def _reduction(combine: Callable[..., Any]) -> Callable[[Lanes], float]:
    def emit(builder: Any, vector: Any) -> Any:
        while vector.type.count > 1:
            vector = combine(builder, *_halves(builder, vector))
        return builder.extract_element(vector, _INDEX(0))

    return lanewise(emit, types.float64)


@intrinsic
def _lane(typing: Any, vector: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # An index that is plainly in range lets LLVM load the one lane from memory.
        return builder.extract_element(values[0], builder.and_(values[1], values[1].type(WIDTH - 1)))

    if index == types.none:
        return vector(vector, index), lambda context, builder, signature, values: values[0]
    return types.float64(vector, index), emit


def _take_by_permuting(builder: Any, vector: Any, places: Any) -> Any:
    """Use AVX-512's own instruction, which LLVM does not find from the general form."""
    low, high = _halves(builder, vector)
    parts = _halves(builder, places)
    kind = ir.FunctionType(low.type, [low.type, parts[0].type, low.type])
    permute = cgutils.get_or_insert_function(builder.module, kind, "llvm.x86.avx512.vpermi2var.pd.512")
    return builder.shuffle_vector(
        *(builder.call(permute, [low, part, high]) for part in parts), _run_of_lanes(0, WIDTH)
    )


def _take_from_memory(builder: Any, vector: Any, places: Any) -> Any:
    """Store the vector once. Left to itself, LLVM stores it again for every lane."""
    stored = builder.bitcast(cgutils.alloca_once_value(builder, vector), VECTOR.element.as_pointer())
    result = VECTOR(ir.Undefined)
    for at in map(_INDEX, range(WIDTH)):
        address = builder.gep(stored, [builder.extract_element(places, at)])
        result = builder.insert_element(result, builder.load(address), at)
    return result


@intrinsic
def _take(typing: Any, vector: Any, indices: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        low_bits = builder.bitcast(builder.fadd(values[1], VECTOR([2.0**52] * WIDTH)), _BITS)
        permutes = "+avx512f" in context.codegen().magic_tuple()[2].split(",")
        method = _take_by_permuting if permutes else _take_from_memory
        return method(builder, values[0], builder.and_(low_bits, _BITS([WIDTH - 1] * WIDTH)))

    return vector(vector, indices), emit


lane: Callable[[Lanes, int], float] = _lane
# Gives every lane if the index is None. Code that is compiled for an index then works on plain numbers.
lane_or_all: Callable[[Lanes, int | None], Lanes] = _lane
# Each lane of the result is the lane of the first argument that the second names.
take: Callable[[Lanes, Lanes], Lanes] = _take
total = _reduction(lambda builder, a, b: builder.fadd(a, b))
largest = _reduction(lambda builder, a, b: builder.select(builder.fcmp_ordered(">", a, b), a, b))
_power_of_two = lanewise(_low_bits_as_exponent)
_exponent = lanewise(_exponent_as_low_bits)


@step
def larger(first: Lanes, second: Lanes) -> Lanes:
    """Give the larger in each lane, or `second` where `first` is NaN."""
    return choose(first > second, first, second)


@step
def exp(value: Lanes) -> Lanes:
    """Give the exponential to about ten digits, with values cut off at -700 and 700."""
    value = choose(value > 700.0, 700.0, larger(value, -700.0))
    rounded = value * (1 / _LN2) + _ROUNDER
    x = value - (rounded - _ROUNDER) * _LN2
    square = x * x
    even = 1 + square * (1 / 2 + square * (1 / 24 + square * (1 / 720 + square * (1 / 40320))))
    odd = 1 + square * (1 / 6 + square * (1 / 120 + square * (1 / 5040)))
    return (even + x * odd) * _power_of_two(rounded)


@step
def log(value: Lanes) -> Lanes:
    """Give the log of positive finite numbers to about ten decimals."""
    rounded = _exponent(value * _SQRT2)
    power = _power_of_two(rounded)
    x = (value - power) / (value + power)
    square = x * x
    series = 1 + square * (1 / 3 + square * (1 / 5 + square * (1 / 7 + square * (1 / 9 + square * (1 / 11)))))
    return 2 * x * series + (rounded - _ROUNDER) * _LN2


@step
def log_gamma(value: Lanes) -> Lanes:
    """Give the log of the gamma function of positive numbers, to about seven decimals."""
    x = value + 4
    reciprocal = 1 / x
    square = reciprocal * reciprocal
    stirling = (x - 0.5) * log(x) - x + reciprocal * (1 / 12 - square * (1 / 360 - square * (1 / 1260)))
    return stirling + _HALF_LN_2PI - log(value * (value + 1) * (value + 2) * (value + 3))
