"""The default recipe, stage by stage. docs/recipe.md gives the reasons."""

import math
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.inputs.labels import Labels
from pyg_planetoid.nn.planetoid_g import PlanetoidG
from pyg_planetoid.nn.planetoid_model import PlanetoidModel
from pyg_planetoid.nn.planetoid_t import PlanetoidT
from pyg_planetoid.nn.skip_gram import skip_gram
from pyg_planetoid.nn.smoother import GraphSmoother, Smoothing
from pyg_planetoid.nn.transductive import TransductiveModel
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.sampler.walker import RandomWalker
from pyg_planetoid.train.default.lessons import ContextLesson, LabelLesson
from pyg_planetoid.train.default.referee import Referee, calibrating_scale, hold_out
from pyg_planetoid.train.default.settings import Settings
from pyg_planetoid.train.default.student import Student
from pyg_planetoid.train.default.teacher import NO_SMOOTHING, Teacher
from pyg_planetoid.train.default.trainer import Checkpoint, train
from pyg_planetoid.train.run import Run
from pyg_planetoid.train.task import Task

_STRENGTHS = (1, 6, 36)
_LABEL_STEPS, _LABEL_EPOCHS = 30, 10
_CONTEXT_STEPS = 200
_LEAST_AGREEMENT = 0.05


def fit_default(model: PlanetoidModel, inputs: Any, task: Task, run: Run, **options: Any) -> None:
    _Recipe(model, inputs, task, run, Settings.of(options)).fit()


