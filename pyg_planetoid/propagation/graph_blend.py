"""What the graph adds to a model's predictions: several ways to spread them, blended."""

from collections.abc import Callable, Sequence

import torch
from torch import Tensor

from pyg_planetoid.data.fitted_module import FittedModule
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.kernels.cpu.memory import large_empty
from pyg_planetoid.nn.chunks import chunk_size
from pyg_planetoid.propagation.harmonic import solve_harmonic
from pyg_planetoid.propagation.smoother import GraphSmoother, Smoothing, shares_of, votes_of
from pyg_planetoid.selection.blend import Blend
from pyg_planetoid.selection.folds import Folds
from pyg_planetoid.selection.metrics import to_logits, to_probabilities

#: The candidates, and their usual weights.
USUAL = {
    "unsmoothed": 0.15,
    "neighbours' classes": 0.0,
    "smoothed near": 0.15,
    "smoothed far": 0.6,
    "label propagation": 0.05,
    "harmonic function": 0.15,
}
SMOOTHED = slice(2, None)  # those that take like nodes to link
LABEL_WEIGHT = 2.0  # of a known label's vote; that of a prediction is 1
SOFTEN = 0.5  # the factor on logits before they vote, since evidence adds up only while it is soft
FLOOR = 0.1  # spread over the classes before a logarithm, so that no candidate rules one out
_HARMONIC_WORK, _HARMONIC_ITERATIONS = 1e8, (20, 3000)  # multiplications, and the range
_ROUGH_VALUES = 2**22
_SWEEPS = 20  # of averaging, which bring a stored harmonic function up to date


def depths(mean_degree: float) -> list[Smoothing]:
    """Near, far and that of labels alone. Where nodes have few neighbours, it takes more hops."""
    far = min(max(mean_degree / 35, 0.06), 0.25)
    return [Smoothing(0.5, 3), *(Smoothing(r, round(1.3 / r)) for r in (far, far / 2))]


class Spreader:
    """Spreads the labels and predictions of all copies of a model over one graph.

    Each result is ``[N, copies, classes + 1]`` votes, as :func:`votes_of` gives them.

    Args:
        smoother: The graph.
        folds: The labels.
        informed: ``[N]``, 0 for a node whose own prediction rests on nothing.
        alike: From 0 to 1, how far to expect the usual weights, and not the logits as they are.
    """

    def __init__(
        self, smoother: GraphSmoother, folds: Folds, informed: Tensor, alike: float
    ) -> None:
        self.smoother, self.folds, self.informed = smoother, folds, informed
        self.usual = [alike * weight for weight in USUAL.values()]
        self.usual[0] += 1 - alike
        graph = smoother.adjacency.graph
        self.mean_degree = graph.num_edges / graph.num_nodes
        *self._depths, deepest = depths(self.mean_degree)
        self._given = votes_of(folds.targets)[:, None] * folds.visible[..., None]
        # Rows of a large graph wait for memory, so at half the size they take half the time.
        is_rough = informed.is_cpu and self._given[0].numel() * len(informed) > _ROUGH_VALUES
        self._dtype = torch.bfloat16 if is_rough else torch.float32
        labels = self._given.new_zeros(len(informed), *self._given.shape[1:], dtype=self._dtype)
        labels[folds.train.index] = self._given.to(labels)
        harmonic = [self._harmonic(folds.seen_by(copy)) for copy in range(folds.copies)]
        self._of_labels = [self._spread(labels, deepest), torch.stack(harmonic, dim=1)]

    def __call__(self, logits: Tensor) -> list[Tensor]:
        """Each node's own votes, then those of the four smoothed candidates."""
        index, multi_label = self.folds.train.index, self.folds.multi_label
        votes = _votes(logits, self.informed, index, self._given.to(self._dtype), multi_label)
        return [votes, *(self._spread(votes, depth) for depth in self._depths), *self._of_labels]

    def _spread(self, votes: Tensor, smoothing: Smoothing) -> Tensor:
        return self.smoother.spread(votes.flatten(1), smoothing).view_as(votes)

    def _harmonic(self, labels: Labels) -> Tensor:
        graph, values = self.smoother.adjacency.graph, votes_of(labels.one_hot(self._classes))
        fewest, most = _HARMONIC_ITERATIONS
        affordable = int(_HARMONIC_WORK / (graph.num_edges + 5 * graph.num_nodes) / values.size(1))
        limit = min(max(affordable, fewest), most)
        nodes, found, *_ = solve_harmonic(graph, labels.index, values, 1.0, limit, 1e-4)
        votes = values.new_zeros(graph.num_nodes, values.size(1), dtype=self._dtype)
        votes[nodes], votes[labels.index] = found.to(votes).clamp_(min=0), values.to(votes)
        return votes

    @property
    def _classes(self) -> int:
        return len(self.folds.classes)


