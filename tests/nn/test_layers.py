import pytest
import torch
from scipy.stats import kstest

from pyg_planetoid import PlanetoidT
from pyg_planetoid.nn.layers import fill_uniform


def test_a_table_of_several_periods_is_uniform_and_has_no_row_twice(monkeypatch):
    monkeypatch.setattr("pyg_planetoid.nn.layers.PERIOD", 10_007)
    fill_uniform(table := torch.full((1000, 64), torch.nan), 0.5)
    assert kstest(table.view(-1), "uniform", (-0.5, 1)).statistic < 0.02
    assert (table.corrcoef() - torch.eye(1000)).abs().max() < 0.7


@pytest.mark.parametrize("layer", ["feature_out", "embedding_out"])
def test_a_branch_of_weight_0_is_skipped_only_where_that_changes_nothing(layer):
    model, x = PlanetoidT(20, 5, 3).eval(), torch.rand(20, 5)
    out = getattr(model, layer)
    out.weight.detach().zero_()
    out.bias.detach().normal_()
    (expected := model(x)).sum().backward()
    assert out.weight.grad.any()
    with torch.no_grad():
        torch.testing.assert_close(model(x), expected)
