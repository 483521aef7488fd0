"""What unlabelled nodes are taught in each round of training with context."""

import math
from typing import Any

from torch import Tensor

from pyg_planetoid.planetoid.default.readout import Readout, Readouts
from pyg_planetoid.planetoid.default.referee import Referee
from pyg_planetoid.planetoid.default.student import Student
from pyg_planetoid.planetoid.default.teacher import Teacher
from pyg_planetoid.propagation.smoother import softmax_rows

#: The share of training after which the student is worth listening to.
START = 0.3
_BALANCE = Readout(evidence=1.0)
_SHARPEN = 4.0  # the power on the teacher's probabilities


class Targets:
    """The student's own predictions, smoothed by the teacher and sharpened.

    A student that learns from itself leans further to one class in every round, and on a large
    graph ends with that class alone. So where a lean shows, the classes are balanced.
    """

    def __init__(self, student: Student, teacher: Teacher, referee: Referee | None) -> None:
        self._student, self._teacher, self._referee = student, teacher, referee
        self._state: dict[str, Any] = {"next choice": START, "leans": False}
        #: What a call changes, and so a checkpoint must hold.
        self.keep = [teacher, self._state]

    def __call__(self, done: float) -> Tensor:
        """``[N, C]`` probabilities, when the share ``done`` of the planned training is over."""
        student, labels = self._student, self._teacher.labels
        classes = student.model.out_channels
        if done == 0:  # the student knows nothing yet
            return student.informed.new_zeros(1, classes).expand(len(student.nodes), -1)
        logits = student.logits()
        if self._state["leans"]:
            logits -= student.informed @ logits / student.informed.sum().clamp(min=1)
        if self._referee and done >= self._state["next choice"]:
            self._choose_smoothing(logits, self._referee, done)
        logits = self._teacher(logits)
        if labels.multi_label:
            targets = logits.sigmoid_()
        else:
            targets = softmax_rows(self._balanced(logits) * _SHARPEN).contiguous()
        return targets.index_put_((labels.index,), labels.one_hot(classes))

    def _choose_smoothing(self, logits: Tensor, referee: Referee, done: float) -> None:
        """Once is enough, unless the student has yet to earn the teacher's trust."""
        teacher = self._teacher
        teacher.choose(logits, referee, keep_kind=True, errors=1 if teacher.distrusts else 2)
        self._state["next choice"] = done + START if teacher.distrusts else math.inf

    def _balanced(self, logits: Tensor) -> Tensor:
        readouts, referee = Readouts(logits, self._teacher.labels, {}), self._referee
        leans = self._state["leans"]
        if referee:  # the labels' shares may not be the graph's, so it takes clear evidence
            nodes = referee.labels.index
            marks = [referee.marks(readouts.apply(way, nodes)) for way in (None, _BALANCE)]
            leans = bool(referee.pick(marks, favourite=int(leans)))
        else:
            leans = leans or readouts.against_collapse() is not None
        self._state["leans"] = leans
        return readouts.apply(_BALANCE if leans else None)
