"""Choosing among the settings of one method, by log-loss on labels that it has not seen."""

import torch
from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.nn.linear import ABSENT, cross_entropy
from pyg_planetoid.selection.folds import ENOUGH, deal_folds

Trials = list[tuple[Labels, Labels]]

# A prediction is sharpened by one of these factors, and then mixed with the class shares.
_FACTORS = tuple(2 ** (power / 2) for power in range(-4, 15))
_DOUBTS = (0.003, 0.03, 0.1, 0.2, 0.35, 0.5, 0.7, 1.0)
_FLOOR = 1e-3
_MAX_CELLS = 2**16  # labels times classes


def trials_of(train: Labels, val: Labels | None) -> Trials:
    """Pairs of labels to learn from and labels to be judged by. They are the same in every call.

    Without validation labels these are folds; with one label a class there are none.
    """
    if val is not None:
        return [(train, val)]
    trials: Trials = []
    for fold in deal_folds(train, generator=torch.Generator().manual_seed(0)):
        if sum(len(held_out) for _, held_out in trials) < ENOUGH:
            trials.append((train[~torch.isin(train.index, fold.index)], fold))
    return trials


def judged_classes(trials: Trials) -> Tensor:
    """The ``y`` of all held-out labels, one trial after another."""
    return torch.cat([held_out.y for _, held_out in trials])


def log_likelihood(logits: Tensor, y: Tensor) -> Tensor:
    """Minus the log-loss, over the labels of classes that the logits do not rule out."""
    if y.dim() == 2:
        possible = logits.amax(dim=0) > ABSENT / 2
        return -cross_entropy(logits[:, possible].double(), y[:, possible].double(), True)
    possible = torch.isin(y, (logits.amax(dim=0) > ABSENT / 2).nonzero())
    return -cross_entropy(logits[possible].double(), y[possible], False).nan_to_num(0.0)


def separation(logits: Tensor, y: Tensor) -> Tensor:
    """Minus the :func:`tempered_log_loss` of logits."""
    probabilities = logits.sigmoid() if y.dim() == 2 else logits.softmax(dim=1)
    return torch.tensor(-tempered_log_loss(probabilities, y))


def tempered_log_loss(probabilities: Tensor, y: Tensor) -> float:
    """The log-loss of ``[L, C]`` probabilities after the calibration that suits them best.

    It judges how well they tell the classes apart, a rare one too, and not how sure they are.
    """
    step = 1 + probabilities.numel() // _MAX_CELLS
    found, y = probabilities[::step].float().cpu(), y[::step].cpu()
    if y.dim() == 2:  # each class against its absence
        found, answers = (torch.stack([1 - part, part]).float() for part in (found, y))
    else:
        found, answers = found.t(), (y == torch.arange(found.size(1))[:, None]).float()
    shares = F.normalize(answers.sum(dim=1, keepdim=True) + 0.5, p=1, dim=0)
    logs, base = (found + _FLOOR * shares).log(), shares.log()

    # A prediction that says nothing is either even, or else the class shares.
    centres, usual = torch.stack([torch.zeros_like(base), base]), (shares * answers).sum(dim=0)
    losses, doubts = [], found.new_tensor(_DOUBTS)[:, None, None, None]
    for factors in found.new_tensor(_FACTORS).split(max(_MAX_CELLS // (2 * logs.numel()), 1)):
        tempered = centres + factors.view(-1, *[1] * centres.dim()) * (logs - centres)
        right = (tempered.softmax(dim=2) * answers).sum(dim=2).flatten(2)
        losses.append(
            -right.lerp(usual.flatten(), doubts)
            .clamp_(min=1e-12)
            .log_()
            .sum(-1, dtype=torch.float64)
            .max()
        )
    return float(min(losses) / len(y))
