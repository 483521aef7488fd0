import pytest
import torch
from torch_geometric.data import Data

from pyg_planetoid import DeepWalk, fit, nearest_neighbors


def similarities(data, **options):
    model = DeepWalk(data.num_nodes, 32, **options)
    fit(model, data, seed=0)
    return model() @ model().T


def ring(device):
    nodes = torch.arange(200, device=device)
    return Data(edge_index=torch.stack([nodes, nodes.roll(1)]), num_nodes=200)


def test_edge_weights_steer_the_walks(device):
    edge_index = torch.combinations(torch.arange(30)).T
    weight = torch.where(edge_index[0] % 3 == edge_index[1] % 3, 30.0, 1.0)
    model = DeepWalk(30, 16)
    fit(model, Data(edge_index=edge_index, edge_weight=weight, num_nodes=30).to(device))
    assert (nearest_neighbors(model(), k=9)[1].cpu() % 3 == torch.arange(30)[:, None] % 3).all()


def test_walks_that_do_not_return_reach_further(device):
    timid, bold = (similarities(ring(device), p=p).diagonal(5).mean() for p in (0.1, 10))
    assert bold > timid + 0.1


def test_directed_walks_go_one_way(device):
    # One way round a ring is a walk that never returns.
    one_way = similarities(ring(device), directed=True, walks_per_node=30).diagonal(5).mean()
    no_return = similarities(ring(device), p=1e6, walks_per_node=30).diagonal(5).mean()
    both_ways = similarities(ring(device), walks_per_node=30).diagonal(5).mean()
    assert abs(one_way - no_return) < 0.04 < one_way - both_ways


@pytest.mark.parametrize(
    "options",
    [{"window_size": 1}, {"walk_length": 1}, {"walks_per_node": 0}, {"p": 0}, {"num_negatives": 0}],
)
def test_refuses_bad_options(options):
    with pytest.raises(ValueError, match=f"'{next(iter(options))}'"):
        DeepWalk(10, **options)
