"""The default recipe, stage by stage. docs/recipe.md gives the reasons."""

from dataclasses import replace
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.labels import Labels, check_scores
from pyg_planetoid.data.task import Task
from pyg_planetoid.embeddings.skip_gram import skip_gram
from pyg_planetoid.planetoid.default.capacity import Capacity, capacities, strength_of
from pyg_planetoid.planetoid.default.finish import Finish, fill_table
from pyg_planetoid.planetoid.default.lessons import ContextLesson, LabelLesson
from pyg_planetoid.planetoid.default.referee import Referee, hold_out
from pyg_planetoid.planetoid.default.settings import Settings, growth
from pyg_planetoid.planetoid.default.student import Student
from pyg_planetoid.planetoid.default.targets import Targets
from pyg_planetoid.planetoid.default.teacher import NO_SMOOTHING, Teacher, usual_smoothing
from pyg_planetoid.planetoid.default.trainer import Trained, train
from pyg_planetoid.planetoid.model import PlanetoidModel
from pyg_planetoid.planetoid.planetoid_g import PlanetoidG
from pyg_planetoid.planetoid.planetoid_t import PlanetoidT
from pyg_planetoid.planetoid.transductive import TransductiveModel
from pyg_planetoid.propagation.smoother import GraphSmoother
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.sampler.graph import Graph
from pyg_planetoid.sampler.walker import RandomWalker

_CONTEXT_STEPS = 200
_LEAST_AGREEMENT = 0.05
# Context suits a nearly linear model best, unless ReLUs gain this much accuracy on labels alone.
_CROOKED = 0.08


def fit_default(model: PlanetoidModel, inputs: Any, task: Task, run: Run, **options: Any) -> None:
    check_scores(task.num_nodes, model.out_channels, task.device)
    rates = {layer: layer.dropout for layer in model.linear_layers()}
    if isinstance(model, PlanetoidG):  # with many labels, dropout only hides parts of its table
        for layer in rates:
            layer.dropout /= strength_of(task.train)
    try:
        _Recipe(model, inputs, task, run, Settings.of(options)).fit()
    finally:
        for layer, rate in rates.items():
            layer.dropout = rate


