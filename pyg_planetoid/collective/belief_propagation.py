"""Loopy belief propagation."""

from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.collective.compatibility import estimate_affinity, neutral_potential
from pyg_planetoid.collective.loopy import Pairs, sum_product
from pyg_planetoid.collective.node_classifier import LinearClassifier
from pyg_planetoid.data.feature_scaler import FeatureScaler
from pyg_planetoid.data.labels import Labels, check_classes, check_scores
from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.data.numbers import check_positive, check_ratio
from pyg_planetoid.propagation.collective import (
    CollectiveClassifier,
    check_inputs,
    clamp_labels,
    class_shares,
)

# Enough to compare settings by their log-loss.
ROUGH_ITERATIONS, ROUGH_TOLERANCE = 40, 0.01


class BeliefPropagation(CollectiveClassifier):
    r"""Loopy belief propagation, which is exact on trees, and can say that unlike nodes link.

    .. math::
        m_{ij}(y_j) \propto \sum_{y_i} \psi(y_i, y_j) \, \phi_i(y_i) \prod_{k \ne j} m_{ki}(y_i),
        \qquad b_i \propto \phi_i \prod_k m_{ki}

    Each pair of linked nodes has one potential: ψ in the direction of its edge, or the geometric
    mean of ψ and its transpose if it is linked both ways. Self-loops, repeated edges and edges of
    weight 0 add nothing, and other weights are not used.

    Args:
        out_channels: The number of classes; by default as many as ψ, the prior or the labels show.
        psi: ``[C, C]``, not negative: how well a source's class (row) goes with a target's
            (column). ``None`` takes the one that ``fit`` found, or else estimates it in each call.
        use_features: Whether ``fit`` trains a classifier on ``data.x`` for the priors.
        balance: Whether to divide messages by their mean over the graph, which keeps one class from
            taking every node, and is not exact on trees. ``None`` is off, unless ``fit`` estimates
            ψ and finds it better.
        damping: The share of its old logarithm that a message keeps in each iteration.
        max_iterations: The limit on iterations.
        tolerance: It has settled when no message would change by more than this, in bits.

    Example:
        >>> import torch
        >>> from pyg_planetoid import BeliefPropagation
        >>> unlike = BeliefPropagation(psi=[[0.1, 0.9], [0.9, 0.1]])
        >>> unlike(torch.tensor([0, -1, -1]), torch.tensor([[0, 1], [1, 2]])).argmax(dim=1)
        tensor([0, 1, 0])
    """

    fitted_psi: Tensor
    fitted_prior: Tensor
    chosen_balance: Tensor

    def __init__(
        self,
        out_channels: int | None = None,
        *,
        psi: Tensor | Sequence[Sequence[float]] | None = None,
        use_features: bool = True,
        balance: bool | None = None,
        damping: float = 0.2,
        max_iterations: int = 200,
        tolerance: float = 1e-4,
    ) -> None:
        super().__init__(out_channels, max_iterations)
        self.psi = None if psi is None else _check_psi(psi, out_channels)
        if self.psi is not None:
            self.out_channels = len(self.psi)
        self.use_features, self.balance = use_features, balance
        self.damping = check_ratio("damping", damping)
        if self.damping == 1:
            raise ValueError("'damping' must be below 1, or no message would change")
        self.tolerance = check_positive("tolerance", tolerance, or_zero=True)
        self.scaler, self.local = FeatureScaler(), LinearClassifier()
        self.register_buffer("fitted_psi", torch.empty(0, dtype=torch.float64))
        self.register_buffer("fitted_prior", torch.empty(0, dtype=torch.float64))
        self.register_buffer("chosen_balance", torch.tensor(False))

    @property
    def num_nodes(self) -> int | None:
        """The size of the graph, if ``fit`` was given a prior for each of its nodes."""
        return len(self.fitted_prior) or None

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.scaler.reset_parameters()
        self.local.reset_parameters()
        self.chosen_balance.fill_(False)
        self.fitted_psi, self.fitted_prior = (self.fitted_psi.new_empty(0) for _ in range(2))

    def forward(
        self,
        y: Tensor | None,
        edge_index: Any,
        mask: Tensor | None = None,
        edge_weight: Tensor | None = None,
        *,
        prior: Tensor | None = None,
    ) -> Tensor:
        """Returns the ``[N, C]`` beliefs.

        Args:
            y: The labels, of which those under ``mask`` are fixed; ``None`` with ψ and ``prior``.
            edge_index: The graph.
            mask: Which labels are known.
            edge_weight: Edges of weight 0 are left out.
            prior: φ as ``[N, C]``, not negative. By default it is uniform if ψ was given, and the
                class shares among the labels if not.
        """
        if y is None:
            if not isinstance(prior, Tensor) or (self.psi is None and not len(self.fitted_psi)):
                raise ValueError("without 'y', both 'psi' and a 'prior' tensor must be given")
            y = torch.full(prior.shape[:1], -1, device=prior.device)
        has_both = prior is not None and (self.psi is not None or len(self.fitted_psi) > 0)
        edges, labels = check_inputs(y, edge_index, mask, edge_weight, allow_empty=has_both)
        return self.infer(Pairs.of(edges), edges.num_nodes, labels, prior)

    @torch.no_grad()
    def infer(
        self,
        pairs: Pairs,
        num_nodes: int,
        labels: Labels,
        prior: Tensor | None,
        *,
        rough: bool = False,
    ) -> Tensor:
        """As :meth:`forward`, for a checked graph and labels. A ``rough`` one stops early."""
        if labels.multi_label:
            raise ValueError("belief propagation gives each node one class, but 'y' is multi-label")
        device = labels.y.device
        psi = self.fitted_psi if self.psi is None else torch.tensor(self.psi, dtype=torch.float64)
        size = len(psi) or self.out_channels
        if prior is not None:
            prior = check_prior(prior, num_nodes, size).to(device, copy=True)
            size = prior.size(1)
        size = check_classes(labels, size)
        check_size(pairs, num_nodes, labels, size)
        if not len(psi):
            affinity = estimate_affinity(pairs, labels, num_nodes, size, prior)
            psi = neutral_potential(affinity, labels)
        if prior is None:
            shares = class_shares(labels, size)
            prior = (shares if self.psi is None else torch.ones_like(shares)).repeat(num_nodes, 1)

        beliefs, self.converged, self.iterations = sum_product(
            pairs,
            clamp_labels(prior, labels),
            psi.to(device),
            balance=bool(self.chosen_balance if self.balance is None else self.balance),
            damping=self.damping,
            max_iterations=min(self.max_iterations, ROUGH_ITERATIONS)
            if rough
            else self.max_iterations,
            tolerance=max(self.tolerance, ROUGH_TOLERANCE) if rough else self.tolerance,
        )
        return beliefs

    def __repr__(self) -> str:
        psi = "estimated" if self.psi is None else "given"
        return f"{type(self).__name__}(psi={psi}, damping={self.damping})"


