"""Sixteen float32 lanes as one Numba value, for a 4 x 4 block of pixels.

Loops over a splat's few pixels are too short for the auto-vectoriser. These values are LLVM vectors, which become
AVX-512, AVX2 or NEON instructions, whichever the machine has. Plain numbers mix with them, and are broadcast.
"""

import operator
from collections.abc import Callable
from itertools import zip_longest
from typing import Any

import numpy as np
from llvmlite import ir
from numba import types
from numba.core.cgutils import get_or_insert_function, unpack_tuple
from numba.extending import intrinsic, models, overload, register_model
from numpy.polynomial import Chebyshev, Polynomial

from viewbench.core.images import Array
from viewbench.core.jit import kernel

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
_define((operator.le,), _MASK, lambda ir_, a, b: ir_.fcmp_ordered("<=", a, b))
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
def bits(_typing: Any, mask: Any) -> Any:
    """The mask as a number, with the first lane in the lowest bit."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        return builder.zext(builder.bitcast(values[0], ir.IntType(WIDTH)), ir.IntType(64))

    return types.uint64(mask), generate


@intrinsic
def lane(_typing: Any, lanes: Any, index: Any) -> Any:
    return types.float32(lanes, index), lambda _context, builder, _, values: builder.extract_element(*values)


def _fold(builder: Any, a: Any, b: Any) -> Any:
    return builder.fadd(*(builder.shuffle_vector(a, b, _INTEGERS(list(range(k, 2 * WIDTH, 2)))) for k in (0, 1)))


@intrinsic
def totals(_typing: Any, vectors: Any) -> Any:
    """For a tuple of up to sixteen values, lane k is the sum of all lanes of the k-th."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        level = unpack_tuple(builder, values[0])
        for _ in range(WIDTH.bit_length() - 1):
            level = [_fold(builder, *pair) for pair in zip_longest(level[::2], level[1::2], fillvalue=_FLOATS(None))]
        return level[0]

    return _LANES(vectors), generate


def _call(builder: Any, name: str, value: Any) -> Any:
    function = get_or_insert_function(builder.module, ir.FunctionType(_FLOATS, [_FLOATS]), f"llvm.{name}.v{WIDTH}f32")
    return builder.call(function, [value])


@intrinsic
def magnitude(_typing: Any, lanes: Any) -> Any:
    return _LANES(lanes), lambda _context, builder, _, values: _call(builder, "fabs", values[0])


@intrinsic
def exp2(_typing: Any, lanes: Any) -> Any:
    """2^x for x in [-126, 126], to 4 parts in a million: a polynomial on the fraction, and a shift of the exponent."""

    def generate(_context: Any, builder: Any, _signature: Any, values: Any) -> Any:
        whole = _call(builder, "rint", values[0])
        fraction = builder.fsub(values[0], whole)
        series = Chebyshev.interpolate(lambda x: 2**x, 4, (-0.5, 0.5)).convert(kind=Polynomial)
        terms = [_FLOATS([float(term)] * WIDTH) for term in series.coef]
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


@kernel()
def aligned(count: int) -> Array:
    """Room for `count` values, count x 16, each on a cache line of its own."""
    memory = np.empty(WIDTH * (count + 1), np.float32)
    skip = np.int64(memory.ctypes.data) // 4 * -1 % WIDTH
    return memory[skip : skip + WIDTH * count].reshape(count, WIDTH)
