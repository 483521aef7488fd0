import numpy as np
import pytest
import torch

from pyg_planetoid.data.edges import check_edges
from pyg_planetoid.kernels import kernel
from pyg_planetoid.kernels.tables import SLOT_MASS
from pyg_planetoid.sampler import compress
from pyg_planetoid.sampler.graph import Graph
from tests.kernels.runtime import threads


def dense(source, target, weight):
    weight = torch.ones(len(source)) if weight is None else weight
    index = source.long().cpu(), target.long().cpu()
    return torch.zeros(30, 30).index_put_(index, weight.float().cpu(), accumulate=True)


@pytest.mark.parametrize("undirected", [False, True])
@pytest.mark.parametrize("weighted", [False, True])
@pytest.mark.parametrize("num_edges", [0, 1, 12, 500])
def test_equals_the_dense_adjacency(device, num_edges, weighted, undirected):
    edge_index = torch.randint(29, (2, num_edges), device=device)
    weight = torch.randint(4, (num_edges,), device=device) if weighted else None
    before = edge_index.clone()
    edges = check_edges(edge_index, num_nodes=30, edge_weight=weight)
    graph = Graph.from_edges(edges, undirected=undirected)
    expected = dense(*edge_index, weight)
    expected = expected.maximum(expected.t()) if undirected else expected
    assert torch.equal(dense(graph.row(), graph.col, graph.weight), expected)
    assert graph.rowptr.dtype == graph.col.dtype == torch.int32
    assert torch.equal(edge_index, before)


@pytest.mark.parametrize(("weighted", "undirected"), [(False, True), (True, False), (True, True)])
@pytest.mark.parametrize("num_edges", [1, 40, 3000])
@pytest.mark.parametrize("num_threads", [1, 3])
def test_blocks_give_the_same_graph(monkeypatch, num_threads, num_edges, weighted, undirected):
    edge_index = 3 + (torch.rand(2, num_edges) ** 3 * 200).long()
    weight = torch.randint(4, (num_edges,)) if weighted else None
    edges = check_edges(edge_index, num_nodes=210, edge_weight=weight)
    expected = Graph.from_edges(edges, undirected=undirected)
    monkeypatch.setattr(compress, "MAX_EDGES_AT_ONCE", 0)
    monkeypatch.setattr(compress, "BLOCK", 16)
    with threads(num_threads):
        graph = Graph.from_edges(edges, undirected=undirected)
    torch.testing.assert_close(vars(graph), vars(expected), atol=0, rtol=0)


@pytest.mark.filterwarnings("ignore:The given NumPy array is not writable")
@pytest.mark.parametrize("dtype", ["int32", "int64", "uint32"])
@pytest.mark.parametrize("order", ["C", "F"])
def test_a_read_only_memory_map(monkeypatch, tmp_path, dtype, order):
    edge_index = torch.randint(30, (2, 200))
    expected = Graph.from_edges(check_edges(edge_index), undirected=True)
    np.save(tmp_path / "edges.npy", edge_index.numpy().astype(dtype, order=order))
    mapped = torch.from_numpy(np.load(tmp_path / "edges.npy", mmap_mode="r"))
    edges = check_edges(mapped)
    assert dtype == "uint32" or edges.source.data_ptr() == mapped.data_ptr()
    for limit in (1000, 0):
        monkeypatch.setattr(compress, "MAX_EDGES_AT_ONCE", limit)
        torch.testing.assert_close(vars(Graph.from_edges(edges, undirected=True)), vars(expected))


def test_a_pair_listed_both_ways_counts_once():
    graph = Graph.from_edges(check_edges(torch.tensor([[0, 1, 1], [1, 0, 2]])), undirected=True)
    assert (graph.rowptr.tolist(), graph.col.tolist()) == ([0, 1, 3, 4], [1, 0, 2, 1])
    assert graph.weight is None


@pytest.mark.parametrize("key_bits", [10, 63])
def test_repeated_edges_are_sorted_by_weight(device, key_bits):
    keys, weight = torch.randint(200, (500,), device=device), torch.rand(500, device=device)
    expected = sorted(zip(keys.tolist(), weight.tolist(), strict=True))
    keys, weight = compress._sort(keys, weight, key_bits)
    assert list(zip(keys.tolist(), weight.tolist(), strict=True)) == expected


def test_sorting_on_several_threads():
    keys = torch.randint(1000, (600_001,))
    with threads(3):
        assert torch.equal(kernel("csr", keys.device).sort(keys.clone()), keys.sort().values)


def test_alias_tables_hold_each_edges_share(device):
    edge_index = (torch.rand(30, 30) < torch.rand(30, 1)).nonzero().t()
    weight = torch.randn(edge_index.size(1)).mul(3).exp().round(decimals=1)
    graph = Graph.from_edges(check_edges(edge_index.to(device), num_nodes=30, edge_weight=weight))
    alias, _ = kernel("alias", device).alias_tables(graph.rowptr, graph.col, graph.weight)
    kept, row = alias[:, 0] / SLOT_MASS, graph.row()
    slots = dense(row, alias[:, 1], kept) + dense(row, alias[:, 2], 1 - kept)
    expected = torch.nn.functional.normalize(dense(*edge_index, weight), p=1)
    torch.testing.assert_close(slots, expected * graph.degree().cpu()[:, None])
