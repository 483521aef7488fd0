"""The iterative classification algorithm (ICA)."""

from collections.abc import Iterator, Sequence
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.collective.node_classifier import (
    EstimatorClassifier,
    HostRows,
    LinearClassifier,
    says_nothing,
)
from pyg_planetoid.collective.relational_classifier import RelationalClassifier
from pyg_planetoid.data.edges import Edges
from pyg_planetoid.data.feature_scaler import FeatureScaler
from pyg_planetoid.data.features import as_features, check_no_infinity
from pyg_planetoid.data.labels import Labels, check_classes, check_scores
from pyg_planetoid.data.numbers import check_count, check_positive
from pyg_planetoid.nn.linear import DEFAULT_L2
from pyg_planetoid.propagation.collective import (
    CollectiveClassifier,
    check_inputs,
    clamp_labels,
    class_shares,
)
from pyg_planetoid.propagation.neighbor_summary import Neighborhoods, check_aggr
from pyg_planetoid.sampler.graph import Graph

DEFAULT_SUMMARY_WEIGHT = 0.5
# Later rounds teach the local classifier from this many predicted labels. Those are noisy, so the
# penalty is strong.
NUM_PREDICTED = 4096
PREDICTED_L2 = 1.0
# The relational classifier's alpha, for the first labels of a graph without features.
START_ALPHA = 0.9


class IterativeClassifier(CollectiveClassifier):
    """Iterative classification (Lu and Getoor, 2003).

    A local classifier labels each node from its features. A joint one then relabels nodes from
    their features and a summary of their neighbours' labels, until no label changes. Only a random
    half of the changes is made in each iteration, so that linked nodes do not swap for ever; the
    draws are the same in every call. Without features, or with some that tell no unlabelled nodes
    apart, label propagation gives the first labels.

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
        num_rounds: Each round after the first trains the local classifier on the last one's labels.
        max_iterations: The limit on iterations.
    """

    is_directed: Tensor

    def __init__(
        self,
        out_channels: int | None = None,
        *,
        aggr: str | Sequence[str] = "proportion",
        classifier: Any = None,
        directed: bool | None = None,
        l2: float | None = None,
        num_rounds: int = 3,
        max_iterations: int = 100,
    ) -> None:
        super().__init__(out_channels, max_iterations)
        self.aggr, self.classifier, self.directed = check_aggr(aggr), classifier, directed
        self.l2 = None if l2 is None else check_positive("l2", l2, or_zero=True)
        self.num_rounds = check_count("num_rounds", num_rounds)
        self.scaler = FeatureScaler()
        self.local, self.joint = (
            LinearClassifier() if classifier is None else EstimatorClassifier(classifier)
            for _ in range(2)
        )
        self.register_buffer("is_directed", torch.tensor(False))

    def reset_parameters(self) -> None:
        super().reset_parameters()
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
        """Learns afresh from the labels ``y`` under ``mask``; returns ``[N, C]`` probabilities."""
        edges, labels = check_inputs(y, edge_index, mask, edge_weight)
        if x is not None:
            x = check_no_infinity(as_features(x)).to(y.device)
            if len(x) != len(y):
                raise ValueError(f"'x' has {len(x)} rows, but 'y' has {len(y)}")
        self.num_classes(labels)
        self.to(y.device).reset_parameters()
        inputs, graphs = self.prepare(x, labels, edges), Neighborhoods(edges, self.directed)
        for probabilities in self.learn(inputs, graphs, labels):
            last = probabilities
        return last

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
        l2: float = DEFAULT_L2,
        summary_weight: float = DEFAULT_SUMMARY_WEIGHT,
    ) -> Iterator[Tensor]:
        """Trains both classifiers, and yields the probabilities of all nodes after each round.

        ``summary_weight`` is the size of a summary beside features of length 1. The larger it is,
        the less the penalty holds back trust in the neighbours.
        """
        num_classes, l2 = self.num_classes(labels), l2 if self.l2 is None else self.l2
        check_scores(graphs.edges.num_nodes, num_classes, labels.y.device, copies=3)
        self.is_directed.fill_(graphs.directed)
        taught, local_l2 = labels, l2
        for _ in range(self.num_rounds):
            if inputs:
                self.local.fit([x[taught.index] for x in inputs], taught.y, num_classes, local_l2)
            hard, soft = self._start(inputs, graphs, labels)
            if inputs and taught is labels and says_nothing(soft, labels):
                self.local.reset_parameters()
                inputs, (hard, soft) = [], self._start([], graphs, labels)
            summaries = graphs.summarize(labels.index, self.aggr, hard, soft)
            self._fit_joint(inputs, summaries, labels, l2, summary_weight)
            yield (probabilities := self._iterate(inputs, graphs, labels, hard, soft))
            if not inputs:
                return
            taught, local_l2 = _predicted_labels(probabilities, labels), PREDICTED_L2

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
            wanted = _harden(found, labels.multi_label)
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
        if inputs:
            soft = self.local(inputs)
        else:
            propagation = RelationalClassifier(size, alpha=START_ALPHA)
            soft = propagation.infer(Graph.from_edges(graphs.edges, undirected=True), labels)
        hard = _harden(soft, labels.multi_label)
        return clamp_labels(hard, labels), clamp_labels(soft, labels)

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


def _harden(probabilities: Tensor, multi_label: bool) -> Tensor:
    if multi_label:
        return (probabilities > 0.5).float()
    top = probabilities.argmax(dim=1, keepdim=True)
    return torch.zeros_like(probabilities).scatter_(1, top, 1.0)


def _predicted_labels(probabilities: Tensor, labels: Labels) -> Labels:
    """The known labels, and those predicted for a sample of the nodes."""
    sample = torch.randperm(len(probabilities), generator=torch.Generator().manual_seed(0))
    index = torch.cat([labels.index, sample[:NUM_PREDICTED].to(labels.index.device)]).unique()
    found = probabilities[index]
    return Labels(index, _harden(found, True) if labels.multi_label else found.argmax(dim=1))
