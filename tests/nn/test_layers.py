import pytest
import torch
from scipy.stats import kstest

from pyg_planetoid import PlanetoidT
from pyg_planetoid.nn.layers import fill_uniform


def test_each_part_of_a_large_table_is_uniform_and_unlike_the_others():
    fill_uniform(table := torch.empty(7 * 2**13, 64), 0.5)
    parts = table.view(-1)[: 3 * 2**20].view(3, -1)
    assert all(kstest(part[::16], "uniform", (-0.5, 1)).statistic < 0.01 for part in parts)
    torch.testing.assert_close(parts.corrcoef(), torch.eye(3), atol=0.02, rtol=0)
    assert len(table.unique(dim=0)) == len(table) and table[-1].abs().max() <= 0.5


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
