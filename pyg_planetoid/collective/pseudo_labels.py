"""The labels that iterative classification gives to nodes on its way."""

import torch
from torch import Tensor

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.propagation.collective import class_shares

#: Later rounds teach the local classifier from this many predicted labels.
NUM_PREDICTED = 4096
#: Where classes gain this share of all nodes, they are taking the graph over.
MAX_DRIFT = 0.15
_FLOOR = 1e-3  # added to the probabilities of a mix, so that neither part rules a class out


def harden(probabilities: Tensor, multi_label: bool) -> Tensor:
    """The most likely labels, as rows of 0 and 1."""
    if multi_label:
        return (probabilities > 0.5).float()
    top = probabilities.argmax(dim=1, keepdim=True)
    return torch.zeros_like(probabilities).scatter_(1, top, 1.0)


def mixed(local: Tensor, spread: Tensor, mix: float, labels: Labels) -> Tensor:
    """The geometric mean of two predictions, in which ``spread`` has the weight ``mix``."""

    def mean(first: Tensor, second: Tensor) -> Tensor:
        return (first + _FLOOR).pow_(1 - mix) * (second + _FLOOR).pow_(mix)

    odds = mean(local, spread)
    if labels.multi_label:
        return odds / (odds + mean(1 - local, 1 - spread))
    odds *= class_shares(labels, odds.size(1)) > 0
    return odds / odds.sum(dim=1, keepdim=True)


def predicted_labels(probabilities: Tensor, labels: Labels) -> Labels:
    """The known labels, and those predicted for a sample of the nodes.

    The predictions are first scaled toward the labels' class shares, or each round would add to
    the lead of one class.
    """
    sample = torch.randperm(len(probabilities), generator=torch.Generator().manual_seed(0))
    index = torch.cat([labels.index, sample[:NUM_PREDICTED].to(labels.index.device)]).unique()
    found = probabilities[index]
    if labels.multi_label:
        return Labels(index, harden(found, True))
    shares = class_shares(labels, found.size(1))
    for _ in range(20):
        found *= shares / found.mean(dim=0).clamp(min=1e-12)
        found /= found.sum(dim=1, keepdim=True)
    return Labels(index, found.argmax(dim=1))


def drift(found: Tensor, start: Tensor | None, labels: Labels) -> float:
    """The share of nodes that classes win beyond their shares at the start and in the labels."""
    now, before = harden(found, labels.multi_label).mean(dim=0), class_shares(labels, found.size(1))
    if start is not None:
        before = before.maximum(harden(start, labels.multi_label).mean(dim=0))
    excess = (now - before).clamp(min=0)
    return float(excess.max() if labels.multi_label else excess.sum())
