"""The sampler on the batches of PyG's loaders. Most need an extension, and are skipped without."""

import pytest
import torch
import torch_geometric.transforms as T
from torch_geometric import loader
from torch_geometric.data import Batch, TemporalData

from pyg_planetoid import PlanetoidContextSampler
from tests.graphs import planted
from tests.sampler.typed import CYCLE, shop

ONE_STEP = {"positive_ratio": 1, "walk_length": 2}


def as_shadow_does(data):
    batch, roots = Batch.from_data_list([data, data]), torch.tensor([305, 2, 200, 8, 1])
    batch.y, batch.root_n_id = batch.y[roots], roots
    return [batch]


LOADERS = {
    "DataLoader": (None, lambda data: loader.DataLoader([data, data], 2)),
    "RandomNodeLoader": (None, lambda data: loader.RandomNodeLoader(data, 2)),
    "labels of roots alone": (None, as_shadow_does),
    "NeighborLoader": ("pyg_lib", lambda data: loader.NeighborLoader(data, [3, 3], batch_size=40)),
    "disjoint": (
        "pyg_lib",
        lambda data: loader.NeighborLoader(data, [3], batch_size=40, disjoint=True),
    ),
    "LinkNeighborLoader": (
        "pyg_lib",
        lambda data: loader.LinkNeighborLoader(data, [3], batch_size=40),
    ),
    "ShaDowKHopSampler": (
        "torch_sparse",
        lambda data: loader.ShaDowKHopSampler(data, 2, 3, batch_size=40),
    ),
    "GraphSAINT": ("torch_sparse", lambda data: loader.GraphSAINTRandomWalkSampler(data, 60, 2)),
    "ClusterLoader": (
        "pyg_lib",
        lambda data: loader.ClusterLoader(loader.ClusterData(data, 4, log=False), batch_size=3),
    ),
}


def assert_from_the_graph(context, data):
    """Graph pairs are edges of the whole graph, and label pairs training nodes of one class."""
    ids, labelled = context["pair_id"], context["from_labels"]
    edges = set(map(tuple, data.edge_index.T.tolist()))
    assert (~labelled).any() and set(map(tuple, ids[~labelled].tolist())) <= edges
    assert labelled.any() and data.train_mask[ids[labelled]].all()
    assert torch.equal(*data.y[ids[labelled]].T)


@pytest.mark.parametrize("name", LOADERS)
def test_a_batch(name):
    extension, make = LOADERS[name]
    if extension:
        pytest.importorskip(extension)
    data = planted().update({"n_id": torch.arange(300)})
    batch = next(iter(make(data)))
    assert_from_the_graph(PlanetoidContextSampler(300, **ONE_STEP)(batch).context, data)


def test_dense_batches():
    data = planted(60).update({"n_id": torch.arange(60)})
    dense = T.ToDense(70)(data)
    for key in ("n_id", "train_mask"):  # which ToDense does not pad
        dense[key] = torch.nn.functional.pad(dense[key], (0, 10))
    batch = next(iter(loader.DenseDataLoader([dense, dense], 2)))
    context = PlanetoidContextSampler(300, **ONE_STEP)(batch).context
    assert_from_the_graph(context, data)
    assert torch.equal(batch.n_id[batch.mask][context["pair_index"].T], context["pair_id"])


def test_contexts_drawn_before_graphs_are_made_dense():
    transform = T.Compose([PlanetoidContextSampler(20), T.ToDense(90)])
    graphs = [transform(planted(size)) for size in (60, 90)]
    keys = ["train_mask", "val_mask", "test_mask"]  # which ToDense does not pad
    for graph in graphs:
        graph.update({key: torch.ones(90, dtype=torch.bool) for key in keys})
    batch = next(iter(loader.DenseDataLoader(graphs, 2)))
    assert batch.context["pair_index"].shape == (2, 2, 20)


def test_events():
    events = TemporalData(torch.tensor([9, 4, 1]), torch.tensor([20, 30, 2]), torch.arange(3))
    batch = next(iter(loader.TemporalDataLoader(events, 2)))
    context = PlanetoidContextSampler(50, **ONE_STEP)(batch).context
    assert context["pair_id"].sort(dim=1).values.unique(dim=0).tolist() == [[4, 30], [9, 20]]
    assert context["pair_index"].max() == 3


@pytest.mark.parametrize("kind", [loader.NeighborLoader, loader.HGTLoader])
def test_typed_batches(kind):
    pytest.importorskip("torch_sparse")
    sampler = PlanetoidContextSampler(200, graph_ratio=1, metapath=CYCLE, **ONE_STEP)
    seeds = "user", torch.tensor([4, 2])
    batch = next(iter(kind(shop(), [9] * 3, input_nodes=seeds, batch_size=2, transform=sampler)))
    found = batch.context["pair_id"].sort(dim=1).values.unique(dim=0).tolist()
    whole = sampler(shop()).context["pair_index"].T.sort(dim=1).values.unique(dim=0).tolist()
    assert [0, 4] in found and all(pair in whole for pair in found)
