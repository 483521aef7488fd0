"""Walks, graph building and the loader on the CPU, beside pyg-lib, torch_cluster and PyG.

It needs pyg-lib and torch_cluster. Rates are in millions a second.
"""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

import torch
import torch_cluster  # noqa: F401  (registers its operators)
from torch_geometric.data import Data
from torch_geometric.nn import Node2Vec
from torch_geometric.utils import sort_edge_index

from benchmarks.harness import median_time, report, timed
from benchmarks.walk_tools import STEPS, graphs, plain_walks, pyg_csr
from pyg_planetoid import PlanetoidContextLoader, PlanetoidContextSampler, RandomWalker

Row = dict[str, Any]
#: Node2Vec makes 8 windows of 3 nodes from a walk of 10, and as many negative ones.
PAIRS_PER_START = 32


def walks(data: Data) -> Iterable[Row]:
    rowptr, col = pyg_csr(data)
    starts = torch.randint(data.num_nodes, (1_000_000,))

    def rate(walk: Callable, count: int = len(starts), repeats: int = 3) -> float:
        start, calls = starts[:count], max(20_000 // count, 1)
        seconds = median_time(lambda: [walk(start) for _ in range(calls)], repeats)
        return calls * count * STEPS / seconds / 1e6

    def ours(count: int = len(starts), **options: Any) -> float:
        walker = RandomWalker(data.edge_index, num_nodes=data.num_nodes, **options)
        return rate(lambda start: walker.walk(start, STEPS), count, repeats=7)

    def peer(library: Any, count: int, p: float = 1.0, q: float = 1.0) -> float:
        return rate(lambda start: library.random_walk(rowptr, col, start, STEPS, p, q), count)

    for count in (200, len(starts)):
        peers = {
            "pyg-lib": peer(torch.ops.pyg, count),
            "torch_cluster": peer(torch.ops.torch_cluster, count),
            "plain PyTorch": rate(lambda start: plain_walks(rowptr, col, start, STEPS), count),
        }
        yield {"walk": "uniform", "walks": count, "ours": ours(count), **peers}
    weighted = ours(edge_weight=torch.rand(data.num_edges))
    yield {"walk": "weighted", "walks": len(starts), "ours": weighted}
    for p, q in ((0.5, 2.0), (2.0, 0.5)):
        rates = {"ours": ours(50_000, p=p, q=q)}
        rates["torch_cluster"] = peer(torch.ops.torch_cluster, 50_000, p, q)
        yield {"walk": f"p={p}, q={q}", "walks": 50_000, **rates}


def building(data: Data) -> Iterable[Row]:
    size, weight = {"num_nodes": data.num_nodes}, torch.rand(data.num_edges)
    in_order = Data(edge_index=sort_edge_index(data.edge_index), **size)
    cases = {
        "shuffled": (lambda: RandomWalker(data.edge_index, **size), lambda: pyg_csr(data)),
        "sorted": (lambda: RandomWalker(in_order.edge_index, **size), lambda: pyg_csr(in_order)),
        "shuffled, weighted": (
            lambda: RandomWalker(data.edge_index, edge_weight=weight, **size),
            lambda: pyg_csr(data, weight),
        ),
    }
    for name, works in cases.items():
        ours, pyg = (min(timed(work) for _ in range(2)) for work in works)
        yield {"edges": name, "ours (s)": ours, "PyG (s)": pyg}


def loading(data: Data) -> Iterable[Row]:
    """Both loaders give the same number of pairs a batch, from the same walk and window sizes."""
    peer = Node2Vec(data.edge_index, 1, STEPS, context_size=3, num_nodes=data.num_nodes)

    def rate(loader: Iterable, pairs_in: Callable, batches: int) -> float:
        def run() -> int:
            return sum(map(pairs_in, islice(loader, batches)))

        return run() / median_time(run, 3) / 1e6

    for size in (200, 200 * PAIRS_PER_START, 65_536):
        row, batches = {"pairs a batch": size}, min(4_000_000 // size, 2_000)
        for name, sharing in (("ours", 1), ("ours, pairs_per_walk=32", PAIRS_PER_START)):
            sampler = PlanetoidContextSampler(graph_ratio=1.0, pairs_per_walk=sharing)
            loader = PlanetoidContextLoader(data, size, sampler=sampler, num_batches=batches)
            row[name] = rate(loader, lambda context: context["sign"].numel(), batches)
        loader = peer.loader(batch_size=round(size / PAIRS_PER_START))
        row["Node2Vec.loader"] = rate(loader, lambda rw: 2 * (len(rw[0]) + len(rw[1])), batches)
        yield row


def main() -> None:
    tables: dict[Callable, list[Row]] = {walks: [], building: [], loading: []}
    for name, data in graphs():
        for measure, rows in tables.items():
            rows += [{"graph": name, **row} for row in measure(data)]
    for name, rows in zip(("walks", "walks_build", "walks_loader"), tables.values(), strict=True):
        report(name, rows)


if __name__ == "__main__":
    main()
