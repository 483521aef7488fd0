"""The training loop of the default recipe."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from typing import NamedTuple

from torch import Tensor

from pyg_planetoid.runtime.run import Run
from pyg_planetoid.train.default.capacity import Capacity
from pyg_planetoid.train.default.lessons import Lesson
from pyg_planetoid.train.default.referee import Referee
from pyg_planetoid.train.default.settings import Settings
from pyg_planetoid.train.default.stepper import Stepper
from pyg_planetoid.train.default.student import Student

_ROUNDS = 10
_MIN_ROUND = 10  # steps
_MAX_GROWTH = 8
_AVERAGES_PER_ROUND, _AVERAGING_RATE = 4, 0.07


class Checkpoint(NamedTuple):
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
) -> Checkpoint:
    """Trains the student afresh, and returns the checkpoint to use.

    Training goes in rounds, each with its batches drawn at once. The checkpoint is a moving
    average of the weights: the last one, unless an earlier one is clearly better. Unless
    ``settings`` fixes the steps, training goes past the plan while it still clearly gains.
    """
    student.restart(rectified=capacity.rectified)
    steps, referee = (
        settings.steps or capacity.steps,
        referee if referee and referee.labels else None,
    )
    stepper = Stepper(student, lesson.loss, settings.lr, settings.weight_decay * capacity.decay)
    rounds = max(min(steps // _MIN_ROUND, _ROUNDS), 1)
    length = -(-steps // rounds)
    average = _Average(student.parameters, _AVERAGING_RATE if settings.averaging else 1.0)
    marks: list[Tensor] = []
    curves: dict[int, dict[str, Tensor]] = {}
    best = None
    planned = rounds
    while len(marks) < planned:
        for _ in run.steps(planned - len(marks), "Training"):
            batches = lesson.draw(length, len(marks) / rounds)
            for step, batch in enumerate(zip(*batches, strict=True), start=1):
                loss = stepper(*batch)
                if (length - step) % -(-length // _AVERAGES_PER_ROUND) == 0:
                    average.update()
            run.history.iterations += length
            with average.swapped_in():
                state = student.snapshot()
                marks.append(
                    referee.marks(student.logits(referee.labels.index))
                    if referee
                    else loss.new_empty(0)
                )
            taken = len(marks) * length
            last = Checkpoint(state, marks[-1], replace(capacity, steps=taken), curves)
            curves[taken] = {"loss": loss.clone()}
            if referee:
                curves[taken]["val_score"] = last.marks.mean()
                best = last if best is None or last.marks.sum() >= best.marks.sum() else best
        may_grow = not settings.steps and planned < _MAX_GROWTH * rounds
        earlier = marks[max(planned - 2 - rounds // 3, 0)]
        if may_grow and referee and referee.beats(last.marks, earlier, errors=lesson.evidence):
            planned += rounds // 2 + 1
    if not loss.isfinite():
        raise ValueError("training diverged; lower 'lr', or look for NaN in the encoder's output")
    return best if referee and best and referee.beats(best.marks, last.marks) else last


class _Average:
    """A moving average of ``parameters``, which takes in at least ``rate`` of them each time."""

    def __init__(self, parameters: list[Tensor], rate: float) -> None:
        self._parameters, self._rate, self._count = parameters, rate, 0
        self._means = [parameter.detach().clone() for parameter in parameters]

    def update(self) -> None:
        self._count += 1
        for mean, parameter in zip(self._means, self._parameters, strict=True):
            mean.lerp_(parameter.detach(), max(self._rate, min(3 / self._count, 1.0)))

    @contextmanager
    def swapped_in(self) -> Iterator[None]:
        live = [parameter.data for parameter in self._parameters]
        self._point_to(self._means)
        try:
            yield
        finally:
            self._point_to(live)

    def _point_to(self, values: list[Tensor]) -> None:
        for parameter, value in zip(self._parameters, values, strict=True):
            parameter.data = value
