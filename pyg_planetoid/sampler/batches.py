"""The node ids and labels of a graph that may be a batch of one of PyG's loaders."""

import torch
from torch import Tensor
from torch_geometric.data import Data

from pyg_planetoid.data.labels import Labels, read_labels, select_labels


def global_ids(data: Data, device: torch.device) -> Tensor | None:
    """``data.n_id``: which nodes of the whole graph those of a batch or subgraph are."""
    n_id = getattr(data, "n_id", None)
    if n_id is None:
        return None
    if not isinstance(n_id, Tensor) or n_id.shape != (data.num_nodes,):
        raise ValueError(f"'n_id' must be a tensor of one id for each of {data.num_nodes} nodes")
    return n_id.to(device, torch.long)


def visible_labels(data: Data, split: int) -> Labels | None:
    """The labels under ``train_mask``. ``ShaDowKHopSampler`` keeps ``y`` for its roots alone."""
    roots, mask = getattr(data, "root_n_id", None), getattr(data, "train_mask", None)
    if roots is None or mask is None or data.y is None or len(data.y) != len(roots):
        return read_labels(data, split=split)
    labels = select_labels(data.y, mask[roots], split=split, name="train_mask")
    index, order = roots[labels.index].sort()
    return Labels(index, labels.y[order])
