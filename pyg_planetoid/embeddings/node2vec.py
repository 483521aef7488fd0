"""PyG's ``Node2Vec``, on this package's walker."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor
from torch.utils.data import DataLoader

from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.data.numbers import check_count
from pyg_planetoid.nn.pair_scores import pair_scores
from pyg_planetoid.sampler.walker import RandomWalker, check_graph


class Node2Vec(torch.nn.Module):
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
        super().__init__()
        self.embedding_dim = check_count("embedding_dim", embedding_dim)
        self.context_size = check_count("context_size", context_size, minimum=2)
        # As in PyG, the argument counts nodes and the attribute counts steps.
        self.walk_length = check_count("walk_length", walk_length, minimum=context_size) - 1
        self.walks_per_node = check_count("walks_per_node", walks_per_node)
        self.num_negative_samples = check_count("num_negative_samples", num_negative_samples)
        graph = check_graph(edge_index, num_nodes, edge_weight)
        what = f"a table of {graph.num_nodes:,} nodes by {embedding_dim:,}"
        check_memory(4 * graph.num_nodes * self.embedding_dim, what)
        walker = RandomWalker(graph, p=p, q=q)
        self.walker, self.num_nodes, self.p, self.q = walker.to("cpu"), walker.num_nodes, p, q
        self.embedding = torch.nn.Embedding(self.num_nodes, embedding_dim, sparse=sparse)

    def reset_parameters(self) -> None:
        self.embedding.reset_parameters()

    def forward(self, batch: Tensor | None = None) -> Tensor:
        """Returns the vectors of the nodes ``batch``, by default of all."""
        return self.embedding.weight if batch is None else self.embedding.weight[batch]

    def loader(self, **kwargs: Any) -> DataLoader:
        """Returns a loader of ``(pos_rw, neg_rw)`` over all nodes."""
        nodes: Any = range(self.num_nodes)
        return DataLoader(nodes, collate_fn=self.sample, **kwargs)

    def pos_sample(self, batch: Tensor) -> Tensor:
        """Returns every window of the walks from ``batch``, as ``[windows, context_size]``."""
        return self._windows(self.walker.walk(batch.repeat(self.walks_per_node), self.walk_length))

    def neg_sample(self, batch: Tensor) -> Tensor:
        """Returns the windows of sequences that go on from ``batch`` to uniform nodes."""
        start = batch.repeat(self.walks_per_node * self.num_negative_samples)
        noise = torch.randint(self.num_nodes, (len(start), self.walk_length), device=start.device)
        return self._windows(torch.cat([start[:, None], noise], dim=1))

    def sample(self, batch: list[int] | Tensor) -> tuple[Tensor, Tensor]:
        batch = torch.as_tensor(batch)
        return self.pos_sample(batch), self.neg_sample(batch)

    def loss(self, pos_rw: Tensor, neg_rw: Tensor) -> Tensor:
        """The mean logistic loss of the true windows plus that of the noise."""
        true, noise = self._scores(pos_rw), self._scores(neg_rw)
        return -F.logsigmoid(true).mean() - F.logsigmoid(-noise).mean()

    def test(
        self,
        train_z: Tensor,
        train_y: Tensor,
        test_z: Tensor,
        test_y: Tensor,
        solver: str = "lbfgs",
        *args: Any,
        **kwargs: Any,
    ) -> float:
        """The accuracy of scikit-learn's ``LogisticRegression``, which gets the other arguments."""
        from sklearn.linear_model import LogisticRegression

        classifier = LogisticRegression(*args, solver=solver, **kwargs)
        classifier.fit(train_z.numpy(force=True), train_y.numpy(force=True))
        return classifier.score(test_z.numpy(force=True), test_y.numpy(force=True))

    def _windows(self, walks: Tensor) -> Tensor:
        return walks.unfold(1, self.context_size, 1).transpose(0, 1).flatten(0, 1)

    def _scores(self, windows: Tensor) -> Tensor:
        """On the CPU it looks each node up once, so that a sparse gradient has one row for it."""
        if not windows.is_cpu or torch.compiler.is_compiling():  # unique() would stall either
            return (self.embedding(windows[:, :1]) * self.embedding(windows[:, 1:])).sum(dim=-1)
        nodes, rows = windows.unique(return_inverse=True)
        z, others = self.embedding(nodes), rows[:, 1:]
        return pair_scores(z, z, rows[:, :1].expand_as(others).flatten(), others.flatten())

    def __repr__(self) -> str:
        return f"{type(self).__name__}({self.num_nodes}, {self.embedding_dim})"
