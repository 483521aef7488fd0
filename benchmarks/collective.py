"""The relational classifier and belief propagation beside their peers.

    python -m benchmarks.collective relational   # needs scikit-network
    python -m benchmarks.collective beliefs      # needs pgmax 0.6.1 and jax 0.4.30

The time of an iteration is the difference between a long and a short run, so that nobody pays for
building a graph. Every library gets the same undirected graph, and classes without gaps.
"""

import argparse
from collections.abc import Callable
from functools import partial
from typing import Any

import numpy as np
import torch
from torch_geometric.data import Data
from torch_geometric.nn import LabelPropagation
from torch_geometric.nn.conv.gcn_conv import gcn_norm
from torch_geometric.transforms import ToSparseTensor
from torch_geometric.utils import remove_self_loops, to_scipy_sparse_matrix, to_undirected

from benchmarks import datasets, harness
from pyg_planetoid import BeliefPropagation, RelationalClassifier

GRAPHS = ("arxiv", "blogcatalog", "nell.0.1")
NUM_STATES = 3


def per_iteration(run: Callable[[int], Any], more: int, repeats: int = 3) -> float:
    """Milliseconds, from the best of a few runs of 1 and of ``1 + more`` iterations."""
    short, long = (
        min(harness.timed(partial(run, count)) for _ in range(repeats)) for count in (1, 1 + more)
    )
    return 1000 * (long - short) / more


def load(name: str) -> Data:
    data = datasets.load(name)
    y = data.y.argmax(dim=1) if data.y.dim() == 2 else data.y
    y = y.where(data.train_mask, -1).unique(return_inverse=True)[1] - 1
    edge_index = to_undirected(remove_self_loops(data.edge_index)[0])
    return Data(edge_index=edge_index, y=y, num_nodes=len(y))


def relational(name: str) -> dict[str, Any]:
    from sknetwork.classification import DiffusionClassifier

    data = load(name)
    y, edge_index = data.y, data.edge_index
    adj_t = gcn_norm(ToSparseTensor()(data).adj_t, add_self_loops=False)[0]
    adjacency = to_scipy_sparse_matrix(edge_index, num_nodes=len(y)).tocsr()

    def ours(count: int) -> None:
        model = RelationalClassifier(max_iterations=count, tolerance=0)
        model(y, edge_index)
        assert model.iterations == count

    def pyg(graph: Any, count: int) -> None:
        LabelPropagation(count, alpha=0.9)(y.clamp(min=0), graph, y >= 0)

    def diffusion(count: int) -> None:
        DiffusionClassifier(n_iter=count).fit(adjacency, y.numpy())

    ours(1)
    model = RelationalClassifier()
    return {
        "graph": name,
        "ours ms": per_iteration(ours, 20),
        "PyG edge_index ms": per_iteration(partial(pyg, edge_index), 3, repeats=2),
        "PyG adj_t ms": per_iteration(partial(pyg, adj_t), 10),
        "scikit-network ms": per_iteration(diffusion, 10, repeats=2),
        "ours, whole call of 10 s": harness.median_time(partial(ours, 10), 1),
        "scikit-network, whole call of 10 s": harness.timed(partial(diffusion, 10)),
        "ours, until settled s": harness.timed(lambda: model(y, edge_index)),
        "iterations": model.iterations,
    }


def beliefs(name: str) -> dict[str, Any]:
    """Random priors and no labels, so that we can skip no edge."""
    import jax
    from pgmax import fgraph, fgroup, infer, vgroup

    data = load(name)
    pairs = data.edge_index[:, data.edge_index[0] < data.edge_index[1]]
    torch.manual_seed(0)
    prior = torch.randn(data.num_nodes, NUM_STATES).softmax(dim=1)
    psi = (0.1 * torch.randn(NUM_STATES, NUM_STATES)).exp()

    def ours(count: int) -> torch.Tensor:
        model = BeliefPropagation(psi=psi, damping=0.5, max_iterations=count, tolerance=0)
        return model(None, pairs, prior=prior)

    variables = vgroup.NDVarArray(num_states=NUM_STATES, shape=(data.num_nodes,))
    nodes, graph = variables[:], fgraph.FactorGraph(variable_groups=variables)
    graph.add_factors(
        fgroup.PairwiseFactorGroup(
            variables_for_factors=[[nodes[i], nodes[j]] for i, j in pairs.t().tolist()],
            log_potential_matrix=psi.log().numpy(),
        )
    )
    inferer = infer.build_inferer(graph.bp_state, backend="bp")
    start = inferer.init(evidence_updates={variables: prior.log().numpy()})
    step = jax.jit(partial(inferer.run, num_iters=5, damping=0.5, temperature=1.0))
    found = infer.get_marginals(inferer.get_beliefs(step(step(start))))[variables]
    return {
        "graph": name,
        "ours ms": per_iteration(ours, 10),
        "PGMax ms": 200
        * min(harness.timed(lambda: step(start).ftov_msgs.block_until_ready()) for _ in range(2)),
        "largest difference after 10": float(np.abs(ours(10).numpy() - found).max()),
    }


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("what", choices=["relational", "beliefs"])
    parser.add_argument("--graphs", nargs="+", default=GRAPHS)
    args = parser.parse_args()
    measure = relational if args.what == "relational" else beliefs
    harness.report(f"collective_{args.what}", [measure(name) for name in args.graphs])


if __name__ == "__main__":
    main()
