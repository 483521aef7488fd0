"""Logistic regression whose penalty is chosen on the validation labels."""

from collections.abc import Callable

from torch import Tensor

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.nn.linear import DEFAULT_L2, Matrix, fit_linear
from pyg_planetoid.selection.trials import separation

L2_GRID = (DEFAULT_L2, 1.0, 0.01, 0.001)


def select_linear(
    x: Matrix,
    train: Labels,
    val: Labels | None,
    num_classes: int,
    penalties: tuple[float, ...] = L2_GRID,
    *,
    measure: Callable[[Tensor, Tensor], Tensor] = separation,
) -> tuple[Tensor, Tensor, float]:
    """Returns the weight, the bias and the penalty that validate best.

    The first penalty wins a tie, and serves where no labels validate.
    """
    fits = ((*fit_linear(x, train, num_classes, l2=l2), l2) for l2 in penalties)
    if val is None or len(penalties) == 1:
        return next(fits)
    return max(fits, key=lambda fit: float(measure(x[val.index].matmul(fit[0]) + fit[1], val.y)))
