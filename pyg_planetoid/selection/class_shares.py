"""How common each class is among unlabelled nodes, which need not be as among labelled ones.

People often label equally many nodes of each class, or mostly the rare one. The mean prediction
for unlabelled nodes is the mean prediction for each class, weighted by the unknown shares (Lipton
et al. 2018). That is solved here under a prior, so that a weak model moves the shares little.
"""

from typing import NamedTuple

import torch
from torch import Tensor

#: The labels are a random sample, or were picked by class. Each case has a prior probability,
#: and a variance of the shares as a multiple of ``share * (1 - share)``.
_CASES = (0.5, 0.0), (0.25, 0.05), (0.25, 0.25)
#: The least variance of a class's probability among its own nodes, since few labels may show none.
_LEAST_VARIANCE = 0.03


class Shares(NamedTuple):
    """The ``[C]`` shares among held-out and unlabelled nodes, and the latter's covariance."""

    held_out: Tensor
    unlabelled: Tensor
    covariance: Tensor


def were_picked_by_class(answers: Tensor) -> bool:
    """Whether most classes have as many of the ``[L, C]`` labels as the commonest, or nearly."""
    counts = answers.sum(dim=0)
    return bool((counts >= 0.95 * counts.max()).float().mean() > 0.5)


def class_shares(held_out: Tensor, answers: Tensor, unlabelled: Tensor) -> Shares:
    """Estimates the shares, as float64 on the CPU.

    Args:
        held_out: ``[L, C]`` probabilities of labelled nodes, by a model that has not seen them.
        answers: Their ``[L, C]`` labels, as 0 and 1.
        unlabelled: ``[n, C]`` probabilities of unlabelled nodes.
    """
    held_out, answers, unlabelled = (t.double().cpu() for t in (held_out, answers, unlabelled))
    counts, mean = answers.sum(dim=0), unlabelled.mean(dim=0)
    known = (counts + 0.5) / (counts + 0.5).sum()
    by_class = (answers.T @ held_out + 1e-6 * torch.eye(len(known))) / (counts[:, None] + 1e-6)
    residuals, gap = held_out - answers @ by_class, mean - known @ by_class
    multinomial = known.diag() - known.outer(known)
    sampling = (unlabelled - mean).T @ (unlabelled - mean) / len(unlabelled) ** 2

    shares = known
    for _ in range(2):  # the noise in the classes' means counts by the shares themselves
        weighted = residuals * (answers @ (shares / counts.clamp(min=1)))[:, None]
        floor = _LEAST_VARIANCE * shares.square() / counts.clamp(min=1) + 1e-10
        noise = weighted.T @ weighted + sampling + floor.diag()
        odds, means, covariances = [], [], []
        for chance, variance in _CASES:
            prior = multinomial * (variance + 1 / (counts.sum() + 1))
            total = by_class.T @ prior @ by_class + noise
            gain = torch.linalg.solve(total, by_class.T @ prior).T
            surprise = gap @ torch.linalg.solve(total, gap) + total.logdet()
            odds.append(known.new_tensor(chance).log() - surprise / 2)
            means.append(known + gain @ gap)
            covariances.append(prior - gain @ by_class.T @ prior)
        chances, each = torch.stack(odds).softmax(dim=0), torch.stack(means)
        shares = chances @ each
        covariance = torch.tensordot(chances, torch.stack(covariances), 1)
        covariance += (each - shares).T * chances @ (each - shares)
        shares = _above_zero(shares, covariance.diag().clamp(min=1e-12).sqrt())
    return Shares(known, shares, covariance)


def _above_zero(mean: Tensor, deviation: Tensor) -> Tensor:
    """The means of normal distributions cut off at 0, scaled to sum to 1."""
    z = (mean / deviation).clamp(min=-5)
    cut = deviation * (z + (-z.square() / 2).exp() / (2 * torch.pi) ** 0.5 / torch.special.ndtr(z))
    return cut / cut.sum()
