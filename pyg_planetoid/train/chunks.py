"""Runs a model over many nodes in bounded memory."""

from collections.abc import Callable

import torch
from torch import Tensor

_ROWS = 8192
_ENCODER_ROWS = 512  # a user's encoder may need much memory for a row


@torch.no_grad()
def in_chunks(model: torch.nn.Module, rows_to: Callable[[Tensor], Tensor], rows: Tensor) -> Tensor:
    """``rows_to(rows)`` with ``model`` in eval mode, computed a chunk of rows at a time."""
    size = _ROWS if getattr(model, "encoder", None) is None else _ENCODER_ROWS
    was_training = model.training
    model.eval()
    first, *others = rows.split(size)
    out = rows_to(first)
    if others:
        out = torch.cat([out, out.new_empty(len(rows) - size, *out.shape[1:])])
        for chunk, part in zip(others, out[size:].split(size), strict=True):
            part.copy_(rows_to(chunk))
    model.train(was_training)
    return out
