"""Logistic regression whose penalty is chosen on the validation labels."""

from collections.abc import Callable

from torch import Tensor

from pyg_planetoid.inputs.labels import Labels
from pyg_planetoid.nn.feature_scaler import Features
from pyg_planetoid.nn.linear import DEFAULT_L2, fit_linear
from pyg_planetoid.train.metrics import score

# The first wins a tie.
L2_GRID = (DEFAULT_L2, 1.0, 0.01, 0.001)


def select_linear(
    x: Features,
    train: Labels,
    val: Labels | None,
    num_classes: int,
    l2: float | None = None,
    *,
    measure: Callable[[Tensor, Tensor], Tensor] = score,
) -> tuple[Tensor, Tensor, float]:
    """Returns the weight, the bias and the penalty: ``l2`` if it is given, or else the best."""
    if l2 is not None or val is None:
        l2 = DEFAULT_L2 if l2 is None else l2
        return *fit_linear(x, train, num_classes, l2=l2), l2
    fits = (select_linear(x, train, val, num_classes, l2) for l2 in L2_GRID)
    return max(fits, key=lambda fit: float(measure(x[val.index].matmul(fit[0]) + fit[1], val.y)))
