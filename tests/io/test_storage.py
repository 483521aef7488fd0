import io
import json
import pickle

import pandas as pd
import pytest
import torch
from torch_geometric.data import Batch, Data
from torch_geometric.loader import NeighborLoader, RandomNodeLoader
from torch_geometric.loader.utils import filter_data
from torch_geometric.transforms import LargestConnectedComponents, RemoveIsolatedNodes
from torch_geometric.typing import WITH_PYG_LIB, WITH_TORCH_SPARSE

from pyg_planetoid import SplitRelations, read_graph

needs_sampler = pytest.mark.skipif(
    not (WITH_PYG_LIB or WITH_TORCH_SPARSE), reason="PyG samples with pyg-lib or torch-sparse"
)
NAMES = [f"n{i}" for i in range(600)]
EDGES = pd.DataFrame({"source": NAMES[1:-1], "target": NAMES[2:]})


@pytest.fixture(params=["dense", "sparse"])
def data(request):
    features = pd.DataFrame({"number": range(600)}, NAMES)
    if request.param == "sparse":
        features["tag"] = [f"t{i // 2}" for i in range(600)]
    with pytest.warns(UserWarning, match="in no edge"):
        data = read_graph(EDGES, features=features, labels=pd.Series({"n1": "x", "n2": "y"}))
    assert (data.x.layout == torch.sparse_csr) == (request.param == "sparse")
    return data


def check(part):
    assert part.num_nodes == len(part.node_names)
    assert part.node_names == [f"n{number:.0f}" for number in part.x.to_dense()[:, 0]]


def test_it_is_a_plain_data_with_a_plain_list(data):
    assert (type(data), type(data.node_names)) == (Data, list)
    assert json.loads(json.dumps(data.to_dict()["node_names"])) == data["node_names"]


def test_parts_have_their_own_names_and_rows(data):
    order, edge = torch.randperm(600, generator=torch.Generator().manual_seed(0)), torch.tensor([0])
    torch.save(data, file := io.BytesIO())
    saved = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    for graph in data, data.clone(), data.to("cpu"), pickle.loads(pickle.dumps(data)), saved:
        for rows in order, order[:7]:
            part = filter_data(graph, rows, edge, edge, edge)  # As PyG's loaders do.
            assert part.node_names == [data.node_names[row] for row in rows]
            check(part)
            check(graph.subgraph(rows).subgraph(torch.arange(len(rows)) % 2 == 0))
    for part in RemoveIsolatedNodes()(data), LargestConnectedComponents()(data):
        assert part.num_nodes == 599
        check(part)
    check(next(iter(RandomNodeLoader(data, 4, shuffle=True))))
    check(data)


def test_as_many_classes_as_nodes_and_edges():
    data = read_graph(EDGES[:1], labels=pd.Series({"n1": "x", "n2": "y"}))
    part = data.subgraph(torch.tensor([1]))
    assert (part.node_names, part.class_names) == (["n2"], ["x", "y"])
    assert Batch.from_data_list([data, data]).node_names == [["n1", "n2"]] * 2


def test_nodes_can_be_added(data):
    data.edge_type = torch.zeros(data.num_edges, dtype=torch.long)
    part = SplitRelations()(data).subgraph(torch.tensor([600, 0]))
    assert (part.node_names, part.x.to_dense()[:, 0].tolist()) == (
        ["relation 0 head", "n1"],
        [0, 1],
    )


@needs_sampler
def test_neighbor_loader(data):
    batch = next(iter(NeighborLoader(data, [2], batch_size=5, shuffle=True)))
    assert batch.node_names == [data.node_names[row] for row in batch.n_id]
    check(batch)


@needs_sampler
def test_neighbor_loader_on_several_types():
    data = read_graph({("user", "item"): EDGES})
    batch = next(iter(NeighborLoader(data, [2], input_nodes="item", batch_size=2)))
    assert (batch["item"].node_names, batch["user"].node_names) == (["n2", "n3"], ["n1", "n2"])
