"""Turns a student's predictions and the known labels into better ones, by smoothing."""

from dataclasses import asdict
from itertools import islice
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.planetoid.default.referee import Referee
from pyg_planetoid.propagation.smoother import (
    GraphSmoother,
    Smoothing,
    shares_of,
    softmax_rows,
    votes_of,
)
from pyg_planetoid.sampler.graph import Graph

NO_SMOOTHING = Smoothing(restart=1.0, hops=0)
_CANDIDATES = [
    NO_SMOOTHING,
    *(
        Smoothing(restart, hops, label_weight)
        for restart, hops in [(0.2, 10), (0.75, 2), (0.5, 4), (0.1, 20), (0.03, 30)]
        for label_weight in (2.0, 20.0, 200.0, 20_000.0)
    ),
]
_DISTRUST = 100  # the weight of a label, in predictions
_DENSE = 12  # a mean degree
_SPREAD = 1.5  # the standard deviation that logits are given before they vote
_UNINFORMED = 1e-6  # the vote of a node with no features, which counts only where no other does


def usual_smoothing(graph: Graph, *, has_features: bool) -> Smoothing:
    """The favourite among the candidates."""
    label_weight = 2.0 if has_features else 20.0
    if graph.num_edges > _DENSE * graph.num_nodes:  # many hops would blur all classes into one
        return Smoothing(0.5, 4, label_weight)
    # Without features single predictions are weak, so it takes many.
    return Smoothing(0.2, 10, label_weight) if has_features else Smoothing(0.03, 30, label_weight)


class Teacher:
    """Smooths over the graph, as far as held-out labels say that this helps.

    Args:
        smoother: The graph.
        labels: The labels that it spreads.
        informed: ``[N]``, 0 for nodes whose prediction means nothing.
        smoothing: What it uses until :meth:`choose` finds better.
    """

    def __init__(
        self, smoother: GraphSmoother, labels: Labels, informed: Tensor, smoothing: Smoothing
    ) -> None:
        self.smoother, self.labels, self.smoothing = smoother, labels, smoothing
        self._weight = informed.clamp(min=_UNINFORMED)[:, None]
        self._label_hops: Tensor | None = None

    @property
    def distrusts(self) -> bool:
        """Whether labels so outweigh predictions that the features must count as weak."""
        return self.smoothing.label_weight >= _DISTRUST

    def __call__(self, logits: Tensor) -> Tensor:
        """``[N, C]`` smoothed logits."""
        if self.smoothing == NO_SMOOTHING:
            return logits
        shares = self.smoother.mean(self._votes(logits), self.labels, self.smoothing)
        return shares.logit(1e-6) if self.labels.multi_label else shares.clamp_(min=1e-12).log_()

    def choose(
        self, logits: Tensor, referee: Referee, *, keep_kind: bool = False, errors: float = 2
    ) -> None:
        """Changes the smoothing if another is clearly better.

        With ``keep_kind`` it neither starts nor stops smoothing. One pass of hops serves all
        candidates.
        """
        votes = self._votes(logits).index_fill_(0, self.labels.index, 0)
        hops = self._hops_to(referee, votes)
        if self._label_hops is None:
            votes.zero_()[self.labels.index] = votes_of(self.labels.one_hot(logits.size(1)))
            self._label_hops = self._hops_to(referee, votes)
        candidates, marks = _CANDIDATES, []
        if keep_kind:
            candidates = candidates[:1] if self.smoothing == NO_SMOOTHING else candidates[1:]
        for candidate in candidates:
            weights = logits.new_tensor(candidate.hop_weights())
            guessed, known = (
                torch.tensordot(weights, part[: len(weights)], 1)
                for part in (hops, self._label_hops)
            )
            marks.append(referee.marks(shares_of(guessed + known * candidate.label_weight)))
        best = referee.pick(marks, candidates.index(self.smoothing), errors=errors)
        self.smoothing = candidates[best]

    def state_dict(self) -> dict[str, Any]:
        return asdict(self.smoothing)

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.smoothing = Smoothing(**state)

    def _hops_to(self, referee: Referee, votes: Tensor) -> Tensor:
        def seen(columns: Tensor) -> Tensor:
            hops = islice(self.smoother.hops(columns), _CANDIDATES[-1].hops + 1)
            return torch.stack([reached[referee.labels.index] for reached in hops])

        return self.smoother.ranks.by_columns(seen, votes)

    def _votes(self, logits: Tensor) -> Tensor:
        if self.labels.multi_label:
            return votes_of(logits.sigmoid()) * self._weight
        # Weight decay leaves logits at a scale that depends on the data, so set one.
        logits = logits - logits.mean(dim=1, keepdim=True)
        variance = (self._weight.T @ logits.square()).mean() / self._weight.sum()
        logits *= _SPREAD / variance.sqrt().clamp(min=1e-12)
        return votes_of(softmax_rows(logits)).mul_(self._weight)
