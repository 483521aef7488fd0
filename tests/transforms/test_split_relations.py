import pytest
import torch
from torch_geometric.data import Data, HeteroData

from pyg_planetoid import SplitRelations


def knowledge(**more):
    """As many facts as entities, so that PyG cannot tell attributes apart by their length."""
    edge_index = torch.tensor([[0, 0, 2], [1, 2, 1]])
    return Data(edge_index=edge_index, edge_type=torch.tensor([0, 0, 1]), num_nodes=3, **more)


def test_a_fact_becomes_two_edges_to_its_relation(device):
    data = knowledge(edge_weight=torch.tensor([1.0, 2, 4]), edge_attr=torch.ones(3, 2)).to(device)
    out = SplitRelations()(data)
    expected = {(0, 3): 3, (1, 4): 1, (2, 4): 2, (2, 5): 4, (1, 6): 4}
    expected |= {(j, i): weight for (i, j), weight in expected.items()}
    pairs = map(tuple, out.edge_index.t().tolist())
    assert dict(zip(pairs, out.edge_weight.tolist(), strict=True)) == expected
    assert out.num_nodes == 7 and "edge_type" not in out and "edge_attr" not in out
    assert data.num_nodes == 3 and data.edge_type.tolist() == [0, 0, 1]


@pytest.mark.parametrize("layout", [torch.strided, torch.sparse_coo, torch.sparse_csr])
def test_relation_nodes_have_no_features_and_no_labels(device, layout):
    x = torch.rand(3, 2)
    data = knowledge(
        x=x if layout == torch.strided else x.to_sparse(layout=layout),
        y=torch.tensor([0, 1, 1], dtype=torch.uint8),
        train_mask=torch.ones(3, dtype=torch.bool),
        node_names=["a", "b", "c"],
        class_names=["p", "q", "r"],
    )
    out = SplitRelations(3)(data.to(device)).cpu()
    assert out.x.layout == layout and out.x.to_dense().equal(torch.cat([x, torch.zeros(6, 2)]))
    assert out.y.tolist() == [0, 1, 1] + [-1] * 6 and out.edge_weight is None
    assert out.train_mask.tolist() == out.entity_mask.tolist() == [True] * 3 + [False] * 6
    assert out.node_names[2:5] == ["c", "relation 0 head", "relation 0 tail"]
    assert out.class_names == ["p", "q", "r"]


def test_takes_what_to_homogeneous_gives():
    data = HeteroData()
    data["user"].num_nodes, data["film"].num_nodes = 2, 1
    data["user", "likes", "film"].edge_index = torch.tensor([[1], [0]])
    with pytest.raises(TypeError, match="to_homogeneous"):
        SplitRelations()(data)
    out = SplitRelations()(data.to_homogeneous())
    assert out.edge_index.tolist() == [[1, 2, 3, 4], [3, 4, 1, 2]]
    assert out.node_type.tolist() == [0, 0, 1, -1, -1]


def test_refuses_bad_types():
    with pytest.raises(ValueError, match="holds 1"):
        SplitRelations(1)(knowledge())
    with pytest.raises(TypeError, match="'edge_type'"):
        SplitRelations()(Data(edge_index=torch.tensor([[0], [1]]), num_nodes=2))
