"""How closely the default recipe may fit the labels."""

from dataclasses import dataclass

from pyg_planetoid.data.labels import Labels

# The weight decay suits 7 classes of 20 labels. More of either must weigh more against it.
_BASE_CLASSES, _BASE_LABELS = 7, 140
# It also suits rows of a few dozen values. In fuller ones each is smaller, and needs more weight.
_BASE_ENTRIES = 64


@dataclass(frozen=True)
class Capacity:
    """One way to train on labels.

    Attributes:
        strength: The weight of the labels' loss against the weight decay and the contrast.
        decay: A factor on the weight decay.
        context_decay: The same, in training with context, which itself holds the weights back.
        rectified: Whether activations are plain ReLUs. Leaky ones leave a model nearly linear.
        steps: How long to train.
    """

    strength: float
    decay: float
    context_decay: float
    rectified: bool
    steps: int


def strength_of(labels: Labels) -> float:
    num_classes = labels.num_classes if labels.multi_label else len(labels.y.unique())
    return max(1.0, num_classes / _BASE_CLASSES, len(labels) / _BASE_LABELS)


def capacities(labels: Labels, inputs: object, batch_size: int) -> list[Capacity]:
    """The candidates. The first, which suits few labels and many features, is the favourite."""
    strength = strength_of(labels)
    entries = getattr(inputs, "entries_per_row", 0)
    decay = max(_BASE_ENTRIES / max(entries, _BASE_ENTRIES), 0.25)
    epoch = len(labels) / batch_size
    steps = round(30 + min(25 * epoch, 150 + 3 * epoch))
    return [
        Capacity(strength, 3 * decay if entries else decay, decay, False, steps),
        Capacity(strength, decay / 5, decay / 5, True, steps),
        Capacity(strength, decay / 30, decay / 30, True, steps),
    ]
