import pytest
import torch
from torch_geometric.nn import APPNP

from benchmarks import peers
from benchmarks.quick_gnns import KINDS, Quick
from pyg_planetoid.data.sparse_rows import SparseRows
from tests.graphs import planted


@pytest.mark.parametrize("kind", KINDS)
def test_the_benchmarks_models_are_pygs(kind):
    data = planted(60)
    data.edge_index = data.edge_index[:, ::2]
    model, weights = Quick(kind, data, 8, dropout=0.0), torch.randn(60, 3)
    found, expected = (
        [out, *torch.autograd.grad((out * weights).sum(), list(model.parameters()))]
        for out in (model(), model.gnn(data.x, data.edge_index))
    )
    torch.testing.assert_close(found, expected, atol=1e-4, rtol=1e-4)


def test_so_is_its_appnp():
    data = planted(60)
    model = peers.APPNP(data).eval()
    expected = APPNP(10, 0.1)(model.second(model.first(data.x).relu()), data.edge_index)
    torch.testing.assert_close(model(SparseRows.of(data.x), None), expected)
