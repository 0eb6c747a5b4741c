"""Exponentials, logs and sums over lanes. LLVM's own `exp` and `log` take one lane at a time."""

import math
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.extending import intrinsic

from bayeslr.numerics.compiling import step
from bayeslr.numerics.lanes import VECTOR, WIDTH, Lanes, choose, lanewise

_BITS = ir.VectorType(ir.IntType(64), WIDTH)
_MANTISSA_BITS = _BITS([52] * WIDTH)
_LN2, _SQRT2 = math.log(2), math.sqrt(2)
# Adding this rounds a float to a whole number, and leaves it in the low bits as a biased exponent.
_ROUNDER = 2.0**52 + 1023


def _low_bits_as_exponent(builder: Any, vector: Any) -> Any:
    return builder.bitcast(builder.shl(builder.bitcast(vector, _BITS), _MANTISSA_BITS), VECTOR)


def _exponent_as_low_bits(builder: Any, vector: Any) -> Any:
    exponent = builder.lshr(builder.bitcast(vector, _BITS), _MANTISSA_BITS)
    return builder.bitcast(builder.or_(exponent, _BITS([(1023 + 52) << 52] * WIDTH)), VECTOR)


def _reduction(combine: Callable[..., Any]) -> Callable[[Lanes], float]:
    def emit(builder: Any, vector: Any) -> Any:
        index, width = ir.IntType(32), WIDTH // 2
        while width:
            masks = (ir.VectorType(index, width)(list(range(at, at + width))) for at in (0, width))
            vector = combine(builder, *(builder.shuffle_vector(vector, vector, mask) for mask in masks))
            width //= 2
        return builder.extract_element(vector, index(0))

    return lanewise(emit, types.float64)


@intrinsic
def _lane(typing: Any, vector: Any, index: Any) -> Any:
    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        # An index that is plainly in range lets LLVM load the one lane from memory.
        return builder.extract_element(values[0], builder.and_(values[1], values[1].type(WIDTH - 1)))

    return types.float64(vector, index), emit


lane: Callable[[Lanes, int], float] = _lane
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
