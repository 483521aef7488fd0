"""The models that the default recipe is measured against, as PyG's examples train them."""

from copy import copy
from functools import partial

import torch
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.nn import GCNConv, LabelPropagation, Linear
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.typing import WITH_TORCH_SPARSE, SparseTensor
from torch_geometric.utils import is_sparse, to_torch_csr_tensor, to_undirected

from pyg_planetoid.data.feature_scaler import drop
from pyg_planetoid.data.sparse_rows import SparseRows
from pyg_planetoid.selection.metrics import score


class SparseInput(Linear):
    """Takes torch_sparse's matrices, which keep their transpose for the backward pass."""

    def forward(self, x: SparseTensor) -> Tensor:
        return x @ self.weight.T


class TwoLayers(torch.nn.Module):
    """The GCN of PyG's ``examples/gcn.py``, or with ``graph=False`` the same as an MLP.

    With ``compiled`` it takes the two matrices that :func:`sparse_inputs` makes for torch_sparse.
    """

    input_dropout = 0.5

    def __init__(
        self,
        in_channels: int,
        width: int,
        out_channels: int,
        graph: bool,
        cached: bool,
        compiled: bool = False,
    ) -> None:
        super().__init__()
        layer = partial(GCNConv, cached=cached, normalize=not compiled) if graph else Linear
        self.first, self.second = layer(in_channels, width), layer(width, out_channels)
        self.graph = graph
        if compiled:
            self.first.lin = SparseInput(in_channels, width, False, "glorot")

    def forward(self, x: Tensor, edge_index: Tensor) -> Tensor:
        edges = [edge_index] if self.graph else []
        if isinstance(x, SparseTensor):
            x = x.set_value(F.dropout(x.storage.value(), self.input_dropout, self.training), "coo")
        elif x.is_sparse:
            values = F.dropout(x.values(), self.input_dropout, self.training)
            x = torch.sparse_coo_tensor(
                x.indices(), values, x.shape, is_coalesced=True, check_invariants=False
            )
        else:
            x = F.dropout(x, self.input_dropout, self.training)
        hidden = F.dropout(self.first(x, *edges).relu(), 0.5, self.training)
        return self.second(hidden, *edges)


class APPNP(torch.nn.Module):
    """An MLP of width 64, then PyG's ``APPNP(K=10, alpha=0.1)`` by quicker sparse products."""

    def __init__(self, data: Data) -> None:
        super().__init__()
        self.first = torch.nn.Linear(data.num_features, 64)
        self.second = torch.nn.Linear(64, int(data.y.max()) + 1)
        edges, weight = gcn_norm(data.edge_index, num_nodes=data.num_nodes)
        self._graph = SparseRows.of(to_torch_csr_tensor(edges.flip(0), weight, data.num_nodes))

    def forward(self, x: SparseRows, edge_index: Tensor) -> Tensor:
        dropout = 0.5 * self.training
        hidden = x.matmul(self.first.weight.T, dropout=dropout) + self.first.bias
        out = start = self.second(drop(hidden.relu(), dropout))
        for _ in range(10):
            out = 0.9 * self._graph.matmul(out) + 0.1 * start
        return out


def train_two_layers(
    data: Data, x: Tensor, *, width: int = 16, graph: bool = True, select: bool = True
) -> tuple[TwoLayers, Tensor]:
    """200 epochs; returns the model and the probabilities of its best or last epoch."""
    model = TwoLayers(
        x.size(1),
        width,
        int(data.y.max()) + 1,
        graph,
        cached=is_sparse(data.edge_index),
        compiled=isinstance(x, SparseTensor),
    ).to(data.y.device)
    groups = [
        {"params": model.first.parameters(), "weight_decay": 5e-4},
        {"params": model.second.parameters()},
    ]
    return model, _train(model, groups, data, x, select)


def train_appnp(data: Data) -> Tensor:
    """200 epochs on row-normalised features; returns the probabilities of the best one."""
    model = APPNP(data).to(data.y.device)
    groups = [{"params": model.parameters(), "weight_decay": 5e-4}]
    return _train(model, groups, data, SparseRows.of(F.normalize(data.x, p=1)), True)


def _train(model: torch.nn.Module, groups: list, data: Data, x: object, select: bool) -> Tensor:
    optimizer = torch.optim.Adam(groups, lr=0.01)
    train, val = data.train_mask.nonzero()[:, 0], data.val_mask.nonzero()[:, 0]
    best = -1.0
    for epoch in range(200):
        optimizer.zero_grad()
        F.cross_entropy(model.train()(x, data.edge_index)[train], data.y[train]).backward()
        optimizer.step()
        if select or epoch == 199:
            with torch.no_grad():
                logits = model.eval()(x, data.edge_index)
            if (found := float(score(logits[val], data.y[val]))) > best:
                best, kept = found, logits
    return kept.softmax(dim=1)


def best_two_layers(data: Data, *, graph: bool) -> Tensor:
    """At width 64, on raw or row-normalised features, whichever validates better."""
    x, data = data.x.to_dense(), with_adjacency(data)
    forms = [form if x.is_cuda else form.to_sparse() for form in (x, F.normalize(x, p=1))]
    return _best([train_two_layers(data, x, width=64, graph=graph)[1] for x in forms], data)


def best_label_propagation(data: Data) -> Tensor:
    """On the undirected graph, with damping and depth chosen on validation."""
    y = data.y.float() if data.y.dim() == 2 else F.one_hot(data.y.clamp(min=0)).float()
    edges = with_adjacency(data).edge_index
    grid = [(3, 0.5), (10, 0.5), (10, 0.9), (30, 0.9), (30, 0.99)]
    return _best([LabelPropagation(*pair)(y, edges, data.train_mask) for pair in grid], data)


def with_adjacency(data: Data) -> Data:
    """The graph as a CSR matrix, on which the same GCN trains sooner."""
    edges, data = to_undirected(data.edge_index, num_nodes=data.num_nodes), copy(data)
    data.edge_index = to_torch_csr_tensor(edges, size=data.num_nodes)
    return data


def sparse_inputs(data: Data, compiled: bool = WITH_TORCH_SPARSE) -> tuple[Data, Tensor]:
    """An undirected graph and its features in their quickest form, torch_sparse's or torch's."""
    x = data.x.to_sparse_coo()
    if not compiled:
        return with_adjacency(data), x
    graph, size = copy(data), (data.num_nodes, data.num_nodes)
    graph.edge_index = gcn_norm(SparseTensor.from_edge_index(data.edge_index, sparse_sizes=size))
    return graph, SparseTensor.from_torch_sparse_coo_tensor(x).fill_cache_()


def _best(candidates: list[Tensor], data: Data) -> Tensor:
    return max(candidates, key=lambda out: score(out[data.val_mask], data.y[data.val_mask]))
