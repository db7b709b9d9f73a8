"""A numba type that holds one value for each of `LANES` neighbouring sites.

Code written for a single `lane` with these functions and ordinary operators runs unchanged on a
whole block when it is given `all_lanes()`. A GPU thread passes its own lane number; the CPU
passes all of them and gets SIMD instructions, with nothing left to the auto-vectoriser.

Numba widens scalar integers and vectors never widen, so wrap integer results in `u32` or `u8`.
"""

import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import intrinsic, lower_builtin, models, register_model

LANES = 32  # more would not fit the registers of AVX2 or NEON
CACHE_LINE = 64
Lanes = Any  # a scalar, or a vector of them

_INT32 = ir.IntType(32)


class Vector(types.Type):
    """`LANES` values of one scalar type."""

    def __init__(self, dtype: Any) -> None:
        self.dtype = dtype
        super().__init__(name=f"Vector({dtype} x {LANES})")


@register_model(Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: Vector) -> None:
        element = manager.lookup(vector.dtype).get_value_type()
        kind = ir.VectorType(element, LANES)
        super().__init__(manager, vector, kind)  # type: ignore[no-untyped-call]


def _element(kind: Any) -> Any:
    return kind.dtype if isinstance(kind, Vector) else types.unliteral(kind)


def _like(dtype: Any, *kinds: Any) -> Any:
    """A vector of `dtype` if any of `kinds` is a vector, or else `dtype` itself."""
    return Vector(dtype) if any(isinstance(kind, Vector) for kind in kinds) else dtype


def _coerce(context: Any, builder: Any, value: Any, kind: Any, wanted: Any) -> Any:
    """Cast a scalar to `wanted`, repeating it in every lane if that is a vector."""
    if isinstance(kind, Vector):
        return value
    value = context.cast(builder, value, kind, _element(wanted))
    if not isinstance(wanted, Vector):
        return value
    blank = ir.Constant(context.get_value_type(wanted), ir.Undefined)
    first = builder.insert_element(blank, value, _INT32(0))
    return builder.shuffle_vector(first, blank, ir.Constant(ir.VectorType(_INT32, LANES), None))


def _operands(context: Any, builder: Any, values: Any, kinds: Any, wanted: Any) -> list[Any]:
    return [_coerce(context, builder, *pair, wanted) for pair in zip(values, kinds, strict=True)]


def _define_operator(symbol: Any, on_floats: Any, on_integers: Any, compares: bool = False) -> None:
    def resolve(left: Any, right: Any) -> Any:
        vectors = {kind for kind in (left, right) if isinstance(kind, Vector)}
        if len(vectors) != 1:
            return None
        (vector,) = vectors
        return (Vector(types.boolean) if compares else vector)(left, right)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        vector = next(kind for kind in signature.args if isinstance(kind, Vector))
        emit = on_floats if isinstance(vector.dtype, types.Float) else on_integers
        return emit(builder, *_operands(context, builder, values, signature.args, vector))

    class Template(AbstractTemplate):
        def generic(self, args: Any, kws: Any) -> Any:
            return resolve(*args) if len(args) == 2 else None

    infer_global(symbol)(Template)
    for kinds in [(Vector, Vector), (Vector, types.Number), (types.Number, Vector)]:
        lower_builtin(symbol, *kinds)(lower)


_Builder: Any = ir.IRBuilder
for _symbols, _on_floats, _on_integers in [
    ((operator.add, operator.iadd), _Builder.fadd, _Builder.add),
    ((operator.sub, operator.isub), _Builder.fsub, _Builder.sub),
    ((operator.mul, operator.imul), _Builder.fmul, _Builder.mul),
    ((operator.truediv,), _Builder.fdiv, None),
    ((operator.xor,), None, _Builder.xor),
    ((operator.lshift,), None, _Builder.shl),
    ((operator.rshift,), None, _Builder.lshr),
]:
    for _symbol in _symbols:
        _define_operator(_symbol, _on_floats, _on_integers)

for _symbol, _sign in [(operator.lt, "<"), (operator.eq, "==")]:
    _define_operator(
        _symbol,
        lambda builder, left, right, sign=_sign: builder.fcmp_ordered(sign, left, right),
        lambda builder, left, right, sign=_sign: builder.icmp_unsigned(sign, left, right),
        compares=True,
    )


def _primitive(definition: Callable[..., Any]) -> Callable[..., Lanes]:
    """Make a function for compiled code from one that returns a signature and its LLVM code."""
    made: Callable[..., Lanes] = intrinsic(definition)
    return made


