"""What the models that learn one vector for each node have in common."""

import math
from dataclasses import replace

import torch
from torch import Tensor

from pyg_planetoid.data.edges import Edges, check_num_nodes
from pyg_planetoid.data.known_nodes import KnownNodes
from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.data.numbers import check_count
from pyg_planetoid.kernels import kernel_device
from pyg_planetoid.sampler.graph import Graph


class NodeVectors(torch.nn.Module, KnownNodes):
    """A table of vectors for the nodes of one graph. ``fit`` fills it, without autograd.

    Attributes:
        table: ``[N, embedding_dim]``, zeros until then.
    """

    def __init__(self, num_nodes: int, embedding_dim: int, directed: bool) -> None:
        super().__init__()
        self.num_nodes = check_num_nodes(num_nodes)
        self.embedding_dim = check_count("embedding_dim", embedding_dim)
        if not isinstance(directed, bool):
            raise TypeError(f"'directed' must be True or False, got {directed!r}")
        self.directed = directed
        self.table = frozen_zeros(num_nodes, embedding_dim)

    @torch.no_grad()
    def reset_parameters(self) -> None:
        for parameter in self.parameters():
            parameter.zero_()

    def embed(self, x: Tensor | None = None, *, n_id: Tensor | None = None) -> Tensor:
        """Returns a copy of the vectors of some nodes.

        Args:
            x: Ignored.
            n_id: The nodes; by default all.
        """
        if n_id is None:
            return self.table.clone()
        self.check_ids(n_id)
        return self.table[n_id.to(self.table.device, torch.long)]

    def forward(self, n_id: Tensor | None = None) -> Tensor:
        """Returns :meth:`embed`.

        Args:
            n_id: The nodes; by default all.
        """
        return self.embed(n_id=n_id)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.num_nodes}, {self.embedding_dim})"

    def _graphs(self, edges: Edges) -> tuple[Graph, Graph | None]:
        """The graph to learn from; and its reverse, unless every edge leads both ways."""
        self.check_size(edges.num_nodes)
        device = kernel_device(edges.source.device)
        graph = Graph.from_edges(edges, undirected=not self.directed).to(device)
        if not self.directed:
            return graph, None
        reverse = Graph.from_edges(replace(edges, source=edges.target, target=edges.source))
        reverse = reverse.to(device)
        parts = zip(vars(graph).values(), vars(reverse).values(), strict=True)
        return graph, None if all(a is b or torch.equal(a, b) for a, b in parts) else reverse


def frozen_zeros(*shape: int) -> torch.nn.Parameter:
    check_memory(4 * math.prod(map(int, shape)), f"a table of shape {list(shape)}")
    return torch.nn.Parameter(torch.zeros(shape), requires_grad=False)
