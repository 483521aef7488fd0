from itertools import combinations

import pytest
import torch
from torch_geometric.nn import GraphSAGE

from pyg_planetoid.data.edges import check_edges
from pyg_planetoid.sampler.neighbors import NeighborhoodSampler
from tests.graphs import planted
from tests.sampler.exact import assert_follows, star


def test_every_subset_is_equally_likely(device):
    sampler = NeighborhoodSampler(check_edges(star(6).to(device)))
    found = sampler.sample(torch.zeros(20_000, dtype=torch.long), [3])
    drawn = found.n_id[found.edge_index[0]].view(-1, 3).sort(dim=1).values
    assert_follows(drawn, dict.fromkeys(combinations(range(1, 7), 3), 1 / 20))


@pytest.mark.parametrize("dtype", [torch.int32, torch.int64])
def test_a_batch_holds_the_graphs_own_edges(device, dtype):
    edge_index = torch.randint(200, (2, 900), device=device)
    weight, seeds = torch.rand(900, device=device), torch.tensor([7, 201, 3])
    edges = check_edges(edge_index.to(dtype), num_nodes=202, edge_weight=weight)
    sampler, degree = NeighborhoodSampler(edges), edge_index[1].bincount(minlength=202)
    for _ in range(2):
        found = sampler.sample(seeds, [4, 2])
        assert found.n_id[:3].tolist() == seeds.tolist()
        assert all(len(ids) == len(ids.unique()) for ids in (found.n_id, found.e_id))
        assert torch.equal(found.n_id[found.edge_index], edge_index[:, found.e_id])
        assert torch.equal(found.edge_weight, weight[found.e_id])
        most = torch.tensor([4, 2, 0]).repeat_interleave(torch.tensor(found.num_sampled_nodes))
        drawn = found.edge_index[1].bincount(minlength=len(found.n_id))
        assert torch.equal(drawn, degree[found.n_id].minimum(most.to(device)))


def test_whole_neighbourhoods_give_a_gnn_its_full_batch_output():
    data, gnn, seeds = planted(), GraphSAGE(60, 8, 2), torch.tensor([5, 250, 5, 9])
    found = NeighborhoodSampler(check_edges(data.edge_index)).sample(seeds, [-1, -1])
    out = gnn(data.x[found.n_id], found.edge_index)
    torch.testing.assert_close(out[:4], gnn(data.x, data.edge_index)[seeds])


def test_nothing_to_draw_and_bad_seeds():
    sampler = NeighborhoodSampler(check_edges(torch.empty(2, 0).long(), num_nodes=3))
    for seeds, fan_outs in [([1], [2, 2]), ([], [2]), ([1], [])]:
        found = sampler.sample(torch.tensor(seeds).long(), fan_outs)
        assert found.n_id.tolist() == seeds and found.edge_index.shape == (2, 0)
    with pytest.raises(ValueError, match="'seeds' holds the node id 3"):
        sampler.sample(torch.tensor([3]), [1])
