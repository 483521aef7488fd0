"""Estimating the potential ψ of belief propagation from few labels."""

import torch
from torch import Tensor

from pyg_planetoid.collective.loopy import Pairs
from pyg_planetoid.data.edges import Edges
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.propagation.collective import class_shares, neighbor_sum
from pyg_planetoid.sampler.graph import Graph

MAX_PATH_LENGTH = 3
# The most edges whose priors are looked at.
NUM_EDGES = 8192


@torch.no_grad()
def estimate_affinity(
    pairs: Pairs, labels: Labels, num_nodes: int, num_classes: int, prior: Tensor | None
) -> Tensor:
    """Returns ``[C, C]`` log-odds that an edge leads from one class to another.

    Few labelled nodes are linked, so longer paths between them count too: if T holds the chances
    that an edge leads from class to class, a path of l edges has the chances T^l. So do edges
    between unlabelled nodes, if an ``[N, C]`` prior tells something of their ends. The result is
    the most likely T, drawn toward a matrix that only tells like from unlike.
    """
    classes, y = labels.y.unique(return_inverse=True)
    what = f"estimating ψ for {num_classes:,} classes"
    check_memory(28 * num_classes**2, what, y.device)
    check_memory(12 * num_nodes * len(classes), what, y.device)
    check_memory(200 * len(classes) ** 2, what, torch.device("cpu"))
    counts, seen = (part.cpu() for part in _path_counts(pairs, Labels(labels.index, y), num_nodes))
    ends = _priors_at_ends(pairs, prior, classes).cpu()
    directed = not bool(pairs.mutual.all())
    # Paths of even length look the same whether like or unlike nodes link, so try both.
    fits = [_most_likely(counts, seen, ends, directed, likeness) for likeness in (1.0, -1.0)]
    affinity = torch.zeros(num_classes, num_classes, device=y.device)
    affinity[classes[:, None], classes] = min(fits, key=lambda fit: fit[0])[1].to(affinity)
    return affinity


def neutral_potential(affinity: Tensor, labels: Labels) -> Tensor:
    """Scales ``exp(affinity)`` so that a node which knows only the class shares sends no news.

    Otherwise each edge would add a bias toward one class, and that class would take all hubs.
    """
    shares = class_shares(labels, len(affinity)).double()
    potential = affinity.double().exp()
    for _ in range(100):
        potential = potential / torch.outer(potential @ shares, shares @ potential).sqrt()
    return potential


def _path_counts(pairs: Pairs, labels: Labels, num_nodes: int) -> tuple[Tensor, Tensor]:
    """``[l, C, C]`` counts of the paths of each length between labelled nodes, and the share of
    the pairs of such nodes that was looked at. A class with one label has no pair of its own."""
    size = labels.num_classes
    y = labels.y.new_full((num_nodes,), -1).index_put_((labels.index,), labels.y)
    ends = y[pairs.ends]
    ends = torch.cat([ends, ends[:, pairs.mutual].flip(0)], dim=1)
    first, second = ends[:, (ends >= 0).all(dim=0)]
    linked = torch.bincount(first * size + second, minlength=size**2).view(size, size)
    counts = [linked.double() / (2 if pairs.mutual.all() else 1)]

    # Paths lead from one half of each class to the other, so that none ends where it began.
    order = labels.y.argsort(stable=True)
    start, end = labels[order[::2]], labels[order[1::2]]
    source, target = pairs.ends
    graph = Graph.from_edges(Edges(source, target, None, num_nodes), undirected=True)
    ways_back = graph.degree()[:, None]
    previous = torch.zeros(num_nodes, size, device=y.device)
    previous[start.index, start.y] = 1
    current = neighbor_sum(graph, previous)
    for length in range(2, MAX_PATH_LENGTH + 1):
        # Paths that turn back along their last edge are taken out.
        turned = (ways_back - int(length > 2)) * previous
        previous, current = current, neighbor_sum(graph, current).sub_(turned)
        count = end.one_hot(size).t().double() @ current[end.index].double().clamp(min=0)
        # Long paths overlap. They hold no more evidence than a few edges for each label.
        counts.append((count + count.t()) / 2 * (2 * len(labels) / count.sum()).clamp(max=1))

    sizes, starts, stops = (
        part.y.bincount(minlength=size).double() for part in (labels, start, end)
    )
    on_paths = torch.outer(starts / sizes, stops / sizes)
    seen = [1 - sizes.reciprocal().diag(), *[on_paths + on_paths.t()] * (MAX_PATH_LENGTH - 1)]
    return torch.stack(counts), torch.stack(seen)


def _priors_at_ends(pairs: Pairs, prior: Tensor | None, classes: Tensor) -> Tensor:
    """``[2, S, C]``: the priors of the sources and targets of evenly spaced edges."""
    if prior is None:
        return torch.empty(2, 0, len(classes), dtype=torch.float64)
    ends = prior[pairs.ends[:, :: 1 + len(pairs.mutual) // NUM_EDGES]][..., classes].double()
    return torch.nn.functional.normalize(ends, p=1, dim=2, eps=1e-300).clamp(min=1e-12)


def _most_likely(
    counts: Tensor, seen: Tensor, ends: Tensor, directed: bool, likeness: float
) -> tuple[float, Tensor]:
    size = counts.size(1)
    base = counts.sum(dim=(0, 1)).add(1).log()
    diagonal = counts.new_tensor(likeness, requires_grad=True)
    detail = counts.new_zeros(size, size, requires_grad=True)
    optimizer = torch.optim.LBFGS(
        [diagonal, detail], max_iter=40, history_size=10, line_search_fn="strong_wolfe"
    )

    def affinity() -> Tensor:
        return diagonal * torch.eye(size) + (detail if directed else (detail + detail.t()) / 2)

    @torch.enable_grad()
    def closure() -> Tensor:
        optimizer.zero_grad()
        logits = affinity()
        # Without evidence, like nodes are taken to link.
        loss = (diagonal - 1).square() / 18 + detail.square().sum() / 2
        log_chances = (logits + base).log_softmax(dim=1)
        loss = loss - _log_likelihood(counts[0], seen[0], log_chances.exp())
        if ends.numel():
            # How much likelier each edge is than one between a random source and a random target.
            odds = (log_chances - base.log_softmax(dim=0)).exp()
            sources, targets = ends[0] @ odds, ends[1]
            by_chance = sources.mean(dim=0) @ targets.mean(dim=0)
            loss = loss - ((sources * targets).sum(dim=1) / by_chance).log().sum()
        chances = step = ((logits + logits.t()) / 2 + base).softmax(dim=1)
        for count, share in zip(counts[1:], seen[1:], strict=True):
            chances = chances @ step
            loss = loss - _log_likelihood(count, share, chances)
        loss.backward()
        return loss.detach()

    optimizer.step(closure)
    return float(closure()), affinity().detach()


def _log_likelihood(count: Tensor, seen: Tensor, chances: Tensor) -> Tensor:
    """Of where the paths from each class end, given that they end at a node that was looked at."""
    chances = (chances * seen).clamp(min=1e-300)
    return (count * (chances.log() - chances.sum(dim=1, keepdim=True).log())).sum()
