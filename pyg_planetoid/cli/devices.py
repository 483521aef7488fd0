"""The device that a command's options name."""

import copy
import os
from typing import Any

import torch


def open_device(name: str) -> torch.device:
    if name == "cuda" and torch.distributed.is_torchelastic_launched():
        name = f"cuda:{os.environ['LOCAL_RANK']}"
    try:
        torch.zeros(1, device=name).item()
    except (RuntimeError, AssertionError, ImportError) as error:
        raise ValueError(f"--device {name} cannot be used: {str(error).splitlines()[0]}") from None
    return torch.device(name)


def tensors_on(data: Any, device: torch.device) -> Any:
    """A copy with its tensors on ``device``; ``Data.to`` would visit each of the names."""
    data = copy.copy(data)
    for store in data.stores:
        store.update({k: v.to(device) for k, v in store.items() if isinstance(v, torch.Tensor)})
    return data
