"""The CUDA back end equals the CPU's bit for bit: in Triton's interpreter, and on a GPU."""

import contextlib

import pytest
import torch

from pyg_planetoid import MetaPathWalker, PlanetoidContextSampler
from pyg_planetoid.data.labels import Labels
from pyg_planetoid.sampler import compress
from pyg_planetoid.sampler.context import ContextSampler
from pyg_planetoid.sampler.walker import RandomWalker
from tests.kernels.triton_tools import triton_on_cpu
from tests.sampler.typed import CYCLE, shop

SEED = 2**63 - 25


@pytest.fixture(params=["interpreter", pytest.param("gpu", marks=pytest.mark.cuda)])
def assert_same(request):
    """Compares ``work(device, scale)``, a list of tensors, between the back ends."""

    def compare(work, launches=True):
        on_gpu = request.param == "gpu"
        scale = 200 if on_gpu else 1
        expected = work("cpu", scale)
        with contextlib.nullcontext([True]) if on_gpu else triton_on_cpu() as compiled:
            actual = work("cuda" if on_gpu else "cpu", scale)
        assert bool(compiled) or not launches
        for ours, theirs in zip(actual, expected, strict=True):
            assert ours.is_cuda == on_gpu
            torch.testing.assert_close(ours.cpu(), theirs, rtol=0, atol=0, equal_nan=True)

    return compare


def random_walker(device, num_nodes, num_edges, weighted, spread=2.0, **options):
    """A directed graph with dead ends, loops, repeated edges, a hub and weights of 0."""
    generator = torch.Generator().manual_seed(1)
    edge_index = (torch.rand(2, num_edges, generator=generator) ** 2 * num_nodes).long()
    weight = (spread * torch.randn(num_edges, generator=generator)).exp()
    weight[::7], weight[1::3] = 0.0, 1.0
    return RandomWalker(
        edge_index.to(device),
        num_nodes=num_nodes + 2,
        edge_weight=weight.to(device) if weighted else None,
        **options,
    )


@pytest.mark.parametrize("spread", [0.0, 1.0, 15.0])
def test_tables(assert_same, spread):
    def work(device, scale):
        walker = random_walker(device, 200 * scale, 3000 * scale, True, spread, p=2.0)
        return [*walker.tables[:4], walker.tables.total[walker.graph.degree() > 0]]

    assert_same(work, launches=False)


@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize(("p", "q"), [(1, 1), (0.2, 3), (3, 0.5), (1e4, 1e5)])
def test_walks(assert_same, weighted, p, q):
    def work(device, scale):
        walker = random_walker(device, 14 * scale, 40 * scale, weighted, p=p, q=q)
        start = torch.arange((150 if p == 1 else 30) * scale) % walker.num_nodes
        return [walker.walk(start, 4, seed=SEED)]

    assert_same(work)


def test_long_walks_among_hubs(assert_same):
    def work(device, scale):
        walkers = [random_walker(device, 60, 900, False, q=q) for q in (1, 2)]
        return [walker.walk(torch.arange(4 * scale) % 60, 17, seed=1) for walker in walkers]

    assert_same(work)


def test_wide_offsets(assert_same, monkeypatch):
    monkeypatch.setattr(compress, "MAX_NARROW_EDGES", 0)

    def work(device, scale):
        walker = random_walker(device, 14 * scale, 40 * scale, True, p=0.5, q=2)
        assert walker.graph.rowptr.dtype == torch.int64
        return [walker.walk(torch.arange(14 * scale), steps, seed=3) for steps in (0, 3)]

    assert_same(work)


@pytest.mark.parametrize(
    ("y", "p", "pairs_per_walk"),
    [
        (None, 1, 1),
        (torch.tensor([0, 0, 5, 5, 5, 2, 9]), 1, 3),
        ((torch.arange(490).view(7, 70) ** 2 % 23 == 1).float(), 1, 1),
        (torch.tensor([1, 1, 1, 1, 1, 1, 1]), 0.5, 1),
    ],
    ids=["no labels", "classes", "multi-label", "one class"],
)
def test_pairs(assert_same, y, p, pairs_per_walk):
    def work(device, scale):
        sampler = ContextSampler(
            random_walker(device, 20 * scale, 40 * scale, weighted=p != 1, p=p),
            None if y is None else Labels(2 * torch.arange(7), y),
            positive_ratio=0.6,
            graph_ratio=0.6,
            walk_length=5,
            window_size=3,
            pairs_per_walk=pairs_per_walk,
        )
        return sampler.sample_stacked(
            range(2**33, 2**33 + 2), (100 if p == 1 else 20) * scale, SEED
        )

    assert_same(work)


@pytest.mark.parametrize("weighted", [False, True])
def test_metapaths(assert_same, weighted):
    def work(device, scale):
        data = shop(weighted).to(device)
        walks = MetaPathWalker(data, CYCLE).walk(torch.arange(40 * scale) % 5, 7, seed=SEED)
        sampler = PlanetoidContextSampler(100 * scale, metapath=CYCLE, walk_length=4, seed=0)
        return [walks, *sampler(data).context.values()]

    assert_same(work)
