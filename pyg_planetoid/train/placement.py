"""Where a fit runs: all of it on one device, or only its layers."""

import copy
from importlib.util import find_spec
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module
from torch_geometric.typing import SparseTensor

from pyg_planetoid.data.fingerprint import tensors_of
from pyg_planetoid.data.memory import total_memory
from pyg_planetoid.data.task import Task, bytes_of

#: The share of a device's memory that a fit may be expected to need, and still move there whole.
SHARE = 1 / 3
# Upper bounds in bytes: copies of the graph's and the model's tensors, and the recipe's own arrays.
_GRAPHS, _MODELS, _PER_NODE, _PER_SCORE, _PER_FEATURE = 8, 4, 1024, 300, 1536


def layers_device(device: torch.device | str | None, task: Task, may_differ: bool) -> torch.device:
    device = task.device if device is None else torch.empty(0, device=device).device
    if device != task.device and not (may_differ and task.device.type == "cpu"):
        raise ValueError(
            f"'device' is {device}, but 'data' is on {task.device}. Only the default recipe of "
            "the Planetoid models trains away from its data, and only from the CPU; use data.to()"
        )
    return device


def has_kernels(device: torch.device) -> bool:
    return device.type == "cuda" and find_spec("triton") is not None


def has_room(device: torch.device, data: Any, model: Module, task: Task) -> bool:
    """Whether the whole fit takes a small part of ``device``, where no step waits for the host."""
    if not has_kernels(device):
        return False
    values = [value for store in data.stores for value in store.values() if _is_tensor(value)]
    graph = sum(part.nbytes for v in values for part in tensors_of(v) if isinstance(part, Tensor))
    size = _GRAPHS * graph + _MODELS * sum(map(bytes_of, model.parameters()))
    size += task.num_nodes * (_PER_NODE + _PER_SCORE * (task.num_classes + 1))
    size += _PER_FEATURE * sum(nodes.width for nodes in task.node_types)
    return size <= SHARE * total_memory(device)


def tensors_on(data: Any, device: torch.device) -> Any:
    """A copy with its tensors on ``device``; ``Data.to`` would visit each of the names."""
    data = copy.copy(data)
    for store in data.stores:
        store.update({key: value.to(device) for key, value in store.items() if _is_tensor(value)})
    return data


def _is_tensor(value: Any) -> bool:
    return isinstance(value, Tensor | SparseTensor)