class _Recipe:
    def __init__(
        self, model: PlanetoidModel, inputs: Any, task: Task, run: Run, settings: Settings
    ) -> None:
        self.model, self.task, self.run, self.settings = model, task, run, settings
        graph = Graph.from_edges(task.edges, undirected=True)
        self.walker, self.smoother = RandomWalker(graph), GraphSmoother(graph)
        self.student = Student(model, inputs, task.num_nodes, with_table=inputs is None)
        # With no validation labels, part of the training labels stand in for the first stage.
        self.labels, held = (task.train, task.val) if task.val else hold_out(task.train)
        self.referee = Referee(held)
        self.validator = self.referee if task.val else None

    def fit(self) -> None:
        model, chosen = self.model, self.run.history.chosen
        if isinstance(model, PlanetoidG):
            self._pretrain_table(model)
        strength, checkpoint = self._learn_labels()
        teacher, marks = self._weigh_graph()
        use_graph = teacher.smoothing != NO_SMOOTHING

        if use_graph and not isinstance(model, PlanetoidG):
            checkpoint = self._learn_context(teacher, strength, checkpoint)
        else:
            if isinstance(model, PlanetoidT) and self.settings.use_graph is None:
                checkpoint = self._learn_neighbours(model, strength, checkpoint)
            if self.validator is None:
                self._train(self._label_lesson(self.task.train, strength), checkpoint.steps, None)
        chosen.update(use_graph=use_graph, label_strength=strength, steps=checkpoint.steps)
        self._finish(teacher, marks)

    @torch.no_grad()
    def _pretrain_table(self, model: PlanetoidG) -> None:
        vectors = skip_gram(
            self.walker, model.embedding_dim, steps=lambda count: self.run.steps(count, "Embedding")
        )
        model.table.copy_(vectors)

    def _learn_labels(self) -> tuple[float, Checkpoint]:
        """Learns from labels alone, and chooses their strength against the weight decay."""
        labels = self.task.train
        num_classes = labels.num_classes if labels.multi_label else len(labels.y.unique())
        base = max(1.0, num_classes / 7, len(labels) / 140)
        epochs = _LABEL_EPOCHS * len(labels) // (2 * self.settings.batch_size)
        steps = self.settings.steps or max(_LABEL_STEPS, epochs)
        tried: list[Checkpoint] = []
        for factor in _STRENGTHS:
            lesson = self._label_lesson(self.labels, base * factor)
            tried.append(self._train(lesson, steps, self.referee))
        best = self.referee.pick([checkpoint.marks for checkpoint in tried])
        self.student.restore(tried[best].state)
        return base * _STRENGTHS[best], tried[best]

    def _weigh_graph(self) -> tuple[Teacher, Tensor]:
        """Finds out whether, and how far, smoothing helps. Returns a teacher with all labels."""
        logits, informed, use_graph = self.student.logits(), self.student.informed, self.settings.use_graph
        agree = self._agreement(logits) > _LEAST_AGREEMENT if use_graph is None else use_graph
        teacher = Teacher(self.smoother, self.labels, informed, Smoothing() if agree else NO_SMOOTHING)
        marks = teacher.choose(logits, self.referee)
        if use_graph is not None and use_graph == (teacher.smoothing == NO_SMOOTHING):
            teacher.smoothing = Smoothing() if use_graph else NO_SMOOTHING
        if self.validator is None:
            teacher = Teacher(self.smoother, self.task.train, informed, teacher.smoothing)
        return teacher, marks

    def _agreement(self, logits: Tensor) -> float:
        """The correlation of predictions across edges. It needs no labels, so it has little noise."""
        informed = self.student.informed[:, None]
        centred = (logits - (logits * informed).sum(dim=0) / informed.sum()) * informed
        across = (centred * self.smoother.from_neighbours(centred)).sum()
        return float(across / (centred.square() * self.smoother.from_neighbours(informed)).sum())

    def _learn_context(self, teacher: Teacher, strength: float, alone: Checkpoint) -> Checkpoint:
        """Trains on sampled context, and keeps that unless labels alone were clearly better."""
        labelled = LabelLesson(self.student, self.task.train, strength, self.settings.batch_size)
        lesson = ContextLesson(labelled, self.walker, teacher, self.validator, self.settings)
        growth = max(1.0, math.sqrt(self.task.num_nodes / 20_000))
        steps = self.settings.steps or max(round(_CONTEXT_STEPS * growth), alone.steps)
        checkpoint = self._train(lesson, steps, self.validator)
        if self.validator is not None and self.referee.beats(alone.marks, checkpoint.marks):
            self.student.restore(alone.state)
            return alone
        return checkpoint

    def _learn_neighbours(self, model: PlanetoidT, strength: float, alone: Checkpoint) -> Checkpoint:
        """Where unlike nodes link, tries the neighbours' features as a separate input."""
        first = self.student
        self._fill_table(model, self.smoother.from_neighbours(first.hidden()))
        self.student = Student(model, first.inputs, self.task.num_nodes, with_table=True)
        checkpoint = self._train(self._label_lesson(self.labels, strength), alone.steps, self.referee)
        if self.referee.beats(checkpoint.marks, alone.marks):
            return checkpoint
        self.student = first
        first.restore(alone.state)
        return alone

    @torch.no_grad()
    def _finish(self, teacher: Teacher, marks: Tensor) -> None:
        """Stores the smoothed predictions in a transductive model, and calibrates."""
        model, settings = self.model, self.settings
        own = logits = self.student.logits()
        if isinstance(model, TransductiveModel):
            if not settings.smooth or self.student.with_neighbours:
                teacher.smoothing = NO_SMOOTHING
            elif self.validator is not None and teacher.smoothing != NO_SMOOTHING and isinstance(model, PlanetoidT):
                teacher.choose(own, self.validator)
            logits = teacher(own)
            model.node_bias.copy_(logits - own)
            if isinstance(model, PlanetoidT) and not self.student.with_neighbours:
                self._fill_table(model, self.smoother.spread(self.student.hidden(), Smoothing(0.2, 2)))
                for parameter in model.embedding_out.parameters():
                    parameter.zero_()
        self.run.history.chosen["smoothing"] = asdict(teacher.smoothing)

        if self.validator is not None:
            logits = logits[self.validator.labels.index]
            marks = self.validator.marks(logits)
            self.run.history.chosen["val_score"] = float(marks.mean())
        if settings.calibrate and len(marks) and not self.task.train.multi_label:
            model.scale_logits(calibrating_scale(logits, marks))

    @torch.no_grad()
    def _fill_table(self, model: PlanetoidT, hidden: Tensor) -> None:
        """Writes centred vectors of unit length, turned to the table's width."""
        turn = torch.nn.init.orthogonal_(torch.empty(hidden.size(1), model.embedding_dim))
        model.table.copy_(F.normalize((hidden - hidden.mean(dim=0)) @ turn.to(hidden.device), dim=1))

    def _label_lesson(self, labels: Labels, strength: float) -> LabelLesson:
        return LabelLesson(self.student, labels, strength, 2 * self.settings.batch_size)

    def _train(self, lesson: Any, steps: int, referee: Referee | None) -> Checkpoint:
        referee = referee if referee is not None and len(referee.labels) else None
        return train(self.student, lesson, steps, referee, self.settings, self.run)
