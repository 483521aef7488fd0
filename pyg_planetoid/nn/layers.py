"""The layers h^k of the Planetoid models."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import Parameter
from torch.nn import functional as F
from torch.nn.parameter import UninitializedParameter, is_lazy

from pyg_planetoid.data.feature_scaler import Features, drop, for_product, random_like
from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.data.numbers import check_count
from pyg_planetoid.kernels.cpu.memory import large_empty

# Up to this many features, a dense gradient is cheaper than finding the rows that a batch uses.
_MAX_DENSE_ROWS = 2**15
#: A prime, so that no two of as many rows start with the same values.
PERIOD = 2**23 - 15


class InputLinear(torch.nn.Module):
    """A linear layer with dropout on its input, which may be scaled features of any sparsity.

    Args:
        in_channels: The width of the input, or -1 to take it from the first call.
        out_channels: The width of the output.
        dropout: The share of the input to drop in training.

    Attributes:
        sparse: Whether a layer over very many features has a sparse gradient.
    """

    def __init__(self, in_channels: int, out_channels: int, dropout: float = 0.0) -> None:
        super().__init__()
        self.out_channels, self.dropout, self.sparse = out_channels, dropout, False
        self.weight: Any = UninitializedParameter()
        rows = 1 if in_channels == -1 else check_count("in_channels", in_channels)
        _check_size(rows, out_channels)
        self.bias = Parameter(torch.zeros(out_channels))
        if in_channels != -1:
            self.materialize(rows)

    @property
    def in_channels(self) -> int:
        return -1 if isinstance(self.weight, UninitializedParameter) else self.weight.size(0)

    @property
    def sparse_grad(self) -> bool:
        return self.sparse and self.in_channels > _MAX_DENSE_ROWS

    def materialize(self, in_channels: int) -> None:
        """Settles the width of the input if it is still open, and checks it otherwise."""
        weight = self.weight
        if isinstance(weight, UninitializedParameter):
            _check_size(in_channels, self.out_channels, weight.device)
            weight.materialize((0, self.out_channels))
            weight.data = large_empty((in_channels, self.out_channels), weight.dtype, weight.device)
            self.reset_parameters()
        elif in_channels != weight.size(0):
            raise ValueError(
                f"'x' has {in_channels} columns, but 'in_channels' is {self.in_channels}"
            )

    def reset_parameters(self) -> None:
        if not isinstance(self.weight, UninitializedParameter):
            fill_uniform(self.weight, 0.05 * 3**0.5)  # rows have unit length at any width
        torch.nn.init.zeros_(self.bias)

    def forward(self, x: Features | Tensor) -> Tensor:
        dropout = self.dropout if self.training else 0.0
        if isinstance(x, Tensor):
            self.materialize(x.size(1))
            return torch.addmm(self.bias, drop(x, dropout), for_product(self.weight))
        self.materialize(x.width)
        sparse_grad = self.sparse_grad and x.words is not None
        return x.matmul(self.weight, dropout=dropout, sparse_grad=sparse_grad).add_(self.bias)

    def extra_repr(self) -> str:
        return f"{self.in_channels}, {self.out_channels}"

    def _save_to_state_dict(self, destination: Any, prefix: str, keep_vars: bool) -> None:
        super()._save_to_state_dict(
            destination, prefix, keep_vars or isinstance(self.weight, UninitializedParameter)
        )

    def _load_from_state_dict(self, state_dict: dict[str, Any], prefix: str, *args: Any) -> None:
        weight = state_dict.get(prefix + "weight")
        if is_lazy(self.weight) and weight is not None and not is_lazy(weight):
            self.materialize(len(weight))
        super()._load_from_state_dict(state_dict, prefix, *args)


def is_readable(x: Tensor) -> bool:
    """Whether Python may branch on values beside ``x``: no GPU is waited for, no graph recorded."""
    return x.is_cpu and not torch.compiler.is_compiling() and not torch.jit.is_tracing()


def fill_uniform(weight: Tensor, bound: float) -> None:
    """Random values within ``bound``. torch draws on one thread, so they have a ``PERIOD``."""
    weight.data = weight.data.contiguous()
    first = (flat := weight.detach().view(-1))[:PERIOD]
    repeat_into(flat, first.copy_(random_like(first, torch.int16)).mul_(bound / 2**15))


def repeat_into(flat: Tensor, first: Tensor) -> Tensor:
    """Fills ``flat`` with ``first`` over and over."""
    for part in flat.split(len(first)):
        part.copy_(first[: len(part)])
    return flat


def _check_size(in_channels: int, out_channels: int, device: torch.device | None = None) -> None:
    what = f"a layer from {in_channels:,} features to {out_channels:,}"
    check_memory(4 * in_channels * int(out_channels), what, device)


class Layers(torch.nn.ModuleList):
    """``num_layers`` rectified layers of width ``channels``. With none, it returns its input.

    Attributes:
        slope: The activation's slope below 0. It is a buffer, since ``fit`` may choose it.
    """

    slope: Tensor

    def __init__(
        self,
        in_channels: int,
        channels: int,
        num_layers: int,
        dropout: float,
        negative_slope: float,
    ) -> None:
        super().__init__(
            InputLinear(channels, channels)
            if depth
            else InputLinear(in_channels, channels, dropout)
            for depth in range(num_layers)
        )
        self.out_channels = channels if num_layers else in_channels
        self._negative_slope = negative_slope
        self.register_buffer("slope", torch.tensor([negative_slope]))

    def reset_parameters(self) -> None:
        self.slope.fill_(self._negative_slope)
        for layer in self.children():
            layer.reset_parameters()  # type: ignore[operator]

    def forward(self, x: Any) -> Tensor:
        for layer in self:
            x = layer(x)
            if is_readable(x):  # prelu is several times slower on the CPU
                x = F.leaky_relu(x, self.slope.item(), inplace=not x.requires_grad)
            else:
                x = F.prelu(x, self.slope)
        return x
