"""The relational classifier, or label propagation."""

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
            unless ``fit`` finds a smaller value clearly better.
        balance: Whether to scale the classes to their shares among the labels (class mass
            normalisation). ``None`` does so if ``alpha`` is below 1.
        max_iterations: The limit on iterations.
        tolerance: It has settled when no probability is further than this from the mean.
    """

    chosen_alpha: Tensor

    def __init__(
        self,
        out_channels: int | None = None,
        *,
        alpha: float | None = None,
        balance: bool | None = None,
        max_iterations: int = 10_000,
        tolerance: float = 1e-7,
    ) -> None:
        super().__init__(out_channels, max_iterations)
        self.alpha = None if alpha is None else check_positive("alpha", check_ratio("alpha", alpha))
        self.balance = balance
        self.tolerance = check_positive("tolerance", tolerance, or_zero=True)
        self.register_buffer("chosen_alpha", torch.ones((), dtype=torch.float64))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.chosen_alpha.fill_(1)

    def forward(
        self,
        y: Tensor,
        edge_index: Any,
        mask: Tensor | None = None,
        edge_weight: Tensor | None = None,
    ) -> Tensor:
        """Returns ``[N, C]`` class probabilities from the labels ``y`` under ``mask``."""
        edges, labels = check_inputs(y, edge_index, mask, edge_weight)
        return self.infer(Graph.from_edges(edges, undirected=True), labels)

    @torch.no_grad()
    def infer(self, graph: Graph, labels: Labels) -> Tensor:
        """As :meth:`forward`, for an undirected graph and checked labels."""
        alpha = float(self.chosen_alpha) if self.alpha is None else self.alpha
        prior = class_shares(labels, self.num_classes(labels))
        check_scores(graph.num_nodes, len(prior), graph.device)
        classes = prior.nonzero().view(-1)
        values = labels.one_hot(len(prior))[:, classes]
        if labels.multi_label:
            # One more column measures how much of any label reaches a node.
            values = torch.cat([values, values.new_ones(len(values), 1)], dim=1)

        nodes, mass, self.converged, self.iterations = solve_harmonic(
            graph, labels.index, values, alpha, self.max_iterations, self.tolerance
        )
        mass.clamp_(min=0)
        if labels.multi_label:
            mass, reach = mass[:, :-1], mass[:, -1:]
        else:
            if alpha < 1 if self.balance is None else self.balance:
                mass *= prior[classes] / mass.sum(dim=0).clamp(min=1e-30)
            reach = mass.sum(dim=1, keepdim=True)

        found = (mass / reach).clamp_(max=1).float().where(reach > 0, prior[classes])
        probabilities = prior.repeat(graph.num_nodes, 1)
        probabilities[nodes[:, None], classes] = found
        return clamp_labels(probabilities, labels)

    def extra_repr(self) -> str:
        return f"alpha={self.alpha}, balance={self.balance}"
