"""Tells whether tensors have changed since something was built from them."""

from numbers import Real
from typing import Any

import torch
from torch import Tensor
from torch_geometric.typing import SparseTensor
from xxhash import xxh3_128_digest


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
        if value.layout != torch.strided:
            coo = value.detach().to_sparse_coo()
            return value.shape, self._digest(coo._indices()), self._digest(coo._values())
        return self._digest(value.as_tensor() if hasattr(value, "as_tensor") else value)

    @staticmethod
    def _digest(value: Tensor) -> Any:
        flat = value.detach().cpu().contiguous().view(-1)
        raw = flat.as_strided(flat.shape, (1,)).view(torch.uint8).numpy()
        return value.device, value.dtype, value.shape, xxh3_128_digest(raw.data)
