"""The free embedding table of PlanetoidT and PlanetoidG."""

from typing import Any

import torch
from torch import Tensor
from torch.nn import functional as F

from pyg_planetoid.data.edges import check_num_nodes
from pyg_planetoid.data.feature_scaler import Features
from pyg_planetoid.data.features import check_tensor
from pyg_planetoid.data.known_nodes import KnownNodes
from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.data.numbers import check_count
from pyg_planetoid.data.region import FitLabels
from pyg_planetoid.kernels.cpu.memory import large_empty
from pyg_planetoid.nn.layers import fill_uniform
from pyg_planetoid.planetoid.model import PlanetoidModel
from pyg_planetoid.propagation.graph_blend import GraphBlend


class TransductiveModel(PlanetoidModel, KnownNodes):
    """A model that holds a row for each node of one graph.

    Attributes:
        table: ``[N, embedding_dim]``, the embeddings.
        node_bias: ``[N, out_channels]``, added to the logits. The default recipe stores here
            what smoothing over the graph adds to each prediction; otherwise it is 0.
        graph: The function that gave ``node_bias``, with which ``predict`` labels new nodes.
        labels: The training labels of the fit.
    """

    node_bias: Tensor

    def __init__(self, num_nodes: int, in_channels: int, out_channels: int, **options: Any) -> None:
        check_count("embedding_dim", options["embedding_dim"])
        super().__init__(in_channels, out_channels, **options)
        self.num_nodes = check_num_nodes(num_nodes)
        width = int(self.embedding_dim) + self.out_channels
        check_memory(4 * self.num_nodes * width, f"a table of {num_nodes:,} nodes by {width:,}")
        self.register_buffer("node_bias", like := torch.empty(num_nodes, out_channels))
        shape = self.num_nodes, int(self.embedding_dim)
        self.table = torch.nn.Parameter(large_empty(shape, like.dtype, like.device))
        self.reset_parameters()

    def reset_weights(self) -> None:
        super().reset_weights()
        fill_uniform(self.table, 0.05)
        self.node_bias.zero_()
        self.graph = GraphBlend().to(self.table.device)
        self.labels = FitLabels().to(self.table.device)

    def embed(self, x: Tensor | None = None, *, n_id: Tensor | None = None) -> Tensor:
        """Returns the embeddings of the nodes ``n_id``, by default of all.

        Args:
            x: If given, only its number of rows is checked.
            n_id: The nodes.
        """
        n_id = self.check_nodes(x, n_id)
        return self.embedding_of(None, self._all_nodes() if n_id is None else n_id)

    def check_nodes(self, x: Tensor | None, n_id: Tensor | None) -> Tensor | None:
        if isinstance(x, Features):
            rows = len(x.numbers if x.words is None else x.words)  # type: ignore[arg-type]
        else:
            rows = None if x is None else check_tensor(x).size(0)
        if n_id is None:
            self.check_size(self.num_nodes if rows is None else rows)
            return None
        self.check_ids(n_id)
        if n_id.dim() != 1 or rows not in (None, len(n_id)):
            raise ValueError(f"'n_id' must name each row of 'x', got shape {list(n_id.shape)}")
        return n_id.to(self.table.device, torch.long)

    def embedding_of(self, inputs: Any, n_id: Tensor | None) -> Tensor:
        if n_id is None and not self.sparse:
            return self.table.to(self.device)
        n_id = self._all_nodes() if n_id is None else n_id.to(self.table.device)
        return F.embedding(n_id, self.table, sparse=self.sparse).to(self.device)

    def logits(self, inputs: Any, n_id: Tensor | None) -> Tensor:
        bias = self.node_bias if n_id is None else self.node_bias[n_id.to(self.table.device)]
        return super().logits(inputs, n_id) + bias.to(self.device)

    def move_layers(self, device: torch.device | str) -> None:
        for child in self.children():
            if child not in (self.graph, self.labels):
                child.to(device)

    def _embed_nodes(self, x: Tensor | None, rows: Tensor, n_id: Tensor | None) -> Tensor:
        if n_id is None and isinstance(x, Tensor):
            self.check_size(x.size(0))
        return self.embedding_of(None, rows if n_id is None else n_id)

    def _all_nodes(self) -> Tensor:
        return torch.arange(self.num_nodes, device=self.table.device)
