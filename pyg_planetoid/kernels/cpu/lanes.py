"""Eight floats in one register: LLVM does not vectorise so short a loop by itself.

``total`` is an array of ``LANES`` float32. ``x`` is a flat array of float32, or of uint16 that hold
the bits of bfloat16.
"""

from typing import Any

from llvmlite import ir
from numba import float32, types, uint64
from numba.core import cgutils
from numba.extending import intrinsic

LANES = 8
_FLOATS = ir.VectorType(ir.FloatType(), LANES)
_WORDS, _HALVES = (ir.VectorType(ir.IntType(bits), LANES) for bits in (32, 16))


def _load(_: Any, total: Any, x: Any, first: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _write(context, builder, total, values[0], _read(context, builder, x, *values[1:]))

    return types.none(total, x, uint64), generate


def _mix(_: Any, total: Any, kept: Any, factor: Any, x: Any, first: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        parts = _read(context, builder, total, values[0]), _read(context, builder, x, *values[3:])
        terms = map(builder.fmul, parts, (_in_each_lane(builder, value) for value in values[1:3]))
        _write(context, builder, total, values[0], builder.fadd(*terms))

    return types.none(total, float32, float32, x, uint64), generate


def _store(_: Any, total: Any, x: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        _write(context, builder, x, values[1], _read(context, builder, total, values[0]))

    return types.none(total, x), generate


def _place(context: Any, builder: Any, kind: Any, array: Any, first: Any) -> Any:
    data = builder.gep(context.make_array(kind)(context, builder, array).data, [first])
    return builder.bitcast(data, (_FLOATS if kind.dtype == float32 else _HALVES).as_pointer())


def _read(context: Any, builder: Any, kind: Any, array: Any, first: Any = None) -> Any:
    lanes = builder.load(_place(context, builder, kind, array, first or cgutils.intp_t(0)), align=2)
    if kind.dtype == float32:
        return lanes
    return builder.bitcast(builder.shl(builder.zext(lanes, _WORDS), _WORDS([16] * LANES)), _FLOATS)


def _write(context: Any, builder: Any, kind: Any, array: Any, lanes: Any) -> None:
    if kind.dtype != float32:
        nearest = builder.add(builder.bitcast(lanes, _WORDS), _WORDS([0x8000] * LANES))
        lanes = builder.trunc(builder.lshr(nearest, _WORDS([16] * LANES)), _HALVES)
    builder.store(lanes, _place(context, builder, kind, array, cgutils.intp_t(0)), align=2)


def _in_each_lane(builder: Any, value: Any) -> Any:
    one = builder.insert_element(_FLOATS(ir.Undefined), value, cgutils.int32_t(0))
    return builder.shuffle_vector(one, one, _WORDS(None))


#: ``load(total, x, first)`` is ``total[:] = x[first : first + LANES]``.
load: Any = intrinsic(_load)
#: ``mix(total, a, b, x, first)`` is ``total[:] = a * total + b * x[first : first + LANES]``.
mix: Any = intrinsic(_mix)
#: ``store(total, x)`` is ``x[:LANES] = total``.
store: Any = intrinsic(_store)