@_primitive
def all_lanes(typing: Any) -> Any:
    """The lane numbers 0, 1, 2 and so on."""
    numbers = ir.Constant(ir.VectorType(_INT32, LANES), list(range(LANES)))
    return Vector(types.uint32)(), lambda *_: numbers


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    """A pointer to `array[start + lane]`, from the first three arguments."""
    array, start, lane = signature.args[:3]
    index = context.cast(builder, values[1], start, types.intp)
    if not isinstance(lane, Vector):
        index = builder.add(index, context.cast(builder, values[2], lane, types.intp))
    pointer = builder.gep(context.make_array(array)(context, builder, values[0]).data, [index])
    return builder.bitcast(pointer, context.get_value_type(_like(array.dtype, lane)).as_pointer())


@_primitive
def load(typing: Any, array: Any, start: Any, lane: Any) -> Any:
    """`array.flat[start + lane]` of a contiguous array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        pointer = _address(context, builder, signature, values)
        return builder.load(pointer, align=array.dtype.bitwidth // 8)

    return _like(array.dtype, lane)(array, start, lane), lower


@_primitive
def store(typing: Any, array: Any, start: Any, lane: Any, value: Any) -> Any:
    """`array.flat[start + lane] = value` in a contiguous array."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        item = _coerce(context, builder, values[3], value, _like(array.dtype, lane))
        pointer = _address(context, builder, signature, values)
        builder.store(item, pointer, align=array.dtype.bitwidth // 8)

    return types.none(array, start, lane, value), lower


@_primitive
def prefetch(typing: Any, array: Any, start: Any, lane: Any) -> Any:
    """Hint that `load` will soon want these lanes. It is safe past the array's end."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> None:
        if not isinstance(lane, Vector):
            return
        first = builder.bitcast(_address(context, builder, signature, values), cgutils.voidptr_t)
        shape = ir.FunctionType(ir.VoidType(), [cgutils.voidptr_t, _INT32, _INT32, _INT32])
        hint = cgutils.get_or_insert_function(builder.module, shape, "llvm.prefetch.p0")
        for line in range(0, LANES * array.dtype.bitwidth // 8, CACHE_LINE):
            builder.call(hint, [builder.gep(first, [_INT32(line)]), *map(_INT32, (0, 3, 1))])

    return types.none(array, start, lane), lower


@_primitive
def spread(typing: Any, value: Any, lane: Any) -> Any:
    """The scalar `value` in each of the given lanes."""
    result = _like(_element(value), lane)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return _coerce(context, builder, values[0], value, result)

    return result(value, lane), lower


@_primitive
def select(typing: Any, condition: Any, chosen: Any, other: Any) -> Any:
    """`chosen if condition else other`, with no branch."""
    result = _like(_element(other if isinstance(other, Vector) else chosen), condition)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        options = _operands(context, builder, values[1:], signature.args[1:], result)
        return builder.select(values[0], *options)

    return result(condition, chosen, other), lower


@_primitive
def multiply_add(typing: Any, left: Any, right: Any, addend: Any) -> Any:
    """`left * right + addend` in float32, fused where the hardware can."""
    result = _like(types.float32, left, right, addend)

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        kind = context.get_value_type(result)
        name = f"llvm.fmuladd.v{LANES}f32" if isinstance(result, Vector) else "llvm.fma.f32"
        shape = ir.FunctionType(kind, [kind] * 3)
        function = cgutils.get_or_insert_function(builder.module, shape, name)
        return builder.call(function, _operands(context, builder, values, signature.args, result))

    return result(left, right, addend), lower


def _conversion(dtype: Any, same_bits: bool = False) -> Callable[..., Lanes]:
    def convert(typing: Any, value: Any) -> Any:
        source, result = _element(value), _like(dtype, value)

        def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            kind = context.get_value_type(result)
            if same_bits:
                return builder.bitcast(values[0], kind)
            if not isinstance(value, Vector):
                return context.cast(builder, values[0], value, dtype)
            if source == dtype:
                return values[0]
            if dtype == types.float32:
                return builder.uitofp(values[0], kind)
            narrows = source != types.boolean and source.bitwidth > dtype.bitwidth
            return (builder.trunc if narrows else builder.zext)(values[0], kind)

        return result(value), lower

    return _primitive(convert)


u8, u32, f32 = _conversion(types.uint8), _conversion(types.uint32), _conversion(types.float32)
bits_of = _conversion(types.uint32, same_bits=True)
from_bits = _conversion(types.float32, same_bits=True)


@_primitive
def width(typing: Any, lane: Any) -> Any:
    """How many lanes `lane` stands for."""
    count = LANES if isinstance(lane, Vector) else 1
    return types.intp(lane), lambda context, *_: context.get_constant(types.intp, count)


@_primitive
def own(typing: Any, lane: Any) -> Any:
    """`lane` as an index into private memory, where a lone lane is always the first."""

    def lower(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return values[0] if isinstance(lane, Vector) else context.get_constant(lane, 0)

    return lane(lane), lower
