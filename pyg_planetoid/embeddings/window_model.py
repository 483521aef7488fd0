"""What ``Node2Vec`` and ``MetaPath2Vec`` share: a table, and PyG's loss on windows of walks."""

from typing import Any

import torch
import torch.nn.functional as F
from torch import Tensor

from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.data.numbers import check_count
from pyg_planetoid.kernels import kernel
from pyg_planetoid.nn.pair_scores import pair_scores


class WindowModel(torch.nn.Module):
    """Pairs the first node of each window with the others."""

    def __init__(
        self, embedding_dim: int, context_size: int, walks_per_node: int, num_negative_samples: int
    ) -> None:
        super().__init__()
        self.embedding_dim = check_count("embedding_dim", embedding_dim)
        self.context_size = check_count("context_size", context_size, minimum=2)
        self.walks_per_node = check_count("walks_per_node", walks_per_node)
        self.num_negative_samples = check_count("num_negative_samples", num_negative_samples)

    def reset_parameters(self) -> None:
        """Draws the vectors anew."""
        self.embedding.reset_parameters()

    def loss(self, pos_rw: Tensor, neg_rw: Tensor) -> Tensor:
        """The mean logistic loss of the true windows plus that of the noise.

        Args:
            pos_rw: ``[windows, context_size]`` rows of the table, from walks.
            neg_rw: The same, of noise.
        """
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
        """The accuracy of scikit-learn's ``LogisticRegression`` on the vectors.

        Args:
            train_z: The vectors to fit to.
            train_y: Their classes.
            test_z: The vectors to score.
            test_y: Their classes.
            solver: The regression's solver.
            *args: Further arguments of the regression.
            **kwargs: Its other options, such as ``max_iter``.
        """
        from sklearn.linear_model import LogisticRegression

        classifier = LogisticRegression(*args, solver=solver, **kwargs)
        classifier.fit(train_z.numpy(force=True), train_y.numpy(force=True))
        return classifier.score(test_z.numpy(force=True), test_y.numpy(force=True))

    def _add_table(self, rows: int, sparse: bool) -> None:
        what = f"a table of {rows:,} nodes by {self.embedding_dim:,}"
        check_memory(4 * rows * self.embedding_dim, what)
        self.embedding = torch.nn.Embedding(rows, self.embedding_dim, sparse=sparse)

    def _windows(self, walks: Tensor) -> Tensor:
        if walks.is_cpu:
            return kernel("slide", walks.device).slide(walks, self.context_size)
        return walks.unfold(1, self.context_size, 1).transpose(0, 1).flatten(0, 1)

    def _scores(self, windows: Tensor) -> Tensor:
        """On the CPU it looks each node up once, so that a sparse gradient has one row for it."""
        if not windows.is_cpu or torch.compiler.is_compiling():  # unique() would stall either
            return (self.embedding(windows[:, :1]) * self.embedding(windows[:, 1:])).sum(dim=-1)
        nodes, rows = windows.unique(return_inverse=True)
        z, others = self.embedding(nodes), rows[:, 1:]
        return pair_scores(z, z, rows[:, :1].expand_as(others).flatten(), others.flatten())
