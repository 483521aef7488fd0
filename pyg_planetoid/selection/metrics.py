"""Logits, probabilities and their losses. Each result is a tensor, so no GPU is waited for."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.selection.scores import micro_f1

# Along a last dimension shorter than this, torch's softmax is several times slower than across.
_SHORT = 16
_ABSENT = -1000.0


def to_probabilities(logits: Tensor, multi_label: bool) -> Tensor:
    """A softmax along the last dimension, or a sigmoid for multi-label data."""
    if multi_label:
        return logits.sigmoid()
    if logits.size(-1) >= _SHORT:
        return logits.softmax(dim=-1)
    return logits.movedim(-1, 0).softmax(dim=0).movedim(0, -1).contiguous()


def to_logits(probabilities: Tensor, multi_label: bool, floor: float = 1e-6) -> Tensor:
    """Undoes :func:`to_probabilities`, with ``floor`` added to every probability."""
    logits = (probabilities + floor).log_()
    return logits.sub_((1 + floor - probabilities.clamp(max=1)).log_()) if multi_label else logits


def with_absent_classes(logits: Tensor, classes: Tensor, out_channels: int) -> Tensor:
    """Logits for all classes, from those of ``classes``. The others get a probability of 0."""
    everywhere = logits.new_full((*logits.shape[:-1], out_channels), _ABSENT)
    return everywhere.index_copy_(-1, classes, logits)


def cross_entropies(logits: Tensor, targets: Tensor, multi_label: bool) -> Tensor:
    """The log-loss of each row of logits against probabilities of the same shape."""
    if multi_label:
        return F.binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(dim=-1)
    if logits.size(-1) >= _SHORT:
        return -(logits.log_softmax(dim=-1) * targets).sum(dim=-1)
    return -(logits.movedim(-1, 0).log_softmax(dim=0) * targets.movedim(-1, 0)).sum(dim=0)


def log_loss(probabilities: Tensor, y: Tensor) -> Tensor:
    """The mean log-loss of ``[L, C]`` probabilities against classes, or rows of 0 and 1."""
    multi_label = y.dim() == 2
    targets = y if multi_label else F.one_hot(y, probabilities.size(1))
    logits = to_logits(probabilities, multi_label)
    return cross_entropies(logits, targets.to(logits), multi_label).mean()


def score(scores: Tensor, y: Tensor) -> Tensor:
    """Accuracy of ``[L, C]`` logits or probabilities against ``y``.

    For multi-label ``y`` it is micro-F1 when each node is given as many classes as it has, the
    protocol of the DeepWalk paper.
    """
    if y.dim() == 1:
        return (scores.argmax(dim=1) == y).float().mean()
    ranked = y.gather(1, scores.argsort(dim=1, descending=True, stable=True)).float()
    return micro_f1(torch.arange(y.size(1), device=y.device) < y.sum(dim=1)[:, None], ranked)


def calibration_error(probabilities: Tensor, y: Tensor, num_bins: int = 15) -> Tensor:
    """Expected calibration error: the mean gap between confidence and accuracy, by bins."""
    confidence, predicted = probabilities.max(dim=1)
    bins = (confidence * num_bins).long().clamp(max=num_bins - 1)
    gap = confidence - (predicted == y).to(confidence.dtype)
    return gap.new_zeros(num_bins).index_add_(0, bins, gap).abs().sum() / y.numel()
