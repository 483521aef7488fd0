"""A last correction of the logits, for graphs whose nodes each say little about their class.

A model that can learn little from a node leans on its bias, and smoothing then hands most nodes
to one class. A readout takes each class's mean logit out, and puts the labels' shares in.
"""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import product
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.streamed_features import StreamedFeatures
from pyg_planetoid.nn.linear import Matrix, width_of
from pyg_planetoid.planetoid.default.referee import Referee
from pyg_planetoid.propagation.smoother import GraphSmoother, Smoothing

_NEIGHBOURHOOD = Smoothing(restart=0.05, hops=3)
_ABSENT = -100.0  # the logit of a class with no label
_STARVED = 0.2  # a class that is predicted for less than this part of its share of the labels


@dataclass(frozen=True)
class Readout:
    """One correction.

    Attributes:
        evidence: The standard deviation of the centred logits, beside the classes' log shares.
        opinion: Which second opinion is mixed in, if any.
        share: Its part in the mix.
    """

    evidence: float
    opinion: str | None = None
    share: float = 0.0


class Readouts:
    """The readouts of one set of ``[N, C]`` logits. ``None`` stands for leaving them as they are.

    Args:
        logits: The model's own.
        labels: What it learned from; one class for each node.
        opinions: Results of :func:`neighbourhood_logits`, by name.
    """

    def __init__(self, logits: Tensor, labels: Labels, opinions: dict[str, Tensor]) -> None:
        self._logits = logits
        self._shares = labels.one_hot(logits.size(1)).mean(dim=0)
        self._seen = self._shares > 0
        self._mean, self._deviation = self._moments(logits)
        self._opinions = {}
        for name, opinion in opinions.items():
            mean, deviation = self._moments(opinion)
            self._opinions[name] = (opinion - mean) / deviation

    def choose(self, referee: Referee, errors: float) -> Readout | None:
        mixes = [(None, 0.0), *product(self._opinions, (0.5, 1.0))]
        options = [None, *(Readout(evidence, *mix) for mix in mixes for evidence in (2.5, 1, 6))]
        marks = [referee.marks(self.apply(option, referee.labels.index)) for option in options]
        return options[referee.pick(marks, errors=errors)]

    def against_collapse(self) -> Readout | None:
        """The choice without held-out labels: a readout only if half of the classes starve."""
        won = self._logits.argmax(dim=1).bincount(minlength=len(self._shares)) / len(self._logits)
        starved = won < _STARVED * self._shares
        return Readout(0.75) if 2 * starved.sum() >= self._seen.sum() else None

    def apply(self, readout: Readout | None, nodes: Tensor | slice = slice(None)) -> Tensor:
        if readout is None:
            return self._logits[nodes]
        scale, offset = self.affine(readout)
        logits = self._logits[nodes] * scale + offset
        if readout.opinion is not None:
            logits += self._opinions[readout.opinion][nodes] * (readout.evidence * readout.share)
        return logits

    def affine(self, readout: Readout) -> tuple[float, Tensor]:
        """The factor and the ``[C]`` offset on the model's own logits."""
        scale = readout.evidence * (1 - readout.share) / self._deviation
        return scale, self._shares.log().clamp(min=_ABSENT) - scale * self._mean

    def _moments(self, logits: Tensor) -> tuple[Tensor, float]:
        """The mean of each class, and the usual deviation among a node's centred seen classes."""
        mean, even = logits.mean(dim=0), self._seen / self._seen.sum()
        centred = logits - mean
        centred -= (centred @ even)[:, None]
        variance = centred.square_().mean(dim=0) @ even
        return mean, max(float(variance.sqrt()), 1e-6)


def neighbourhood_logits(
    x: Matrix | StreamedFeatures, smoother: GraphSmoother, labels: Labels, like: Tensor
) -> Tensor:
    """How alike the mean ``x`` around each node is to that around the labels of each class.

    It averages before it classifies, so it still works where one node's features are mostly noise.
    """
    targets = labels.one_hot(like.size(1))
    residuals = torch.zeros_like(like).index_put_((labels.index,), targets - targets.mean(dim=0))
    residuals = smoother.spread(residuals, _NEIGHBOURHOOD)
    residuals -= residuals.mean(dim=0)
    weight = sum(_transposed(part, residuals[rows]) for rows, part in _parts(x))
    scores = torch.cat([part.matmul(weight).to(like.device) for _, part in _parts(x)])
    return smoother.spread(scores - scores.mean(dim=0), _NEIGHBOURHOOD)


def _parts(x: Matrix | StreamedFeatures) -> Iterator[tuple[Tensor | slice, Any]]:
    """Rows, and what ``x`` holds in them."""
    return x.blocks() if isinstance(x, StreamedFeatures) else iter([(slice(None), x)])


@torch.enable_grad()
def _transposed(x: Matrix, dense: Tensor) -> Tensor:
    """``x.T @ dense``, which is the gradient of a product with ``x``."""
    device = x.device if isinstance(x, Tensor) else x.columns.device
    zeros = torch.zeros(width_of(x), dense.size(1), device=device, requires_grad=True)
    return torch.autograd.grad(x.matmul(zeros), zeros, dense.to(device))[0]
