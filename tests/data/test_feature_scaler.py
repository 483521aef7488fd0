import pytest
import torch
from torch.nn import functional as F

from pyg_planetoid.data.feature_scaler import FeatureScaler


def dense(features):
    return features.matmul(torch.eye(features.width, device=features.columns.device))


def words(rows=400, cols=200):
    return (torch.rand(rows, cols) < 0.05).float()


def test_words_get_unit_rows(device):
    x = words().to(device)
    torch.testing.assert_close(dense(FeatureScaler().to(device).fit(x)), F.normalize(x))


def test_numbers_are_standardised_whatever_their_unit(device):
    x = torch.randn(300, 4, device=device)
    x[:, 3] = 1
    unscaled = x * torch.tensor([1e-3, 1, 1e6, 5], device=device) + 0.5
    expected = ((x - x.mean(0)) / x.std(0, correction=0)).nan_to_num() / 2
    torch.testing.assert_close(
        dense(FeatureScaler().to(device).fit(unscaled)), expected, atol=1e-3, rtol=0
    )


def test_one_huge_sparse_column_does_not_drown_the_rest():
    x = words()
    x[:, 0] *= 1e6
    scaled = dense(FeatureScaler().fit(x))
    assert scaled[:, 0].max() < 0.95


@pytest.mark.parametrize("rows", [3, 400])
@pytest.mark.parametrize("layout", [torch.strided, torch.sparse_csr, torch.sparse_coo])
def test_new_rows_of_any_layout_are_scaled_as_in_fit(device, rows, layout):
    x = torch.cat([words(), 1000 + torch.randn(400, 2)], dim=1).to(device)
    scaler = FeatureScaler().to(device)
    expected = dense(scaler.fit(x))
    assert float(expected.square().sum(dim=1).mean()) == pytest.approx(1, abs=0.01)
    new = x[:rows] if layout == torch.strided else x[:rows].to_sparse(layout=layout)
    torch.testing.assert_close(dense(scaler(new)), expected[:rows])
