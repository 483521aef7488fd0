"""Launches Triton kernels."""

from typing import Any

import torch
from torch import Tensor


def launch(kernel: Any, count: int, *args: Any, block: int, num_warps: int, **options: Any) -> None:
    """Calls ``kernel(count, *args, BLOCK=block)`` with one program for every ``block`` items.

    It runs on the current stream of the device of the first argument, which must be a tensor.
    """
    if count == 0:
        return
    first: Tensor = args[0]
    # Triton launches on the current device, whichever one holds the tensors.
    with torch.cuda.device(first.get_device()):
        grid = ((count + block - 1) // block,)
        kernel[grid](count, *args, BLOCK=block, num_warps=num_warps, **options)
