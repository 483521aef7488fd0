"""How well predictions agree with labels that the model has not seen."""

import math
from dataclasses import dataclass

import torch
from torch import Tensor

# With fewer labels than this, the 95% interval of an accuracy of 80% is over 15 points wide.
ENOUGH_LABELS = 100


def decide(probabilities: Tensor, multi_label: bool) -> Tensor:
    """``[N, C]`` booleans: the top class, and for multi-label data each above one half too."""
    top = torch.zeros_like(probabilities, dtype=torch.bool)
    top.scatter_(1, probabilities.argmax(dim=1, keepdim=True), True)
    return top | (probabilities > 0.5) if multi_label else top


@dataclass(frozen=True)
class Scores:
    """Scores on ``count`` nodes. Lists have an entry for each class.

    Attributes:
        accuracy: For multi-label data it is micro-F1.
        interval: Wilson's 95% interval of the accuracy.
        macro_f1: The mean F1 of the classes that occur or are predicted.
        confusion: Rows are true classes and columns predicted ones; ``None`` if multi-label.
    """

    count: int
    accuracy: float
    interval: tuple[float, float]
    macro_f1: float
    precision: list[float]
    recall: list[float]
    f1: list[float]
    support: list[int]
    confusion: list[list[int]] | None

    @property
    def too_few(self) -> bool:
        return self.count < ENOUGH_LABELS


def score_predictions(probabilities: Tensor, y: Tensor) -> Scores:
    """Scores ``[L, C]`` probabilities against ``[L]`` classes or ``[L, C]`` of 0 and 1."""
    probabilities, y = probabilities.detach().cpu(), y.cpu().long()
    if probabilities.dim() != 2 or len(y) != len(probabilities) or not len(y) or y.min() < 0:
        raise ValueError("'y' must hold a known label for each row of 'probabilities'")
    given = decide(probabilities, multi_label=y.dim() == 2)
    size, confusion = given.size(1), None
    if y.dim() == 1:
        cells = y * size + probabilities.argmax(dim=1)
        confusion = cells.bincount(minlength=size * size).view(size, size).tolist()
        y = torch.nn.functional.one_hot(y, size)
    hits, predicted, support = (given * y).sum(0).double(), given.sum(0), y.sum(0)
    f1 = 2 * hits / (predicted + support).clamp(min=1)
    accuracy = float(2 * hits.sum() / (predicted + support).sum())
    return Scores(
        count=len(y),
        accuracy=accuracy,
        interval=_wilson(accuracy, len(y)),
        macro_f1=float(f1[predicted + support > 0].mean()),
        precision=(hits / predicted.clamp(min=1)).tolist(),
        recall=(hits / support.clamp(min=1)).tolist(),
        f1=f1.tolist(),
        support=support.tolist(),
        confusion=confusion,
    )


def _wilson(share: float, count: int, z: float = 1.959964) -> tuple[float, float]:
    centre = share + z**2 / (2 * count)
    spread = z * math.sqrt(share * (1 - share) / count + z**2 / (4 * count**2))
    scale = 1 + z**2 / count
    return max((centre - spread) / scale, 0.0), min((centre + spread) / scale, 1.0)
