"""Counter-based random numbers, equal to those of ``kernels.cpu.rng``. Random bits are uint64."""

import triton
import triton.language as tl


@triton.jit
def draw(stream: tl.tensor, counter: tl.tensor) -> tl.tensor:
    """The 64 random bits at position ``counter`` of ``stream``."""
    bits = tl.cast(stream, tl.uint64) + (tl.cast(counter, tl.uint64) + 1) * 0x9E3779B97F4A7C15
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EB
    return bits ^ (bits >> 31)


@triton.jit
def stream_of(seed: tl.tensor, index: tl.tensor) -> tl.tensor:
    """Stream number ``index`` of ``seed``."""
    return draw(draw(seed, 0), index)


@triton.jit
def below(bits: tl.tensor, bound: tl.tensor) -> tl.tensor:
    """An int64 in ``[0, bound)``, for a bound under 2**32: the top of ``bits * bound``."""
    wide = tl.cast(bound, tl.uint32).to(tl.uint64)
    low = bits.to(tl.uint32).to(tl.uint64) * wide
    return (((bits >> 32) * wide + (low >> 32)) >> 32).to(tl.int64)


@triton.jit
def unit(bits: tl.tensor) -> tl.tensor:
    """A float64 in ``[0, 1)``."""
    return (bits >> 11).to(tl.int64).to(tl.float64) * 2.0**-53
