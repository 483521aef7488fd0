"""One step of Adagrad with one sum of squares for each row; see ``kernels.cpu.adagrad``."""

from torch import Tensor


def descend(
    weight: Tensor, squares: Tensor, moved: Tensor, rows: Tensor | None, slope: Tensor,
    rate: float, decay: float,
) -> None:  # fmt: skip
    """Moves rows of ``weight`` down their gradient. No shape depends on the values."""
    at = slice(None) if rows is None else rows
    is_used = (slope != 0).any(dim=1, keepdim=True) | (rows is not None)
    slope.add_(weight[at], alpha=decay).mul_(is_used)
    squares[at] += slope.square().mean(dim=1, keepdim=True)
    weight[at] -= slope.mul_((squares[at] + 1e-16).rsqrt_().mul_(rate))
    moved[at] |= is_used[:, 0]
