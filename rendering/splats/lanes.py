"""Sixteen float32 lanes as one Numba value, for a 4 x 4 block of pixels.

Loops over a splat's few pixels are too short for the auto-vectoriser. These values are LLVM vectors, which become
AVX-512, AVX2 or NEON instructions, whichever the machine has. Plain numbers mix with them, and are broadcast.
"""

import math
import operator
from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function
from numba.extending import intrinsic, models, overload, register_model

WIDTH = 16
_FLOATS = ir.VectorType(ir.FloatType(), WIDTH)
_INTEGERS = ir.VectorType(ir.IntType(32), WIDTH)
_BITS = ir.VectorType(ir.IntType(1), WIDTH)


class _Vector(types.Type):
    pass


_LANES, _MASK = _Vector("Lanes"), _Vector("LaneMask")


@register_model(_Vector)
class _VectorModel(models.PrimitiveModel):
    def __init__(self, manager: Any, vector: _Vector) -> None:
        super().__init__(manager, vector, _FLOATS if vector.name == "Lanes" else _BITS)


def _broadcast(context: Any, builder: Any, value: Any, kind: Any) -> Any:
    if isinstance(kind, _Vector):
        return value
    scalar = context.cast(builder, value, kind, types.float32)
    first = builder.insert_element(_FLOATS(ir.Undefined), scalar, ir.IntType(32)(0))
    return builder.shuffle_vector(first, first, _INTEGERS(None))


def _operation(result: Any, emit: Callable[..., Any]) -> Any:
    """A compiled function of two lane values or numbers."""

    def typer(_typing: Any, a: Any, b: Any) -> Any:
        def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
            return emit(
                builder, *(_broadcast(context, builder, *pair) for pair in zip(values, signature.args, strict=True))
            )

        return result(a, b), generate

    return intrinsic(typer)


def _define(symbols: tuple[Any, ...], result: Any, emit: Callable[..., Any]) -> None:
    operation = _operation(result, emit)

    def choose(a: Any, b: Any) -> Any:
        def apply(a: Any, b: Any) -> Any:
            return operation(a, b)

        return apply if isinstance(a, _Vector) or isinstance(b, _Vector) else None

    for symbol in symbols:
        overload(symbol)(choose)


_define((operator.add, operator.iadd), _LANES, lambda ir_, a, b: ir_.fadd(a, b))
_define((operator.sub, operator.isub), _LANES, lambda ir_, a, b: ir_.fsub(a, b))
_define((operator.mul,), _LANES, lambda ir_, a, b: ir_.fmul(a, b))
_define((operator.truediv,), _LANES, lambda ir_, a, b: ir_.fdiv(a, b))
_define((operator.gt,), _MASK, lambda ir_, a, b: ir_.fcmp_ordered(">", a, b))
_define((operator.ge,), _MASK, lambda ir_, a, b: ir_.fcmp_ordered(">=", a, b))
_define((operator.and_,), _MASK, lambda ir_, a, b: ir_.and_(a, b))

minimum = _operation(_LANES, lambda ir_, a, b: ir_.select(ir_.fcmp_ordered("<", a, b), a, b))
maximum = _operation(_LANES, lambda ir_, a, b: ir_.select(ir_.fcmp_ordered(">", a, b), a, b))


@intrinsic
def where(_typing: Any, mask: Any, yes: Any, no: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        return builder.select(
            *(_broadcast(context, builder, *pair) for pair in zip(values, signature.args, strict=True))
        )

    return _LANES(mask, yes, no), generate


@intrinsic
def spread(_typing: Any, number: Any) -> Any:
    return _LANES(number), lambda context, builder, _, values: _broadcast(context, builder, values[0], number)


@intrinsic
def any_lane(_typing: Any, mask: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.icmp_unsigned("!=", builder.bitcast(values[0], ir.IntType(WIDTH)), ir.IntType(WIDTH)(0))

    return types.boolean(mask), generate


@intrinsic
def total(_typing: Any, lanes: Any) -> Any:
    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        value, width = values[0], WIDTH
        while width := width // 2:
            halves = (ir.VectorType(ir.IntType(32), width)(list(range(at, at + width))) for at in (0, width))
            value = builder.fadd(*(builder.shuffle_vector(value, value, half) for half in halves))
        return builder.extract_element(value, ir.IntType(32)(0))

    return types.float32(lanes), generate


@intrinsic
def exp2(_typing: Any, lanes: Any) -> Any:
    """2^x for x in [-126, 126], to float32's precision: a polynomial on the fraction, and a shift of the exponent."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        nearest = get_or_insert_function(builder.module, ir.FunctionType(_FLOATS, [_FLOATS]), f"llvm.rint.v{WIDTH}f32")
        whole = builder.call(nearest, values)
        fraction = builder.fsub(values[0], whole)
        terms = [_FLOATS([math.log(2) ** power / math.factorial(power)] * WIDTH) for power in range(7)]
        value = terms.pop()
        for term in reversed(terms):
            value = builder.fadd(builder.fmul(value, fraction), term)
        exponent = builder.shl(builder.fptosi(whole, _INTEGERS), _INTEGERS([23] * WIDTH))
        return builder.bitcast(builder.add(builder.bitcast(value, _INTEGERS), exponent), _FLOATS)

    return _LANES(lanes), generate


def _address(context: Any, builder: Any, signature: Any, values: Any) -> Any:
    data = context.make_array(signature.args[0])(context, builder, values[0]).data
    index = context.cast(builder, values[1], signature.args[1], types.intp)
    return builder.gep(builder.bitcast(data, _FLOATS.as_pointer()), [index])


@intrinsic
def load(_typing: Any, array: Any, index: Any) -> Any:
    """Group number `index` of a contiguous float32 array, counted in sixteens. Bounds are not checked."""
    return _LANES(array, index), lambda c, builder, s, values: builder.load(_address(c, builder, s, values), align=4)


@intrinsic
def store(_typing: Any, array: Any, index: Any, lanes: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        builder.store(values[2], _address(context, builder, signature, values), align=4)
        return context.get_dummy_value()

    return types.none(array, index, lanes), generate
