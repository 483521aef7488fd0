"""Early stopping: the weights that did best on the validation labels."""

import math
from collections.abc import Callable

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.parameter import is_lazy

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.data.task import Task
from pyg_planetoid.gnn.teacher import Teacher
from pyg_planetoid.gnn.trust import calibrated_losses
from pyg_planetoid.runtime.checkpoint import copy_into
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.selection.estimate import HeldOut
from pyg_planetoid.selection.metrics import score, to_probabilities

# Summed log-losses this close are a tie, which the later weights win. Otherwise a model that has
# learnt nothing yet could win by chance.
_TIE = 2.0


def state_of(model: Module) -> list[Tensor]:
    """The dense tensors that training may change. A buffer that is not saved is a cache."""
    state = model.state_dict(keep_vars=True).values()
    return [
        t for t in state if isinstance(t, Tensor) and not is_lazy(t) and t.layout == torch.strided
    ]


class Best:
    """Keeps the last weights that tie for the lowest calibrated log-loss on validation labels.

    Args:
        model: The model in training.
        task: The labels.
        teacher: It knows how common each class is.
        logits_of: From nodes to the model's logits.
        run: The run, whose history gets the scores.
        most: How many of the labels to ask, by default all.

    Attributes:
        tensors: What a checkpoint must hold.
    """

    def __init__(
        self,
        model: Module,
        task: Task,
        teacher: Teacher | None,
        logits_of: Callable[[Tensor], Tensor],
        run: Run,
        most: int | None,
    ) -> None:
        self._model, self._logits_of, self._run = model, logits_of, run
        val = task.train[:0] if task.val is None else task.val
        val = val[~torch.isin(val.index, task.train.index)]
        self._val = val = val[torch.randperm(len(val))[:most].sort().values]
        weights = torch.ones(len(val))
        if teacher is not None and not val.multi_label:
            weights = teacher.weigh((val.y[:, None] == task.train.y.unique()).float())
        self._y, self._weights = val.y.to(run.device), weights.to(run.device)
        self._loss = torch.full((), math.inf, device=run.device)
        self._step = torch.zeros_like(self._loss)
        self._kept = [tensor.detach().clone() for tensor in state_of(model) if val]
        self.tensors = [self._loss, self._step, *self._kept]

    @torch.no_grad()
    def consider(self, step: int) -> None:
        if not self._val:
            return
        y, multi_label = self._y, self._val.multi_label
        logits = self._logits().to(y.device)
        self._run.log(step, val_score=score(logits, y))
        answers = y if multi_label else y[:, None] == torch.arange(logits.size(1), device=y.device)
        loss = calibrated_losses(logits, answers.float(), self._weights, multi_label)
        is_better = loss <= self._loss + _TIE
        now = [loss.minimum(self._loss), torch.full_like(loss, step), *state_of(self._model)]
        for kept, value in zip(self.tensors, now, strict=True):
            torch.where(is_better, value, kept, out=kept)

    @torch.no_grad()
    def restore(self) -> None:
        if not self._loss.isfinite():
            return
        copy_into(state_of(self._model), self._kept)
        probabilities = to_probabilities(self._logits(), self._val.multi_label).cpu()
        history, labels = self._run.history, Labels(self._val.index.cpu(), self._val.y.cpu())
        history.held_out = HeldOut(labels, probabilities)
        history.chosen["best_step"] = int(self._step)
        history.chosen["val_score"] = float(score(probabilities, labels.y))

    def _logits(self) -> Tensor:
        self._model.eval()
        return self._logits_of(self._val.index).float()
