"""The copies of a classifier that cross-validation needs, as one network."""

import itertools
from collections.abc import Sequence
from typing import Any

import torch
from torch import Tensor
from torch.nn import Module, ModuleList, Parameter, ParameterList

from pyg_planetoid.data.feature_scaler import drop
from pyg_planetoid.data.streamed_features import StreamedFeatures
from pyg_planetoid.kernels.entries import as_run
from pyg_planetoid.nn.chunks import chunk_rows, in_chunks
from pyg_planetoid.nn.layers import InputLinear
from pyg_planetoid.nn.loop import batches_of, train
from pyg_planetoid.nn.stepper import Trainee
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.selection.folds import Folds
from pyg_planetoid.selection.metrics import cross_entropies

# A weight decay is given for 7 classes of 20 labels. More of either weigh more against it.
_BASE_CLASSES, _BASE_LABELS = 7, 140


class Classifiers(Module):
    """Multi-layer perceptrons that share their input and no weight. A step trains them all.

    The first layer starts at 0, so a feature that training never meets has no effect.

    Args:
        inputs: Matrices with a row for each node, which stand side by side: tensors, or scaled
            features. They stay on their device.
        dropouts: For each of them, the share to drop in training.
        widths: The hidden layers.
        folds: The copies and the classes.
        hidden_dropout: The share of each hidden layer to drop in training.
    """

    def __init__(
        self,
        inputs: Sequence[Any],
        dropouts: Sequence[float],
        widths: Sequence[int],
        folds: Folds,
        hidden_dropout: float = 0.0,
    ) -> None:
        super().__init__()
        self.inputs, self.folds = inputs, folds
        self._hidden_dropout = hidden_dropout
        sizes, copies = [*widths, len(folds.classes)], folds.copies
        first = [
            InputLinear(_width(x), copies * sizes[0], dropout)
            for x, dropout in zip(inputs, dropouts, strict=True)
        ]
        self.first: Any = ModuleList(first)
        for layer, x in zip(first, inputs, strict=True):
            layer.sparse = not isinstance(x, Tensor)
            torch.nn.init.zeros_(layer.weight)
        if widths:  # a rectifier passes no gradient at 0
            torch.nn.init.constant_(first[0].bias, 0.01)
        shapes = list(itertools.pairwise(sizes))
        self.weights = ParameterList(
            Parameter(torch.randn(copies, a, b) * a**-0.5) for a, b in shapes
        )
        self.biases = ParameterList(Parameter(torch.zeros(copies, 1, b)) for _, b in shapes)

    @property
    def replays(self) -> bool:
        """Whether a step never waits for a GPU."""
        streams = any(isinstance(x, StreamedFeatures) for x in self.inputs)
        return self.folds.classes.is_cuda and not streams

    @property
    def label_strength(self) -> float:
        """What a weight decay is divided by."""
        folds = self.folds
        return max(1.0, len(folds.classes) / _BASE_CLASSES, len(folds.train) / _BASE_LABELS)

    def forward(self, nodes: Tensor) -> Tensor:
        """The ``[len(nodes), copies, classes]`` logits."""
        first, *others = (
            layer(_rows(x, nodes, layer.bias.device))
            for layer, x in zip(self.first, self.inputs, strict=True)
        )
        out = sum(others, first).unflatten(1, (self.folds.copies, -1))
        for weight, bias in zip(self.weights, self.biases, strict=True):
            hidden = drop(out.relu(), self._hidden_dropout * self.training)
            out = torch.baddbmm(bias, hidden.transpose(0, 1), weight).transpose(0, 1)
        return out

    def logits(self, nodes: Tensor, run: Run) -> Tensor:
        """As a call in eval mode, for any number of nodes, and on their device."""
        return in_chunks(
            self, self, nodes, run.ranks, size=chunk_rows(nodes, *self.inputs)
        ).contiguous()

    def learn_labels(
        self, run: Run, lr: float, decay: float, batch_size: int, steps: int | None, **options: Any
    ) -> "Classifiers":
        """Trains each copy on the labels that it may see. ``options`` go to the loop."""
        folds, targets = self.folds, self.folds.targets
        epoch = len(folds.train) / batch_size
        steps = steps or round(30 + min(25 * epoch, 150 + 3 * epoch))

        def draw(count: int, done: float) -> list[Tensor]:
            rows = batches_of(len(folds.train), batch_size, count, targets.device)
            return [folds.train.index[rows], targets[rows], folds.visible[rows] / rows.size(1)]

        def loss(nodes: Tensor, wanted: Tensor, weight: Tensor) -> Tensor:
            logits = self(nodes)
            wanted = wanted[:, None].expand_as(logits)
            return (cross_entropies(logits, wanted, folds.multi_label) * weight).sum()

        part = Trainee(self.to(run.device), lr, decay / self.label_strength)
        train([part], draw, loss, run, steps=steps, replays=self.replays, **options)
        return self

    def layers(self) -> list[tuple[Tensor, Tensor]]:
        """The weight and the bias of each layer of copy 0, with the inputs one below the other."""
        width = len(self.first[0].bias) // self.folds.copies
        blocks = [layer.weight[:, :width] for layer in self.first]
        weight = torch.cat(blocks) if blocks[1:] else blocks[0]
        bias = torch.stack([layer.bias[:width] for layer in self.first]).sum(dim=0)
        later = [(w[0], b[0, 0]) for w, b in zip(self.weights, self.biases, strict=True)]
        return [(w.detach(), b.detach()) for w, b in [(weight, bias), *later]]


def _width(x: Any) -> int:
    if isinstance(x, StreamedFeatures):
        return x.x.size(1)
    return x.size(1) if isinstance(x, Tensor) else x.width


def _rows(x: Any, nodes: Tensor, device: torch.device) -> Any:
    if not isinstance(x, Tensor):
        return x[nodes]
    run = None if torch.is_grad_enabled() else as_run(nodes)
    return (x[run] if run else x.index_select(0, nodes)).to(device).float()
