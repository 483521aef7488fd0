"""The iterative classification algorithm (ICA)."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.collective.ica_search import search
from pyg_planetoid.collective.node_classifier import (
    EstimatorClassifier,
    HostRows,
    LinearClassifier,
    says_nothing,
)
from pyg_planetoid.collective.pseudo_labels import harden, mixed, predicted_labels
from pyg_planetoid.collective.relational_classifier import RelationalClassifier
from pyg_planetoid.data.edges import Edges
from pyg_planetoid.data.feature_scaler import FeatureScaler
from pyg_planetoid.data.features import as_features, check_no_infinity
from pyg_planetoid.data.labels import Labels, check_classes, check_scores
from pyg_planetoid.data.numbers import check_count, check_positive, check_ratio
from pyg_planetoid.propagation.collective import (
    CollectiveClassifier,
    check_inputs,
    clamp_labels,
    class_shares,
)
from pyg_planetoid.propagation.neighbor_summary import Neighborhoods, check_aggr
from pyg_planetoid.sampler.graph import Graph

# Later rounds teach the local classifier predicted labels. They are noisy: a strong penalty.
PREDICTED_L2 = 1.0
# The relational classifier's alpha, for the first labels.
START_ALPHA = 0.9


class IterativeClassifier(CollectiveClassifier):
    """Iterative classification (Lu and Getoor, 2003).

    A local classifier labels each node from its features. A joint one then relabels nodes from
    their features and a summary of their neighbours' labels, until no label changes. Only a random
    half of the changes is made in each iteration, so that linked nodes do not swap for ever; the
    draws are the same in every call. The first labels mix the local classifier with label
    propagation, which alone gives them without features, or with some that tell no unlabelled nodes
    apart.

    Args:
        out_channels: The number of classes; by default as many as the labels show.
        aggr: One or more summaries, each by class and weighted by the edges: ``"count"``,
            ``"mode"``, ``"proportion"``, ``"mean"`` (of the probabilities) and ``"exists"``.
        classifier: A scikit-learn classifier to use in place of logistic regression. It is
            cloned, and gets the features unscaled, with means for missing values, followed by
            the summaries.
        directed: Whether to summarise in- and out-neighbours apart. ``None`` does so if the
            graph is directed.
        l2: The penalty of the logistic regression. ``None`` lets ``fit`` choose.
        mix: The part of label propagation in the first labels, from 0 to 1. ``None`` chooses it
            on held-out labels.
        num_rounds: Each round after the first trains the local classifier on the last one's labels.
        max_iterations: The limit on iterations.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import IterativeClassifier
        >>> data = KarateClub()[0]
        >>> IterativeClassifier()(data.y, data.edge_index, data.train_mask, x=data.x).shape
        torch.Size([34, 4])
    """

    is_directed: Tensor
    chosen_mix: Tensor

    def __init__(
        self,
        out_channels: int | None = None,
        *,
        aggr: str | Sequence[str] = "proportion",
        classifier: Any = None,
        directed: bool | None = None,
        l2: float | None = None,
        mix: float | None = None,
        num_rounds: int = 3,
        max_iterations: int = 100,
    ) -> None:
        super().__init__(out_channels, max_iterations)
        self.aggr, self.classifier, self.directed = check_aggr(aggr), classifier, directed
        self.l2 = None if l2 is None else check_positive("l2", l2, or_zero=True)
        self.mix = None if mix is None else check_ratio("mix", mix)
        self.num_rounds = check_count("num_rounds", num_rounds)
        self.scaler = FeatureScaler()
        self.local, self.joint = (
            LinearClassifier() if classifier is None else EstimatorClassifier(classifier)
            for _ in range(2)
        )
        self.register_buffer("is_directed", torch.tensor(False))
        self.register_buffer("chosen_mix", torch.zeros(()))

    def reset_parameters(self) -> None:
        super().reset_parameters()
        self.chosen_mix.zero_()
        for part in (self.scaler, self.local, self.joint):
            part.reset_parameters()

    def forward(
        self,
        y: Tensor,
        edge_index: Any,
        mask: Tensor | None = None,
        edge_weight: Tensor | None = None,
        *,
        x: Tensor | None = None,
    ) -> Tensor:
        """Learns afresh from the labels ``y`` under ``mask``; returns ``[N, C]`` probabilities.

        Args:
            y: ``[N]`` classes with -1 for unknown, or ``[N, C]`` of 0 and 1.
            edge_index: The graph.
            mask: Which labels are known; by default all.
            edge_weight: ``[E]``, not negative.
            x: ``[N, F]`` features, dense or sparse.
        """
        edges, labels = check_inputs(y, edge_index, mask, edge_weight)
        if x is not None:
            x = check_no_infinity(as_features(x)).to(y.device)
            if len(x) != len(y):
                raise ValueError(f"'x' has {len(x)} rows, but 'y' has {len(y)}")
        self.num_classes(labels)
        self.to(y.device).reset_parameters()
        inputs, graphs = self.prepare(x, labels, edges), Neighborhoods(edges, self.directed)
        return search(self, inputs, graphs, labels)

    def prepare(
        self, x: Tensor | None, labels: Labels | None = None, edges: Edges | None = None
    ) -> list[Any]:
        """What the classifiers read of the checked features: one block, or none.

        With ``labels``, it first learns their scales.
        """
        if x is None:
            return []
        if self.classifier is not None:
            return [HostRows.of(x)]
        return [self.scaler(x) if labels is None else self.scaler.fit(x, labels, edges)]

    @torch.no_grad()
    def learn(
        self,
        inputs: list[Any],
        graphs: Neighborhoods,
        labels: Labels,
        l2: float,
        summary_weight: float,
    ) -> Iterator[tuple[Tensor, Tensor]]:
        """Trains both classifiers, and yields all nodes' first and last probabilities each round.

        ``summary_weight`` is the size of a summary beside features of length 1. The larger it is,
        the less the penalty holds back trust in the neighbours.
        """
        num_classes = self.num_classes(labels)
        self.is_directed.fill_(graphs.directed)
        taught, local_l2 = labels, l2
        for _ in range(self.num_rounds):
            if inputs:
                self.local.fit([x[taught.index] for x in inputs], taught.y, num_classes, local_l2)
            hard, soft = self._start(inputs, graphs, labels)
            if inputs and taught is labels and says_nothing(self.local(inputs), labels):
                self.local.reset_parameters()
                inputs, (hard, soft) = [], self._start([], graphs, labels)
            summaries = graphs.summarize(labels.index, self.aggr, hard, soft)
            self._fit_joint(inputs, summaries, labels, l2, summary_weight)
            yield soft.clone(), (probabilities := self._iterate(inputs, graphs, labels, hard, soft))
            if not inputs:
                return
            taught, local_l2 = predicted_labels(probabilities, labels), PREDICTED_L2

    @torch.no_grad()
    def infer(self, inputs: list[Any], graphs: Neighborhoods, labels: Labels) -> Tensor:
        """The ``[N, C]`` probabilities, from classifiers that have been trained."""
        check_scores(graphs.edges.num_nodes, self.joint.num_classes, labels.y.device, copies=3)
        return self._iterate(inputs, graphs, labels, *self._start(inputs, graphs, labels))

    def _iterate(
        self, inputs: list[Any], graphs: Neighborhoods, labels: Labels, hard: Tensor, soft: Tensor
    ) -> Tensor:
        probabilities = soft.clone()
        free = torch.ones_like(hard[:, 0], dtype=torch.bool).index_fill_(0, labels.index, False)
        stale = free if inputs else free & (soft != class_shares(labels, soft.size(1))).any(dim=1)
        generator = torch.Generator().manual_seed(0)

        self.iterations = 0
        while len(rows := stale.nonzero().view(-1)) and self.iterations < self.max_iterations:
            summaries = graphs.summarize(rows, self.aggr, hard, soft)
            probabilities[rows] = found = self.joint([*(x[rows] for x in inputs), *summaries])
            wanted = harden(found, labels.multi_label)
            changes = (wanted != hard[rows]).any(dim=1)
            waits = changes & (torch.rand(len(rows), generator=generator) < 0.5).to(rows.device)
            hard[rows[~waits]], soft[rows[~waits]] = wanted[~waits], found[~waits]
            self.iterations += 1
            # Only a node whose summary has changed, or which waits, needs another look.
            moved = rows[~waits & (changes.any() if "mean" in self.aggr else changes)]
            stale = free & graphs.next_to(moved).index_fill_(0, rows[waits], True)
        self.converged = len(rows) == 0
        return probabilities

    def _start(
        self, inputs: list[Any], graphs: Neighborhoods, labels: Labels
    ) -> tuple[Tensor, Tensor]:
        """The labels and probabilities before the first iteration."""
        size = check_classes(labels, self.joint.num_classes or self.out_channels)
        if not inputs:
            soft = self.propagated(graphs, labels, size)
        elif mix := float(self.chosen_mix):
            soft = mixed(self.local(inputs), self.propagated(graphs, labels, size), mix, labels)
        else:
            soft = self.local(inputs)
        hard = harden(soft, labels.multi_label)
        return clamp_labels(hard, labels), clamp_labels(soft, labels)

    def propagated(self, graphs: Neighborhoods, labels: Labels, size: int) -> Tensor:
        """The probabilities by label propagation alone."""
        propagation = RelationalClassifier(size, alpha=START_ALPHA)
        return propagation.infer(Graph.from_edges(graphs.edges, undirected=True), labels)

    def _fit_joint(
        self, inputs: list[Any], summaries: list[Tensor], labels: Labels, l2: float, weight: float
    ) -> None:
        inputs, num_classes = [x[labels.index] for x in inputs], summaries[0].size(1)
        if isinstance(self.joint, EstimatorClassifier):
            self.joint.fit([*inputs, *summaries], labels.y, num_classes, l2)
            return
        sizes = torch.stack([summary.sum() / summary.any(dim=1).sum() for summary in summaries])
        scales = (weight / sizes).nan_to_num(nan=0.0)
        scaled = [summary * scale for summary, scale in zip(summaries, scales, strict=True)]
        self.joint.fit([*inputs, *scaled], labels.y, num_classes, l2)
        # With the scales folded into the weights, the classifier reads plain summaries.
        scales = scales.repeat_interleave(num_classes)
        self.joint.weight[-len(scales) :] *= scales[:, None]

    def __repr__(self) -> str:
        classifier = "" if self.classifier is None else f", classifier={self.classifier}"
        return f"{type(self).__name__}(aggr={self.aggr}{classifier})"
