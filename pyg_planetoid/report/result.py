"""What one run found."""

from dataclasses import dataclass, field
from functools import cached_property

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import torch
from torch import Tensor
from torch_geometric.data import Data

from pyg_planetoid.data.labels import Labels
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
    """A finished run, on the CPU.

    Attributes:
        data: The graph, with ``node_names`` and ``class_names``.
        known: The labels that the final model was given.
        probabilities: What that model says of all nodes, ``[N, C]``.
        vectors: Its embeddings, if it has any.
        held_out: ``None`` if no label could be spared.
        notes: What the reader should know about the files and the estimate.
    """

    data: Data
    method: str
    known: Labels
    probabilities: Tensor
    vectors: Tensor | None
    history: History
    held_out: HeldOut | None
    notes: list[str] = field(default_factory=list)

    @cached_property
    def answers(self) -> Tensor:
        """The probabilities, with the known labels as given."""
        given = self.known.one_hot(self.probabilities.size(1))
        return self.probabilities.index_copy(0, self.known.index, given)

    @cached_property
    def is_known(self) -> Tensor:
        mask = torch.zeros(len(self.probabilities), dtype=torch.bool)
        return mask.index_fill(0, self.known.index, True)


def name_labels(probabilities: Tensor, class_names: list[str], multi_label: bool) -> list[str]:
    """Each node's class by name; several stand between semicolons."""
    if not multi_label:
        return [class_names[c] for c in probabilities.argmax(dim=1).tolist()]
    rows, classes = decide(probabilities, multi_label).numpy().nonzero()
    bounds = rows.searchsorted(np.arange(len(probabilities) + 1))
    names = pa.ListArray.from_arrays(bounds, pa.array(class_names).take(classes))
    return pc.binary_join(names, ";").to_pylist()
