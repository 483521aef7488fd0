"""What a method may see of a graph."""

from collections import Counter
from functools import cached_property

import torch
from torch import Tensor
from torch.nn import Module
from torch.nn.parameter import is_lazy
from torch_geometric.data import Data

from pyg_planetoid.data.edges import Edges, check_data, check_num_nodes, read_edges
from pyg_planetoid.data.features import as_features, check_no_infinity, check_tensor
from pyg_planetoid.data.labels import Labels, check_classes, read_labels
from pyg_planetoid.data.memory import check_memory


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
        return check_num_nodes(int(self._data.num_nodes))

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
        if (rows := check_tensor(self._data.x).size(0)) != self.num_nodes:
            raise ValueError(f"'x' has {rows} rows, but the graph has {self.num_nodes} nodes")
        return self._data.x

    @cached_property
    def x(self) -> Tensor:
        """The features as a float32 matrix, strided or CSR, with NaN for missing values."""
        return check_no_infinity(as_features(self.raw_x)).detach()

    @property
    def n_id(self) -> Tensor | None:
        """Which nodes of the whole graph these are, if ``data`` is a sampled subgraph."""
        n_id = getattr(self._data, "n_id", None)
        if isinstance(n_id, Tensor) and n_id.shape != (self.num_nodes,):
            raise ValueError(f"'n_id' must have shape [{self.num_nodes}], got {list(n_id.shape)}")
        return n_id

    def check_whole(self) -> None:
        """Refuses a subgraph: a table learnt by its rows would later be read by its ``n_id``."""
        n_id = self.n_id
        if n_id is not None and not n_id.cpu().eq(torch.arange(len(n_id))).all():
            raise ValueError(
                "'data' has an 'n_id', so it is part of a larger graph; fit on that graph, or "
                "delete data.n_id to make this a graph of its own"
            )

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

    def check_classes(self, out_channels: int) -> None:
        """Refuses a model that has no column for a training or validation class."""
        for labels in filter(None, (self.train, self.val)):
            check_classes(labels, out_channels)

    def check_fit(self, model: Module) -> None:
        """Refuses to train ``model``, on the devices where it is now, if that cannot fit.

        This counts only what every method needs: the model, and at least an eighth of its
        parameters again. Each checks for itself what else it holds.
        """
        sizes: Counter[torch.device] = Counter()
        for tensor in model.parameters():
            sizes[tensor.device] += _bytes_of(tensor) * 9 // 8
        for buffer in model.buffers():
            sizes[buffer.device] += _bytes_of(buffer)
        what = f"training {type(model).__name__} on {self.num_nodes:,} nodes"
        for device, size in sizes.items():
            check_memory(size, what, device)

    def _labels(self, mask: str) -> Labels | None:
        labels = read_labels(self._data, mask, split=self._split)
        if labels is None:
            return None
        if len(labels) == 0:
            raise ValueError(f"'{mask}' selects no node with a known label")
        return Labels(labels.index.to(self.device), labels.y.to(self.device))


def _bytes_of(tensor: Tensor) -> int:
    return 0 if is_lazy(tensor) or tensor.layout != torch.strided else tensor.nbytes
