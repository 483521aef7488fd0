"""Algorithm 1 of the Planetoid paper: sampling the context distribution p(i, c, γ)."""

from typing import NotRequired, TypedDict

import torch
from torch import Tensor

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.data.numbers import check_count, check_ratio
from pyg_planetoid.kernels import kernel
from pyg_planetoid.kernels.tables import PairRule
from pyg_planetoid.sampler.label_groups import label_tables
from pyg_planetoid.sampler.walker import MAX_WALK_LENGTH, RandomWalker


class Context(TypedDict):
    """``P`` triples (i, c, γ).

    Attributes:
        pair_index: ``[2, P]`` long: the node i and its context c.
        sign: ``[P]`` float: γ, which is +1 for a true pair and -1 for a negative one.
        from_labels: ``[P]`` bool: label context, not graph context.
        pair_id: ``[P, 2]`` long, only from a batch with ``n_id``: i and c as nodes of the whole
            graph, where ``pair_index`` has their rows in the batch.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import PlanetoidContextSampler
        >>> data = KarateClub()[0]
        >>> sorted(PlanetoidContextSampler(100)(data).context)
        ['from_labels', 'pair_index', 'sign']
    """

    pair_index: Tensor
    sign: Tensor
    from_labels: Tensor
    pair_id: NotRequired[Tensor]


class ContextSampler:
    """Algorithm 1, with r1 ``positive_ratio``, r2 ``graph_ratio``, q ``walk_length`` and d
    ``window_size``. Each triple is drawn so, in one kernel::

        γ = +1 with probability r1, else -1
        with probability r2:
            S = a random walk of q nodes
            (i, c) = a uniform pair of different positions of S, less than d apart
            if γ = -1: c = a uniform node
        else:
            (i, c) = a uniform pair of different labelled nodes,
                     with equal labels if γ = +1 and different labels if γ = -1

    Only pairs that exist are drawn. S starts at a uniform node among those with an edge, and ends
    early at a dead end. Graph context stands in where the labels hold no pair of the sign γ. With
    several labels to a node, a true pair counts once for each class that it shares, and a negative
    pair shares none.

    Args:
        walker: The graph, with its weights and node2vec's parameters.
        labels: The labels that may be read, or ``None`` for graph context alone.
        pairs_per_walk: How many triples in a row use the same S. More are faster and leave the
            distribution of a triple as it is, but only with 1 are triples independent.
        stride: S holds only every so many nodes of a walk, as for the rounds of a metapath.
        num_nodes: How many nodes, from 0, start walks and serve as noise; by default all. A walk
            must be among them at each stride, and meet dead ends nowhere else.
    """

    def __init__(
        self,
        walker: RandomWalker,
        labels: Labels | None,
        *,
        positive_ratio: float,
        graph_ratio: float,
        walk_length: int,
        window_size: int,
        pairs_per_walk: int = 1,
        stride: int = 1,
        num_nodes: int | None = None,
    ) -> None:
        rule = pair_rule(positive_ratio, graph_ratio, walk_length, window_size, pairs_per_walk)
        graph = walker.graph
        self.device, self.graph = walker.device, graph
        self._tables = walker.tables
        self._labels, exists = label_tables(labels, graph.device)
        self.num_nodes = graph.num_nodes if num_nodes is None else num_nodes
        check_count("walk_length", walk_length, limit=MAX_WALK_LENGTH // stride)
        has_edge = graph.degree()[: self.num_nodes] > 0
        # With no edge at all, every walk is its start, which is then its own context.
        self._starts = (has_edge | ~has_edge.any()).nonzero().view(-1).int()
        negative, positive = (
            c if e else _chance(1) for c, e in zip(rule[1:3], exists, strict=True)
        )
        self._rule = rule._replace(
            graph_chance_if_negative=negative,
            graph_chance_if_positive=positive,
            stride=stride,
            num_contexts=self.num_nodes,
        )

    def sample(self, num_pairs: int, seed: int) -> Context:
        """Draws ``num_pairs`` triples for a seed in [0, 2**63). It never waits for a GPU."""
        return self.sample_batches(1, num_pairs, seed)[0]

    def sample_batches(self, num_batches: int, num_pairs: int, seed: int) -> list[Context]:
        """The triples of ``sample(num_batches * num_pairs, seed)``, as contiguous batches."""
        return split_batches(self.sample_stacked(range(num_batches), num_pairs, seed))

    def sample_stacked(self, batches: range, num_pairs: int, seed: int) -> list[Tensor]:
        """The three fields of a run of :meth:`sample_batches`, stacked along a first dimension."""
        if num_pairs and self._starts.numel() == 0:
            raise ValueError("the graph has no nodes, so there is no context to sample")
        device, shape = self._starts.device, (len(batches), num_pairs)
        check_pairs(len(batches) * num_pairs, device)
        fields = kernel("pairs", device).pairs(
            self._tables,
            self._starts,
            self._labels,
            self._rule,
            shape,
            seed,
            batches.start * num_pairs,
        )
        return (
            list(fields) if device == self.device else [field.to(self.device) for field in fields]
        )


def check_pairs(num_pairs: int, device: torch.device) -> None:
    """Refuses more triples than fit in memory."""
    check_memory(21 * num_pairs, f"a sample of {num_pairs:,} pairs", device)


def split_batches(stacked: list[Tensor]) -> list[Context]:
    """Views the result of :meth:`ContextSampler.sample_stacked` as batches."""
    return [
        {"pair_index": pair_index, "sign": sign, "from_labels": from_labels}
        for pair_index, sign, from_labels in zip(*map(Tensor.unbind, stacked), strict=True)
    ]


def with_ids(context: Context, n_id: Tensor | None) -> Context:
    """Adds ``pair_id``, in a shape and under a name that PyG's ``Batch`` joins with no offset."""
    if n_id is not None:
        context["pair_id"] = n_id[context["pair_index"].T]
    return context


def pair_rule(
    positive_ratio: float,
    graph_ratio: float,
    walk_length: int,
    window_size: int,
    pairs_per_walk: int,
) -> PairRule:
    """Checks the constants of Algorithm 1, and returns them in the kernels' form."""
    graph_chance = _chance(check_ratio("graph_ratio", graph_ratio))
    walk_length = check_count("walk_length", walk_length, minimum=2, limit=MAX_WALK_LENGTH)
    return PairRule(
        _chance(check_ratio("positive_ratio", positive_ratio)),
        graph_chance,
        graph_chance,
        walk_length,
        min(check_count("window_size", window_size, minimum=2), walk_length),
        check_count("pairs_per_walk", pairs_per_walk),
    )


def _chance(probability: float) -> int:
    return round(probability * 2**32)
