"""The default recipe, stage by stage. docs/recipe.md gives the reasons."""

import math
from dataclasses import asdict, replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.inputs.labels import Labels
from pyg_planetoid.nn.planetoid_g import PlanetoidG
from pyg_planetoid.nn.planetoid_model import PlanetoidModel
from pyg_planetoid.nn.planetoid_t import PlanetoidT
from pyg_planetoid.nn.skip_gram import skip_gram
from pyg_planetoid.nn.smoother import GraphSmoother
from pyg_planetoid.nn.transductive import TransductiveModel
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.sampler.walker import RandomWalker
from pyg_planetoid.train.default.capacity import Capacity, capacities
from pyg_planetoid.train.default.lessons import ContextLesson, LabelLesson
from pyg_planetoid.train.default.referee import Referee, calibrating_scale, hold_out
from pyg_planetoid.train.default.settings import Settings
from pyg_planetoid.train.default.student import Student
from pyg_planetoid.train.default.teacher import NO_SMOOTHING, Teacher, usual_smoothing
from pyg_planetoid.train.default.trainer import Checkpoint, train
from pyg_planetoid.train.run import Run
from pyg_planetoid.train.task import Task

_CONTEXT_STEPS, _BASE_NODES = 200, 20_000
_LEAST_AGREEMENT = 0.05
# Context suits a nearly linear model best, unless ReLUs gain this much accuracy on labels alone.
_CROOKED = 0.08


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
        val = task.val and task.val[~torch.isin(task.val.index, task.train.index)]
        # With no validation labels, some training labels stand in until the choices are made.
        self.labels, held_out = (task.train, val) if val else hold_out(task.train)
        self.referee = Referee(held_out)
        self.validator = self.referee if val else None

    def fit(self) -> None:
        model = self.model
        if isinstance(model, PlanetoidG):
            self._embed_graph(model)
        plain, kept = self._learn_labels()
        teacher, marks = self._weigh_graph()
        use_graph = teacher.smoothing != NO_SMOOTHING

        if use_graph and not isinstance(model, PlanetoidG):
            kept = self._learn_context(teacher, plain, kept)
        else:
            if isinstance(model, PlanetoidT) and self.settings.use_graph is None:
                kept = self._learn_neighbours(model, kept)
                marks = kept.marks
            if self.validator is None:
                kept = self._train_labels(self.task.train, kept.capacity, None)

        self.student.restore(kept.state)
        logits = self.student.logits()
        if isinstance(model, TransductiveModel):
            logits = self._store(model, teacher, logits)
        self._calibrate(logits, marks)
        for step, values in kept.curves.items():
            self.run.log(step, **values)
        self.run.history.chosen.update(
            use_graph=use_graph,
            smoothing=asdict(teacher.smoothing),
            weight_decay=self.settings.weight_decay * kept.capacity.decay,
            rectified=kept.capacity.rectified,
            steps=kept.capacity.steps,
        )

    def _embed_graph(self, model: PlanetoidG) -> None:
        """Without features, context trains the table itself, which then stands in for them."""
        vectors = skip_gram(
            self.walker, model.embedding_dim, steps=lambda count: self.run.steps(count, "Embedding")
        )
        model.table.detach().copy_(vectors)

    def _learn_labels(self) -> tuple[Checkpoint, Checkpoint]:
        """Learns from labels alone, more or less closely. Returns the plainest run and the best."""
        options = capacities(self.task.train, self.student.inputs, self.settings.label_batch_size)
        tried = [self._train_labels(self.labels, option, self.referee) for option in options]
        best = tried[self.referee.pick([checkpoint.marks for checkpoint in tried])]
        self.student.restore(best.state)
        return tried[0], best

    def _weigh_graph(self) -> tuple[Teacher, Tensor]:
        """Finds out whether, and how far, smoothing helps. Returns a teacher and its marks."""
        logits, informed = self.student.logits(), self.student.informed
        has_features, forced = self.student.inputs is not None, self.settings.use_graph
        usual = usual_smoothing(self.walker.graph, has_features=has_features)
        agree = not self._neighbours_disagree(logits) if forced is None else forced
        teacher = Teacher(self.smoother, self.labels, informed, usual if agree else NO_SMOOTHING)
        # Without features the best depth differs much between graphs, so the favourite is weak.
        errors = 0.5 if self.validator and not has_features else 2
        marks = teacher.choose(logits, self.referee, keep_kind=forced is not None, errors=errors)
        smoothing = teacher.smoothing
        # Context will sharpen the student, so what was chosen for this one stands only if it
        # says that the labels, and not the features, hold the answer.
        if has_features and smoothing != NO_SMOOTHING and smoothing.label_weight < 100:
            smoothing = usual
        return Teacher(self.smoother, self.task.train, informed, smoothing), marks

    def _neighbours_disagree(self, logits: Tensor) -> bool:
        """Judges by the correlation of predictions across edges, which needs no labels."""
        informed = self.student.informed[:, None]
        centred = (logits - (logits * informed).sum(dim=0) / informed.sum()) * informed
        across = (centred * self.smoother.from_neighbours(centred)).sum()
        within = (centred.square() * self.smoother.from_neighbours(informed)).sum()
        # With no held-out label to overrule it, only clear disagreement counts against the graph.
        least = _LEAST_AGREEMENT if self.referee.labels else -_LEAST_AGREEMENT
        return bool(across < least * within)

    def _learn_context(self, teacher: Teacher, plain: Checkpoint, alone: Checkpoint) -> Checkpoint:
        """Trains on sampled context, and keeps that unless labels alone were clearly better."""
        student, settings = self.student, self.settings.for_graph(self.model, self.walker.graph)
        growth = max(1.0, math.sqrt(self.task.num_nodes / _BASE_NODES))
        capacity = plain.capacity
        if (alone.marks - plain.marks).mean() > _CROOKED:
            capacity = alone.capacity
        steps = max(round(_CONTEXT_STEPS * growth), capacity.steps)
        capacity = replace(capacity, decay=capacity.context_decay, steps=steps)
        labelled = LabelLesson(student, self.task.train, capacity.strength, settings.batch_size)
        lesson = ContextLesson(labelled, self.walker, teacher, self.validator, settings)
        trained = train(student, lesson, capacity, self.validator, settings, self.run)
        return (
            alone
            if self.validator and self.validator.beats(alone.marks, trained.marks)
            else trained
        )

    def _learn_neighbours(self, model: PlanetoidT, alone: Checkpoint) -> Checkpoint:
        """Where smoothing is of no use, tries the neighbours' vectors as an input of their own."""
        first = self.student
        _fill_table(model, self.smoother.from_neighbours(_centred(first.hidden())))
        first.restart()
        self.student = Student(model, first.inputs, self.task.num_nodes, with_table=True)
        trained = self._train_labels(self.labels, alone.capacity, self.referee)
        if self.referee.beats(trained.marks, alone.marks):
            return trained
        self.student = first
        return alone

    @torch.no_grad()
    def _store(self, model: TransductiveModel, teacher: Teacher, logits: Tensor) -> Tensor:
        """Makes the model give the smoothed ``logits`` with no graph at hand, and returns them."""
        if not self.student.with_table:
            if self.validator is not None and teacher.smoothing != NO_SMOOTHING:
                teacher.choose(logits, self.validator)
            hidden = _centred(self.student.hidden())
            _fill_table(model, self.smoother.spread(hidden, teacher.smoothing.at_most(hops=2)))
            for parameter in model.embedding_out.parameters():
                parameter.zero_()
        smoothed = teacher(logits) if self.settings.smooth else logits
        torch.sub(smoothed, logits, out=model.node_bias)
        return smoothed

    def _calibrate(self, logits: Tensor, marks: Tensor) -> None:
        """Matches confidence to accuracy on validation labels, or else to the earlier ``marks``."""
        if self.validator is not None:
            logits = logits[self.validator.labels.index]
            marks = self.validator.marks(logits)
            self.run.history.chosen["val_score"] = float(marks.mean())
        if self.settings.calibrate and len(marks) and not self.task.train.multi_label:
            self.model.scale_logits(calibrating_scale(logits, marks))

    def _train_labels(
        self, labels: Labels, capacity: Capacity, referee: Referee | None
    ) -> Checkpoint:
        lesson = LabelLesson(
            self.student, labels, capacity.strength, self.settings.label_batch_size
        )
        return train(self.student, lesson, capacity, referee, self.settings, self.run)


def _centred(vectors: Tensor) -> Tensor:
    return vectors - vectors.mean(dim=0)


def _fill_table(model: TransductiveModel, vectors: Tensor) -> None:
    """Writes ``vectors`` at unit length, turned to the table's width."""
    if vectors.size(1) != model.embedding_dim:
        turn = torch.nn.init.orthogonal_(torch.empty(vectors.size(1), model.embedding_dim))
        vectors = vectors @ turn.to(vectors)
    model.table.detach().copy_(F.normalize(vectors, dim=1))
