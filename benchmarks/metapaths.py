"""MetaPath2Vec's sampler beside PyG's, on a generated graph of authors, papers and venues.

python -m benchmarks.metapaths

Times are CPU seconds of this process on one thread, so other work disturbs them little.
"""

import time
from collections.abc import Callable
from functools import partial
from statistics import median

import torch
import torch_geometric

from benchmarks.harness import report
from pyg_planetoid import MetaPath2Vec

METAPATH = [
    ("author", "writes", "paper"),
    ("paper", "in", "venue"),
    ("venue", "prints", "paper"),
    ("paper", "by", "author"),
]
#: Walk length, context size, walks for each node, noise for each walk, and batch size. The first
#: are those of PyG's example.
SETTINGS = [(50, 7, 5, 5, 128), (20, 5, 1, 1, 128), (50, 7, 1, 1, 4096)]


def bibliography(papers: int) -> dict:
    paper = torch.arange(papers)
    writes = torch.stack([(torch.rand(3 * papers) ** 2 * papers / 2).long(), paper.repeat(3)])
    printed = torch.stack([paper, torch.randint(papers // 500, (papers,))])
    return dict(zip(METAPATH, [writes, printed, printed.flip(0), writes.flip(0)], strict=True))


def milliseconds(work: Callable, batches: list[torch.Tensor]) -> float:
    started = time.process_time()
    for batch in batches:
        work(batch)
    return 1000 * (time.process_time() - started) / len(batches)


def main() -> None:
    torch.manual_seed(0)
    torch.set_num_threads(1)
    rows = []
    for papers in (10_000, 1_000_000):
        graph = bibliography(papers)
        for *settings, size in SETTINGS:
            kinds = MetaPath2Vec, torch_geometric.nn.MetaPath2Vec
            models = [kind(graph, 1, METAPATH, *settings) for kind in kinds]
            draw = partial(torch.randint, models[0].num_nodes_dict["author"], (10, size))
            row = {"papers": papers, "settings": (*settings, size)}
            for what, method in [("walks", "_pos_sample"), ("batch", "_sample")]:
                works = [getattr(model, method) for model in models]
                times = [[milliseconds(work, list(draw())) for work in works] for _ in range(7)]
                ours, theirs = map(median, zip(*times, strict=True))
                row |= {
                    f"{what} ms": ours,
                    f"{what} PyG ms": theirs,
                    f"{what} ratio": theirs / ours,
                }
            rows.append(row)
    report("metapaths", rows)


if __name__ == "__main__":
    main()
