"""Algorithm 1 as a PyG transform."""

from typing import Any

from torch.utils.data import get_worker_info
from torch_geometric.data import Data
from torch_geometric.transforms import BaseTransform

from pyg_planetoid.data.edges import graph_of, read_edges
from pyg_planetoid.data.fingerprint import Fingerprint
from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.data.numbers import check_count, check_positive, check_seed
from pyg_planetoid.sampler.batches import global_ids, visible_labels
from pyg_planetoid.sampler.context import ContextSampler, check_pairs, pair_rule, with_ids
from pyg_planetoid.sampler.seeds import derive_seed
from pyg_planetoid.sampler.walker import RandomWalker
from pyg_planetoid.transforms.stored_context import store_context

_RULE = ("positive_ratio", "graph_ratio", "walk_length", "window_size", "pairs_per_walk")
_OPTIONS = ("num_pairs", *_RULE, "p", "q", "split", "seed")


class PlanetoidContextSampler(BaseTransform):
    """Adds ``data.context``: triples (i, c, γ) from Algorithm 1 of `"Revisiting Semi-Supervised
    Learning with Graph Embeddings" <https://arxiv.org/abs/1603.08861>`_.

    It uses ``data.edge_weight`` where there is one, and reads labels only where ``train_mask`` is
    set. Every call draws new triples. The compressed graph is kept for as long as the edges stay
    the same.

    A later split cannot leak through ``data.context``. Reading it leaves out the label pairs of
    nodes that are no longer under ``train_mask``, and is an error once edges have been removed.

    Args:
        num_pairs: How many triples to draw. By default, one for each edge or each node, whichever
            are more.
        positive_ratio: The share of true pairs, the paper's r1.
        graph_ratio: The share of graph context, the paper's r2. The rest is label context.
        walk_length: The nodes in a walk, the paper's q.
        window_size: The paper's d: a true graph pair is less than this far apart in its walk.
        pairs_per_walk: How many triples in a row share a walk. More are faster, but only with 1
            are triples independent.
        p: node2vec's return parameter.
        q: node2vec's in-out parameter.
        split: The column to use of an ``[N, S]`` mask.
        seed: Fixes the sequence of results. ``None`` draws from torch's global generator.
    """

    def __init__(
        self,
        num_pairs: int | None = None,
        *,
        positive_ratio: float = 5 / 6,
        graph_ratio: float = 0.5,
        walk_length: int = 10,
        window_size: int = 3,
        pairs_per_walk: int = 1,
        p: float = 1.0,
        q: float = 1.0,
        split: int = 0,
        seed: int | None = None,
    ) -> None:
        pair_rule(positive_ratio, graph_ratio, walk_length, window_size, pairs_per_walk)
        self.num_pairs = None if num_pairs is None else check_count("num_pairs", num_pairs, 0)
        self.positive_ratio, self.graph_ratio = positive_ratio, graph_ratio
        self.walk_length, self.window_size = walk_length, window_size
        self.pairs_per_walk = pairs_per_walk
        self.p, self.q = check_positive("p", p), check_positive("q", q)
        self.split = check_count("split", split, minimum=0)
        self.seed = None if seed is None else check_seed(seed)
        self._calls = 0
        self._last: tuple[Fingerprint, ContextSampler] | None = None

    def forward(self, data: Data) -> Data:
        fingerprint, last = self.fingerprint(data), self._last
        if last is None or last[0] != fingerprint:
            if self.num_pairs is None:  # at least one for each node
                edges = read_edges(data)
                check_pairs(edges.num_nodes, edges.source.device)
            last = self._last = fingerprint, self.build(data)
        context = last[1].sample(self.count(last[1]), self._next_seed())
        return store_context(data, with_ids(context, global_ids(data, last[1].device)), self.split)

    def build(self, data: Data) -> ContextSampler:
        """Checks ``data``, and returns the sampler for its present edges and training labels."""
        edges = read_edges(data)
        what = f"sampling from {edges.num_nodes:,} nodes"
        check_memory(9 * edges.num_nodes, what, edges.source.device)
        walker = RandomWalker(edges, p=self.p, q=self.q)
        rule = {name: getattr(self, name) for name in _RULE}
        return ContextSampler(walker, visible_labels(data, self.split), **rule)

    def fingerprint(self, data: Data) -> Fingerprint:
        """Of everything that :meth:`build` reads."""
        graph = graph_of(data)
        labels = data.y, getattr(data, "train_mask", None), getattr(data, "root_n_id", None)
        return Fingerprint(*graph, *labels, data.num_nodes, repr(self), by_content=True)

    def count(self, sampler: ContextSampler) -> int:
        """``num_pairs``, or its default for the graph of ``sampler``."""
        if self.num_pairs is None:
            return max(sampler.graph.num_edges, sampler.graph.num_nodes)
        return self.num_pairs

    def _next_seed(self) -> int:
        self._calls += 1
        # A data set's workers each count in their own copy of the transform, anew in every epoch.
        worker = get_worker_info()
        return derive_seed(check_seed(self.seed), self._calls, worker.seed if worker else 0)

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_last": None}

    def __repr__(self) -> str:
        options = ", ".join(f"{name}={getattr(self, name)}" for name in _OPTIONS)
        return f"{type(self).__name__}({options})"
