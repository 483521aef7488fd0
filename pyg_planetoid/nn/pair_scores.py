"""The scores of pairs of embeddings."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch.autograd.forward_ad import unpack_dual

from pyg_planetoid.data.edges import check_node_ids
from pyg_planetoid.kernels import kernel


def pair_scores(z: Tensor, w: Tensor, i: Tensor, c: Tensor) -> Tensor:
    """``[P]``: the product of row ``i`` of ``z`` with row ``c`` of ``w``, which has the same shape.

    In float32 on the CPU it gathers no ``[P, D]`` rows, neither forward nor backward.
    """
    if not (_suits_kernel(z) and _suits_kernel(w)):
        return (z.index_select(0, i) * w.index_select(0, c)).sum(dim=1)
    for rows in (i, c):
        check_node_ids("pair_index", rows, len(z))
    i, c = (rows.long().contiguous() for rows in (i, c))
    return _Scores.apply(z.contiguous(), None if w is z else w.contiguous(), i, c)


def _suits_kernel(z: Tensor) -> bool:
    """Whether ``z`` is float32 in the CPU's memory, and no tracer or transform follows it."""
    is_traced = torch.compiler.is_compiling() or torch._C._are_functorch_transforms_active()
    if is_traced or torch.jit.is_tracing() or torch._C._functorch.is_legacy_batchedtensor(z):
        return False
    is_plain = type(z) in (Tensor, torch.nn.Parameter) and z.layout == torch.strided
    return is_plain and z.is_cpu and z.dtype == torch.float32 and unpack_dual(z).tangent is None


class _Scores(torch.autograd.Function):
    """``w`` is ``None`` where it is ``z``, so that both sides add to one gradient."""

    @staticmethod
    def forward(ctx: Any, z: Tensor, w: Tensor | None, i: Tensor, c: Tensor) -> Tensor:
        ctx.save_for_backward(z, w, i, c)
        return kernel("dots", z.device).dots(z, i, z if w is None else w, c)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        z, w, i, c = ctx.saved_tensors
        to_z = to_w = None
        if ctx.needs_input_grad[0]:
            to_z = _add_rows(None, i, grad, z if w is None else w, c)
        if w is None:
            to_z = _add_rows(to_z, c, grad, z, i)
        elif ctx.needs_input_grad[1]:
            to_w = _add_rows(None, c, grad, z, i)
        return to_z, to_w, None, None


def _add_rows(out: Tensor | None, i: Tensor, grad: Tensor, w: Tensor, c: Tensor) -> Tensor:
    if out is None:  # NumPy's zeros cost nothing until they are written.
        out = torch.from_numpy(np.zeros(w.shape, np.float32))
    if torch.is_grad_enabled() or not _suits_kernel(grad):  # as for a second derivative
        return out.index_add(0, i, grad[:, None] * w[c])
    kernel("dots", w.device).add_rows(out, i, grad.contiguous(), w, c)
    return out
