"""Counter-based random numbers: SplitMix64's finaliser over a seed, a stream and a counter.

There is no state, so a draw is the same whichever thread or device makes it. Random bits are
uint64; Numba turns arithmetic between those and signed integers into floats, so pass them through
:func:`below` or :func:`unit`.
"""

from typing import Any

from llvmlite import ir
from numba import int64, uint64
from numba.extending import intrinsic

from pyg_planetoid.kernels.cpu.threads import inline_function

_GOLDEN = 0x9E3779B97F4A7C15


@inline_function
def draw(stream: Any, counter: Any) -> Any:
    """The 64 random bits at position ``counter`` of ``stream``."""
    bits = uint64(stream) + (uint64(counter) + uint64(1)) * uint64(_GOLDEN)
    bits = (bits ^ (bits >> uint64(30))) * uint64(0xBF58476D1CE4E5B9)
    bits = (bits ^ (bits >> uint64(27))) * uint64(0x94D049BB133111EB)
    return bits ^ (bits >> uint64(31))


@inline_function
def stream_of(seed: Any, index: Any) -> Any:
    """Stream number ``index`` of ``seed``."""
    return draw(draw(seed, 0), index)


@inline_function
def below(bits: Any, bound: Any) -> Any:
    """An int64 in ``[0, bound)``, for a bound under 2**32: the top of ``bits * bound``."""
    return _multiply_high(uint64(bits), uint64(bound))  # type: ignore[call-arg]


@inline_function
def unit(bits: Any) -> Any:
    """A float64 in ``[0, 1)``."""
    return int64(bits >> uint64(11)) * 2.0**-53


@intrinsic
def _multiply_high(_: Any, left: Any, right: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        wide = ir.IntType(128)
        product = builder.mul(*(builder.zext(value, wide) for value in values))
        return builder.trunc(builder.lshr(product, wide(64)), values[0].type)

    return int64(left, right), generate
