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
    ranks, was_training = ranks or Ranks(), model.training
    model.eval()
    try:
        if out is None and len(rows) <= size:
            return rows_to(rows).to(rows.device)
        if out is None:
            like = rows_to(rows[:1])
            out = like.new_empty(len(rows), *like.shape[1:], device=rows.device)
        for share in ranks.shares(len(rows)):
            for chunk, part in zip(rows[share].split(size), out[share].split(size), strict=True):
                if len(chunk):
                    part.copy_(rows_to(chunk))
        return ranks.complete(out)
    finally:
        model.train(was_training)
