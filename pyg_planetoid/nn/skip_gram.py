"""Skip-gram with negative sampling on random walks."""

import torch
from torch import Tensor

from pyg_planetoid.inputs.numbers import check_count, check_positive
from pyg_planetoid.kernels import kernel
from pyg_planetoid.nn.descent import CONTEXTS, Descent
from pyg_planetoid.runtime.run import Run
from pyg_planetoid.sampler.walker import RandomWalker

_RATE = 7.0
#: A round's walks hold at most about this many visits for each node of the graph.
_VISITS = 10
#: Fewer rounds than this do not carry the vectors far enough through the graph.
_MIN_ROUNDS = 24
#: A round's noise must stand for the whole graph, so a small graph takes extra walks.
_MIN_WALKS = 256


def skip_gram(
    walker: RandomWalker,
    table: Tensor,
    run: Run,
    *,
    walk_length: int = 20,
    window_size: int = 6,
    walks_per_node: int | None = None,
    num_negatives: float = 4.0,
) -> int:
    """Fills ``table`` with vectors of length 1, or close to 0 for isolated nodes.

    Each round takes a batch of walks, draws contexts for every node that they visit, moves those
    nodes, and drops the walks. A hub draws as many contexts as a leaf, which does the work of
    word2vec's subsampling.

    Args:
        walker: The graph, and how to walk it.
        table: ``[N, D]`` float32.
        run: The seed, the loop and the ranks.
        walk_length: Nodes in each walk.
        window_size: A node and its context are less than this many steps apart.
        walks_per_node: Walks from each node. ``None`` takes 24 plus three times the mean degree,
            up to 250, since more neighbours take more walks to see.
        num_negatives: The weight of the noise against the true pairs.

    Returns:
        The number of rounds.
    """
    check_walks(walk_length, window_size, walks_per_node, num_negatives)
    num_nodes = check_count("num_nodes", walker.num_nodes)
    device, seed = walker.graph.device, run.seed
    if walks_per_node is None:
        walks_per_node = min(24 + 3 * walker.graph.num_edges // num_nodes, 250)
    batches = max(-(-walk_length // _VISITS), -(-_MIN_ROUNDS // walks_per_node))
    descent = Descent(walks_per_node * batches, _RATE, float(num_negatives), seed, device)
    seeds = torch.randint(2**62, (descent.rounds, 2), generator=descent.generator, device=device)
    draw_contexts, reach = (
        kernel("windows", device).draw_contexts,
        min(window_size, walk_length) - 1,
    )

    order = torch.randperm(num_nodes, generator=descent.generator, device=device)
    batch = torch.arange(max(-(-num_nodes // batches), _MIN_WALKS), device=device)
    vectors = descent.start(*table.shape)
    for index in run.steps(descent.rounds, "Embedding"):
        walk_seed, draw_seed = seeds[index].tolist()
        start = order[(batch + index * len(batch)) % num_nodes]
        walks = walker.walk(start, walk_length - 1, seed=walk_seed, check=False).to(device)
        contexts = draw_contexts(walks, num_nodes, reach, CONTEXTS, draw_seed)
        vectors = descent.step(index, vectors, vectors, contexts)
    table.detach().copy_(vectors)
    return descent.rounds


def check_walks(
    walk_length: int, window_size: int, walks_per_node: int | None, num_negatives: float
) -> None:
    """Checks those arguments of :func:`skip_gram`."""
    check_count("walk_length", walk_length, minimum=2)
    check_count("window_size", window_size, minimum=2)
    if walks_per_node is not None:
        check_count("walks_per_node", walks_per_node)
    check_positive("num_negatives", num_negatives)
