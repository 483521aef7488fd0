"""What one run found."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
from torch import Tensor
from torch_geometric.data import Data, HeteroData

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.labelling.doubts import Doubts, judge
from pyg_planetoid.labelling.likeness import Likeness
from pyg_planetoid.labelling.view import View
from pyg_planetoid.runtime.run import History
from pyg_planetoid.selection.scores import Scores, decide, score_predictions


@dataclass(frozen=True)
class HeldOut:
    """Labels, and what a model that had not seen them said: ``[L, C]`` probabilities."""

    labels: Labels
    probabilities: Tensor

    @cached_property
    def scores(self) -> Scores:
        return score_predictions(self.probabilities, self.labels.y)


@dataclass(frozen=True)
class Result:
    """A finished run.

    Attributes:
        data: The graph, whose training and validation labels the final model was given.
        probabilities: What that model says of all nodes, ``[N, C]``, on the CPU.
        held_out: ``None`` if no label could be spared.
        notes: What the reader should know about the files and the estimate.
    """

    data: Data | HeteroData
    method: str
    probabilities: Tensor
    history: History
    held_out: HeldOut | None = None
    notes: list[str] = field(default_factory=list)

    @cached_property
    def view(self) -> View:
        return View(self.data)

    @cached_property
    def likeness(self) -> Likeness:
        return Likeness(self.view)

    @cached_property
    def class_names(self) -> list[str]:
        return self.view.class_names(self.probabilities.size(1))

    @property
    def scores(self) -> Scores | None:
        return self.held_out and self.held_out.scores

    @property
    def basis(self) -> str:
        """What the scores rest on."""
        assert self.scores is not None
        return f"Measured on {self.scores.count:,} labels that were held out from training."

    @cached_property
    def is_ranking(self) -> bool:
        """Whether all labels are of one class, so that the other nodes can only be ranked."""
        return not self.view.known.multi_label and len(self.view.known.y.unique()) == 1

    @cached_property
    def answers(self) -> Tensor:
        """The probabilities, with the known labels as given."""
        given = self.view.known.one_hot(self.probabilities.size(1))
        return self.probabilities.index_copy(0, self.view.known.index, given)

    @cached_property
    def decisions(self) -> Tensor:
        """``[N, C]`` booleans: each node's known or predicted classes."""
        return decide(self.answers, self.view.known.multi_label) & (self.answers > 0)

    @cached_property
    def doubts(self) -> Doubts:
        unseen = self.held_out and (self.held_out.labels.index, self.held_out.probabilities)
        return judge(self.view, self.likeness, self.probabilities, unseen)


def name_labels(probabilities: Tensor, class_names: list[str], multi_label: bool) -> list[str]:
    """Each node's class by name; several stand between semicolons."""
    if not multi_label:
        return [class_names[c] for c in probabilities.argmax(dim=1).tolist()]
    rows, classes = decide(probabilities, multi_label).numpy().nonzero()
    bounds = rows.searchsorted(np.arange(len(probabilities) + 1))
    names = pa.ListArray.from_arrays(bounds, pa.array(class_names).take(classes))
    return pc.binary_join(names, ";").to_pylist()
