"""What DeepWalk and GraphGloVe both promise."""

import pytest
import torch
from torch_geometric.data import Data
from torch_geometric.datasets import KarateClub

from pyg_planetoid import DeepWalk, GraphGloVe, fit, nearest_neighbors, predict
from tests.graphs import planted

pytestmark = pytest.mark.parametrize("cls", [DeepWalk, GraphGloVe])


def vectors(cls, data, dim=16, seed=0, **options):
    model = cls(data.num_nodes, dim, **options)
    fit(model, data, seed=seed)
    return model.embed()


def agreement(z, y):
    """The share of nodes' three nearest neighbours that are of their class."""
    return (y[nearest_neighbors(z, k=3)[1]] == y[:, None]).cpu().double().mean()


@pytest.mark.parametrize("dim", [3, 50])
def test_finds_planted_classes_without_labels(cls, device, dim):
    data = planted().to(device)
    z = vectors(cls, Data(edge_index=data.edge_index, num_nodes=300), dim)
    assert z.shape == (300, dim) and z.device.type == device.type
    assert agreement(z, data.y) > 0.9


def test_a_graph_smaller_than_the_vectors(cls, device):
    data = KarateClub()[0].to(device)
    assert agreement(vectors(cls, data, 128), data.y) > 0.8


def test_a_seed_gives_one_result_on_any_number_of_threads(cls, device):
    data, before = planted(600).to(device), torch.get_num_threads()
    options = {"walks_per_node": 2} if cls is DeepWalk else {"num_rounds": 3}
    try:
        results = []
        for threads in (1, 3):
            torch.set_num_threads(threads)
            results.append(vectors(cls, data, 128, **options))
    finally:
        torch.set_num_threads(before)
    assert torch.equal(*results)
    assert not torch.equal(results[0], vectors(cls, data, 128, seed=1, **options))


@pytest.mark.parametrize("directed", [False, True])
def test_sources_and_dead_ends_get_vectors_and_isolated_nodes_do_not(cls, device, directed):
    # Two groups of 20 sources, each citing its own 5 dead ends; then 450 isolated nodes.
    block = torch.cartesian_prod(torch.arange(20), torch.arange(20, 25)).T
    data = Data(edge_index=torch.cat([block, block + 25], dim=1), num_nodes=500).to(device)
    z = vectors(cls, data, directed=directed).cpu()
    assert z[:50].norm(dim=1).min() > 0.5 and not z[50:].any()
    assert agreement(z[:50], torch.arange(50) // 25) == 1


def test_hubs_do_not_blow_up(cls, device):
    leaves = torch.arange(2, 4002)
    data = Data(edge_index=torch.stack([leaves, leaves % 2]), num_nodes=4002).to(device)
    z = vectors(cls, data, directed=False)
    assert z.norm(dim=1).max() < 1.5
    assert agreement(z, torch.arange(4002, device=device) % 2) == 1


@pytest.mark.parametrize(("edges", "num_nodes"), [([[], []], 3), ([[0], [0]], 1), ([[0], [1]], 2)])
def test_degenerate_graphs(cls, device, edges, num_nodes):
    data = Data(edge_index=torch.tensor(edges, dtype=torch.long), num_nodes=num_nodes)
    assert vectors(cls, data.to(device)).isfinite().all()


def test_an_edge_of_weight_zero_is_absent(cls):
    data = planted(60)
    padded = data.clone()
    padded.edge_index = torch.cat([data.edge_index, torch.randint(60, (2, 99))], dim=1)
    data.edge_weight = torch.ones(data.num_edges)
    padded.edge_weight = torch.cat([data.edge_weight, torch.zeros(99)])
    assert torch.equal(vectors(cls, data), vectors(cls, padded))


def test_refuses_bad_input_and_keeps_its_vectors(cls):
    data, model = planted(60), cls(60, 8)
    assert fit(model, data).iterations > 0
    before = model.embed()
    with pytest.raises(ValueError, match="a graph of 90 nodes"):
        fit(model, planted(90))
    with pytest.raises(ValueError, match="node 60"):
        model.embed(n_id=torch.tensor([60]))
    with pytest.raises(TypeError, match="embed"):
        predict(model, data)
    with pytest.raises(ValueError, match="'embedding_dim'"):
        cls(60, 0)
    assert torch.equal(model(torch.tensor([5, 1])), before[[5, 1]])
    assert repr(model) == f"{cls.__name__}(60, 8)"
