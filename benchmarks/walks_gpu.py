"""Walks and pairs on a GPU, beside plain PyTorch and the card's rate of random reads.

Rates are in millions a second. A uniform step makes two reads that depend on each other: a node's
offsets, and an edge. The card's rate is that of independent 4-byte reads, half from an array as
large as the offsets and half from one as large as the edges.
"""

from collections.abc import Callable, Iterable
from typing import Any

import torch
import triton
import triton.language as tl
from torch_geometric.data import Data

from benchmarks.harness import median_time, report
from benchmarks.walk_tools import STEPS, graphs, plain_pairs, plain_walks, pyg_csr, window_positions
from pyg_planetoid import PlanetoidContextLoader, PlanetoidContextSampler, RandomWalker
from pyg_planetoid.kernels.cuda.rng import below, draw

Row = dict[str, Any]
POSITIONS = window_positions(STEPS, 3, "cpu")


@triton.jit
def _read_at_random(offsets, num_offsets, edges, num_edges, out, ROUNDS: tl.constexpr):
    index = tl.program_id(0) * 256 + tl.arange(0, 256)
    running = tl.zeros((256,), tl.int32)
    for turn in tl.static_range(ROUNDS):
        bits = draw(0, index * ROUNDS + turn)
        running += tl.load(offsets + below(bits << 32, num_offsets))
        running += tl.load(edges + below(bits, num_edges))
    tl.store(out + index, running)


def rate(work: Callable[[], Any], items: int, calls: int = 10) -> float:
    def run() -> None:
        for _ in range(calls):
            work()

    return calls * items / median_time(run) / 1e6


def random_reads(walker: RandomWalker) -> float:
    rowptr, col, rounds = walker.graph.rowptr, walker.graph.col, 8
    out = col.new_empty(1 << 22)
    kernel = _read_at_random[(len(out) // 256,)]
    return rate(
        lambda: kernel(rowptr, len(rowptr), col, len(col), out, rounds), 2 * rounds * len(out)
    )


def measure(data: Data) -> Iterable[Row]:
    rowptr, col = pyg_csr(data)
    positions = POSITIONS.cuda()
    reads = random_reads(RandomWalker(data.edge_index, num_nodes=data.num_nodes))
    yield {"work": "random reads", "batch": "", "ours": reads}

    def walks(count: int, **options: Any) -> Row:
        walker = RandomWalker(data.edge_index, num_nodes=data.num_nodes, **options)
        start = torch.randint(data.num_nodes, (count,), device="cuda")
        row = {"batch": count, "ours": rate(lambda: walker.walk(start, STEPS), count * STEPS)}
        if options:
            return row
        plain = rate(lambda: plain_walks(rowptr, col, start, STEPS), count * STEPS)
        return row | {"plain PyTorch": plain, "share of reads": 2 * row["ours"] / reads}

    def pairs(count: int) -> Row:
        batches = max(4_000_000 // count, 10) if count > 200 else 2_000
        sampler = PlanetoidContextSampler(graph_ratio=1.0)
        loader = PlanetoidContextLoader(data, count, sampler=sampler, num_batches=batches)
        ours = rate(lambda: sum(1 for _ in loader), batches * count, calls=1)
        plain = rate(lambda: plain_pairs(rowptr, col, positions, count), count)
        steps = POSITIONS.amax(dim=1).float().mean().item()
        row = {"batch": count, "ours": ours, "plain PyTorch": plain}
        return row | {"share of reads": 2 * steps * ours / reads}

    for count in (200, 65_536, 1_000_000, 4_000_000):
        yield {"work": "uniform steps", **walks(count)}
    weight = torch.rand(data.num_edges, device="cuda")
    yield {"work": "weighted steps", **walks(4_000_000, edge_weight=weight)}
    yield {"work": "p=0.5, q=2 steps", **walks(4_000_000, p=0.5, q=2.0)}
    for count in (200, 65_536, 4_000_000):
        yield {"work": "pairs", **pairs(count)}


def main() -> None:
    rows = [{"graph": name, **row} for name, data in graphs("cuda") for row in measure(data)]
    report("walks_gpu", rows, "cuda")


if __name__ == "__main__":
    main()
