"""What a fit of the default recipe can teach another model."""

from dataclasses import dataclass, replace
from typing import Any

import torch
from torch import Tensor

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.task import Task
from pyg_planetoid.planetoid.default.recipe import Recipe
from pyg_planetoid.planetoid.default.self_training import pseudo_labels
from pyg_planetoid.planetoid.default.settings import Settings
from pyg_planetoid.planetoid.planetoid_g import PlanetoidG
from pyg_planetoid.planetoid.planetoid_t import PlanetoidT
from pyg_planetoid.planetoid.prepared import prepared
from pyg_planetoid.runtime.run import History, Run

_MAX_JUDGES = 2000


@dataclass(frozen=True, eq=False)
class Teacher:
    """Pseudo-labels, and labels on which to compare their source with its student.

    All columns are those of the classes that have a training label, in ascending order.

    Attributes:
        train: The labels that it learnt from.
        targets: ``[N, C]``, its sharpened probabilities.
        judges: The validation labels, or without any a fold of the training labels, as 0 and 1.
        logits: ``[len(judges), C]``, what it says of those without having seen them.
        trust_in_edges: From 0 to 1, how far it found that like nodes link.
    """

    train: Labels
    targets: Tensor
    judges: Labels
    logits: Tensor
    trust_in_edges: float

    @classmethod
    def fit(cls, task: Task, run: Run, options: dict[str, Any] | None = None) -> "Teacher":
        """Fits a ``PlanetoidT``, or a ``PlanetoidG`` where the features are no matrix."""
        settings, own = Settings.of(options or {}), replace(run, history=History(), _logged=[])
        model: Any
        if task.has_features and task.raw_x.dim() == 2:
            model = PlanetoidT(task.num_nodes, task.raw_x.size(1), task.num_classes)
        else:
            model = PlanetoidG(task.num_nodes, task.num_classes)
        with prepared(model.to(task.device), task, own) as inputs:
            recipe = Recipe(model, inputs, task, own, settings)
            teacher = cls.of(recipe, recipe.fit(), task, own)
        run.history.resumed += own.history.resumed
        return teacher

    @classmethod
    def of(cls, recipe: Recipe, logits: Tensor, task: Task, run: Run) -> "Teacher":
        """From a recipe that has run, and the ``logits`` that its ``fit`` returned."""
        folds, answers = recipe.folds, recipe.folds.answers()
        first = folds.copy == (folds.copy.min() if len(folds.copy) else 0)
        rows = (first & (answers.any(dim=1) | folds.multi_label)).nonzero().view(-1)
        rows = rows[torch.randperm(len(rows), device=rows.device)[:_MAX_JUDGES]].sort().values
        return cls(
            task.train,
            pseudo_labels(recipe.answers[: task.num_targets], folds.multi_label),
            Labels(folds.held_out.index[rows], answers[rows]),
            folds.judged(logits)[rows],
            run.history.chosen.get("trust_in_edges", 0.0),
        )

    def weigh(self, answers: Tensor) -> Tensor:
        """Weights for labels, given as 0 and 1, that make each class as common as in the graph.

        People often label equally many nodes of each class.
        """
        if self.train.multi_label:
            return answers.new_ones(len(answers))
        ratios = self.targets.mean(dim=0).to(answers) / answers.mean(dim=0).clamp(min=1e-9)
        return answers @ ratios

    def check(self, task: Task) -> "Teacher":
        """The same on the task's device. Refuses another split, whose test labels it may know."""
        own, given = vars(self.train).values(), vars(task.train).values()
        same = all(torch.equal(a.cpu(), b.cpu()) for a, b in zip(own, given, strict=True))
        if not same or len(self.targets) != task.num_targets:
            raise ValueError("'teacher' comes from another graph or split; leave it out")
        targets, logits = self.targets.to(task.device), self.logits.to(task.device)
        judges = Labels(self.judges.index.to(task.device), self.judges.y.to(task.device))
        return Teacher(task.train, targets, judges, logits, self.trust_in_edges)
