"""The walker's contract, on both back ends."""

import pickle

import pytest
import torch
from torch_geometric import EdgeIndex, seed_everything
from torch_geometric.typing import WITH_TORCH_SPARSE, SparseTensor

from pyg_planetoid import RandomWalker
from pyg_planetoid.sampler import compress
from tests.graphs import planted
from tests.kernels.runtime import no_gpu_sync, threads
from tests.sampler.exact import adjacency, assert_follows, both_ways, star, walk_law

# A triangle with a tail, a one-way edge, a repeated edge, a loop and the dead end 5.
EDGES = torch.cat(
    [both_ways((0, 1), (1, 2), (2, 0), (2, 3)), torch.tensor([[3, 1, 4, 4, 4], [4, 0, 4, 5, 2]])], 1
)
WEIGHTS = torch.tensor([1, 2, 0.5, 3, 1.5, 0.25, 0, 1, 2, 4, 1, 0.5, 1])


def check_walks(device, edge_index, weight, start, steps, count=30_000, p=1.0, q=1.0):
    walker = RandomWalker(edge_index.to(device), edge_weight=weight, p=p, q=q)
    walks = walker.walk(torch.full((count,), start), steps, seed=7)
    assert walks.dtype == torch.long and walks.device.type == device.type
    law = walk_law(adjacency(edge_index, weight), start, steps, p, q)
    assert_follows(walks, {(path + path[-1:] * steps)[: steps + 1]: c for path, c in law.items()})
    return walks


@pytest.mark.parametrize("weight", [None, WEIGHTS], ids=["uniform", "weighted"])
@pytest.mark.parametrize(
    ("p", "q"), [(1, 1), (0.25, 1), (0.3, 4), (4, 0.3), (0.1, 0.5), (40, 25), (1e-99, 1e99)]
)
def test_whole_walks_follow_the_exact_law(device, weight, p, q):
    check_walks(device, EDGES, weight, 1, 4, p=p, q=q)


def test_wide_offsets(device, monkeypatch):
    monkeypatch.setattr(compress, "MAX_NARROW_EDGES", 5)
    assert RandomWalker(EDGES).graph.rowptr.dtype == torch.int64
    check_walks(device, EDGES, None, 1, 4)


@pytest.mark.parametrize("options", [{}, {"p": 0.5, "q": 2}])
@pytest.mark.parametrize(
    ("edges", "weight", "expected"),
    [
        ([[0, 1], [1, 0]], None, [[0, 1, 0, 1], [1, 0, 1, 0], [2, 2, 2, 2]]),
        ([[0], [1]], None, [[0, 1, 1, 1], [1, 1, 1, 1], [2, 2, 2, 2]]),
        ([[], []], None, [[0] * 4, [1] * 4, [2] * 4]),
        ([[], []], [], [[0] * 4, [1] * 4, [2] * 4]),
        ([[0, 0, 1, 1], [1, 2, 0, 2]], [1, 0, 0, 0], [[0, 1, 1, 1], [1] * 4, [2] * 4]),
    ],
)
def test_a_walk_stays_at_a_dead_end(device, edges, weight, expected, options):
    edge_index = torch.tensor(edges, dtype=torch.long, device=device)
    weight = None if weight is None else torch.tensor(weight)
    walker = RandomWalker(edge_index, num_nodes=3, edge_weight=weight, **options)
    assert walker.walk(torch.arange(3), 3).tolist() == expected


def test_no_starts_and_no_steps(device):
    walker = RandomWalker(EDGES.to(device))
    assert walker.walk(torch.empty(0, dtype=torch.long), 4).shape == (0, 5)
    assert walker.walk(torch.tensor([3, 9, 1], dtype=torch.int32)[::2], 0).tolist() == [[3], [1]]
    nothing = torch.empty(2, 0, dtype=torch.long, device=device)
    assert RandomWalker(nothing).walk(nothing[0], 2).shape == (0, 3)


def test_weights_follow_their_edges(device):
    walks = check_walks(device, torch.tensor([[0, 0], [2, 1]]), torch.tensor([4, 1]), 0, 1)
    assert (walks[:, 1] == 2).float().mean().item() == pytest.approx(0.8, abs=0.01)