class GraphBlend(FittedModule):
    """From a model's logits, the known labels and the graph, to better logits.

    The candidates are the logits as they are; what the neighbours' classes say of a node's own,
    also where unlike nodes link; two depths of personalised PageRank; and two forms of label
    propagation. Held-out labels weigh them.

    Attributes:
        compatibility: ``[copies, C, C]``, the mean classes around the labels of each class.
        votes: ``[5, N, C + 1]`` at half precision, from which :meth:`update` starts.
        unit: The edge weight that counts as 1.
        all_vote: Whether nodes with no features have a vote too.
    """

    compatibility: Tensor
    votes: Tensor
    unit: Tensor
    mean_degree: Tensor
    all_vote: Tensor
    multi_label: Tensor

    def __init__(self) -> None:
        super().__init__()
        self.blend = Blend()
        self.register_buffer("compatibility", torch.empty(0))
        self.register_buffer("votes", torch.empty(0, dtype=torch.bfloat16))
        self.register_buffer("unit", torch.ones((), dtype=torch.float64))
        self.register_buffer("mean_degree", torch.ones((), dtype=torch.float64))
        self.register_buffer("all_vote", torch.tensor(True))
        self.register_buffer("multi_label", torch.tensor(False))

    def fit(
        self, logits: Tensor, spreader: Spreader, *, final: bool = False
    ) -> Callable[[Tensor], list[Tensor]]:
        """Weighs the candidates for ``[N, copies, C]`` logits.

        Returns:
            From nodes to their candidates, which ``blend`` takes.
        """
        folds, adjacency = spreader.folds, spreader.smoother.adjacency
        votes = spreader(logits)
        self.multi_label.fill_(folds.multi_label)
        around = adjacency.sum(votes[0].flatten(1)).view_as(votes[0])
        of_class = folds.targets[:, None] * folds.visible[..., None]
        seen = shares_of(around[folds.train.index].float())
        seen = torch.einsum("lvc,lvk->vck", of_class, seen - seen.mean(dim=0))
        self.compatibility = seen / (of_class.sum(dim=0)[..., None] + 1)

        def candidates(rows: Tensor) -> list[Tensor]:
            parts = [part.index_select(0, rows).float() for part in (logits, around, *votes[1:])]
            return self._candidates(parts[0], parts[1], parts[2:])

        self.blend.fit(candidates(folds.rows), spreader.usual, folds)
        if final:
            root = spreader.smoother.root
            one, size = root.new_ones(1).expand_as(root), chunk_size(logits)
            self.votes = large_empty(
                (len(votes), *votes[0][:, 0].shape), torch.bfloat16, root.device
            )
            for kept, part, unit in zip(
                self.votes, votes, (one, root, root, root, one), strict=True
            ):
                for out, *args in zip(
                    *(t.split(size) for t in (kept, part[:, 0], unit)), strict=True
                ):
                    torch.div(*args, out=out)
            self.all_vote.fill_(spreader.informed.all())
            self.mean_degree.fill_(spreader.mean_degree)
            self.unit.fill_(adjacency.unit)
        return candidates

    def update(
        self,
        logits: Tensor,
        informed: Tensor,
        labels: Labels,
        smoother: GraphSmoother,
        rows: Tensor,
        stored: Tensor,
    ) -> tuple[Tensor, Tensor]:
        """The blend for some nodes of a graph that has changed. It costs what their edges hold.

        Args:
            logits: The model's own for ``rows``, ``[n, C]``.
            informed: For ``rows``, as in :class:`Spreader`.
            labels: Positions in ``rows``, and their labels as rows of 0 and 1.
            smoother: The graph as it is now.
            rows: The nodes.
            stored: For each node of the graph, its row in :attr:`votes`, or -1. Those of nodes
                outside ``rows`` are taken to hold still.

        Returns:
            The logits, and whether any label reaches each node.
        """
        informed = informed.maximum(self.all_vote)
        adjacency, given = smoother.adjacency, votes_of(labels.y)
        own, *smoothed, harmonic = (
            part[stored].float().mul_(stored[:, None] >= 0) for part in self.votes
        )
        votes = _votes(
            logits[:, None], informed, labels.index, given[:, None], bool(self.multi_label)
        )[:, 0]
        known = torch.zeros_like(votes).index_put_((labels.index,), given)
        for _ in range(_SWEEPS):
            harmonic[rows] = adjacency.mean(harmonic, rows).index_put_((labels.index,), given)
        starts = zip((votes, votes, known), depths(float(self.mean_degree)), smoothed, strict=True)
        parts = [
            adjacency.sum(own.index_put_((rows,), votes), rows),
            *(smoother.spread(start, depth, rows, others) for start, depth, others in starts),
            harmonic[rows],
        ]
        around, *spread = (part[:, None] for part in parts)
        blended = self.blend(self._candidates(logits[:, None], around, spread))[:, 0]
        return blended, parts[-1][:, -1] > 0

    def _candidates(self, logits: Tensor, around: Tensor, votes: Sequence[Tensor]) -> list[Tensor]:
        compatibility = self.compatibility[: logits.size(1)]
        linked = torch.einsum("nvk,vck->nvc", shares_of(around), compatibility)
        floor, multi_label = FLOOR / logits.size(2), bool(self.multi_label)
        return [logits, linked, *(to_logits(shares_of(v), multi_label, floor) for v in votes)]


def _votes(
    logits: Tensor, informed: Tensor, index: Tensor, given: Tensor, multi_label: bool
) -> Tensor:
    """The predictions as votes, with each ``given`` label that has any weight in its place."""
    votes = large_empty((len(logits), *given.shape[1:]), given.dtype, given.device)
    size = chunk_size(logits)
    for out, part, weight in zip(*(t.split(size) for t in (votes, logits, informed)), strict=True):
        found = votes_of(to_probabilities(part * SOFTEN, multi_label))
        torch.mul(found, weight.clamp(min=1e-6)[:, None, None], out=out)
    votes[index] = torch.where(given[..., -1:] > 0, given * LABEL_WEIGHT, votes[index])
    return votes
