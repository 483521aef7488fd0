"""Skip-gram with negative sampling on random walks."""

import math

from torch import Tensor

from pyg_planetoid.data.numbers import check_count, check_positive
from pyg_planetoid.embeddings.descent import Descent
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.sampler.walker import MAX_WALK_LENGTH, RandomWalker
from pyg_planetoid.sampler.windows import WindowPairs

_RATE = 7.0
#: A round stands for this many visits of walks to each node.
_VISITS = 10
#: Fewer rounds than this do not carry the vectors far enough through the graph.
_MIN_ROUNDS = 24


def skip_gram(
    walker: RandomWalker,
    table: Tensor,
    run: Run,
    *,
    behind: RandomWalker | None = None,
    walk_length: int = 20,
    window_size: int = 6,
    walks_per_node: int | None = None,
    num_negatives: float = 4.0,
    effort: float = 1.0,
) -> int:
    """Fills ``table`` with vectors of length 1, or 0 for isolated nodes, and returns the rounds.

    In each round every node draws contexts from walks of its own, and moves once. A hub draws as
    many as a leaf, which does the work of word2vec's subsampling.

    Args:
        walker: The graph, and how to walk it.
        table: ``[N, D]`` float32. Every rank ends with all of it.
        run: The seed, the loop and the ranks.
        behind: For a directed graph, the walker against its edges.
        walk_length: Nodes in each walk.
        window_size: A node and its context are less than this many steps apart.
        walks_per_node: Walks from each node. ``None`` takes 24 plus three times the mean degree,
            up to 250, since more neighbours take more walks to see.
        num_negatives: The weight of the noise against the true pairs.
        effort: The share of those rounds to run.
    """
    check_walks(walk_length, window_size, walks_per_node, num_negatives)
    check_count("num_nodes", walker.num_nodes)
    if walks_per_node is None:
        walks_per_node = min(24 + 3 * walker.graph.num_edges // walker.num_nodes, 250)
    rounds = max(-(-walks_per_node * walk_length // _VISITS), _MIN_ROUNDS)
    rounds = math.ceil(effort * rounds)
    pairs = WindowPairs(walker, behind, walk_length, window_size)
    Descent([(table, pairs)], _RATE, float(num_negatives), run).fill(rounds)
    return rounds


def check_walks(
    walk_length: int, window_size: int, walks_per_node: int | None, num_negatives: float
) -> None:
    """Checks those arguments of :func:`skip_gram`."""
    check_count("walk_length", walk_length, minimum=2, limit=MAX_WALK_LENGTH)
    check_count("window_size", window_size, minimum=2)
    if walks_per_node is not None:
        check_count("walks_per_node", walks_per_node)
    check_positive("num_negatives", num_negatives)
