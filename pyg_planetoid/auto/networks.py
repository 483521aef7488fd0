"""The neural candidates of ``auto``: a perceptron on the table, and a deep GNN."""

import itertools
from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any

import torch
from torch import Tensor
from torch.nn import LayerNorm, Linear, ModuleList

from pyg_planetoid.data.fitted_module import Part
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.nn.classifiers import Classifiers
from pyg_planetoid.nn.loop import train
from pyg_planetoid.nn.stepper import Trainee
from pyg_planetoid.propagation.summaries import Link
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.selection.folds import Folds
from pyg_planetoid.selection.metrics import cross_entropies

_FARTHEST = 5.0  # standard deviations
_HIDDEN_LABELS = 0.4  # the share of the labels that a step of the GNN hides, and predicts


class Perceptron(Part):
    """A multi-layer perceptron on the first columns of the table.

    Args:
        sizes: The width of each layer, from those columns to the classes.
    """

    center: Tensor
    scale: Tensor

    def __init__(self, sizes: list[int]) -> None:
        super().__init__()
        self.sizes = sizes
        self.layers = ModuleList(Linear(a, b) for a, b in itertools.pairwise(sizes))
        self.register_buffer("center", torch.zeros(sizes[0]))
        self.register_buffer("scale", torch.ones(sizes[0]))

    def fit(
        self, table: Tensor, labels: Labels, sample: Tensor, folds: Folds, group: int
    ) -> "Perceptron":
        """Learns ``labels`` of all rows of ``table``, with columns scaled on the ``sample``.

        Each ``group`` of columns in a row gets one scale, which keeps their geometry.
        """
        sample = sample[:, : self.sizes[0]]
        variance = sample.var(dim=0, correction=0).view(-1, group).mean(dim=1)
        self.center = sample.mean(dim=0)
        self.scale = variance.rsqrt().masked_fill(variance < 1e-12, 0).repeat_interleave(group)
        size, hidden = 2 / max(int(self.scale.count_nonzero()), 1) ** 0.5, self.sizes[1:-1]
        alone = replace(folds, train=labels, visible=table.new_ones(len(table), 1))
        dropout = 0.2 if hidden else 0.0
        copy = Classifiers([self._scaled(table) * size], [dropout], hidden, alone, dropout)
        copy.learn_labels(Run(device=table.device), 0.02 if hidden else 0.05, 0.01, 256, None)
        for depth, (layer, (weight, bias)) in enumerate(
            zip(self.layers, copy.layers(), strict=True)
        ):
            layer.weight.data = (weight * (1 if depth else size)).T.contiguous()
            layer.bias.data = bias.clone()
        return self

    def forward(self, table: Tensor) -> Tensor:
        out = self._scaled(table)
        for depth, layer in enumerate(self.layers):
            out = layer(out.relu() if depth else out)
        return out

    def _scaled(self, table: Tensor) -> Tensor:
        return ((table[:, : self.sizes[0]] - self.center) * self.scale).clamp(-_FARTHEST, _FARTHEST)


class LabelGNN(Part):
    """A residual GraphSAGE that reads the known labels beside the features.

    It learns by hiding some labels and predicting them (Shi et al. 2021), and so finds rules that
    take several steps, which no fixed summary holds.

    Args:
        in_channels: The number of features.
        out_channels: The number of classes.
        num_links: How many kinds of neighbour it tells apart.
        width: That of its layers.
        num_layers: Their number.
    """

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        num_links: int,
        width: int = 32,
        num_layers: int = 4,
    ) -> None:
        super().__init__()
        self.in_channels, self.out_channels, self.num_links = in_channels, out_channels, num_links
        self.width, self.num_layers = width, num_layers
        self.features, self.labels = (
            Linear(in_channels + num_links, width),
            Linear(out_channels, width),
        )
        self.norms = ModuleList(LayerNorm(width) for _ in range(num_layers + 1))
        self.own = ModuleList(Linear(width, width) for _ in range(num_layers))
        self.around = ModuleList(Linear(width, width, False) for _ in range(num_layers * num_links))
        self.out = Linear(width, out_channels)

    def fit(
        self, x: Tensor, links: Sequence[Link], labels: Labels, multi_label: bool
    ) -> "LabelGNN":
        """Learns ``labels``, which are rows of 0 and 1."""

        def draw(steps: int, done: float) -> list[Tensor]:
            return [torch.rand(steps, len(labels), device=x.device) < _HIDDEN_LABELS]

        def loss(hidden: Tensor) -> Tensor:
            logits = self(x, links, labels, labels.index, ~hidden)
            return (cross_entropies(logits, labels.y, multi_label) * hidden).mean()

        train([Trainee(self.to(x.device), 0.02, 0.0)], draw, loss, Run(device=x.device), steps=120)
        return self

    def forward(
        self,
        x: Tensor,
        links: Sequence[Link],
        labels: Labels,
        rows: Tensor,
        shown: Tensor | None = None,
    ) -> Tensor:
        """The logits of ``rows``, given all ``labels`` or those that are ``shown``."""
        degrees = [link.there.degree[:, None].log1p() for link in links]
        told = self.labels(3 * labels.y)
        hidden = self.features(torch.cat([x * x.size(1) ** 0.5, *degrees], dim=1))
        hidden = hidden.index_add(0, labels.index, told if shown is None else told * shown[:, None])
        around: Iterator[Any] = iter(self.around)
        for norm, own in zip(self.norms, self.own, strict=False):
            normed = norm(hidden)
            change = own(normed)
            for link in links:
                change = torch.addmm(change, link.there.mean(normed), next(around).weight.T)
            hidden = hidden + change.relu_()
        return self.out(self.norms[-1](hidden[rows]))
