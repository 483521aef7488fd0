"""The training loop of the default recipe."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import Any, NamedTuple

from torch import Tensor

from pyg_planetoid.planetoid.default.capacity import Capacity
from pyg_planetoid.planetoid.default.lessons import Lesson
from pyg_planetoid.planetoid.default.referee import Referee
from pyg_planetoid.planetoid.default.settings import Settings
from pyg_planetoid.planetoid.default.stepper import Stepper
from pyg_planetoid.planetoid.default.student import Student
from pyg_planetoid.runtime.checkpoint import copy_into
from pyg_planetoid.runtime.run import Run

_ROUNDS = 10
_MIN_ROUND = 10  # steps
_MAX_GROWTH = 8
_AVERAGES_PER_ROUND, _AVERAGING_RATE = 4, 0.28  # the rate is that of a whole round


class Trained(NamedTuple):
    """Weights, their marks on the held-out labels, and the run and curves that led to them."""

    state: list[Tensor]
    marks: Tensor
    capacity: Capacity
    curves: dict[int, dict[str, Tensor]]


def train(
    student: Student,
    lesson: Lesson,
    capacity: Capacity,
    referee: Referee | None,
    settings: Settings,
    run: Run,
) -> Trained:
    """Trains the student afresh, and returns the weights to use.

    Training goes in rounds, each with its batches drawn at once. The result is a moving average
    of the weights: the last one, unless an earlier one is clearly better. Unless ``settings``
    fixes the steps, training goes past the plan while it still clearly gains.
    """
    student.restart(rectified=capacity.rectified)
    referee = referee if referee and referee.labels else None
    steps = settings.steps or capacity.steps
    rounds = max(min(steps // _MIN_ROUND, _ROUNDS), 1)
    length = -(-steps // rounds)
    decay = settings.weight_decay * capacity.decay
    stepper = Stepper(student, lesson.loss, settings.lr, decay)
    # Ranks train apart and meet once in a round, which is also when an average can be taken.
    meetings = _AVERAGES_PER_ROUND if run.ranks.size == 1 else 1
    average = _Average(student, _AVERAGING_RATE / meetings if settings.averaging else 1.0)
    record = _Record(student, referee, rounds)

    keep = [*student.state, stepper, average, record, *lesson.keep]
    for done in run.steps(lambda: record.planned, "Training", keep):
        with run.ranks.own_draws(run.device):
            batches = lesson.draw(length, done / rounds)
            for step, batch in enumerate(zip(*batches, strict=True), start=1):
                loss = stepper(*batch)
                if (length - step) % -(-length // meetings) == 0:
                    stepper.merge()
                    average.update()
        run.history.iterations += length
        with average.swapped_in():
            record.add(run.ranks.sum(loss / run.ranks.size))
        if done + 1 == record.planned < _MAX_GROWTH * rounds and not settings.steps:
            earlier = record.marks[max(done - 1 - rounds // 3, 0)]
            if referee and referee.beats(record.marks[-1], earlier, errors=lesson.evidence):
                record.planned += rounds // 2 + 1

    if not record.losses[-1].isfinite():
        raise ValueError("training diverged; lower 'lr', or look for NaN in the encoder's output")
    state, kept = average.means, record.planned - 1
    if referee and referee.beats(record.marks[record.best], record.marks[-1]):
        state, kept = record.best_state, record.best
    capacity = replace(capacity, steps=(kept + 1) * length)
    return Trained(state, record.marks[kept], capacity, record.curves(length))


class _Record:
    """The loss and the marks after each round, and the weights of the best one."""

    def __init__(self, student: Student, referee: Referee | None, planned: int) -> None:
        self._student, self._referee, self.planned = student, referee, planned
        self.losses: list[Tensor] = []
        self.marks: list[Tensor] = []
        self.best, self.best_state = 0, student.snapshot() if referee else []

    def add(self, loss: Tensor) -> None:
        student, referee = self._student, self._referee
        self.losses.append(loss)
        if referee is None:
            self.marks.append(student.informed[:0])
            return
        self.marks.append(referee.marks(student.logits(referee.labels.index)))
        if self.marks[-1].sum() >= self.marks[self.best].sum():
            self.best = len(self.marks) - 1
            copy_into(self.best_state, student.state)

    def curves(self, length: int) -> dict[int, dict[str, Tensor]]:
        return {
            done * length: {"loss": loss} | ({"val_score": marks.mean()} if len(marks) else {})
            for done, (loss, marks) in enumerate(zip(self.losses, self.marks, strict=True), 1)
        }

    def state_dict(self) -> dict[str, Any]:
        return {key: value for key, value in vars(self).items() if not key.startswith("_")}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self.planned, self.best, self.losses = state["planned"], state["best"], state["losses"]
        self.marks = [marks.to(self._student.nodes.device, copy=True) for marks in state["marks"]]
        copy_into(self.best_state, state["best_state"])


class _Average:
    """A moving average of a student, which takes in at least ``rate`` of it each time."""

    def __init__(self, student: Student, rate: float) -> None:
        self._student, self._rate, self._count = student, rate, 0
        self.means = student.snapshot()

    def update(self) -> None:
        self._count += 1
        for mean, value in zip(self.means, self._student.state, strict=True):
            if value.requires_grad:
                mean.lerp_(value.detach(), max(self._rate, min(3 / self._count, 1.0)))
            else:
                mean.copy_(value)

    @contextmanager
    def swapped_in(self) -> Iterator[None]:
        live = [value.data for value in self._student.state]
        self._point_to(self.means)
        try:
            yield
        finally:
            self._point_to(live)

    def state_dict(self) -> dict[str, Any]:
        return {"count": self._count, "means": self.means}

    def load_state_dict(self, state: dict[str, Any]) -> None:
        self._count = state["count"]
        copy_into(self.means, state["means"])

    def _point_to(self, values: list[Tensor]) -> None:
        for live, value in zip(self._student.state, values, strict=True):
            live.data = value
