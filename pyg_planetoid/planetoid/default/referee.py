"""Every choice that the default recipe makes on held-out labels."""

import torch
from torch import Tensor

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.selection.metrics import node_scores

_MAX_NODES = 20_000  # more would cost time and change no choice
_LEAST_GAIN = 0.001


class Referee:
    """Compares predictions on labels that were not trained on.

    A few hundred labels measure accuracy only to a point or two, and always taking the best
    candidate would chase that noise. So a candidate replaces the favourite only if it wins by
    more than ``errors`` standard errors of their difference.
    """

    def __init__(self, labels: Labels) -> None:
        if len(labels) > _MAX_NODES:
            labels = labels[torch.randperm(len(labels), device=labels.y.device)[:_MAX_NODES]]
        self.labels = labels

    def marks(self, scores: Tensor) -> Tensor:
        """For each of its nodes, how right ``[V, C]`` logits or probabilities are."""
        return node_scores(scores, self.labels.y)

    def pick(self, marks: list[Tensor], favourite: int = 0, *, errors: float = 2) -> int:
        """The position of the candidate to take."""
        gains = torch.stack(marks) - marks[favourite]
        # McNemar's test: nodes on which two candidates agree are no evidence either way.
        margins = gains.sum(dim=1) - errors * gains.norm(dim=1) - _LEAST_GAIN * gains.size(1)
        best = int(margins.argmax())
        return best if margins[best] > 0 else favourite

    def beats(self, challenger: Tensor, favourite: Tensor, *, errors: float = 2) -> bool:
        return self.pick([favourite, challenger], errors=errors) == 1


def hold_out(labels: Labels) -> tuple[Labels, Labels]:
    """Splits off a third of each class, rounded up, but never a class's only node."""
    order = torch.randperm(len(labels), device=labels.y.device)
    classes = torch.zeros_like(order) if labels.multi_label else labels.y
    classes, by_class = classes[order].sort(stable=True)
    rank = torch.arange(len(labels), device=order.device) - torch.searchsorted(classes, classes)
    held = torch.zeros_like(order, dtype=torch.bool).scatter_(0, order[by_class], rank % 3 == 1)
    return labels[~held], labels[held]
