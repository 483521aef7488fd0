"""Scores of predictions. Each is a tensor, so that computing one never waits for a GPU."""

import torch
from torch import Tensor


def score(scores: Tensor, y: Tensor) -> Tensor:
    """Accuracy of ``[L, C]`` logits or probabilities against ``y``.

    For multi-label ``y`` it is micro-F1 when each node is given as many classes as it has, the
    protocol of the DeepWalk paper.
    """
    return node_scores(scores, y).mean()


def node_scores(scores: Tensor, y: Tensor) -> Tensor:
    """Each node's part in :func:`score`, which is their mean."""
    if y.dim() == 1:
        return (scores.argmax(dim=1) == y).float()
    ranked = y.gather(1, scores.argsort(dim=1, descending=True, stable=True))
    counts = y.sum(dim=1, dtype=torch.float32)
    given = torch.arange(y.size(1), device=y.device) < counts[:, None]
    return (ranked * given).sum(dim=1) / counts.mean().clamp(min=1e-9)


def calibration_error(probabilities: Tensor, y: Tensor, num_bins: int = 15) -> Tensor:
    """Expected calibration error: the mean gap between confidence and accuracy, by bins."""
    confidence, predicted = probabilities.max(dim=1)
    bins = (confidence * num_bins).long().clamp(max=num_bins - 1)
    gap = confidence - (predicted == y).to(confidence.dtype)
    return gap.new_zeros(num_bins).index_add_(0, bins, gap).abs().sum() / y.numel()
