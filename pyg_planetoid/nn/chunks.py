"""Runs a model over many nodes in bounded memory."""

import math
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.streamed_features import StreamedFeatures
from pyg_planetoid.kernels.cpu.memory import large_empty
from pyg_planetoid.runtime.ranks import Ranks

_ROWS, _VALUES = 8192, 2**19  # for each thread
_GPU = 16  # the threads that a GPU counts for, and the most that count
_ENCODER_ROWS = 512  # a user's encoder may need much memory for a row


def chunk_size(x: Tensor) -> int:
    """How many rows of ``x`` stay in the cache, and yet give work to every thread."""
    return max(_VALUES * _threads(x) // max(math.prod(x.shape[1:]), 1), 1)


def chunk_rows(nodes: Tensor, *inputs: Any) -> int:
    """The same for a model on ``inputs``. Features that are read in chunks may be very wide."""
    return _ROWS * (1 if any(isinstance(x, StreamedFeatures) for x in inputs) else _threads(nodes))


@torch.no_grad()
def in_chunks(
    model: torch.nn.Module,
    rows_to: Callable[[Tensor], Tensor],
    rows: Tensor,
    ranks: Ranks | None = None,
    out: Tensor | None = None,
    size: int | None = None,
) -> Tensor:
    """``rows_to(rows)`` with ``model`` in eval mode, computed ``size`` rows at a time.

    The result is on the device of ``rows``, or in ``out``. ``ranks`` share the chunks.
    """
    size = (size or _ROWS) if getattr(model, "encoder", None) is None else _ENCODER_ROWS
    ranks = ranks or Ranks()
    with evaluating(model):
        if out is None and len(rows) <= size:
            return rows_to(rows).to(rows.device)
        if out is None:
            like = rows_to(rows[:1])
            out = large_empty((len(rows), *like.shape[1:]), like.dtype, rows.device)
        for share in ranks.shares(len(rows)):
            for chunk, part in zip(rows[share].split(size), out[share].split(size), strict=True):
                if len(chunk):
                    part.copy_(rows_to(chunk))
        return ranks.complete(out)


def _threads(x: Tensor) -> int:
    return min(torch.get_num_threads(), _GPU) if x.is_cpu else _GPU


@contextmanager
def evaluating(model: torch.nn.Module) -> Iterator[None]:
    """Within this ``model`` is in eval mode."""
    training = [module for module in model.modules() if module.training]
    if training:
        model.eval()
    try:
        yield
    finally:
        if training:
            model.train()
            for module in set(model.modules()).difference(training):
                module.training = False
