"""What the collective classifiers share."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pyg_planetoid.data.edges import Edges, check_edges
from pyg_planetoid.data.fitted_module import FittedModule
from pyg_planetoid.data.labels import Labels, check_classes, check_out_channels, select_labels
from pyg_planetoid.data.numbers import check_count
from pyg_planetoid.data.sparse_rows import SparseRows
from pyg_planetoid.kernels import kernel_device
from pyg_planetoid.kernels.cpu.lanes import LANES
from pyg_planetoid.sampler.graph import Graph

#: Up to this many columns, torch neither vectorises a broadcast nor prefetches rows.
NARROW = LANES
#: Fewer values stay in the cache.
CACHED = 2**19
_KERNEL_TYPES = torch.float32, torch.bfloat16


class CollectiveClassifier(FittedModule):
    """A classifier that updates all nodes from their neighbours until they settle.

    Attributes:
        converged: Whether the last call settled; ``None`` before the first.
        iterations: How many iterations the last call ran.
    """

    def __init__(self, out_channels: int | None, max_iterations: int) -> None:
        super().__init__()
        if out_channels is not None:
            out_channels = check_out_channels(out_channels)
        self.out_channels = out_channels
        self.max_iterations = check_count("max_iterations", max_iterations)
        self.converged: bool | None = None
        self.iterations = 0

    def reset_parameters(self) -> None:
        """Forgets what was learned or chosen."""
        self.converged, self.iterations = None, 0

    def num_classes(self, labels: Labels) -> int:
        """The number of columns of a prediction."""
        return check_classes(labels, self.out_channels)


def check_inputs(
    y: Tensor,
    edge_index: Any,
    mask: Tensor | None,
    edge_weight: Tensor | None,
    *,
    allow_empty: bool = False,
) -> tuple[Edges, Labels]:
    """Checks the arguments that PyG's ``LabelPropagation`` takes."""
    labels = select_labels(y, mask)
    edges = check_edges(edge_index, num_nodes=len(y), edge_weight=edge_weight)
    if y.device != edges.source.device:
        raise ValueError(f"'y' is on {y.device}, but 'edge_index' on {edges.source.device}")
    if len(labels) == 0 and not allow_empty:
        raise ValueError("'mask' selects no node with a known label")
    return edges, labels


def is_tall(x: Tensor) -> bool:
    """Whether ``x`` has the few columns and the many rows for which torch's operators are slow."""
    return x.is_cpu and x.size(1) <= NARROW and x.numel() > CACHED and x.dtype in _KERNEL_TYPES


def neighbor_sum(graph: Graph, x: Tensor) -> Tensor:
    """For each node, the weighted sum of the rows of ``x`` that its edges lead to."""
    return F.embedding_bag(
        graph.col.to(graph.rowptr.dtype),
        x,
        graph.rowptr,
        mode="sum",
        per_sample_weights=None if graph.weight is None else graph.weight.to(x.dtype),
        include_last_offset=True,
    )


def adjacency_of(graph: Graph) -> SparseRows:
    """The graph as a matrix, for this package's own product."""
    graph = graph.to(kernel_device(graph.device))
    weight = (
        torch.ones_like(graph.col, dtype=torch.float32) if graph.weight is None else graph.weight
    )
    return SparseRows(graph.rowptr.long(), graph.col, weight, graph.num_nodes)


def clamp_labels(probabilities: Tensor, labels: Labels) -> Tensor:
    """Writes the known labels into their rows."""
    probabilities[labels.index] = labels.one_hot(probabilities.size(1)).to(probabilities.dtype)
    return probabilities


def class_shares(labels: Labels, num_classes: int) -> Tensor:
    """The share of the labelled nodes that has each class."""
    if labels.multi_label:
        return labels.y.mean(dim=0)
    return torch.bincount(labels.y, minlength=num_classes) / len(labels)
