"""Launches Triton kernels."""

import atexit
import os
import shutil
import tempfile
from functools import cache
from pathlib import Path
from typing import Any

import torch
from torch import Tensor

_OLDEST_CARD = (7, 0)


def launch(kernel: Any, count: int, *args: Any, block: int, num_warps: int, **options: Any) -> None:
    """Calls ``kernel(count, *args, BLOCK=block)`` with one program for every ``block`` items.

    It runs on the current stream of the device of the first argument, which must be a tensor.
    """
    if count == 0:
        return
    first: Tensor = args[0]
    if first.is_cuda:
        check_triton(first.device)
    # Triton launches on the current device, whichever one holds the tensors.
    with torch.cuda.device(first.get_device()):
        grid = ((count + block - 1) // block,)
        kernel[grid](count, *args, BLOCK=block, num_warps=num_warps, **options)


@cache
def check_triton(device: torch.device) -> None:
    """Says what is missing if Triton cannot compile for ``device``."""
    from triton.runtime import driver

    if (capability := torch.cuda.get_device_capability(device)) < _OLDEST_CARD:
        raise ValueError(
            f"the CUDA kernels need a card of compute capability 7.0 or later, but {device} has "
            f"{capability[0]}.{capability[1]}; keep the data and the model on the CPU"
        )
    _find_cache_folder()
    try:
        driver.active.get_current_device()  # On first use this builds a module in C.
    except Exception as error:
        raise ValueError(
            "Triton cannot start. It needs a C compiler and Python's headers (on Debian: apt "
            f"install gcc python3-dev); or keep the data and the model on the CPU. Cause: {error}"
        ) from error


def _find_cache_folder() -> None:
    """Triton must write what it compiles, by default to the home folder."""
    if not {"TRITON_CACHE_DIR", "TRITON_HOME"} & set(os.environ):
        home = Path(os.path.expanduser("~"))
        if not any(os.access(folder, os.W_OK) for folder in (home, home / ".triton")):
            folder = os.environ["TRITON_CACHE_DIR"] = tempfile.mkdtemp(prefix="triton-")
            atexit.register(shutil.rmtree, folder, ignore_errors=True)
