"""The baselines of the Planetoid paper that predict from features alone."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pyg_planetoid.data.feature_scaler import Features, FeatureScaler
from pyg_planetoid.data.labels import Labels, check_out_channels
from pyg_planetoid.data.numbers import check_count, check_positive
from pyg_planetoid.nn.layers import InputLinear
from pyg_planetoid.nn.linear import cross_entropy


class Feat(torch.nn.Module):
    """A linear softmax on scaled features, and the base of the other feature baselines.

    Args:
        in_channels: The number of features, or -1 to take it from the first call.
        out_channels: The number of classes.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import Feat, fit
        >>> data = KarateClub()[0]
        >>> model = Feat(data.num_features, 4)
        >>> history = fit(model, data, seed=0)
        >>> model(data.x[:5]).shape
        torch.Size([5, 4])
    """

    multi_label: Tensor

    def __init__(self, in_channels: int, out_channels: int) -> None:
        super().__init__()
        self.out_channels = check_out_channels(out_channels)
        self.scaler = FeatureScaler()
        self.layers = torch.nn.Sequential(*self._layers(in_channels))
        self.register_buffer("multi_label", torch.tensor(False))

    @property
    def in_channels(self) -> int:
        return self.linear_layers()[0].in_channels

    def linear_layers(self) -> list[InputLinear]:
        return [layer for layer in self.layers if isinstance(layer, InputLinear)]

    def reset_parameters(self) -> None:
        self.scaler.reset_parameters()
        for layer in self.linear_layers():
            layer.reset_parameters()

    def forward(self, x: Tensor, edge_index: Any = None) -> Tensor:
        """Returns ``[N, out_channels]`` logits.

        Args:
            x: ``[N, in_channels]`` features of any nodes, as they come.
            edge_index: Not read. It lets the model stand where a GNN would.
        """
        return self.layers(self.scaler(x))

    def probabilities(self, x: Features) -> Tensor:
        logits = self.layers(x)
        return logits.sigmoid() if self.multi_label else logits.softmax(dim=1)

    def label_loss(self, x: Features, labels: Labels) -> Tensor:
        return cross_entropy(self.layers(x[labels.index]), labels.y, labels.multi_label)

    def _layers(self, in_channels: int) -> list[torch.nn.Module]:
        return [InputLinear(in_channels, self.out_channels)]

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.in_channels}, {self.out_channels})"


class ManiReg(Feat):
    r"""Manifold regularisation (Belkin, Niyogi and Sindhwani, 2006): a linear softmax with the
    Laplacian penalty :math:`\mathbb{E}_{ij} \lVert f(x_i) - f(x_j) \rVert^2 / C` on its logits.

    Args:
        in_channels: The number of features, or -1 to take it from the first call.
        out_channels: The number of classes.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import ManiReg, fit
        >>> data = KarateClub()[0]
        >>> model = ManiReg(data.num_features, 4)
        >>> history = fit(model, data, seed=0, num_steps=10)
        >>> model(data.x[:5]).shape
        torch.Size([5, 4])
    """

    def penalty(self, x: Features, pair_index: Tensor) -> Tensor:
        """The penalty on ``[2, P]`` linked nodes."""
        first, second = self.layers(x[pair_index.reshape(-1)]).chunk(2)
        return F.mse_loss(first, second)


class SemiEmb(Feat):
    r"""Semi-supervised embedding (Weston, Ratle and Collobert, 2008): a network with one hidden
    layer, whose vectors :math:`h`, taken at unit length, pay :math:`\lVert h_i - h_j \rVert^2` for
    linked nodes and :math:`\max(0, m - \lVert h_i - h_k \rVert)^2` for others.

    Args:
        in_channels: The number of features, or -1 to take it from the first call.
        out_channels: The number of classes.
        hidden_channels: The width of :math:`h`.
        margin: :math:`m`. Vectors at right angles are 1.41 apart.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import SemiEmb, fit
        >>> data = KarateClub()[0]
        >>> model = SemiEmb(data.num_features, 4)
        >>> history = fit(model, data, seed=0, num_steps=10)
        >>> model(data.x[:5]).shape
        torch.Size([5, 4])
    """

    NEGATIVE_WEIGHT = 5.0

    def __init__(
        self, in_channels: int, out_channels: int, *, hidden_channels: int = 64, margin: float = 1.4
    ) -> None:
        self.hidden_channels = check_count("hidden_channels", hidden_channels)
        self.margin = check_positive("margin", margin)
        super().__init__(in_channels, out_channels)

    def penalty(self, x: Features, pair_index: Tensor) -> Tensor:
        """The penalty on ``[2, P]`` linked nodes. Each pair is the next one's negative."""
        first, second = F.normalize(self.layers[0](x[pair_index.reshape(-1)])).chunk(2)
        pull = (first - second).square().sum(dim=1)
        push = (self.margin - (first - second.roll(1, dims=0)).norm(dim=1)).relu().square()
        return (pull + self.NEGATIVE_WEIGHT * push).mean()

    def _layers(self, in_channels: int) -> list[torch.nn.Module]:
        hidden = InputLinear(in_channels, self.hidden_channels)
        return [hidden, torch.nn.ReLU(), InputLinear(self.hidden_channels, self.out_channels)]


class TSVM(Feat):
    """The transductive support vector machine (Joachims, 1999), linear and one class against the
    rest. Unlabelled nodes are kept out of the margin too, with as large a share of them on the
    side of each class as it has among the labels.

    Args:
        in_channels: The number of features, or -1 to take it from the first call.
        out_channels: The number of classes.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import TSVM, fit
        >>> data = KarateClub()[0]
        >>> model = TSVM(data.num_features, 4)
        >>> history = fit(model, data, seed=0, num_steps=10)
        >>> model(data.x[:5]).shape
        torch.Size([5, 4])
    """

    # The margin in logits, which sets how sure the softmax is of a node outside it.
    MARGIN = 2.0

    def label_loss(self, x: Features, labels: Labels) -> Tensor:
        return self._hinge(self.layers(x[labels.index]), labels.one_hot(self.out_channels))

    def penalty(self, x: Features, index: Tensor, shares: Tensor) -> Tensor:
        """The penalty on the unlabelled nodes ``index``, for the ``[C]`` class shares."""
        logits = self.layers(x[index])
        order = logits.detach().t().argsort(dim=1, descending=True)
        is_top = torch.arange(len(index), device=order.device) < shares[:, None] * len(index)
        return self._hinge(logits, torch.empty_like(is_top).scatter_(1, order, is_top).t().float())

    def _hinge(self, logits: Tensor, target: Tensor) -> Tensor:
        return (1 - (2 * target - 1) * logits / self.MARGIN).relu().square().sum(dim=1).mean()


class DIEL(Feat):
    """Distant information extraction with lists (Bing et al., 2015): a linear softmax that ``fit``
    trains on the seed labels and on the nodes that label propagation is most sure of.

    Args:
        in_channels: The number of features, or -1 to take it from the first call.
        out_channels: The number of classes.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import DIEL, fit
        >>> data = KarateClub()[0]
        >>> model = DIEL(data.num_features, 4)
        >>> history = fit(model, data, seed=0)
        >>> model(data.x[:5]).shape
        torch.Size([5, 4])
    """
