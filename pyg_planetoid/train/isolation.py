"""Keeps a fit apart from the caller's settings, and the caller's model safe from a failed fit."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from copy import copy
from itertools import chain
from mmap import mmap
from tempfile import TemporaryFile

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.parameter import is_lazy

from pyg_planetoid.nn.layers import PERIOD, repeat_into

_WORTH_A_FILE = 2**28  # bytes


@contextmanager
def undone_on_failure(model: Module) -> Iterator[None]:
    """Puts back all that ``model`` knew, so that bad input or Ctrl-C costs no trained model."""
    tensors = [t for t in chain(model.parameters(), model.buffers()) if not is_lazy(t)]
    values = [(tensor.shape, _kept(tensor.detach())) for tensor in tensors]
    # A fit may also replace buffers and submodules, which a module keeps in dicts.
    attributes = {
        module: vars(module) | {key: copy(vars(module)[key]) for key in ("_buffers", "_modules")}
        for module in model.modules()
    }
    try:
        yield
    except BaseException:
        for module, kept in attributes.items():
            vars(module).update(kept)
        for tensor, (shape, value) in zip(tensors, values, strict=True):
            if value.shape != shape:
                value = repeat_into(value.new_empty(shape.numel()), value).view(shape)
            tensor.data = value.to(tensor.device, copy=True)
        raise


def _kept(tensor: Tensor) -> Tensor:
    """A copy of ``tensor``. That of a large one waits in a temporary file, if there is room.

    An untrained table repeats itself, and one period of it is enough.
    """
    if tensor.dtype == torch.float32 and tensor.layout == torch.strided and tensor.numel() > PERIOD:
        first, *others = tensor.reshape(-1).view(torch.int32).split(PERIOD)
        if all(part.equal(first[: len(part)]) for part in others):
            return first.view(tensor.dtype).clone()
    if tensor.layout == torch.strided and tensor.nbytes >= _WORTH_A_FILE:
        with suppress(OSError), TemporaryFile() as file:
            for block in tensor.reshape(-1).view(torch.uint8).split(2**26):
                file.write(block.cpu().numpy().data)
            file.flush()
            mapped = torch.frombuffer(mmap(file.fileno(), 0), dtype=tensor.dtype)
            return mapped.view(tensor.shape)
    return tensor.clone()


@contextmanager
def in_float32(model: Module, device: torch.device) -> Iterator[None]:
    """The kernels compute in float32, so a model of another type has that one meanwhile."""
    default, own = torch.get_default_dtype(), next(model.parameters(), None)
    dtype = torch.float32 if own is None else own.dtype
    torch.set_default_dtype(torch.float32)
    if dtype != torch.float32:
        model.float()
    try:
        with torch.autocast(device.type, enabled=False):
            yield
    finally:
        torch.set_default_dtype(default)
        if dtype != torch.float32:
            model.to(dtype)
