"""The labels of a graph that a mask makes visible."""

from dataclasses import dataclass
from typing import Any

import torch
from torch import Tensor
from torch_geometric.data import Data

from pyg_planetoid.data.memory import check_limit, check_memory
from pyg_planetoid.data.numbers import check_count

MAX_CLASSES = 2**20


@dataclass(frozen=True)
class Labels:
    """Nodes with known labels.

    Attributes:
        index: The nodes, ``[L]`` long, in ascending order.
        y: Their classes, ``[L]`` long, or ``[L, C]`` float of 0 and 1 for multi-label data.
    """

    index: Tensor
    y: Tensor

    def __len__(self) -> int:
        return self.index.numel()

    def __getitem__(self, rows: Tensor | slice) -> "Labels":
        return Labels(self.index[rows], self.y[rows])

    @property
    def multi_label(self) -> bool:
        return self.y.dim() == 2

    @property
    def num_classes(self) -> int:
        """One more than the largest class number. Reading it waits for the device."""
        if self.multi_label:
            return self.y.size(1)
        count = int(self.y.max()) + 1 if len(self) else 0
        hint = "'y' must number its classes from 0, without large gaps"
        return check_limit(count, MAX_CLASSES, "classes", 4 * len(self) * count, hint)

    def one_hot(self, num_classes: int) -> Tensor:
        """The labels as ``[L, num_classes]`` floats of 0 and 1."""
        if self.multi_label:
            return self.y
        out = torch.zeros(len(self), num_classes, device=self.y.device)
        return out.scatter_(1, self.y[:, None], 1.0)


def select_labels(y: Tensor, mask: Tensor | None, *, split: int = 0, name: str = "mask") -> Labels:
    """Returns the known labels under ``mask``. No value outside the mask is read.

    Args:
        y: ``[N]`` or ``[N, 1]`` classes with -1 (or NaN) for unknown, or ``[N, C]`` of 0 and 1.
        mask: ``[N]`` or ``[N, S]`` booleans, or ``None`` for every node.
        split: The column of an ``[N, S]`` mask.
        name: What errors call the mask.
    """
    if not isinstance(y, Tensor) or y.dim() not in (1, 2):
        raise TypeError("'y' must be a tensor of shape [N], [N, 1] or [N, C]")
    if y.dim() == 2 and y.size(1) == 1:
        y = y[:, 0]
    if mask is None:
        index = torch.arange(y.size(0), device=y.device)
    else:
        index = _masked_nodes(mask, y.size(0), split, name).to(y.device)

    y = y[index]
    if y.is_floating_point():
        y = y.nan_to_num(nan=-1.0, posinf=0.5, neginf=0.5)
        if (y != y.round()).any():
            raise ValueError("'y' must hold class numbers, but has values that are not whole")
    y = y.long()
    if (y < -1).any():
        raise ValueError(f"'y' holds {int(y.min())}; classes count from 0, and -1 is unknown")
    if y.dim() == 1:
        return Labels(index, y)[y >= 0]

    known = (y >= 0).any(dim=1)
    if ((y[known] != 0) & (y[known] != 1)).any():
        raise ValueError("a multi-label 'y' must hold 0 and 1, or a whole row of -1 for unknown")
    return Labels(index[known], y[known].float())


def read_labels(data: Data, mask: str = "train_mask", *, split: int = 0) -> Labels | None:
    """Returns the known labels under ``data[mask]``; ``None`` without ``y`` or that mask."""
    return read_store_labels(data, None, mask, split)


def read_store_labels(store: Any, num_nodes: int | None, mask: str, split: int) -> Labels | None:
    """As :func:`read_labels`, for a graph or one of its types of node."""
    y, selected = getattr(store, "y", None), getattr(store, mask, None)
    if y is None or selected is None:
        return None
    num_nodes = store.num_nodes if num_nodes is None else num_nodes
    if isinstance(y, Tensor) and y.shape[:1] != (num_nodes,):
        raise ValueError(f"'y' has shape {list(y.shape)}, but the graph has {num_nodes} nodes")
    return select_labels(y, selected, split=split, name=mask)


def match_classes(labels: Labels, own: list[Any] | None, wanted: list[Any] | None) -> Labels:
    """Renumbers the classes called ``own`` by their places among those called ``wanted``."""
    if not own or not wanted or own == wanted:
        return labels
    if labels.num_classes > len(own):
        raise ValueError(f"'y' has {labels.num_classes} classes, but 'class_names' has {len(own)}")
    places = {str(name): place for place, name in enumerate(wanted)}
    place = torch.tensor([places.get(str(name), -1) for name in own], device=labels.y.device)
    used = labels.y.any(dim=0).nonzero().view(-1) if labels.multi_label else labels.y.unique()
    if len(unknown := used[place[used] < 0]):
        raise ValueError(
            f"the model knows no class {own[unknown[0]]!r}, only {wanted[:20]}; correct those "
            "labels, or fit again"
        )
    if not labels.multi_label:
        return Labels(labels.index, place[labels.y])
    y = labels.y.new_zeros(len(labels), len(wanted))
    return Labels(labels.index, y.index_copy_(1, place[used], labels.y[:, used]))


def check_classes(labels: Labels, out_channels: int | None) -> int:
    """Returns ``out_channels`` if the labels fit into it; their number of classes for ``None``."""
    needed = labels.num_classes
    if out_channels is None:
        return needed
    if needed > out_channels or (labels.multi_label and needed != out_channels):
        raise ValueError(f"'y' has {needed} classes, but 'out_channels' is {out_channels}")
    return out_channels


def check_out_channels(out_channels: int) -> int:
    """Returns a model's number of classes as an ``int``."""
    count, hint = check_count("out_channels", out_channels), "lower 'out_channels'"
    return check_limit(count, MAX_CLASSES, "classes", 4 * count, hint)


def check_scores(num_nodes: int, num_classes: int, device: torch.device, copies: int = 1) -> None:
    """Refuses a job that holds ``copies`` of an ``[N, C]`` matrix, if those cannot fit."""
    what = f"scoring {num_nodes:,} nodes in {num_classes:,} classes"
    check_memory(4 * copies * num_nodes * num_classes, what, device)


def _masked_nodes(mask: Tensor, num_nodes: int, split: int, name: str) -> Tensor:
    if not isinstance(mask, Tensor) or mask.dtype not in (torch.bool, torch.uint8):
        raise TypeError(f"'{name}' must be a boolean tensor; index_to_mask() converts node ids")
    if mask.dim() not in (1, 2) or mask.size(0) != num_nodes:
        raise ValueError(
            f"'{name}' must have shape [{num_nodes}] or [{num_nodes}, S], got {list(mask.shape)}"
        )
    if mask.dim() == 2:
        if check_count("split", split, minimum=0) >= mask.size(1):
            raise ValueError(f"'split' is {split}, but '{name}' has {mask.size(1)} splits")
        mask = mask[:, split]
    return mask.nonzero().view(-1)
