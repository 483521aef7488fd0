"""The kernels of skip-gram and GloVe, against plain PyTorch and each other."""

import contextlib

import pytest
import torch
import torch.nn.functional as F
from torch.utils._pytree import tree_map_only

from pyg_planetoid.kernels import kernel
from pyg_planetoid.sampler.nearby import NearbyPairs
from pyg_planetoid.sampler.walker import RandomWalker
from tests.kernels.triton_tools import triton_on_cpu


@pytest.fixture(params=["cpu", "interpreter", pytest.param("cuda", marks=pytest.mark.cuda)])
def call(request):
    """Calls a kernel of one back end, on copies of CPU tensors. Returns its result, or them."""
    device = torch.device("cuda" if request.param == "cuda" else "cpu")

    def run(module, function, *args):
        moved = tree_map_only(torch.Tensor, lambda tensor: tensor.to(device, copy=True), args)
        with triton_on_cpu() if request.param == "interpreter" else contextlib.nullcontext():
            result = getattr(kernel(module, device), function)(*moved)
        return tree_map_only(torch.Tensor, torch.Tensor.cpu, moved if result is None else result)

    return run


def test_a_snapshot_holds_the_nearest_bytes(call):
    rows = torch.cat([torch.rand(40, 50) * 2 - 1, torch.ones(1, 50), -torch.ones(1, 50)])
    _, snapshot = call("skipgram", "round_rows", rows, torch.zeros(42, 50, dtype=torch.int8))
    assert (snapshot - 127 * rows).abs().max() <= 0.5001


@pytest.mark.parametrize(("width", "squared"), [(1, False), (50, False), (128, True)])
def test_descent_follows_the_gradient(call, width, squared):
    table, other = 0.9 * F.normalize(torch.randn(2, 120, width), dim=2)
    snapshot, nodes = (127 * other).to(torch.int8), torch.arange(1, 120, 11)
    own, other = table[nodes], snapshot / 127
    contexts, noise = torch.randint(120, (11, 4)), torch.randint(120, (3, 4))
    contexts[5, 1], noise[0, 2] = nodes[5], nodes[0]
    targets, center = torch.rand(11, 4) if squared else None, 0.1 * torch.randn(width)
    rows = torch.cat([contexts, noise[nodes // 32 % 3]], dim=1)

    scores = (own[:, None] * other[rows]).sum(dim=2).requires_grad_()
    near, far = scores.chunk(2, dim=1)
    if squared:
        losses = (near - targets) ** 2 / 2, far**2 / 2
    else:
        losses = -F.logsigmoid(near), -F.logsigmoid(-far) - far / 2
    (torch.cat([losses[0], 3 * losses[1]], dim=1) * (rows != nodes[:, None]) / 4).sum().backward()
    gradient = (scores.grad[:, :, None] * (other[rows] - center)).sum(dim=1)
    expected = table.index_copy(0, nodes, F.normalize(own - center - 0.7 * gradient))

    args = table, snapshot, nodes.int(), contexts.int(), targets, noise.int(), center, 0.7, 3.0
    torch.testing.assert_close(call("skipgram", "descend", *args)[0], expected, atol=2e-5, rtol=0)


@pytest.mark.parametrize("options", [{}, {"p": 0.5, "q": 2, "edge_weight": torch.arange(1.0, 151)}])
def test_contexts_are_equal_on_every_back_end(call, options):
    walker = RandomWalker((torch.rand(2, 150) ** 2 * 60).long(), num_nodes=61, **options)
    nodes, distances = torch.randperm(61)[:40].int(), torch.tensor([1, 2, 5, 2, 2, 3, 1]).int()
    args = walker.tables, nodes, distances, 2**62 - 3
    expected = kernel("windows", nodes.device).draw_contexts(*args)
    assert torch.equal(call("windows", "draw_contexts", *args), expected)


@pytest.mark.parametrize("depth", [1, 3])
def test_nearby_pairs_are_equal_on_every_back_end(call, depth):
    graph = RandomWalker((torch.rand(2, 150) ** 2 * 60).long()).graph
    pairs = NearbyPairs(graph, depth, 4, "inverse", 1.0, seed=0)
    actual = call("nearby", "draw_nearby", pairs.tables, pairs.nodes, 12, 2**62 - 3)
    assert all(map(torch.equal, actual, pairs.draw(pairs.nodes, 12, 2**62 - 3)))
