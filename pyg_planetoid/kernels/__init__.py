"""The compiled kernels: Numba in ``cpu``, Triton in ``cuda``.

Both back ends have the same file names, and the same functions from tensors to tensors, except
where a GPU is as well served by torch's operators. Kernels check nothing: their callers do.
"""

from functools import cache
from importlib import import_module
from typing import Any

import torch


def kernel(name: str, device: torch.device) -> Any:
    """Returns the module ``name`` of the back end for ``device``, imported on first use."""
    return _load("cuda" if device.type == "cuda" else "cpu", name)


def kernel_device(device: torch.device) -> torch.device:
    """Where the kernels for ``device`` run: on it, or on the CPU if it has no back end."""
    return device if device.type == "cuda" else torch.device("cpu")


@cache
def _load(backend: str, name: str) -> Any:
    try:
        return import_module(f"{__name__}.{backend}.{name}")
    except ModuleNotFoundError as error:
        if (error.name or "").partition(".")[0] != "triton":
            raise
        raise ValueError(
            "CUDA tensors need Triton, which is not installed: pip install triton (on Windows, "
            "triton-windows), or keep the data and the model on the CPU"
        ) from error
