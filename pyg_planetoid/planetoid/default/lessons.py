"""The batches and losses of the default recipe."""

from typing import Any, Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.numbers import check_seed
from pyg_planetoid.planetoid.contrast_loss import contrast_loss
from pyg_planetoid.planetoid.default.settings import Settings
from pyg_planetoid.planetoid.default.student import Student
from pyg_planetoid.planetoid.default.targets import START, Targets
from pyg_planetoid.sampler.context import ContextSampler
from pyg_planetoid.sampler.walker import RandomWalker

_HOP_DECAY = 0.8  # of a node's share in its walk's mean, with each step from the start
_OWN = 0.4  # the weight of a labelled node's own prediction, beside its walk's
_RAMP = 0.5  # the share of training over which the weight of the targets grows from 0


class Lesson(Protocol):
    #: How many standard errors of gain it takes to go on training: more where steps cost more.
    evidence: float
    #: What drawing changes, and so a checkpoint must hold.
    keep: list[Any]

    def draw(self, steps: int, done: float) -> list[Tensor]:
        """Batches for ``steps`` steps, stacked; ``done`` is the share of training behind us."""

    def loss(self, *batch: Tensor) -> Tensor:
        """The loss of one batch, whose first part is its nodes. It never waits for a GPU."""


class LabelLesson:
    """Cross-entropy on the labelled nodes, times ``strength``."""

    evidence = 1.0

    def __init__(self, student: Student, labels: Labels, strength: float, batch_size: int) -> None:
        self.student, self.labels, self.strength = student, labels, strength
        self._batch_size = batch_size
        self.keep: list[Any] = []

    def draw(self, steps: int, done: float) -> list[Tensor]:
        count, device = len(self.labels), self.labels.y.device
        if count <= self._batch_size:
            rows = torch.arange(count, device=device).repeat(steps)
        else:
            epochs = -(-steps * self._batch_size // count)
            rows = torch.cat([torch.randperm(count, device=device) for _ in range(epochs)])
            rows = rows[: steps * self._batch_size]
        batch = self.labels[rows]
        targets = batch.one_hot(self.student.model.out_channels)
        return [batch.index.view(steps, -1), targets.unflatten(0, (steps, -1))]

    def loss(self, *batch: Tensor) -> Tensor:
        nodes, targets = batch
        return self.strength * self.errors(self.student(nodes)[1], targets).mean()

    def errors(self, logits: Tensor, targets: Tensor) -> Tensor:
        """The cross-entropy of each row."""
        if self.labels.multi_label:
            return F.binary_cross_entropy_with_logits(logits, targets, reduction="none").sum(dim=1)
        return -(logits.log_softmax(dim=1) * targets).sum(dim=1)


class ContextLesson:
    """Three losses on sampled context, from one pass through the student.

    1. Each label is predicted by its node, and by the mean logits of a walk from it.
    2. Each node of a pair picks its context out of the batch (:func:`contrast_loss`).
    3. The pairs' nodes learn the teacher's smoothed predictions.

    A step takes ``batches`` batches of pairs, and adds up their losses.
    """

    evidence = 2.0

    def __init__(
        self,
        labelled: LabelLesson,
        walker: RandomWalker,
        targets: Targets,
        settings: Settings,
    ) -> None:
        self._labelled, self._student, self._walker = labelled, labelled.student, walker
        self._targets, self.keep, self._settings = targets, targets.keep, settings
        # Ranks share the batches, but each weighs its own as much as all.
        self._batches = -(-(settings.batches or 1) // labelled.student.ranks.size)
        self._pair_weight = float(settings.batches or 1)
        # A node with no features teaches nothing, so where many have none, spare pairs are drawn.
        self._surplus = round(max(float(labelled.student.informed.mean()), 0.45) ** -2)
        self._sampler = ContextSampler(
            walker,
            labelled.labels if settings.graph_ratio < 1 else None,
            positive_ratio=settings.positive_ratio,
            graph_ratio=settings.graph_ratio,
            walk_length=settings.walk_length,
            window_size=settings.window_size,
        )
        hops = torch.arange(settings.label_walk_length, device=walker.device)
        self._hop_weights = _HOP_DECAY**hops

    def draw(self, steps: int, done: float) -> list[Tensor]:
        settings, informed = self._settings, self._student.informed
        starts, targets = self._labelled.draw(steps, done)
        walks = self._walker.walk(starts.view(-1), settings.label_walk_length - 1, check=False)
        walks = walks.unflatten(0, (steps, -1))
        shares = F.normalize(informed[walks] * self._hop_weights, p=1, dim=2)

        pairs, pair_weights = self._pairs(steps)
        pairs = pairs.flatten(1)
        taught = self._targets(done)[pairs]
        ramp = min(max(done - START, 0) / _RAMP, 1.0) * self._pair_weight
        weights = [
            torch.full_like(starts, 1 / starts.size(1), dtype=torch.float32),
            torch.full_like(starts, _OWN / starts.size(1), dtype=torch.float32),
            F.normalize(informed[pairs], p=1, dim=1) * (settings.teacher_weight or 0) * ramp,
        ]
        return [
            torch.cat([walks.flatten(1), pairs], dim=1),
            shares,
            torch.cat([targets, targets, taught], dim=1),
            torch.cat(weights, dim=1) * self._labelled.strength,
            pair_weights,
        ]

    def loss(self, *batch: Tensor) -> Tensor:
        nodes, shares, targets, weights, pair_weights = batch
        settings, count = self._settings, len(pair_weights)
        hidden, logits = self._student(nodes)
        walked, paired = logits.split([shares.numel(), 2 * count])
        walked = walked.unflatten(0, shares.shape)
        logits = torch.cat([(walked * shares[..., None]).sum(dim=1), walked[:, 0], paired])
        loss = self._labelled.errors(logits, targets) @ weights
        if not settings.context_weight:
            return loss

        classes = targets[-2 * count :]
        if self._labelled.labels.multi_label:
            classes = classes / classes.sum(dim=1, keepdim=True).clamp(min=1)
        shape = 2, self._batches, -1
        z_node, z_context = hidden[shares.numel() :].unflatten(0, shape)
        of_node, of_context = classes.unflatten(0, shape)
        return loss + settings.context_weight * self._pair_weight * contrast_loss(
            z_node,
            z_context,
            weight=pair_weights.unflatten(0, shape[1:]),
            same_class=of_node * settings.spare_classmates @ of_context.mT,
            temperature=settings.temperature,
        )

    def _pairs(self, steps: int) -> tuple[Tensor, Tensor]:
        """``[steps, 2, P]`` pairs, and their weights in the contrast."""
        count = self._batches * self._settings.batch_size
        pairs, sign, _ = self._sampler.sample_stacked(
            range(steps), count * self._surplus, check_seed(None)
        )
        usable = self._student.informed[pairs].prod(dim=1)
        weights = usable * (sign > 0)
        if self._surplus == 1:
            return pairs, weights
        best = usable.byte().argsort(dim=1, descending=True, stable=True)[:, :count]
        return pairs.gather(2, best[:, None].expand(-1, 2, -1)), weights.gather(1, best)
