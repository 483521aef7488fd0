"""How accurate a fitted model is on the nodes that have no label."""

from dataclasses import dataclass

import torch
from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.selection.class_shares import class_shares
from pyg_planetoid.selection.folds import Folds
from pyg_planetoid.selection.metrics import to_probabilities
from pyg_planetoid.selection.scores import score_predictions, wilson


@dataclass(frozen=True)
class HeldOut:
    """Labels, and what a model that had not seen them said: ``[L, C]`` probabilities."""

    labels: Labels
    probabilities: Tensor

    @classmethod
    def of(cls, logits: Tensor, folds: Folds, out_channels: int) -> "HeldOut | None":
        """From the logits of ``folds.rows``; ``None`` if no label could be held out."""
        if not len(labels := folds.held_out):
            return None
        probabilities = logits.new_zeros(len(labels), out_channels)
        probabilities[:, folds.classes] = to_probabilities(folds.judged(logits), folds.multi_label)
        return cls(Labels(labels.index.cpu(), labels.y.cpu()), probabilities.cpu())


@dataclass(frozen=True)
class Estimate:
    """What to expect on the unlabelled nodes.

    Attributes:
        accuracy: For multi-label data it is micro-F1.
        interval: Its 95% interval.
        shares: Each class's share of those nodes; ``None`` for multi-label data.
        weights: ``[L]`` with mean 1, which make the held-out labels stand for those nodes.
    """

    accuracy: float
    interval: tuple[float, float]
    shares: Tensor | None
    weights: Tensor


def estimate(held_out: HeldOut, unlabelled: Tensor) -> Estimate:
    """Weighs each class's recall on held-out labels by its share of the unlabelled nodes.

    The interval covers the uncertainty of both.

    Args:
        held_out: Predictions for labelled nodes, by models that had not seen them.
        unlabelled: The ``[n, C]`` probabilities that the final model gives the other nodes.
    """
    y, probabilities = held_out.labels.y.cpu(), held_out.probabilities.cpu()
    if held_out.labels.multi_label or not len(unlabelled):
        scores = score_predictions(probabilities, y)
        return Estimate(scores.accuracy, scores.interval, None, torch.ones(len(y)))
    classes, y = y.unique(return_inverse=True)
    answers = F.one_hot(y).double()
    found = class_shares(probabilities[:, classes], answers, unlabelled.cpu()[:, classes])
    counts, shares = answers.sum(dim=0), found.unlabelled
    hits = (probabilities.argmax(dim=1) == classes[y]).double() @ answers
    accuracy = float(shares @ (recall := hits / counts))

    # A class with few labels and no error among them is still uncertain.
    hedged = (hits + 0.5) / (counts + 1)
    variance = (
        shares.square() @ (hedged * (1 - hedged) / counts) + recall @ found.covariance @ recall
    )
    middle = float(shares @ hedged)
    variance += middle * (1 - middle) / len(unlabelled)
    interval = wilson(accuracy, middle * (1 - middle) / float(variance))
    everywhere = torch.zeros(probabilities.size(1)).index_put_((classes,), shares.float())
    return Estimate(accuracy, interval, everywhere, (shares / counts * len(y))[y].float())
