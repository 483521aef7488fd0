"""PyG's two-layer GCN, GraphSAGE and GAT, bound to one graph so that a CPU trains them sooner.

Each holds PyG's own module, and computes the same function of its parameters by sparse products.
tests/gnn/test_quick_gnns.py compares outputs and gradients.
"""

from dataclasses import replace

import torch
from torch import Tensor
from torch.nn import functional as F
from torch_geometric.data import Data
from torch_geometric.nn import GAT, GCN, GraphSAGE
from torch_geometric.utils import add_self_loops, remove_self_loops, sort_edge_index

from pyg_planetoid.data.feature_scaler import drop
from pyg_planetoid.data.sparse_rows import SparseRows
from pyg_planetoid.kernels import kernel

KINDS = {"GCN": GCN, "GraphSAGE": GraphSAGE, "GAT": GAT}


class Quick(torch.nn.Module):
    """``forward`` ignores its arguments, and leaves the hidden vectors in ``hidden``."""

    def __init__(self, kind: str, data: Data, width: int = 64, dropout: float = 0.5) -> None:
        super().__init__()
        self.gnn = KINDS[kind](data.num_features, width, 2, int(data.y.max()) + 1, dropout=dropout)
        self._x, edges = SparseRows.of(data.x), data.edge_index
        if kind != "GraphSAGE":
            edges = add_self_loops(remove_self_loops(edges)[0], num_nodes=data.num_nodes)[0]
        self._source, self._target = sort_edge_index(edges, sort_by_row=False).contiguous()
        degree = self._target.bincount(minlength=data.num_nodes)
        weight = 1 / degree[self._target]
        weight = (weight / degree[self._source]).sqrt() if kind == "GCN" else weight
        rowptr = F.pad(degree.cumsum(0), (1, 0))
        self._graph = SparseRows(rowptr, self._source.int(), weight, data.num_nodes)

    def forward(self, x: object = None, edge_index: object = None) -> Tensor:
        first, second = self.gnn.convs
        self.hidden = self._layer(first, self._x)
        return self._layer(second, drop(self.hidden.relu(), self.gnn.dropout.p * self.training))

    def _layer(self, conv, x) -> Tensor:
        if isinstance(self.gnn, GraphSAGE):
            near = self._graph.matmul(x.matmul(conv.lin_l.weight.T))
            return near + conv.lin_l.bias + x.matmul(conv.lin_r.weight.T)
        h = x.matmul(conv.lin.weight.T)
        if isinstance(self.gnn, GCN):
            return self._graph.matmul(h) + conv.bias
        scores = (h @ conv.att_src.view(-1)).index_select(0, self._source)
        scores = scores + (h @ conv.att_dst.view(-1)).index_select(0, self._target)
        scores = F.leaky_relu(scores, conv.negative_slope)
        most = torch.segment_reduce(scores.detach(), "max", offsets=self._graph.rowptr)
        odds = (scores - most.index_select(0, self._target)).exp()
        total = odds.new_zeros(len(h)).index_add(0, self._target, odds)
        summed = _Weighted.apply(drop(odds, conv.dropout * self.training), h, self)
        return summed / total[:, None] + conv.bias


class _Weighted(torch.autograd.Function):
    """The sum over each node's edges, with a gradient for their weights."""

    @staticmethod
    def forward(ctx, weight: Tensor, h: Tensor, model: Quick) -> Tensor:
        ctx.call = replace(model._graph, value=weight.detach()), h.detach(), model
        return ctx.call[0].matmul(h)

    @staticmethod
    def backward(ctx, grad: Tensor) -> tuple[Tensor, Tensor, None]:
        (graph, h, model), grad = ctx.call, grad.contiguous()
        to_weight = kernel("dots", h.device).dots(grad, model._target, h, model._source)
        transposed = kernel("sparse", h.device).matmul_transposed
        return to_weight, transposed(graph.csr, None, grad, 0, None, len(h)), None
