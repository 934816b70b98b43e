"""`astype`, in terms of the conversions that C does as irc defines them."""

from __future__ import annotations

import numpy as np

from irc.dialects import loop
from irc.dialects.constant import constant_like
from irc.dialects.elementwise import astype, bitcast
from irc.dialects.functions import equal, isnan, larger, not_equal, smaller, where
from irc.ir import Value
from irc.ir.types import ScalarType, VectorType, bf16, f16, f32, f64, i1, i16, i32, ui16, ui32
from irc.target import Target


def expand_conversion(x: Value, to: ScalarType, target: Target) -> Value | None:
    """None where a C cast will do. In here, converting float to integer means that cast."""
    source = x.element
    if source is to:
        return x
    if source.is_half:
        return astype(_widen_bf16(x) if source is bf16 else _widen_f16(x), to)
    if to.is_half:
        if (source, to) == (f64, f16):
            x = _round_to_odd(x)
        rounded = (_round_bf16 if to is bf16 else _round_f16)(astype(x, f32))
        return bitcast(astype(rounded, ui16), to)
    if to is i1:
        return not_equal(x, 0)
    if source is i1:
        return where(x, constant_like(1, x.type.with_element(to)), 0)
    if source.bits < 32 <= to.bits and isinstance(x.type, VectorType):
        if target.has_neon:
            wider = i16 if source.bits == 8 else i32
            return None if wider is to else astype(astype(x, wider), to)
        # GCC makes one instruction of this, and twenty of converting the whole vector.
        lanes = (loop.Extract.emit(x, lane=lane) for lane in range(x.type.lanes))
        return astype(loop.Vector.emit(*(astype(lane, i32) for lane in lanes)), to)
    if source.is_integer and to.bits == 8 and source.bits > 16 and isinstance(x.type, VectorType):
        # In one step, GCC would go lane by lane. For eight words the prelude has a shuffle.
        return None if (source.bits, x.type.lanes) == (32, 8) else astype(astype(x, ui16), to)
    if source.is_float and to.is_integer and to.bits < 32:
        low, high = to.limits
        inside = smaller(larger(where(isnan(x), 0, x), low), high)
        return astype(astype(inside, i32), to)
    return _saturate(x, to) if source.is_float and to.is_integer else None


def _saturate(x: Value, to: ScalarType) -> Value:
    low, high = to.limits
    # One past the highest is a power of two, and so exact as a float.
    is_inside = (x > float(low)) & (x < float(high + 1))
    inside = astype(where(is_inside, x, 0), to)
    return where(x >= float(high + 1), high, where(x <= float(low), low, inside))


def _round_to_odd(x: Value) -> Value:
    """In f32, with the last bit set if anything was lost. A second rounding is then right."""
    near = astype(x, f32)
    bits, back = bitcast(near, ui32), astype(near, f64)
    truncated = where(abs(back) > abs(x), bits - 1, bits)
    return bitcast(where(equal(back, x), bits, truncated | 1), f32)


def _widen_bf16(x: Value) -> Value:
    return bitcast(astype(bitcast(x, ui16), ui32) << 16, f32)


def _round_bf16(x: Value) -> Value:
    bits = bitcast(x, ui32)
    return where(isnan(x), (bits >> 16) | 0x40, (bits + 0x7FFF + ((bits >> 16) & 1)) >> 16)


def _widen_f16(x: Value) -> Value:
    half = astype(bitcast(x, ui16), ui32)
    shifted = (half & 0x7FFF) << 13
    # The product rebases the exponent, and normalises what was subnormal.
    finite = bitcast(bitcast(shifted, f32) * 2.0**112, ui32)
    magnitude = where(equal(half & 0x7C00, 0x7C00), shifted | 0x7F800000, finite)
    return bitcast(magnitude | ((half & 0x8000) << 16), f32)


def _round_f16(x: Value) -> Value:
    size = abs(x)
    bits = bitcast(size, ui32)
    normal = (bits - (112 << 23) + 0xFFF + ((bits >> 13) & 1)) >> 13
    # Beside one half, a float's last bit is worth what a subnormal's is.
    subnormal = bitcast(size + 0.5, ui32) - int(np.float32(0.5).view(np.uint32))
    finite = where(size < 2.0**-14, subnormal, normal)
    magnitude = where(isnan(x), 0x7E00, where(size < 2.0**16, finite, 0x7C00))
    return magnitude | ((bitcast(x, ui32) >> 16) & 0x8000)
