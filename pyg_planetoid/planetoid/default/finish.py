"""The last stage of the default recipe: what the graph adds goes into the model."""

from collections.abc import Callable
from dataclasses import asdict
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.planetoid.default.calibration import confidence_scale, sigmoid_scale
from pyg_planetoid.planetoid.default.readout import Readout, Readouts, neighbourhood_logits
from pyg_planetoid.planetoid.default.referee import Referee
from pyg_planetoid.planetoid.default.settings import Settings
from pyg_planetoid.planetoid.default.student import Student
from pyg_planetoid.planetoid.default.teacher import NO_SMOOTHING, Teacher
from pyg_planetoid.planetoid.model import PlanetoidModel
from pyg_planetoid.planetoid.transductive import TransductiveModel
from pyg_planetoid.propagation.smoother import GraphSmoother

_MIXED_VALUES = 2**24


class Finish:
    """Smooths, corrects and calibrates a student's logits, and makes the model give the result.

    Attributes:
        marks: The best evidence of accuracy so far, which stands in for validation labels.
    """

    def __init__(self, student: Student, smoother: GraphSmoother, settings: Settings) -> None:
        self._smoother, self._calibrates = smoother, settings.calibrate
        may_smooth = settings.smooth and settings.use_graph is not False
        self._smooths = may_smooth and isinstance(student.model, TransductiveModel)
        self._sources = {} if student.inputs is None else {"features": student.inputs}
        self._readout: Readout | None = None
        self._sigmoid_scale: tuple[float, Tensor] | None = None
        self.marks = student.informed[:0]

    def use_table(self, table: Tensor) -> None:
        """Says that context has trained the table, which can then give a second opinion."""
        self._sources["table"] = table

    def rehearse(self, logits: Tensor, teacher: Teacher, referee: Referee, errors: float) -> None:
        """Makes the choices early, while there are still held-out labels to judge them."""
        taught = teacher(logits)
        logits = taught if self._smooths else logits
        if readouts := self._readouts(logits, teacher.labels):
            self._readout = readouts.choose(referee, errors=errors)
            # Context will bring a student that is not smoothed to about its teacher's accuracy.
            expected = readouts.apply(self._readout) if self._smooths else taught
            self.marks = referee.marks(expected[referee.labels.index])
        # A student that goes on to learn context alone will have logits of another scale.
        elif (held_out := referee.labels) and (self._smooths or teacher.smoothing == NO_SMOOTHING):
            self._sigmoid_scale = sigmoid_scale(logits[held_out.index], held_out, teacher.labels)

    @torch.no_grad()
    def write(
        self, student: Student, teacher: Teacher, validator: Referee | None
    ) -> dict[str, Any]:
        """Changes the student's model, and returns what was chosen."""
        model, own = student.model, student.logits()
        if isinstance(model, TransductiveModel) and not student.with_table:
            if validator and teacher.smoothing != NO_SMOOTHING:
                teacher.choose(own, validator)
            if "table" not in self._sources:
                nearby = teacher.smoothing.at_most(hops=2)
                fill_table(model, student, lambda x: self._smoother.spread(x, nearby))
            for parameter in model.embedding_out.parameters():
                parameter.zero_()

        logits, readout = teacher(own) if self._smooths else own, self._readout
        if readouts := self._readouts(logits, teacher.labels):
            readout = (
                readouts.choose(validator, errors=1)
                if validator
                else readout or readouts.against_collapse()
            )
            logits = readouts.apply(readout)
        if isinstance(model, TransductiveModel):
            torch.sub(logits, own, out=model.node_bias)
        elif readouts and readout:
            model.scale_logits(*readouts.affine(readout))

        chosen: dict[str, Any] = {
            "smoothing": asdict(teacher.smoothing),
            "readout": readout and asdict(readout),
        }
        if validator:
            logits = logits[validator.labels.index]
            self.marks = validator.marks(logits)
            chosen["val_score"] = float(self.marks.mean())
        if self._calibrates:
            self._calibrate(model, logits, teacher.labels, validator)
        return chosen

    def _calibrate(
        self, model: PlanetoidModel, logits: Tensor, train: Labels, validator: Referee | None
    ) -> None:
        """``logits`` are those of the validator's nodes, or without one of all."""
        if validator and train.multi_label:
            model.scale_logits(*sigmoid_scale(logits, validator.labels, train))
        elif self._sigmoid_scale is not None:
            model.scale_logits(*self._sigmoid_scale)
        elif len(self.marks) and not train.multi_label:
            model.scale_logits(confidence_scale(logits, self.marks))

    def _readouts(self, logits: Tensor, labels: Labels) -> Readouts | None:
        if labels.multi_label:
            return None
        sources = self._sources.items() if self._smooths else ()
        opinions = {
            name: neighbourhood_logits(x, self._smoother, labels, logits) for name, x in sources
        }
        return Readouts(logits, labels, opinions)


def fill_table(model: TransductiveModel, student: Student, mix: Callable[[Tensor], Tensor]) -> None:
    """Writes the student's vectors after ``mix`` at unit length, with no second table in memory."""
    table = model.table.detach()
    student.write_hidden(table)
    for columns in table.split(max(_MIXED_VALUES // len(table), 8), dim=1):
        columns.copy_(mix(columns.contiguous()))
    F.normalize(table, dim=1, out=table)
