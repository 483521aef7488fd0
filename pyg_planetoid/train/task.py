"""What a method may see of a graph."""

from functools import cached_property

import torch
from torch import Tensor
from torch_geometric.data import Data

from pyg_planetoid.inputs.edges import Edges, check_data, read_edges
from pyg_planetoid.inputs.features import as_features, check_finite
from pyg_planetoid.inputs.labels import Labels, read_labels


class Task:
    """A checked view of ``data`` that shows training and validation labels and no others.

    Methods read a graph through this class alone. Each part is checked when it is first asked
    for, so a method is never refused for a part that it does not use.
    """

    def __init__(self, data: Data, split: int = 0) -> None:
        self._data = check_data(data)
        self._split = split

    @cached_property
    def num_nodes(self) -> int:
        if not self._data.num_nodes:
            raise ValueError("'data' has no nodes")
        return int(self._data.num_nodes)

    @cached_property
    def device(self) -> torch.device:
        for key in ("edge_index", "x", "y"):
            if isinstance(value := getattr(self._data, key, None), Tensor):
                return value.device
        adj_t = getattr(self._data, "adj_t", None)
        return adj_t.device if isinstance(adj_t, Tensor) else torch.device("cpu")

    @cached_property
    def edges(self) -> Edges:
        return read_edges(self._data)

    @property
    def has_features(self) -> bool:
        return self._data.x is not None

    @property
    def raw_x(self) -> Tensor:
        """``data.x`` as it stands, for encoders that read something other than a matrix."""
        if not self.has_features:
            raise ValueError("this method needs node features, but 'data' has no 'x'")
        if self._data.x.size(0) != self.num_nodes:
            raise ValueError(
                f"'x' has {self._data.x.size(0)} rows, but the graph has {self.num_nodes} nodes"
            )
        return self._data.x

    @cached_property
    def x(self) -> Tensor:
        """The features as a finite float32 matrix, strided or CSR."""
        return check_finite(as_features(self.raw_x)).detach()

    @property
    def n_id(self) -> Tensor | None:
        """Which nodes of the whole graph these are, if ``data`` is a sampled subgraph."""
        return getattr(self._data, "n_id", None)

    @cached_property
    def train(self) -> Labels:
        labels = self._labels("train_mask")
        if labels is None:
            raise ValueError("this method needs labels: 'data' must have 'y' and 'train_mask'")
        return labels

    @cached_property
    def val(self) -> Labels | None:
        return self._labels("val_mask")

    @cached_property
    def num_classes(self) -> int:
        """One more than the largest class among the training and validation labels."""
        return max(self.train.num_classes, self.val.num_classes if self.val else 0)

    def _labels(self, mask: str) -> Labels | None:
        labels = read_labels(self._data, mask, split=self._split)
        if labels is None:
            return None
        if len(labels) == 0:
            raise ValueError(f"'{mask}' selects no node with a known label")
        return Labels(labels.index.to(self.device), labels.y.to(self.device))
