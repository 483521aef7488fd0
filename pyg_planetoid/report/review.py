"""The labels that deserve a person's time: those to add next, and those to check."""

import torch
from torch import Tensor

from pyg_planetoid.data.edges import Edges
from pyg_planetoid.data.labels import Labels

# Neighbours agree with each other too much to count as more than a few witnesses.
MAX_WITNESSES = 3


def least_certain(probabilities: Tensor, known: Labels, count: int) -> Tensor:
    """The unlabelled nodes with the smallest margin between two answers."""
    if known.multi_label or probabilities.size(1) == 1:
        margin = (probabilities - 0.5).abs().amin(dim=1)
    else:
        margin = -probabilities.topk(2).values.diff()[:, 0]
    margin[known.index] = torch.inf
    return margin.topk(min(count, len(margin) - len(known)), largest=False).indices


def second_opinion(probabilities: Tensor, known: Labels, edges: Edges) -> Tensor:
    """``[L, C]``: the class of each known node, to judge by its neighbours alone.

    A model repeats the labels that it was trained on, so its own output cannot doubt them. This
    is naive Bayes on the classes predicted around a node. It learns what surrounds each class,
    so it also serves where unlike nodes link.
    """
    row = torch.full((edges.num_nodes,), -1).index_copy(0, known.index, torch.arange(len(known)))
    around = probabilities.new_zeros(len(known), probabilities.size(1))
    for node, other in (edges.source, edges.target), (edges.target, edges.source):
        used = (row[node] >= 0) & (node != other)
        for rows, others in zip(*(t[used].split(2**16) for t in (row[node], other)), strict=True):
            around.index_add_(0, rows, probabilities[others])
    links = around.sum(dim=1, keepdim=True)
    around /= links.clamp(min=1e-9)
    labels = known.one_hot(probabilities.size(1))
    usual = labels.T @ around + 1 / around.size(1)
    evidence = around @ (usual / usual.sum(dim=1, keepdim=True)).log().T
    return (evidence * (links / 2).clamp(max=MAX_WITNESSES)).softmax(dim=1)


def doubted(opinion: Tensor, known: Labels, count: int) -> Tensor:
    """The rows of ``known`` where another class is probable, and twice as likely as their own."""
    best, own = opinion.amax(dim=1), (opinion * known.one_hot(opinion.size(1))).amax(dim=1)
    rows = (best - own).argsort(descending=True, stable=True)
    return rows[((best > 0.5) & (best > 2 * own))[rows]][:count]
