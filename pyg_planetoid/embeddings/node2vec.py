"""PyG's ``Node2Vec``, on this package's walker."""

from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader

from pyg_planetoid.data.numbers import check_count
from pyg_planetoid.embeddings.window_model import WindowModel
from pyg_planetoid.sampler.walker import RandomWalker, check_graph


class Node2Vec(WindowModel):
    """Stands in for :class:`torch_geometric.nn.Node2Vec` in a training loop of your own.

    It has the same arguments, batches, loss and ``state_dict``, and needs no compiled extension.
    Walks are drawn on the CPU, so the loader can have workers. :class:`DeepWalk` learns the same
    kind of vectors in far less time.

    Args:
        edge_index: The edges, in any form that :class:`RandomWalker` takes.
        embedding_dim: The width of the vectors.
        walk_length: Nodes in each walk.
        context_size: Nodes in each window. Its first is paired with each of the others.
        walks_per_node: Walks from each node of a batch.
        p: The return parameter.
        q: The in-out parameter.
        num_negative_samples: Windows of noise for each true one.
        num_nodes: The number of nodes, if that is more than the edges show.
        sparse: Whether the gradient of the table is sparse.
        edge_weight: ``[E]`` weights, which PyG's class does not have.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import Node2Vec
        >>> data = KarateClub()[0]
        >>> model = Node2Vec(data.edge_index, 16, walk_length=10, context_size=5)
        >>> for pos_rw, neg_rw in model.loader(batch_size=16):
        ...     model.loss(pos_rw, neg_rw).backward()
        >>> tuple(model().shape)
        (34, 16)
    """

    def __init__(
        self,
        edge_index: Any,
        embedding_dim: int,
        walk_length: int,
        context_size: int,
        walks_per_node: int = 1,
        p: float = 1.0,
        q: float = 1.0,
        num_negative_samples: int = 1,
        num_nodes: int | None = None,
        sparse: bool = False,
        *,
        edge_weight: Tensor | None = None,
    ) -> None:
        super().__init__(embedding_dim, context_size, walks_per_node, num_negative_samples)
        # As in PyG, the argument counts nodes and the attribute counts steps.
        self.walk_length = check_count("walk_length", walk_length, minimum=context_size) - 1
        graph = check_graph(edge_index, num_nodes, edge_weight)
        self.num_nodes, self.p, self.q = graph.num_nodes, p, q
        self._add_table(self.num_nodes, sparse)
        self.walker = RandomWalker(graph, p=p, q=q).to("cpu")

    def forward(self, batch: Tensor | None = None) -> Tensor:
        """Returns the vectors of some nodes.

        Args:
            batch: The nodes; by default all.
        """
        return self.embedding.weight if batch is None else self.embedding.weight[batch]

    def loader(self, **kwargs: Any) -> DataLoader:
        """Returns a loader of ``(pos_rw, neg_rw)`` over all nodes.

        Args:
            **kwargs: Options of ``torch.utils.data.DataLoader``, such as ``batch_size``.
        """
        nodes: Any = range(self.num_nodes)
        return DataLoader(nodes, collate_fn=self.sample, **kwargs)

    def pos_sample(self, batch: Tensor) -> Tensor:
        """Returns every window of the walks from ``batch``, as ``[windows, context_size]``.

        Args:
            batch: The nodes where walks start.
        """
        return self._windows(self.walker.walk(batch.repeat(self.walks_per_node), self.walk_length))

    def neg_sample(self, batch: Tensor) -> Tensor:
        """Returns the windows of sequences that go on from ``batch`` to uniform nodes.

        Args:
            batch: The nodes where they start.
        """
        start = batch.repeat(self.walks_per_node * self.num_negative_samples)
        noise = torch.randint(self.num_nodes, (len(start), self.walk_length), device=start.device)
        return self._windows(torch.cat([start[:, None], noise], dim=1))

    def sample(self, batch: list[int] | Tensor) -> tuple[Tensor, Tensor]:
        """Returns :meth:`pos_sample` and :meth:`neg_sample`.

        Args:
            batch: The nodes where both start.
        """
        batch = torch.as_tensor(batch)
        return self.pos_sample(batch), self.neg_sample(batch)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.num_nodes}, {self.embedding_dim})"
