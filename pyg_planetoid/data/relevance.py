"""Finds the continuous columns that look like noise, from the labels and the edges."""

from collections.abc import Callable

import torch
from torch import Tensor

from pyg_planetoid.data.edges import Edges
from pyg_planetoid.data.features import sample_of
from pyg_planetoid.data.labels import Labels

# Between these z-scores, a column goes from no sign of use to its full weight.
_UNSURE, _SURE = 2.25, 3.75
# The columns with no sign of use together weigh as much as this many others.
_BENEFIT_OF_DOUBT = 2.0


def relevance(
    read: Callable[[Tensor], Tensor],
    width: int,
    labels: Labels | None,
    edges: Edges | None,
    *,
    alone: bool,
) -> Tensor:
    """``[width]`` weights in (0, 1] for the variances of standardised columns.

    A column keeps its weight if it differs between the classes or is correlated along the edges.
    So do the others if they show either when taken together, as the axes of an embedding do.

    Args:
        read: From nodes to their standardised rows.
        width: The number of columns.
        labels: The training labels, if they are to count.
        edges: The edges, likewise.
        alone: Whether there are no other features. Then some column must stand out before any
            loses weight.
    """
    weight = torch.ones(width)
    if width <= _BENEFIT_OF_DOUBT or not labels:
        return weight
    chosen = sample_of(len(labels), width).to(labels.index.device)
    chi_square, freedom = _by_class(read, labels[chosen])
    linked = _along_edges(read, edges, width) if edges else torch.zeros_like(chi_square)
    own = _ramp(_z_score(chi_square, freedom).maximum(linked.abs()))
    doubted = own < 1
    if not doubted.any() or (alone and doubted.all()):
        return weight
    count = doubted.sum()
    together = _z_score(chi_square[doubted].sum(), freedom * count)
    shared = _ramp(together.maximum(linked[doubted].sum().abs() / count.sqrt()))
    return own.maximum(shared).maximum(_BENEFIT_OF_DOUBT / count).clamp(max=1).float()


def _z_score(chi_square: Tensor, freedom: Tensor) -> Tensor:
    """By the rule of Wilson and Hilferty."""
    variance = 2 / (9 * freedom)
    return (((chi_square / freedom).pow(1 / 3) - 1 + variance) / variance.sqrt()).nan_to_num(0.0)


def _ramp(z: Tensor) -> Tensor:
    return ((z - _UNSURE) / (_SURE - _UNSURE)).clamp(0, 1)


def _by_class(read: Callable[[Tensor], Tensor], labels: Labels) -> tuple[Tensor, Tensor]:
    """An analysis of variance: each column's chi-square, and their degrees of freedom."""
    x = read(labels.index).cpu().double()
    x = (x - x.mean(dim=0)) / x.std(dim=0, correction=min(len(x) - 1, 1))
    y = labels.y.cpu()
    if labels.multi_label:
        sums, sizes = y.double().t() @ x, y.sum(dim=0)
    else:
        _, y, sizes = y.unique(return_inverse=True, return_counts=True)
        sums = x.new_zeros(len(sizes), x.size(1)).index_add_(0, y, x)
    freedom = (1 - sizes / len(x))[sizes > 0].sum()
    chi_square = (sums.square() / sizes.clamp(min=1)[:, None]).sum(dim=0)
    return chi_square.where(chi_square.isfinite(), freedom), freedom


def _along_edges(read: Callable[[Tensor], Tensor], edges: Edges, width: int) -> Tensor:
    """The z-score of the mean product of a column's values at the two ends of an edge."""
    chosen = sample_of(len(edges), width).to(edges.source.device)
    source, target = edges.source[chosen].long(), edges.target[chosen].long()
    pairs = source.minimum(target) * edges.num_nodes + source.maximum(target)
    pairs = pairs[source != target].unique()
    products = (read(pairs // edges.num_nodes) * read(pairs % edges.num_nodes)).cpu().double()
    return (products.sum(dim=0) / products.square().sum(dim=0).sqrt()).nan_to_num(0.0)
