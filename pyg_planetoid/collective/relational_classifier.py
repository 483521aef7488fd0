"""The relational classifier, or label propagation."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.labels import Labels, check_scores
from pyg_planetoid.data.numbers import check_positive, check_ratio
from pyg_planetoid.propagation.collective import (
    CollectiveClassifier,
    check_inputs,
    clamp_labels,
    class_shares,
)
from pyg_planetoid.propagation.harmonic import solve_harmonic
from pyg_planetoid.sampler.graph import Graph


class RelationalClassifier(CollectiveClassifier):
    r"""Label propagation (Zhu, Ghahramani and Lafferty, 2003).

    Labelled nodes keep their labels, and each other node has the weighted mean of its
    neighbours' class probabilities:

    .. math:: p_i \propto \alpha \sum_j w_{ij} p_j \big/ \sum_j w_{ij}

    Edges count both ways. A node that no label reaches gets the class shares among the labels.

    Args:
        out_channels: The number of classes; by default as many as the labels show.
        alpha: How much of a label is left after each step. ``None`` is 1, the harmonic solution,
            unless ``fit`` finds a smaller value better.
        balance: Whether to scale the classes to their shares among the labels (class mass
            normalisation). ``None`` does so if ``alpha`` is below 1, unless ``fit`` chooses.
        degree_power: A label is weighted by its node's ``degree ** -degree_power``. With 0.5 a
            hub's label spreads as in PyG's ``LabelPropagation``. ``None`` is 0, unless ``fit``
            chooses.
        max_iterations: The limit on iterations.
        tolerance: It has settled when no probability is further than this from the mean.

    Example:
        >>> import torch
        >>> from pyg_planetoid import RelationalClassifier
        >>> path = torch.tensor([[0, 1, 2, 3], [1, 2, 3, 4]])
        >>> RelationalClassifier()(torch.tensor([0, -1, -1, -1, 1]), path)[:, 1]
        tensor([0.0000, 0.2500, 0.5000, 0.7500, 1.0000])
    """

    chosen_alpha: Tensor
    chosen_balance: Tensor
    chosen_power: Tensor

    def __init__(
        self,
        out_channels: int | None = None,
        *,
        alpha: float | None = None,
        balance: bool | None = None,
        degree_power: float | None = None,
        max_iterations: int = 10_000,
        tolerance: float = 1e-7,
    ) -> None:
        super().__init__(out_channels, max_iterations)
        self.alpha = None if alpha is None else check_positive("alpha", check_ratio("alpha", alpha))
        self.balance = balance
        self.degree_power = (
            None if degree_power is None else check_ratio("degree_power", degree_power)
        )
        self.tolerance = check_positive("tolerance", tolerance, or_zero=True)
        self.register_buffer("chosen_alpha", torch.ones((), dtype=torch.float64))
        self.register_buffer("chosen_balance", torch.tensor(True))
        self.register_buffer("chosen_power", torch.zeros(()))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.chosen_alpha.fill_(1)
        self.chosen_balance.fill_(True)
        self.chosen_power.zero_()

    def forward(
        self,
        y: Tensor,
        edge_index: Any,
        mask: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """Returns ``[N, C]`` class probabilities from the labels ``y`` under ``mask``.

        Args:
            y: ``[N]`` classes with -1 for unknown, or ``[N, C]`` of 0 and 1.
            edge_index: The graph.
            mask: Which labels are known; by default all.
            edge_weight: ``[E]``, not negative.
        """
        edges, labels = check_inputs(y, edge_index, mask, edge_weight)
        return self.infer(Graph.from_edges(edges, undirected=True), labels)

    @torch.no_grad()
    def infer(self, graph: Graph, labels: Labels) -> Tensor:
        """As :meth:`forward`, for an undirected graph and checked labels."""
        spread = self.spread(graph, labels)
        chosen = self._alpha < 1 and bool(self.chosen_balance)
        probabilities = spread.probabilities(chosen if self.balance is None else self.balance)
        return clamp_labels(probabilities, labels)

    def spread(self, graph: Graph, labels: Labels) -> "Spread":
        """How much of each class reaches each node."""
        prior = class_shares(labels, self.num_classes(labels))
        check_scores(graph.num_nodes, len(prior), graph.device)
        values = labels.one_hot(len(prior))[:, prior > 0]
        if labels.multi_label:
            # One more column measures how much of any label reaches a node.
            values = torch.cat([values, values.new_ones(len(values), 1)], dim=1)
        if power := float(self.chosen_power) if self.degree_power is None else self.degree_power:
            values = values * _degree_weights(graph, labels.index, power)

        nodes, mass, self.converged, self.iterations = solve_harmonic(
            graph, labels.index, values, self._alpha, self.max_iterations, self.tolerance
        )
        return Spread(nodes, mass.clamp_(min=0), prior, labels.multi_label, graph.num_nodes)

    @property
    def _alpha(self) -> float:
        return float(self.chosen_alpha) if self.alpha is None else self.alpha

    def extra_repr(self) -> str:
        return f"alpha={self.alpha}, balance={self.balance}"


@dataclass(frozen=True)
class Spread:
    """The ``mass`` of each class that has a label, at the ``nodes`` that any label may reach."""

    nodes: Tensor
    mass: Tensor
    prior: Tensor
    multi_label: bool
    num_nodes: int

    def probabilities(self, balance: bool) -> Tensor:
        """``[N, C]``, with the class shares at labelled nodes and at those out of reach."""
        mass, classes = self.mass, self.prior.nonzero().view(-1)
        if self.multi_label:
            mass, reach = mass[:, :-1], mass[:, -1:]
        else:
            if balance:
                mass = mass * (self.prior[classes] / mass.sum(dim=0).clamp(min=1e-30))
            reach = mass.sum(dim=1, keepdim=True)
        found = (mass / reach).clamp_(max=1).float().where(reach > 0, self.prior[classes])
        probabilities = self.prior.repeat(self.num_nodes, 1)
        probabilities[self.nodes[:, None], classes] = found
        return probabilities


def _degree_weights(graph: Graph, nodes: Tensor, power: float) -> Tensor:
    """``[len(nodes), 1]``, by the number of neighbours, so that the weights' unit plays no part."""
    weights = graph.degree()[nodes, None].clamp(min=1).float().pow(-power)
    return weights / weights.max()
