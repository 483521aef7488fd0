"""Ways to wait less for memory, which is where a walk spends its time."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic
from torch import Tensor

_HUGE = 2**22  # bytes from which NumPy asks for huge pages
_ALIGNMENT = 128  # bytes in the pair of cache lines that a CPU fetches together


def empty(shape: int | tuple[int, ...], dtype: type) -> Tensor:
    """An uninitialised tensor. NumPy asks for huge pages for large arrays, and torch does not."""
    return torch.from_numpy(np.empty(shape, dtype))


def large_empty(shape: Sequence[int], dtype: torch.dtype, device: torch.device) -> Tensor:
    """As :func:`empty` on any device, for rows that are read at random: they start on a cache line.

    Touching small pages for the first time costs several times as much as a pass over them.
    """
    size = math.prod(shape) * dtype.itemsize
    if device.type != "cpu" or size < _HUGE:
        return torch.empty(tuple(shape), dtype=dtype, device=device)
    spacious = np.empty(size + _ALIGNMENT, np.uint8)
    aligned = spacious[-spacious.ctypes.data % _ALIGNMENT :][:size]
    return torch.from_numpy(aligned).view(dtype).view(*shape)


def _prefetch(_: Any, array: Any, row: Any) -> Any:
    def generate(context: Any, builder: Any, signature: Any, values: Any) -> None:
        view = context.make_array(array)(context, builder, values[0])
        index = context.cast(builder, values[1], row, types.intp)
        indices = [index, *[index.type(0)] * (array.ndim - 1)]
        item = cgutils.get_item_pointer(context, builder, array, view, indices)
        address = builder.bitcast(item, cgutils.voidptr_t)
        # For reading, into every level of the data cache.
        args = [address, *(cgutils.int32_t(flag) for flag in (0, 3, 1))]
        kind = ir.FunctionType(ir.VoidType(), [arg.type for arg in args])
        builder.call(cgutils.get_or_insert_function(builder.module, kind, "llvm.prefetch.p0"), args)

    return types.none(array, row), generate


#: ``prefetch(array, row)``, in a kernel, starts to load ``array[row]``. Any row is safe.
prefetch: Any = intrinsic(_prefetch)