class _Recipe:
    def __init__(
        self, model: PlanetoidModel, inputs: Any, task: Task, run: Run, settings: Settings
    ) -> None:
        self.model, self.task, self.run, self.settings = model, task, run, settings
        graph = Graph.from_edges(task.edges, undirected=True)
        self.walker, self.smoother = RandomWalker(graph), GraphSmoother(graph)
        self.smoother.ranks = run.ranks
        nodes = torch.arange(task.num_nodes, device=task.device)
        self.student = Student(model, inputs, nodes, run.ranks, with_table=inputs is None)
        val = task.val and task.val[~torch.isin(task.val.index, task.train.index)]
        # With no validation labels, some training labels stand in until the choices are made.
        self.labels, held_out = (task.train, val) if val else hold_out(task.train)
        self.referee = Referee(held_out)
        self.validator = self.referee if val else None
        self.finish = Finish(self.student, self.smoother, settings)

    def fit(self) -> None:
        model = self.model
        if isinstance(model, PlanetoidG):
            self._embed_graph(model)
        plain, kept = self._learn_labels()
        teacher = self._weigh_graph()
        use_graph = teacher.smoothing != NO_SMOOTHING

        if use_graph and not isinstance(model, PlanetoidG):
            kept = self._learn_context(teacher, plain, kept)
        else:
            if isinstance(model, PlanetoidT) and self.settings.use_graph is None:
                kept = self._learn_neighbours(model, kept)
            if self.validator is None:
                kept = self._train_labels(self.task.train, kept.capacity, None)

        self.student.restore(kept.state)
        if self.validator:
            self._embed_for_weak_features(teacher)
        for step, values in kept.curves.items():
            self.run.log(step, **values)
        self.run.history.chosen.update(
            self.finish.write(self.student, teacher, self.validator),
            use_graph=use_graph,
            weight_decay=self.settings.weight_decay * kept.capacity.decay,
            rectified=kept.capacity.rectified,
            steps=kept.capacity.steps,
        )

    def _embed_graph(self, model: TransductiveModel) -> None:
        """Where features are missing or weak, context trains the table itself."""
        skip_gram(self.walker, model.table, self.run)
        self.finish.use_table(model.table.detach())

    def _embed_for_weak_features(self, teacher: Teacher) -> bool:
        if not (teacher.distrusts and isinstance(self.model, PlanetoidT)):
            return False
        self._embed_graph(self.model)
        return True

    def _learn_labels(self) -> tuple[Trained, Trained]:
        """Learns from labels alone, more or less closely. Returns the plainest run and the best."""
        options = capacities(self.task.train, self.student.inputs, self.settings.label_batch_size)
        tried = [self._train_labels(self.labels, option, self.referee) for option in options]
        best = tried[self.referee.pick([trained.marks for trained in tried])]
        self.student.restore(best.state)
        return tried[0]._replace(state=[]), best

    def _weigh_graph(self) -> Teacher:
        """Finds out whether, and how far, smoothing helps."""
        logits, informed = self.student.logits(), self.student.informed
        has_features, forced = self.student.inputs is not None, self.settings.use_graph
        usual = usual_smoothing(self.walker.graph, has_features=has_features)
        agree = not self._neighbours_disagree(logits) if forced is None else forced
        teacher = Teacher(self.smoother, self.labels, informed, usual if agree else NO_SMOOTHING)
        errors = 2.0
        if self.validator and not has_features:  # the best depth then differs much between graphs
            errors = 0.5
        elif not self.validator and not agree:  # few labels must be able to speak for the graph
            errors = 1.3
        teacher.choose(logits, self.referee, keep_kind=forced is not None, errors=errors)
        if self.validator is None:
            # The student will yet improve and a readout will not, so it must win by more.
            errors = 1.0 if self._embed_for_weak_features(teacher) else 3.0
            self.finish.rehearse(logits, teacher, self.referee, errors)
            teacher = Teacher(self.smoother, self.task.train, informed, teacher.smoothing)
        # Context will sharpen the student, so what was chosen for this one stands only if it
        # says that the labels, and not the features, hold the answer.
        if has_features and teacher.smoothing != NO_SMOOTHING and not teacher.distrusts:
            teacher.smoothing = usual
        return teacher

    def _neighbours_disagree(self, logits: Tensor) -> bool:
        """Judges by the correlation of predictions across edges, which needs no labels."""
        informed = self.student.informed[:, None]
        centred = (logits - (logits * informed).sum(dim=0) / informed.sum()) * informed
        across = (centred * self.smoother.from_neighbours(centred)).sum()
        within = (centred.square() * self.smoother.from_neighbours(informed)).sum()
        # With no held-out label to overrule it, only clear disagreement counts against the graph.
        least = _LEAST_AGREEMENT if self.referee.labels else -_LEAST_AGREEMENT
        return bool(across < least * within)

    def _learn_context(self, teacher: Teacher, plain: Trained, alone: Trained) -> Trained:
        """Trains on sampled context, and keeps that unless labels alone were clearly better."""
        student, settings = self.student, self.settings.for_graph(self.model, self.walker.graph)
        capacity = plain.capacity
        if (alone.marks - plain.marks).mean() > _CROOKED:
            capacity = alone.capacity
        steps = max(round(_CONTEXT_STEPS * growth(self.walker.graph)), capacity.steps)
        capacity = replace(capacity, decay=capacity.context_decay, steps=steps)
        size = -(-settings.batch_size // self.run.ranks.size)
        targets = Targets(student, teacher, self.validator)
        labelled = LabelLesson(student, self.task.train, capacity.strength, size)
        lesson = ContextLesson(labelled, self.walker, targets, settings)
        trained = train(student, lesson, capacity, self.validator, settings, self.run)
        lost = self.validator and self.validator.beats(alone.marks, trained.marks)
        return alone if lost else trained

    def _learn_neighbours(self, model: PlanetoidT, alone: Trained) -> Trained:
        """Where smoothing is of no use, tries the neighbours' vectors as an input of their own."""
        first = self.student
        fill_table(model, first, self.smoother.from_neighbours)
        first.restart()
        self.student = Student(model, first.inputs, first.nodes, self.run.ranks, with_table=True)
        trained = self._train_labels(self.labels, alone.capacity, self.referee)
        if self.referee.beats(trained.marks, alone.marks):
            self.finish.marks = trained.marks
            return trained
        self.student = first
        return alone

    def _train_labels(self, labels: Labels, capacity: Capacity, referee: Referee | None) -> Trained:
        lesson = LabelLesson(
            self.student, labels, capacity.strength, self.settings.label_batch_size
        )
        return train(self.student, lesson, capacity, referee, self.settings, self.run)
