"""The last stage for a ``PlanetoidI`` with a user's encoder: all of it learns from the labels."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import ModuleList

from pyg_planetoid.data.streamed_features import rows_of
from pyg_planetoid.data.task import Task
from pyg_planetoid.gnn.batches import Seeds
from pyg_planetoid.gnn.best import Best
from pyg_planetoid.gnn.loss import TEACHER_WEIGHT, PlanetoidLoss
from pyg_planetoid.gnn.teacher import Teacher
from pyg_planetoid.nn.chunks import in_chunks
from pyg_planetoid.nn.loop import train
from pyg_planetoid.nn.stepper import Trainee
from pyg_planetoid.planetoid.default.context import ENCODER_RATE
from pyg_planetoid.planetoid.default.recipe import LABEL_DECAY
from pyg_planetoid.planetoid.default.settings import Settings
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.selection.blend import Blend
from pyg_planetoid.selection.estimate import HeldOut
from pyg_planetoid.selection.folds import Folds

STEPS = 150
_LEAST_LOGIT = -30.0  # that of a class with no label would otherwise set the scale of all


def train_end_to_end(
    model: Any, inputs: Tensor, teacher: Teacher, task: Task, run: Run, settings: Settings
) -> HeldOut | None:
    """Goes on from the recipe's model, to which it returns if that validates better."""
    steps = settings.schedule(task.num_nodes, STEPS)[0]
    weight = TEACHER_WEIGHT if settings.teacher_weight is None else settings.teacher_weight
    criterion = PlanetoidLoss(task, steps, teacher=teacher, teacher_weight=weight, seed=run.seed)
    seeds = Seeds(task, teacher, 2 * settings.batch_size)

    def logits(nodes: Tensor) -> Tensor:
        return model.logits(rows_of(inputs, nodes), None)

    def judged(nodes: Tensor) -> Tensor:
        return in_chunks(model, logits, nodes, run.ranks).clamp(min=_LEAST_LOGIT)

    def draw(length: int, done: float) -> Any:
        criterion.step = round(done * steps)  # a checkpoint holds only its tensors
        return [[seeds.draw() for _ in range(length)]]

    def loss(nodes: Tensor) -> Tensor:
        return criterion(logits(nodes).to(task.device), nodes)

    layers = ModuleList([model.embedder, model.embedding_branch, model.embedding_out])
    parts = [
        Trainee(layers, settings.lr, settings.weight_decay * LABEL_DECAY),
        Trainee(model.encoder, settings.lr * ENCODER_RATE, 0.0),
        Trainee(criterion, 0.0, 0.0),
    ]
    best = Best(model, task, teacher, judged, run, None)
    best.consider(run.history.iterations)
    options: dict[str, Any] = {"averaging": settings.averaging, "replays": False}
    train(parts, draw, loss, run, steps=steps, description="Encoder", **options)
    best.consider(run.history.iterations)
    best.restore()
    if run.history.held_out is None:
        return None

    folds = Folds.of(task.train, task.val, torch.arange(task.num_targets, device=task.device), 1)
    found = judged(folds.rows)[:, None, folds.classes]
    if settings.calibrate:
        blend = Blend().fit([found], [1.0], folds)
        blend.adapt([found], folds)
        _rescale(model, blend, folds.classes.to(run.device))
        found = blend([found])
    return HeldOut.of(found, folds, model.out_channels)


@torch.no_grad()
def _rescale(model: Any, blend: Blend, classes: Tensor) -> None:
    factor, out = float(blend.weight), model.embedding_out
    out.weight.mul_(factor)
    model.linear.embedding.mul_(factor)
    out.bias[classes] = out.bias[classes] * factor + blend.bias[0].to(out.bias)
