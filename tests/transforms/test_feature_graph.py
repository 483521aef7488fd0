import pytest
import torch
from sklearn.datasets import make_moons
from torch_geometric.data import Data
from torch_geometric.utils import to_dense_adj

from pyg_planetoid import FeatureGraph, build_model, fit, predict


def adjacency(data):
    size = data.num_nodes
    return to_dense_adj(data.edge_index, edge_attr=data.edge_weight, max_num_nodes=size)[0].cpu()


@pytest.mark.parametrize("metric", ["cosine", "euclidean"])
@pytest.mark.parametrize("sparse", [False, True])
@pytest.mark.parametrize("width", [6, 20])
def test_equals_a_search_over_all_pairs(device, metric, sparse, width):
    x = torch.randn(40, width).double()
    if metric == "cosine":
        similarity = torch.cosine_similarity(x[:, None], x, dim=2)
        weight, near = similarity.fill_diagonal_(-1).topk(3)
    else:
        distance, near = torch.cdist(x, x).fill_diagonal_(torch.inf).topk(3, largest=False)
        weight = torch.exp(-((distance / distance[:, -1:]) ** 2))
    expected = torch.zeros(40, 40).scatter_(1, near, weight.float()).t()
    data = Data(x=x.to_sparse_csr() if sparse else x).to(device)
    found = FeatureGraph(3, metric=metric, undirected=False)(data)
    assert torch.allclose(adjacency(found), expected, atol=1e-5) and data.edge_index is None
    found = FeatureGraph(3, metric=metric)(data)
    assert torch.allclose(adjacency(found), expected.maximum(expected.t()), atol=1e-5)


def test_wide_rows_far_from_the_origin_and_from_each_other_find_their_twins(device):
    x = 1e4 * torch.randn(2, 20).repeat(15, 1) + torch.randn(30, 20) + 1e5
    out = FeatureGraph(1, metric="euclidean")(Data(x=x.repeat(2, 1)).to(device))
    assert torch.equal(adjacency(out), torch.eye(60).roll(30, 0))


def test_two_labels_classify_a_table_with_unscaled_columns(device):
    x, y = map(torch.from_numpy, make_moons(400, noise=0.05, shuffle=False, random_state=0))
    data = Data(x=x * torch.tensor([1e5, 1.0]), y=y, train_mask=torch.arange(400) % 200 == 100)
    data = FeatureGraph()(data.to(device))
    fit(model := build_model("relational", data), data)
    assert predict(model, data).argmax(dim=1).equal(data.y)


def test_rows_that_share_no_word_are_not_linked(device):
    x = torch.eye(60)[[0, 0, 1, 1, 2, 3, 4]]
    x[6] = 0
    old = {"edge_index": torch.tensor([[0], [5]]), "edge_attr": torch.ones(1, 3)}
    out = FeatureGraph()(Data(x=x, **old).to(device))
    assert out.edge_index.tolist() == [[0, 1, 2, 3], [1, 0, 3, 2]] and out.edge_attr is None


@pytest.mark.parametrize("size", [0, 1, 3])
def test_few_and_equal_rows(size):
    out = FeatureGraph()(Data(x=torch.ones(size, 2)))
    assert out.edge_weight.tolist() == [1.0] * (size * (size - 1))
    assert not out.has_self_loops()


def test_refuses_bad_input():
    with pytest.raises(ValueError, match="no 'x'"):
        FeatureGraph()(Data(num_nodes=3))
    with pytest.raises(ValueError, match="NaN"):
        FeatureGraph()(Data(x=torch.full((3, 2), torch.nan)))
    with pytest.raises(ValueError, match="NaN"):
        FeatureGraph(metric="cosine")(Data(x=torch.tensor([[1.0, torch.nan], [1.0, 2.0]])))
    with pytest.raises(ValueError, match="'metric'"):
        FeatureGraph(metric="manhattan")


def test_a_missing_number_counts_as_the_mean_of_its_column():
    x = torch.randn(40, 3)
    x[0, 0] = x[1:, 0].mean()
    holed = x.clone().index_put_((torch.tensor(0), torch.tensor(0)), torch.tensor(torch.nan))
    found, expected = (FeatureGraph(3, undirected=False)(Data(x=t)) for t in (holed, x))
    assert found.edge_weight.isfinite().all()
    assert torch.equal(*(g.edge_index[0, g.edge_index[1] == 0] for g in (found, expected)))
