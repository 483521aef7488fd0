"""Makes probabilities match how often they come true, by one factor on the logits and offsets."""

import math

import torch
from torch import Tensor

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.nn.linear import fit_linear


def confidence_scale(logits: Tensor, marks: Tensor) -> float:
    """The factor on ``logits`` that makes their mean confidence the accuracy of ``marks``."""
    accuracy = (float(marks.sum()) + 1) / (len(marks) + 2)  # never quite certain
    low, high = 1 / 16, 64.0
    for _ in range(12):
        middle = math.sqrt(low * high)
        too_sure = (logits * middle).softmax(dim=1).amax(dim=1).mean() > accuracy
        low, high = (low, middle) if too_sure else (middle, high)
    return math.sqrt(low * high)


def sigmoid_scale(logits: Tensor, held_out: Labels, train: Labels) -> tuple[float, Tensor]:
    """Platt scaling for multi-label ``logits`` of ``held_out``: the factor and ``[C]`` offsets.

    Smoothing pulls each class towards its overall share, so the offsets may lean on that share.
    """
    base = ((train.y.sum(dim=0) + 0.5) / (len(train) + 1)).logit()
    x = torch.stack([logits - base, base.expand_as(logits)], dim=2).flatten(0, 1)
    cells = Labels(torch.arange(len(x), device=x.device), held_out.y.reshape(-1, 1))
    weight, bias = fit_linear(x, cells, 1, l2=0.01)
    scale, lean = weight[:, 0].tolist()
    if scale <= 0:  # the held-out labels show no sign that the model has learnt anything
        return 1.0, torch.zeros_like(base)
    return scale, (lean - scale) * base + bias
