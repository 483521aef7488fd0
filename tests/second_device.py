"""A second device for machines with no GPU: "meta" tensors whose values lie in CPU memory.

As on CUDA, an operator refuses tensors from two devices, unless it copies or indexes.
"""

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves, tree_map

DEVICE = torch.device("meta")
aten = torch.ops.aten


class SecondDevice(TorchDispatchMode):
    """Within this the device exists. ``shapes`` are those of all tensors that were ever on it."""

    def __init__(self):
        super().__init__()
        self._values, self._stand_ins, self.shapes = {}, {}, set()

    def __torch_dispatch__(self, operator, types, args=(), kwargs=None):
        kwargs = dict(kwargs or {})
        tensors = [leaf for leaf in tree_leaves((args, kwargs)) if isinstance(leaf, torch.Tensor)]
        target = kwargs.get("device")
        if target != DEVICE and not any(tensor.is_meta for tensor in tensors):
            return operator(*args, **kwargs)
        mixed = any(tensor.is_cpu and tensor.dim() for tensor in tensors)
        indexes = operator is aten.index.Tensor and args[0].is_meta
        if mixed and not indexes and operator not in (aten.copy_.default, aten._to_copy.default):
            raise RuntimeError(f"{operator} got tensors on two devices")

        if target == DEVICE:
            kwargs["device"] = torch.device("cpu")
        out = operator(*tree_map(self._real, args), **tree_map(self._real, kwargs))
        if operator._schema.is_mutable and out is not None:
            return kwargs.get("out", args[0])
        return out if target not in (None, DEVICE) else tree_map(self._stand_in, out)

    def _real(self, tensor):
        if not isinstance(tensor, torch.Tensor) or not tensor.is_meta:
            return tensor
        values = self._values[tensor.untyped_storage()._cdata]
        return _view(values, tensor)

    def _stand_in(self, tensor):
        if not isinstance(tensor, torch.Tensor):
            return tensor
        values = tensor.untyped_storage()
        if values._cdata not in self._stand_ins:
            storage = torch.UntypedStorage(values.nbytes(), device=DEVICE)
            self._stand_ins[values._cdata], self._values[storage._cdata] = storage, values
        self.shapes.add(tuple(tensor.shape))
        return _view(self._stand_ins[values._cdata], tensor)


def _view(storage, like):
    view = torch.empty(0, dtype=like.dtype, device=storage.device)
    return view.set_(storage, like.storage_offset(), like.shape, like.stride())
