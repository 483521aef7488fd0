"""PyG's ``MetaPath2Vec``, on this package's walker."""

from collections.abc import Mapping, Sequence
from itertools import accumulate
from typing import Any

import torch
from torch import Tensor
from torch.utils.data import DataLoader
from torch_geometric.typing import EdgeType

from pyg_planetoid.data.numbers import check_count, check_seed
from pyg_planetoid.embeddings.window_model import WindowModel
from pyg_planetoid.kernels import kernel
from pyg_planetoid.sampler.metapath_walker import MetaPathWalker


class MetaPath2Vec(WindowModel):
    """Stands in for ``torch_geometric.nn.MetaPath2Vec`` in a training loop of your own.

    It has the same arguments, batches, loss and ``state_dict``, and draws its batches faster. The
    table holds the node types of the metapath in alphabetical order, and a last row for walks that
    have met a dead end. Walks are drawn on the CPU, so the loader can have workers.

    Args:
        edge_index_dict: The ``[2, E]`` edges of each relation, or a ``HeteroData``.
        embedding_dim: The width of the vectors.
        metapath: Relations ``(source type, name, target type)``, each going on from the last.
        walk_length: Steps in each walk. It may exceed a metapath that ends where it begins.
        context_size: Nodes in each window. Its first is paired with each of the others.
        walks_per_node: Walks from each node of a batch.
        num_negative_samples: Windows of noise for each true one.
        num_nodes_dict: The number of nodes of each type, if that is more than the edges show.
        sparse: Whether the gradient of the table is sparse.
        edge_weight_dict: ``[E]`` weights of some relations, which PyG's class does not have.

    Example:
        >>> import torch
        >>> from pyg_planetoid import MetaPath2Vec
        >>> wrote, by = ("author", "wrote", "paper"), ("paper", "by", "author")
        >>> edges = torch.tensor([[0, 0, 1], [0, 1, 2]])
        >>> model = MetaPath2Vec({wrote: edges, by: edges.flip(0)}, 8, [wrote, by], 6, 3)
        >>> for pos_rw, neg_rw in model.loader(batch_size=2):
        ...     model.loss(pos_rw, neg_rw).backward()
        >>> model("paper").shape
        torch.Size([3, 8])
    """

    def __init__(
        self,
        edge_index_dict: Any,
        embedding_dim: int,
        metapath: Sequence[EdgeType],
        walk_length: int,
        context_size: int,
        walks_per_node: int = 1,
        num_negative_samples: int = 1,
        num_nodes_dict: Mapping[str, int] | None = None,
        sparse: bool = False,
        *,
        edge_weight_dict: Mapping[EdgeType, Tensor] | None = None,
    ) -> None:
        super().__init__(embedding_dim, context_size, walks_per_node, num_negative_samples)
        self.walk_length = check_count("walk_length", walk_length, minimum=context_size - 1)
        self.walker = MetaPathWalker(
            edge_index_dict,
            metapath,
            num_nodes_dict=num_nodes_dict,
            edge_weight_dict=edge_weight_dict,
        ).to("cpu")
        counts = dict(sorted(self.walker.num_nodes_dict.items()))
        self.metapath, self.num_nodes_dict = (
            self.walker.metapath,
            {**(num_nodes_dict or {}), **counts},
        )
        if empty := [name for name, count in counts.items() if count == 0]:
            raise ValueError(f"'metapath' goes through {empty[0]!r}, which has no nodes")
        self.end = dict(zip(counts, accumulate(counts.values()), strict=True))
        self.start = {name: end - counts[name] for name, end in self.end.items()}
        self.dummy_idx = sum(counts.values())
        types = self.walker.node_types(self.walk_length)
        self.offset = torch.tensor([self.start[name] for name in types], device="cpu")
        self._sizes = torch.tensor([counts[name] for name in types], device="cpu")
        self._shifts = self.offset - self.walker.firsts_of(self.walk_length)
        self._add_table(self.dummy_idx + 1, sparse)

    def forward(self, node_type: str, batch: Tensor | None = None) -> Tensor:
        """Returns the vectors of one type's nodes.

        Args:
            node_type: A type on the metapath.
            batch: Which of its nodes; by default all.
        """
        if node_type not in self.start:
            raise ValueError(f"{node_type!r} is none of the metapath's types {list(self.start)}")
        rows = self.embedding.weight[self.start[node_type] : self.end[node_type]]
        return rows if batch is None else rows.index_select(0, batch)

    def loader(self, **kwargs: Any) -> DataLoader:
        """Returns a loader of ``(pos_rw, neg_rw)`` over the nodes where the metapath begins.

        Args:
            **kwargs: Options of ``torch.utils.data.DataLoader``, such as ``batch_size``.
        """
        nodes: Any = range(self.num_nodes_dict[self.metapath[0][0]])
        return DataLoader(nodes, collate_fn=self._sample, **kwargs)

    def _pos_sample(self, batch: Tensor) -> Tensor:
        start = torch.cat([batch] * self.walks_per_node)
        walks = self.walker.walk_layers(start, self.walk_length, None)
        renumber = kernel("slide", walks.device).renumber
        return self._windows(renumber(walks, self._shifts, self.dummy_idx))

    def _neg_sample(self, batch: Tensor) -> Tensor:
        """Goes on from ``batch`` to uniform nodes, each of the type of its position."""
        start = torch.cat([batch.cpu().long()] * (self.walks_per_node * self.num_negative_samples))
        noise = kernel("slide", start.device).noise
        return self._windows(noise(start, self.offset, self._sizes, check_seed(None)))

    def _sample(self, batch: list[int] | Tensor) -> tuple[Tensor, Tensor]:
        batch = torch.as_tensor(batch)
        return self._pos_sample(batch), self._neg_sample(batch)

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.dummy_idx}, {self.embedding_dim})"
