"""Walks, context pairs and their losses."""

from collections import deque
from collections.abc import Callable
from functools import partial
from importlib import import_module
from itertools import chain, islice, repeat
from typing import Any

import torch
import torch_geometric
from torch.nn.functional import logsigmoid
from torch_geometric.data import Data

import pyg_planetoid as ours
from benchmarks.overview.case import Case, Job
from benchmarks.walk_tools import (
    STEPS,
    plain_pairs,
    plain_walks,
    plain_weighted_walks,
    pyg_csr,
    weighted_csr,
    window_positions,
)

GRAPHS = ("Cora", "power law")
#: Node2Vec makes 8 windows of 3 nodes from a walk of 10, and as many negative ones.
PAIRS_PER_START = 32


def walker(data: Data, **options: Any) -> Any:
    return ours.RandomWalker(data.edge_index, num_nodes=data.num_nodes, **options)


def build(data: Data, make: Callable, weighted: bool = False) -> Job:
    options = {"edge_weight": torch.rand(data.num_edges)} if weighted else {}
    return Job(partial(make, data, **options))


def starts(data: Data, count: int | None) -> torch.Tensor:
    return torch.randperm(data.num_nodes)[:count]


def walk(data: Data, count: int | None = None, weighted: bool = False, **bias: float) -> Job:
    weight = torch.rand(data.num_edges) if weighted else None
    return Job(partial(walker(data, edge_weight=weight, **bias).walk, starts(data, count), STEPS))


def compiled_walk(data: Data, library: str, count: int | None, p: float = 1, q: float = 1) -> Job:
    import_module(library)
    random_walk = getattr(torch.ops, library.removesuffix("_lib")).random_walk
    return Job(partial(random_walk, *pyg_csr(data), starts(data, count), STEPS, p, q))


def plain_walk(data: Data, count: int | None) -> Job:
    return Job(partial(plain_walks, *pyg_csr(data), starts(data, count), STEPS))


def plain_weighted_walk(data: Data) -> Job:
    graph = weighted_csr(data, torch.rand(data.num_edges))
    return Job(partial(plain_weighted_walks, *graph, starts(data, None), STEPS))


def uniform_walks(name: str, count: int | None) -> Case:
    peers = {
        "torch_cluster": partial(compiled_walk, library="torch_cluster", count=count),
        "pyg-lib": partial(compiled_walk, library="pyg_lib", count=count),
        "plain PyTorch": partial(plain_walk, count=count),
    }
    return Case(name, "RandomWalker", GRAPHS, partial(walk, count=count), peers)


def walk_function(data: Data, library: str) -> Job:
    """From the list of edges, which each call sorts."""
    random_walk = import_module(library).random_walk
    return Job(partial(random_walk, *data.edge_index, starts(data, None), STEPS))


def transform(data: Data) -> Job:
    return Job(lambda: ours.PlanetoidContextSampler(data.num_nodes, graph_ratio=1.0)(data))


def plain_transform(data: Data) -> Job:
    positions = window_positions(STEPS, 3, "cpu")
    return Job(lambda: plain_pairs(*pyg_csr(data), positions, data.num_nodes))


def batches(size: int) -> int:
    return min(2**21 // size, 500)


def loader(data: Data, size: int, sharing: int = 1) -> Job:
    sampler = ours.PlanetoidContextSampler(graph_ratio=1.0, pairs_per_walk=sharing)
    passes = ours.PlanetoidContextLoader(data, size, sampler=sampler, num_batches=batches(size))
    return Job(lambda: deque(passes, maxlen=0))


def pyg_loader(data: Data, size: int) -> Job:
    """As many pairs a batch, from the same walk and window sizes."""
    model = torch_geometric.nn.Node2Vec(data.edge_index, 1, STEPS, 3, num_nodes=data.num_nodes)
    passes = model.loader(batch_size=round(size / PAIRS_PER_START), drop_last=True)
    return Job(lambda: deque(islice(chain.from_iterable(repeat(passes)), batches(size)), maxlen=0))


def loss(data: Data, function: Callable) -> Job:
    """Forward and backward, over the pairs that the sampler draws by default, up to 2**20."""
    z = torch.randn(data.num_nodes, 64, requires_grad=True)
    count = min(data.num_edges, 2**20)
    pair_index, sign = torch.randint(len(z), (2, count)), torch.randn(count).sign()
    context = {"pair_index": pair_index, "sign": sign, "from_labels": sign > 1}
    return Job(lambda: torch.autograd.grad(function(z, context), z))


def context_loss(z: torch.Tensor, context: dict) -> torch.Tensor:
    return ours.context_loss(z, context)


def plain_loss(z: torch.Tensor, context: dict) -> torch.Tensor:
    node, other = (z.index_select(0, rows) for rows in context["pair_index"])
    return -logsigmoid(context["sign"] * (node * other).sum(dim=1)).mean()


def contrast_loss(z: torch.Tensor) -> Job:
    z = z[: 2 * (len(z) // 16)].requires_grad_()
    return Job(lambda: torch.autograd.grad(ours.contrast_loss(*z.chunk(2)), z))


_BIAS = {"count": 100_000, "p": 0.5, "q": 2.0}
_LARGE_BATCHES = {"Node2Vec.loader": partial(pyg_loader, size=65_536)}

CASES = [
    Case(
        "walker, build",
        "RandomWalker",
        GRAPHS,
        partial(build, make=walker),
        {"PyG sort_edge_index": partial(build, make=pyg_csr)},
    ),
    Case(
        "walker, weighted build",
        "RandomWalker",
        GRAPHS,
        partial(build, make=walker, weighted=True),
        {"PyG sort_edge_index, cumsum": partial(build, make=weighted_csr, weighted=True)},
    ),
    uniform_walks("walks, from every node", None),
    uniform_walks("walks, 200 a call", 200),
    Case(
        "walks, weighted",
        "RandomWalker",
        GRAPHS,
        partial(walk, weighted=True),
        {"plain PyTorch": plain_weighted_walk},
    ),
    Case(
        "walks, p = 0.5, q = 2",
        "RandomWalker",
        GRAPHS,
        partial(walk, **_BIAS),
        {"torch_cluster": partial(compiled_walk, library="torch_cluster", **_BIAS)},
    ),
    Case(
        "random_walk",
        "random_walk",
        GRAPHS,
        partial(walk_function, library="pyg_planetoid"),
        {"torch_cluster": partial(walk_function, library="torch_cluster")},
    ),
    Case(
        "context transform",
        "PlanetoidContextSampler",
        GRAPHS,
        transform,
        {"plain PyTorch": plain_transform},
    ),
    Case(
        "loader, 200 pairs",
        "PlanetoidContextLoader",
        GRAPHS,
        partial(loader, size=200),
        {"Node2Vec.loader": partial(pyg_loader, size=200)},
    ),
    Case(
        "loader, 65,536 pairs, 32 a walk",
        "PlanetoidContextLoader",
        GRAPHS,
        partial(loader, size=65_536, sharing=PAIRS_PER_START),
        _LARGE_BATCHES,
    ),
    Case(
        "loader, 65,536 independent pairs",
        "PlanetoidContextLoader",
        GRAPHS,
        partial(loader, size=65_536),
        _LARGE_BATCHES,
    ),
    Case(
        "context_loss",
        "context_loss",
        GRAPHS,
        partial(loss, function=context_loss),
        {"plain PyTorch": partial(loss, function=plain_loss)},
    ),
    Case("contrast_loss", "contrast_loss", ("2k vectors", "30k vectors"), contrast_loss),
]
