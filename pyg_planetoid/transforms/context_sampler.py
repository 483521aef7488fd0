"""Algorithm 1 as a PyG transform."""

from collections.abc import Sequence
from typing import Any

from torch.utils.data import get_worker_info
from torch_geometric.data import HeteroData
from torch_geometric.transforms import BaseTransform
from torch_geometric.typing import EdgeType

from pyg_planetoid.data.edges import graph_of, read_edges
from pyg_planetoid.data.fingerprint import Fingerprint
from pyg_planetoid.data.memory import check_memory
from pyg_planetoid.data.numbers import check_count, check_positive, check_seed
from pyg_planetoid.sampler.batches import global_ids, label_fields, plain_graph, visible_labels
from pyg_planetoid.sampler.context import ContextSampler, check_pairs, pair_rule, with_ids
from pyg_planetoid.sampler.metapath import check_metapath, unroll
from pyg_planetoid.sampler.seeds import derive_seed
from pyg_planetoid.sampler.walker import RandomWalker
from pyg_planetoid.transforms.stored_context import store_context

_RULE = ("positive_ratio", "graph_ratio", "walk_length", "window_size", "pairs_per_walk")
_EDGES = ("edge_index", "edge_weight", "adj_t")
_OPTIONS = ("num_pairs", *_RULE, "p", "q", "metapath", "split", "seed")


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
        metapath: For a ``HeteroData``, relations ``(source type, name, target type)`` that lead
            from a node type back to itself. Pairs are then nodes of that type, with its labels, and
            one round of the metapath counts as one step of a walk.
        split: The column to use of an ``[N, S]`` mask.
        seed: Fixes the sequence of results. ``None`` draws from torch's global generator.

    Example:
        >>> from torch_geometric.datasets import KarateClub
        >>> from pyg_planetoid import PlanetoidContextSampler
        >>> data = PlanetoidContextSampler(100)(KarateClub()[0])
        >>> data.context["pair_index"].shape
        torch.Size([2, 100])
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
        metapath: Sequence[EdgeType] | None = None,
        split: int = 0,
        seed: int | None = None,
    ) -> None:
        pair_rule(positive_ratio, graph_ratio, walk_length, window_size, pairs_per_walk)
        self.num_pairs = None if num_pairs is None else check_count("num_pairs", num_pairs, 0)
        self.positive_ratio, self.graph_ratio = positive_ratio, graph_ratio
        self.walk_length, self.window_size = walk_length, window_size
        self.pairs_per_walk = pairs_per_walk
        self.p, self.q = check_positive("p", p), check_positive("q", q)
        self.metapath = None if metapath is None else _check_cycle(metapath, self.p, self.q)
        self.split = check_count("split", split, minimum=0)
        self.seed = None if seed is None else check_seed(seed)
        self._calls = 0
        self._last: tuple[Fingerprint, ContextSampler] | None = None

    def forward(self, data: Any) -> Any:
        """Returns the graph with a new sample as its ``context``.

        Args:
            data: A graph or a loader's batch. A ``HeteroData`` needs a ``metapath``.
        """
        graph = plain_graph(data)
        fingerprint, last = self.fingerprint(graph), self._last
        if last is None or last[0] != fingerprint:
            if self.num_pairs is None and self.metapath is None:  # at least one for each node
                edges = read_edges(graph)
                check_pairs(edges.num_nodes, edges.source.device)
            last = self._last = fingerprint, self.build(graph)
        context = last[1].sample(self.count(last[1]), self._next_seed())
        context = with_ids(context, global_ids(self.nodes_of(graph), last[1].device))
        if graph is not data:  # PyG's splits take neither events nor dense graphs.
            data.context = context
            return data
        return store_context(data, context, self.split, self.metapath and self.metapath[0][0])

    def build(self, data: Any) -> ContextSampler:
        """Returns the sampler for the present edges and training labels.

        Args:
            data: The graph, which is checked here.
        """
        options, nodes = {name: getattr(self, name) for name in _RULE}, self.nodes_of(data)
        if self.metapath is None:
            edges = read_edges(data)
        else:
            layers = unroll(data, self.metapath).whole_rounds()
            edges = layers.edges()
            options |= {"stride": len(self.metapath), "num_nodes": layers.sizes[0]}
        what = f"sampling from {edges.num_nodes:,} nodes"
        check_memory(9 * edges.num_nodes, what, edges.source.device)
        walker = RandomWalker(edges, p=self.p, q=self.q)
        return ContextSampler(walker, visible_labels(nodes, self.split), **options)

    def nodes_of(self, data: Any) -> Any:
        """Returns what holds the labels and ids of the paired nodes.

        Args:
            data: The graph. Without a metapath, it is returned itself.
        """
        if self.metapath is None and isinstance(data, HeteroData):
            raise TypeError(
                "'data' is a HeteroData; give the sampler a 'metapath', or convert it with "
                "data.to_homogeneous()"
            )
        if self.metapath is None:
            return data
        if not isinstance(data, HeteroData):
            raise TypeError(f"'metapath' needs a HeteroData, got {type(data).__name__}")
        return dict(data.node_items()).get(self.metapath[0][0])

    def fingerprint(self, data: Any) -> Fingerprint:
        """Returns what tells whether anything that :meth:`build` reads has changed.

        Args:
            data: The graph.
        """
        labels = label_fields(self.nodes_of(data))
        if self.metapath is None:
            graph = [*graph_of(data), data.num_nodes]
        else:
            stores = dict(data.edge_items())
            graph = [getattr(stores.get(s), key, None) for s in self.metapath for key in _EDGES]
            graph += [nodes.num_nodes for nodes in data.node_stores if nodes.can_infer_num_nodes]
        return Fingerprint(*graph, *labels, repr(self), by_content=True)

    def count(self, sampler: ContextSampler) -> int:
        """Returns ``num_pairs``, or its default.

        Args:
            sampler: A result of :meth:`build`, whose graph sets the default.
        """
        if self.num_pairs is None:
            return max(sampler.graph.num_edges, sampler.num_nodes)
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


def _check_cycle(metapath: Sequence[EdgeType], p: float, q: float) -> list[EdgeType]:
    metapath = check_metapath(metapath)
    if (first := metapath[0][0]) != (last := metapath[-1][2]):
        raise ValueError(f"'metapath' must end where it begins, at {first!r}, not at {last!r}")
    if (p, q) != (1, 1):
        raise ValueError("'p' and 'q' have no meaning along a 'metapath'")
    return metapath