def check_size(pairs: Pairs, num_nodes: int, labels: Labels, num_classes: int) -> None:
    """Refuses at once what cannot fit in memory, whatever ψ and the prior turn out to be."""
    device = pairs.ends.device
    check_memory(16 * num_classes**2, f"a potential between {num_classes:,} classes", device)
    check_scores(num_nodes, num_classes, device, copies=2)
    # The pairs with a known end and the others take turns.
    pairs.check_messages(len(labels.y.unique()), share=0.5)


def check_prior(prior: Tensor, num_nodes: int, num_classes: int | None) -> Tensor:
    """Returns ``prior`` as floats if each node has a class that it allows."""
    if not isinstance(prior, Tensor) or prior.layout != torch.strided:
        raise TypeError(f"'prior' must be a dense tensor, got {type(prior).__name__}")
    if prior.dim() != 2 or prior.shape != (num_nodes, num_classes or prior.size(1)):
        shape = f"[{num_nodes}, {num_classes or 'C'}]"
        raise ValueError(f"'prior' must have shape {shape}, got {list(prior.shape)}")
    _check_entries("prior", prior)
    if len(empty := (~prior.bool().any(dim=1)).nonzero()):
        raise ValueError(f"'prior' is 0 for every class of node {int(empty[0])}")
    return prior.detach() if prior.is_floating_point() else prior.float()


def _check_psi(psi: Any, num_classes: int | None) -> list[list[float]]:
    matrix = torch.as_tensor(psi, dtype=torch.float64)
    if matrix.dim() != 2 or matrix.shape != (num_classes or len(matrix),) * 2:
        size = num_classes or "C"
        raise ValueError(f"'psi' must have shape [{size}, {size}], got {list(matrix.shape)}")
    _check_entries("psi", matrix)
    if not matrix.any():
        raise ValueError("'psi' is 0 everywhere, so no edge would be possible")
    return matrix.tolist()


def _check_entries(name: str, values: Tensor) -> None:
    if not ((values >= 0) & (values < torch.inf)).all():
        raise ValueError(f"'{name}' must be finite and not negative; it is not a logarithm")
