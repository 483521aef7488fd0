"""The batches and losses of the default recipe."""

from typing import Protocol

import torch
from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.inputs.labels import Labels
from pyg_planetoid.inputs.numbers import check_seed
from pyg_planetoid.nn.contrast_loss import contrast_loss
from pyg_planetoid.sampler.context import ContextSampler
from pyg_planetoid.sampler.walker import RandomWalker
from pyg_planetoid.train.default.referee import Referee
from pyg_planetoid.train.default.settings import Settings
from pyg_planetoid.train.default.student import Student
from pyg_planetoid.train.default.teacher import Teacher

_HOP_DECAY = 0.8  # of a node's share in its walk's mean, with each step from the start
_OWN = 0.4  # the weight of a labelled node's own prediction, beside its walk's
_SHARPEN = 4.0  # the power on the teacher's probabilities
# The teacher's weight is 0 for the first share of training, and grows over the second.
_START, _RAMP = 0.3, 0.5


class Lesson(Protocol):
    #: How many standard errors of gain it takes to go on training: more where steps cost more.
    evidence: float

    def draw(self, steps: int, done: float) -> list[Tensor]:
        """Batches for ``steps`` steps, stacked; ``done`` is the share of training behind us."""

    def loss(self, *batch: Tensor) -> Tensor:
        """The loss of one batch. It never waits for a GPU."""


class LabelLesson:
    """Cross-entropy on the labelled nodes, times ``strength``."""

    evidence = 1.0

    def __init__(self, student: Student, labels: Labels, strength: float, batch_size: int) -> None:
        self.student, self.labels, self.strength = student, labels, strength
        self._batch_size = batch_size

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
    """

    evidence = 2.0

    def __init__(
        self,
        labelled: LabelLesson,
        walker: RandomWalker,
        teacher: Teacher,
        referee: Referee | None,
        settings: Settings,
    ) -> None:
        self._labelled, self._student, self._walker = labelled, labelled.student, walker
        self._teacher, self._referee, self._settings = teacher, referee, settings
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

        pairs, sign, _ = self._sampler.sample_stacked(
            range(steps), settings.batch_size, check_seed(None)
        )
        pair_weights = informed[pairs].prod(dim=1) * (sign > 0)
        pairs = pairs.flatten(1)
        taught = self._targets(done)[pairs]
        ramp = min(max(done - _START, 0) / _RAMP, 1.0)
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

        _, z_node, z_context = hidden.split([shares.numel(), count, count])
        classes = targets[-2 * count :]
        if self._labelled.labels.multi_label:
            classes = classes / classes.sum(dim=1, keepdim=True).clamp(min=1)
        return loss + settings.context_weight * contrast_loss(
            z_node,
            z_context,
            weight=pair_weights,
            same_class=classes[:count] * settings.spare_classmates @ classes[count:].T,
            temperature=settings.temperature,
        )

    def _targets(self, done: float) -> Tensor:
        labels, classes = self._labelled.labels, self._student.model.out_channels
        if done == 0:  # the student knows nothing yet
            return self._hop_weights.new_zeros(1, classes).expand(len(self._student.nodes), -1)
        logits = self._student.logits()
        if self._referee is not None and done >= _START:
            self._teacher.choose(logits, self._referee, keep_kind=True)
            self._referee = None  # once is enough
        logits = self._teacher(logits)
        targets = logits.sigmoid() if labels.multi_label else (logits * _SHARPEN).softmax(dim=1)
        return targets.index_put_((labels.index,), labels.one_hot(classes))
