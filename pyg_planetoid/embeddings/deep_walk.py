"""DeepWalk and node2vec."""

from pyg_planetoid.data.edges import Edges
from pyg_planetoid.data.numbers import check_positive
from pyg_planetoid.embeddings.node_vectors import NodeVectors
from pyg_planetoid.embeddings.skip_gram import check_walks, skip_gram
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.sampler.walker import RandomWalker


class DeepWalk(NodeVectors):
    r"""Skip-gram on random walks, from `"DeepWalk: Online Learning of Social Representations"
    <https://arxiv.org/abs/1403.6652>`_; with ``p`` and ``q``, `node2vec
    <https://arxiv.org/abs/1607.00653>`_.

    .. math::
        \max_{\|z\| = 1} \; \mathbb{E}_{c} \log \sigma(z_i \cdot z_c)
        + k \, \mathbb{E}_{n} \log \sigma(-z_i \cdot z_n)

    for each node :math:`i`, where :math:`c` is near it on a walk and :math:`n` is noise. One table
    serves nodes and contexts. Train it with ``fit``, and read it with :meth:`embed`.

    Args:
        num_nodes: The number of nodes.
        embedding_dim: The width of the vectors.
        walk_length: Nodes in each walk.
        window_size: A node and its context are less than this many steps apart.
        walks_per_node: Walks from each node; ``None`` chooses by the mean degree.
        p: node2vec's return parameter.
        q: node2vec's in-out parameter.
        num_negatives: :math:`k`, the weight of the noise. More keeps many small groups apart.
        directed: Whether walks follow edges only from source to target.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import DeepWalk, fit
        >>> data = KarateClub()[0]
        >>> model = DeepWalk(data.num_nodes, 16)
        >>> history = fit(model, data, seed=0)
        >>> model.embed().shape
        torch.Size([34, 16])
    """

    def __init__(
        self,
        num_nodes: int,
        embedding_dim: int = 128,
        *,
        walk_length: int = 20,
        window_size: int = 6,
        walks_per_node: int | None = None,
        p: float = 1.0,
        q: float = 1.0,
        num_negatives: float = 4.0,
        directed: bool = False,
    ) -> None:
        check_walks(walk_length, window_size, walks_per_node, num_negatives)
        super().__init__(num_nodes, embedding_dim, directed)
        self.walk_length, self.window_size = int(walk_length), int(window_size)
        self.walks_per_node = None if walks_per_node is None else int(walks_per_node)
        self.p, self.q = check_positive("p", p), check_positive("q", q)
        self.num_negatives = float(num_negatives)

    def learn(self, edges: Edges, run: Run) -> int:
        """Learns the table afresh. Returns the number of rounds.

        :meta private:
        """
        graph, reverse = self._graphs(edges)
        return skip_gram(
            RandomWalker(graph, p=self.p, q=self.q),
            self.table,
            run,
            behind=None if reverse is None else RandomWalker(reverse, p=self.p, q=self.q),
            walk_length=self.walk_length,
            window_size=self.window_size,
            walks_per_node=self.walks_per_node,
            num_negatives=self.num_negatives,
        )
