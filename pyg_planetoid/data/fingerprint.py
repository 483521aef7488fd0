"""Tells whether tensors have changed since something was built from them."""

import re
from collections.abc import Iterable
from numbers import Real
from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.typing import SparseTensor
from xxhash import xxh3_128

_BLOCK = 2**24  # values that leave a GPU at a time
_ADDRESS = re.compile(" at 0x[0-9a-f]+")  # in the repr of a function


class Fingerprint:
    """Equal to another one only if both were taken of the same values.

    Args:
        values: Tensors of any layout, and plain values.
        by_content: Whether to read CPU tensors, which recognises a copy and also sees a write
            through NumPy or ``.data``. Otherwise a tensor is known by its identity and by torch's
            count of in-place writes, which takes no time and does not wait for a GPU.
    """

    def __init__(self, *values: Any, by_content: bool) -> None:
        self._held: list[Tensor] = []  # so that no other tensor takes their ids
        self._by_content = by_content
        self._marks = [self._mark(value) for value in values]

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Fingerprint) and self._marks == other._marks

    def _mark(self, value: Any) -> Any:
        if isinstance(value, SparseTensor):
            return value.sparse_sizes(), *map(self._mark, value.coo())
        if not isinstance(value, Tensor):
            return value if value is None or isinstance(value, Real | str) else object()
        if not (self._by_content and value.is_cpu) and not value.is_inference():
            self._held.append(value)
            return id(value), value._version
        return value.device, digest(value)


def digest(*values: Any) -> str:
    """A hash of what tensors of any layout, arrays and plain values hold, on any machine."""
    state = xxh3_128()
    for part in (part for value in values for part in tensors_of(value)):
        if not isinstance(part, Tensor):
            state.update(_ADDRESS.sub("", repr(part)).encode())
            continue
        state.update(f"{part.dtype}{list(part.shape)}".encode())
        for block in part.detach().reshape(-1).split(_BLOCK):
            block = block.cpu().contiguous()
            state.update(block.as_strided(block.shape, (1,)).view(torch.uint8).numpy().data)
    return state.hexdigest()


def tensors_of(value: Any) -> Iterable[Any]:
    """The strided tensors that hold a tensor of any layout, after its shape if it is sparse."""
    if isinstance(value, SparseTensor):
        return value.sparse_sizes(), *value.coo()
    if isinstance(value, np.ndarray):
        return [value.tolist()]
    if not isinstance(value, Tensor) or value.layout == torch.strided:
        return [value.as_tensor() if hasattr(value, "as_tensor") else value]
    if value.layout == torch.sparse_csr:
        return value.shape, value.crow_indices(), value.col_indices(), value.values()
    coo = value.detach().to_sparse_coo()
    return value.shape, coo._indices(), coo._values()
