"""A nearest-neighbour graph from features."""

from typing import Any

import numpy as np
import torch
from torch import Tensor
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform
from torch_geometric.utils import coalesce, to_undirected

from pyg_planetoid.data.edges import check_data
from pyg_planetoid.data.feature_scaler import FeatureScaler
from pyg_planetoid.data.features import as_features, check_finite, check_no_infinity
from pyg_planetoid.data.numbers import check_count
from pyg_planetoid.data.sparse_rows import SparseRows
from pyg_planetoid.embeddings.nearest import nearest_neighbors
from pyg_planetoid.kernels import kernel

METRICS = (None, "cosine", "euclidean")
#: Up to this many columns, scikit-learn searches with a tree.
TREE_COLUMNS = 15


class FeatureGraph(BaseTransform):
    """Links each row of ``data.x`` to its ``k`` nearest, so that a plain table has a graph.

    It sets ``edge_index`` and ``edge_weight``, in place of any graph that ``data`` had. The search
    is exact, and holds no ``N x N`` matrix.

    Args:
        k: Neighbours for each node, or all others if there are fewer.
        metric: ``"cosine"`` weighs an edge by its similarity, and leaves out those of 0 or less.
            ``"euclidean"`` weighs it ``exp(-(d / r)²)``, where ``r`` is the distance of the
            node's ``k``-th neighbour. Both read ``x`` as it is. ``None`` scales the columns as the
            models do, and takes Euclidean distance if any is continuous, or else cosine; only
            then may ``x`` hold NaN for a missing value.
        undirected: Whether each edge also leads back; a pair then has the larger of its weights.
            If not, edges lead from the neighbours to the node, as in PyG's ``KNNGraph``.

    Example:
        >>> import torch
        >>> from pyg_planetoid import FeatureGraph
        >>> from torch_geometric.data import Data
        >>> table = Data(x=torch.tensor([[0.0], [1.0], [9.0], [10.0]]))
        >>> FeatureGraph(k=1)(table).edge_index.tolist()
        [[0, 1, 2, 3], [1, 0, 3, 2]]
    """

    def __init__(self, k: int = 10, *, metric: str | None = None, undirected: bool = True) -> None:
        if metric not in METRICS:
            raise ValueError(f"'metric' must be None, 'cosine' or 'euclidean', got {metric!r}")
        self.k, self.metric, self.undirected = check_count("k", k), metric, undirected

    def forward(self, data: Data) -> Data:
        """Returns the data with edges between nodes whose features are alike.

        Args:
            data: Nodes with features ``x``.
        """
        if check_data(data).x is None:
            raise ValueError("FeatureGraph needs node features, but 'data' has no 'x'")
        check = check_no_infinity if self.metric is None else check_finite
        x = check(as_features(data.x)).detach()
        if x.layout == torch.strided and x.numel() and x.isnan().all():
            raise ValueError("'x' holds nothing but NaN, so there are no rows to compare")
        num_nodes = x.size(0)
        weight, neighbors = (part.to(x.device) for part in self._search(x))
        nodes = torch.arange(num_nodes, device=x.device)[:, None].expand_as(neighbors)
        edge_index, weight = torch.stack([neighbors, nodes])[:, weight > 0], weight[weight > 0]

        old = data.edge_attrs() if data.edge_index is not None else []
        for key in {*old, "edge_attr", "edge_type", "adj_t"} - {"class_names"}:
            del data[key]
        merge = to_undirected if self.undirected else coalesce
        data.edge_index, data.edge_weight = merge(edge_index, weight, num_nodes, reduce="max")
        return data

    def _search(self, x: Tensor) -> tuple[Tensor, Tensor]:
        """The weights and the numbers of each row's neighbours, both ``[N, k]``."""
        if (k := min(self.k, len(x) - 1)) < 1:
            return torch.empty(len(x), 0), torch.empty(len(x), 0, dtype=torch.long)
        if self.metric == "cosine":
            return nearest_neighbors(x, k=k)
        if self.metric == "euclidean":
            return _euclidean([x if x.layout == torch.strided else SparseRows.of(x)], k)
        scaled = FeatureScaler().fit(x)
        if scaled.numbers is None and isinstance(words := scaled.words, SparseRows):
            parts = words.rowptr, words.col.long(), words.value
            rows = torch.sparse_csr_tensor(*parts, x.shape, check_invariants=False)
            return nearest_neighbors(rows, k=k)
        return _euclidean([part for part in (scaled.words, scaled.numbers) if part is not None], k)

    def __repr__(self) -> str:
        options = f"k={self.k}, metric={self.metric!r}, undirected={self.undirected}"
        return f"{type(self).__name__}({options})"


def _euclidean(blocks: list[Tensor | SparseRows], k: int) -> tuple[Tensor, Tensor]:
    """Searches the blocks side by side."""
    points = _side_by_side(blocks)
    if isinstance(points, np.ndarray) and points.shape[1] > TREE_COLUMNS:
        distance, neighbors = _compare_all(torch.from_numpy(points), k)
    else:
        from sklearn.neighbors import NearestNeighbors

        found = NearestNeighbors(n_neighbors=k).fit(points).kneighbors()
        distance, neighbors = map(torch.from_numpy, found)
    relative = (distance / distance[:, -1:]).nan_to_num(nan=0.0)
    return relative.square().neg().exp().float(), neighbors


def _side_by_side(blocks: list[Tensor | SparseRows]) -> Any:
    """One NumPy array, or one of SciPy's sparse matrices if it is mostly 0."""
    from scipy import sparse

    def as_scipy(block: Tensor | SparseRows) -> Any:
        if isinstance(block, Tensor):
            return sparse.csr_matrix(block.cpu().numpy())
        parts = tuple(part.cpu().numpy() for part in reversed(block.csr))
        return sparse.csr_matrix(parts, shape=(len(block), block.num_cols))

    points = sparse.hstack([as_scipy(block) for block in blocks], format="csr")
    return points.toarray() if 8 * points.nnz >= points.shape[0] * points.shape[1] else points


def _compare_all(points: Tensor, k: int) -> tuple[Tensor, Tensor]:
    """With two more columns, -|a - b|² / 2 is a product. Its terms cancel, so it takes float64."""
    points = points.double() - points.median(dim=0).values
    half = points.square().sum(dim=1, keepdim=True) / -2
    ones = torch.ones_like(half)
    left, right = (torch.cat([points, *more], dim=1) for more in ((half, ones), (ones, half)))
    neighbors = kernel("nearest", points.device).largest(left, right, k)[1]
    # From the differences themselves, so that equal points are at 0.
    distance = torch.stack([(points[rows] - points).norm(dim=1) for rows in neighbors.T], dim=1)
    distance, order = distance.sort(dim=1, stable=True)
    return distance, neighbors.gather(1, order)
