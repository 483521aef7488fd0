"""How closely the default recipe may fit the labels."""

from dataclasses import dataclass

from pyg_planetoid.inputs.labels import Labels

# The weight decay suits 7 classes of 20 labels. More of either must weigh more against it.
_BASE_CLASSES, _BASE_LABELS = 7, 140


@dataclass(frozen=True)
class Capacity:
    """One way to train on labels.

    Attributes:
        strength: The weight of the labels' loss against the weight decay and the contrast.
        decay: A factor on the weight decay.
        rectified: Whether activations are plain ReLUs. Leaky ones leave a model nearly linear.
        steps: How long to train.
    """

    strength: float
    decay: float
    rectified: bool
    steps: int


def capacities(labels: Labels, batch_size: int) -> list[Capacity]:
    """The candidates. The first, which suits few labels and many features, is the favourite."""
    num_classes = labels.num_classes if labels.multi_label else len(labels.y.unique())
    strength = max(1.0, num_classes / _BASE_CLASSES, len(labels) / _BASE_LABELS)
    epoch = len(labels) / batch_size
    steps = round(30 + min(25 * epoch, 150 + 3 * epoch))
    return [
        Capacity(strength, 1.0, False, steps),
        Capacity(strength, 0.2, True, steps),
        Capacity(strength, 0.03, True, steps),
    ]