@pytest.mark.parametrize(
    "weight",
    [
        torch.tensor([1e-30, 1e30, 1.0, 3e29, 1e-30, 2e-30]),
        torch.tensor([3e38, 3e38, 1e38, 0, 1e-45, 3e-45]),
        torch.tensor([1e-300, 1e300, 1.0, 3e299, 1e-300, 2e-300], dtype=torch.float64),
    ],
)
def test_extreme_weights(device, weight):
    edge_index = torch.tensor([[0, 0, 0, 0, 1, 1], [2, 3, 4, 5, 6, 7]])
    for start in (0, 1):
        check_walks(device, edge_index, weight, start, 1, count=10_000)


def test_a_long_row_of_equal_weights(device):
    walker = RandomWalker(star(100_000).to(device), edge_weight=torch.full((200_000,), 0.1))
    leaves = walker.walk(torch.zeros(100_000, dtype=torch.long), 1)[:, 1:]
    assert_follows((leaves - 1) // 1000, {(part,): 0.01 for part in range(100)})


def test_return_parameter(device):
    walks = check_walks(device, both_ways((0, 1), (1, 2)), None, 0, 2, p=0.1)
    assert (walks[:, 2] == 0).float().mean().item() == pytest.approx(10 / 11, abs=0.01)


@pytest.mark.parametrize(("p", "q"), [(1e-6, 1), (1e6, 1), (1, 1e6), (1, 1e-6), (1e6, 1e6)])
@pytest.mark.parametrize("edge_index", [star(6), (1 - torch.eye(6)).nonzero().t()])
def test_extreme_p_and_q_at_a_leaf_and_in_a_clique(device, edge_index, p, q):
    check_walks(device, edge_index, None, 1, 3, count=5_000, p=p, q=q)


def test_the_exact_scan_on_long_rows(device):
    edge_index = (torch.rand(40, 40) < torch.linspace(0.1, 1, 40)[:, None]).nonzero().t()
    check_walks(device, edge_index, None, 39, 2, count=20_000, p=3, q=1e-9)
    check_walks(device, edge_index, None, 1, 2, count=20_000, p=0.5, q=30)


def test_a_large_star_takes_linear_memory(device):
    walker = RandomWalker(star(50_000).to(device), edge_weight=torch.ones(100_000), p=1e-6, q=2)
    assert sum(table.nbytes for table in walker.tables) < 32 * 100_000
    walks = walker.walk(torch.arange(1, 1001), 6).cpu()
    assert (walks[:, 1::2] == 0).all() and (walks[:, ::2] > 0).all()
    assert (walks[:, 2] == walks[:, 0]).float().mean().item() == pytest.approx(0.976, abs=0.02)


def as_sparse_tensor(adj_t):
    if not WITH_TORCH_SPARSE:
        pytest.skip("torch_sparse is not installed")
    row, col = adj_t._indices()
    return SparseTensor(row=row, col=col, value=adj_t._values(), sparse_sizes=adj_t.shape)


@pytest.mark.parametrize("weight", [None, WEIGHTS], ids=["uniform", "weighted"])
@pytest.mark.parametrize("form", ["shuffled", "int32", "EdgeIndex", "coo", "SparseTensor"])
def test_the_form_and_order_of_the_edges_do_not_matter(device, form, weight):
    order = torch.randperm(EDGES.size(1))
    edges, values = EDGES[:, order].to(device), None if weight is None else weight[order].to(device)
    if form in ("coo", "SparseTensor"):
        values = torch.ones(len(order), device=device) if values is None else values
        adj_t = torch.sparse_coo_tensor(edges.flip(0), values, (6, 6), check_invariants=True)
        walker = RandomWalker(adj_t if form == "coo" else as_sparse_tensor(adj_t), q=2)
    else:
        given = {"shuffled": edges, "int32": edges.int(), "EdgeIndex": EdgeIndex(edges)}[form]
        walker = RandomWalker(given, edge_weight=values, q=2)
    start = torch.arange(6).repeat(50)
    expected = RandomWalker(EDGES, edge_weight=weight, q=2).walk(start, 5, seed=1)
    assert torch.equal(walker.walk(start, 5, seed=1).cpu(), expected)


@pytest.mark.parametrize("layout", [torch.sparse_coo, torch.sparse_csr, torch.sparse_csc])
def test_a_coalesced_adjacency_has_the_law_of_its_edges(device, layout):
    dense = torch.zeros(6, 6).index_put_(tuple(EDGES.flip(0)), torch.ones(13), accumulate=True)
    walks = RandomWalker(dense.to(device).to_sparse(layout=layout)).walk(torch.ones(9000).long(), 3)
    assert_follows(walks, walk_law(adjacency(EDGES), 1, 3))


@pytest.mark.parametrize("options", [{}, {"p": 0.5, "q": 2}])
def test_threads_do_not_change_the_walks(options):
    walker, start = RandomWalker(planted().edge_index, **options), torch.arange(300).repeat(11)
    with threads(1):
        expected = walker.walk(start, 10, seed=5)
    with threads(2):
        assert torch.equal(walker.walk(start, 10, seed=5), expected)


def test_seeds(device):
    walker, start = RandomWalker(planted().edge_index.to(device)), torch.arange(300)
    seed_everything(1)
    first, second = walker.walk(start, 5), walker.walk(start, 5)
    seed_everything(1)
    assert torch.equal(walker.walk(start, 5), first) and not torch.equal(first, second)
    # Neighbouring seeds must not give the same walks, one place along.
    same = torch.zeros(300, dtype=torch.long)
    assert not torch.equal(walker.walk(same, 5, seed=0)[1:], walker.walk(same, 5, seed=1)[:-1])


def test_a_moved_or_pickled_walker_walks_the_same(device):
    walker, start = RandomWalker(EDGES, edge_weight=WEIGHTS, p=0.5), torch.arange(6).repeat(20)
    expected = walker.walk(start, 5, seed=2)
    moved = pickle.loads(pickle.dumps(walker)).to(device).walk(start, 5, seed=2)
    assert moved.device.type == device.type and torch.equal(moved.cpu(), expected)


def test_a_device_with_no_back_end_walks_on_the_cpu():
    walker = RandomWalker(EDGES).to("meta")
    assert walker.graph.device.type == "cpu" and walker.walk(torch.arange(3), 2).is_meta


def test_unchecked_starts_are_clamped(device):
    walks = RandomWalker(EDGES.to(device)).walk(torch.tensor([-4, 2, 99]), 0, check=False)
    assert walks.tolist() == [[0], [2], [5]]


@pytest.mark.cuda
def test_walks_need_not_wait_for_the_gpu():
    walker, start = RandomWalker(EDGES.cuda(), p=2), torch.arange(6).cuda()
    expected = walker.walk(start, 5, seed=0)
    with no_gpu_sync():
        walks = [walker.walk(start, 5, seed=0, check=False), walker.walk(start, 5, check=False)]
    assert torch.equal(walks[0], expected)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"edge_index": -EDGES}, "'edge_index' holds the negative"),
        ({"num_nodes": 5}, "'edge_index' holds the node id 5"),
        ({"edge_index": EDGES.float()}, "'edge_index' must hold integer"),
        ({"edge_index": EDGES.t()}, r"'edge_index' must have shape \[2, E\]"),
        ({"edge_weight": -WEIGHTS}, "'edge_weight' must be finite and not negative"),
        ({"edge_weight": WEIGHTS / WEIGHTS}, "'edge_weight' .* nan"),
        ({"edge_weight": 1 / WEIGHTS}, "'edge_weight' .* inf"),
        ({"edge_weight": WEIGHTS[1:]}, "'edge_weight' must have shape"),
        ({"p": 0}, "'p' must be finite and above 0"),
        ({"q": float("nan")}, "'q' must be finite and above 0"),
    ],
)
def test_bad_graphs(options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        RandomWalker(**{"edge_index": EDGES} | options)


@pytest.mark.parametrize(
    ("start", "steps", "message"),
    [
        ([-1], 1, "'start' holds the negative"),
        ([6], 1, "'start' holds the node id 6"),
        ([1.0], 1, "'start' must hold integer"),
        ([[1]], 1, "'start' must have shape"),
        ([1], -1, "'num_steps' must be at least 0"),
    ],
)
def test_bad_walks(device, start, steps, message):
    with pytest.raises((ValueError, TypeError), match=message):
        RandomWalker(EDGES.to(device)).walk(torch.tensor(start, device=device), steps)


def test_few_walks_equal_the_first_of_many_also_after_the_graph_has_moved():
    walker, start = RandomWalker(torch.randint(50, (2, 400)), num_nodes=50), torch.arange(5000) % 50
    assert torch.equal(walker.walk(start[:9], 4, seed=1), walker.walk(start, 4, seed=1)[:9])
    walker.graph.col.share_memory_().zero_()
    assert not walker.walk(start[:9], 1)[:, 1].any()
