"""Roots, logarithms and normal draws for one lane or all of them."""

from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

from mrfield.kernels.compile import inlined
from mrfield.kernels.random import uniform
from mrfield.kernels.simd import LANES, Lanes, Vector, bits_of, f32, from_bits, multiply_add, u32

_ROOT_HALF, _ONE = 0x3F3504F3, 0x3F800000  # as float32 bits


def _square_root(typing: Any, value: Any) -> Any:
    """The square root of a float32."""
    result = value if isinstance(value, Vector) else types.float32

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(result)
        name = f"llvm.sqrt.v{LANES}f32" if isinstance(result, Vector) else "llvm.sqrt.f32"
        root = cgutils.get_or_insert_function(builder.module, ir.FunctionType(kind, [kind]), name)
        return builder.call(root, values)

    return result(result), lower


sqrt: Any = intrinsic(_square_root)


@inlined
def log(value: Lanes) -> Lanes:
    """The natural logarithm of a positive float32, to a few parts in a million."""
    exponent = u32(u32(bits_of(value) + u32(_ONE - _ROOT_HALF)) >> u32(23))
    near_one = from_bits(u32(u32(bits_of(value) + u32(_ONE)) - u32(exponent << u32(23))))
    ratio = (near_one - f32(1)) / (near_one + f32(1))
    square = ratio * ratio
    series = multiply_add(multiply_add(square, 0.4, 2 / 3), square, 2.0)  # of 2 artanh
    return multiply_add(f32(exponent) - f32(127), 0.6931472, series * ratio)


@inlined
def normal_pair(key: int, second_key: int, counter: Lanes) -> tuple[Lanes, Lanes]:
    """Two independent standard normal draws, by the Box-Muller transform."""
    radius = sqrt(log(uniform(key, second_key, counter)) * f32(-2))
    half = multiply_add(uniform(second_key, key, counter), 3.1415927, -1.5707964)
    square = half * half
    sine = multiply_add(square, 1 / 362880, -1 / 5040)
    sine = multiply_add(multiply_add(sine, square, 1 / 120), square, -1 / 6)
    sine = multiply_add(sine, square, 1.0) * half
    cosine = multiply_add(multiply_add(square, 1 / 40320, -1 / 720), square, 1 / 24)
    cosine = multiply_add(multiply_add(cosine, square, -0.5), square, 1.0)
    return radius * (cosine * cosine - sine * sine), radius * f32(2) * sine * cosine
