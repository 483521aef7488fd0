"""Runs a model over many nodes in bounded memory."""

from collections.abc import Callable

import torch
from torch import Tensor

from pyg_planetoid.runtime.ranks import Ranks

_ROWS = 8192
_ENCODER_ROWS = 512  # a user's encoder may need much memory for a row


@torch.no_grad()
def in_chunks(
    model: torch.nn.Module,
    rows_to: Callable[[Tensor], Tensor],
    rows: Tensor,
    ranks: Ranks | None = None,
    out: Tensor | None = None,
) -> Tensor:
    """``rows_to(rows)`` with ``model`` in eval mode, computed a chunk of rows at a time.

    The result is on the device of ``rows``, or in ``out``. ``ranks`` share the chunks.
    """
    size = _ROWS if getattr(model, "encoder", None) is None else _ENCODER_ROWS
    was_training = model.training
    model.eval()
    if out is None:
        first = rows_to(rows if len(rows) <= size else rows[:1]).to(rows.device)
        if len(rows) <= size:
            model.train(was_training)
            return first
        out = first.new_empty(len(rows), *first.shape[1:])
    ranks = ranks or Ranks()
    for share in ranks.shares(len(rows)):
        for chunk, part in zip(rows[share].split(size), out[share].split(size), strict=True):
            if len(chunk):
                part.copy_(rows_to(chunk))
    model.train(was_training)
    return ranks.complete(out)
