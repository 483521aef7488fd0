import pytest
import torch
from torch.nn import functional as F

from pyg_planetoid import Feat, build_model, fit, predict
from pyg_planetoid.data import features, streamed_features
from pyg_planetoid.data.feature_scaler import FeatureScaler
from pyg_planetoid.data.streamed_features import learn_features
from pyg_planetoid.data.task import Task
from tests.graphs import accuracy, planted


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
    x[:, 0] *= 1e6 * (torch.rand(400) < 0.5)
    x[:, 1] = 1e6 * (torch.rand(400) < 0.3)
    scaled = dense(FeatureScaler().fit(x))
    assert scaled[:, 0].max() < 0.95
    assert scaled[:, 1].square().mean() < 0.1


@pytest.mark.parametrize("rows", [3, 400])
@pytest.mark.parametrize("layout", [torch.strided, torch.sparse_csr, torch.sparse_coo])
def test_new_rows_of_any_layout_are_scaled_as_in_fit(device, rows, layout):
    x = torch.cat([words(), 1000 + torch.randn(400, 2)], dim=1).to(device)
    scaler = FeatureScaler().to(device)
    expected = dense(scaler.fit(x))
    assert float(expected.square().sum(dim=1).mean()) == pytest.approx(1, abs=0.01)
    new = x[:rows] if layout == torch.strided else x[:rows].to_sparse(layout=layout)
    torch.testing.assert_close(dense(scaler(new)), expected[:rows])


def scaled(x, *evidence):
    return dense(FeatureScaler().to(x.device).fit(x, *evidence))


def correlations(a, b):
    return torch.stack([torch.stack(pair).corrcoef()[0, 1] for pair in zip(a.T, b.T, strict=True)])


@pytest.mark.parametrize("value", [99999, -3e38])
def test_an_outlier_leaves_the_other_rows_alone(device, value):
    x = torch.cat([torch.randn(2000, 2), (torch.rand(2000, 1) < 0.2).float()], dim=1).to(device)
    expected = scaled(x)
    x[7] = value
    found = scaled(x)
    assert found[7].abs().max() < 7
    torch.testing.assert_close(found[8:], expected[8:], atol=0.05, rtol=0.05)


def test_an_outlier_does_not_silence_a_word():
    x = words(2000)
    x[:, 0] *= torch.rand(2000) < 0.5
    expected = scaled(x)
    x[7, 0] = 99999
    torch.testing.assert_close(scaled(x)[8:], expected[8:])


def test_a_common_code_does_not_set_the_scale():
    x = 40 + 10 * torch.randn(2000, 1)
    x[:100] = -9999
    assert scaled(x)[100:].std() > 0.8


@pytest.mark.parametrize("zeros", [0, 0.7])
@pytest.mark.parametrize("num_words", [0, 300])
def test_a_heavy_tail_becomes_its_logarithm(device, zeros, num_words):
    z, held = torch.randn(2000, 3), torch.rand(2000) >= zeros
    x = torch.cat([(2 * z + 5).exp() * held[:, None], words(2000, num_words)], dim=1)
    assert correlations(scaled(x.to(device))[:, :3].cpu()[held], z[held]).min() > 0.98


def test_an_embedding_is_only_standardised():
    x = torch.randn(10, 64)[torch.randint(10, (2000,))] + 0.5 * torch.randn(2000, 64)
    torch.testing.assert_close(scaled(x), (x - x.mean(0)) / x.std(0, correction=0) / 8)


def test_a_missing_value_is_the_mean_or_no_word(device):
    x = torch.cat([100 + torch.randn(400, 1), words()], dim=1).to(device)
    x[:250, 0] = x[5, 1:9] = x[9] = torch.nan
    found = scaled(x)
    assert not found[:250, 0].any() and not found[9].any()
    assert found[250:, 0].mean().abs() < 1e-5 < 0.1 < found[250:, 0].std()
    torch.testing.assert_close(F.normalize(found[:, 1:]), F.normalize(x[:, 1:].nan_to_num()))


def test_one_flag_alone_is_kept():
    x = (torch.rand(100, 1) < 0.3).float()
    torch.testing.assert_close(scaled(x), 2 * x - 1)


def awkward(rows=300):
    heavy = (2 * torch.randn(rows, 2)).exp() * (torch.rand(rows, 2) < 0.4)
    x = torch.cat([heavy, torch.randn(rows, 3), words(rows, 100)], dim=1)
    x[3, 2] = 99999
    return x.masked_fill(torch.rand_like(x) < 0.02, torch.nan)


def test_awkward_columns_are_the_same_dense_sparse_streamed_and_exported(monkeypatch):
    x, model = awkward(), Feat(105, 3)
    expected = dense(model.scaler.fit(x))
    assert model.scaler.tails.heavy.tolist() == [0, 1]
    assert torch.equal(scaled(x.to_sparse_csr()), expected)
    torch.testing.assert_close(dense(model.scaler(x)), expected)
    torch.testing.assert_close(torch.export.export(model, (x,)).module()(x), model(x))

    monkeypatch.setattr(streamed_features, "MAX_COPY_BYTES", 0)
    monkeypatch.setattr(features, "BLOCK_VALUES", 500)
    assert torch.equal(dense(learn_features(FeatureScaler(), x).whole()), expected)


@pytest.mark.parametrize("with_edges", [False, True])
def test_noise_loses_weight_and_weak_columns_keep_it(device, with_edges):
    task = Task((data := planted(1500)).to(device))
    evidence = (task.train, task.edges) if with_edges else (task.val,)
    signal = torch.randn(1500, 3, device=device) + 1.5 * F.one_hot(data.y)
    noise = torch.randn(1500, 100, device=device)
    assert scaled(torch.cat([signal, noise], dim=1), *evidence)[:, :3].var(dim=0).sum() > 0.4

    weak = torch.cat([signal, noise + 0.3 * torch.randn(3, 100, device=device)[data.y]], dim=1)
    assert torch.equal(scaled(weak, *evidence), scaled(weak))
    assert torch.equal(scaled(noise, *evidence), scaled(noise))


@pytest.mark.parametrize("name", ["feat", "ica", "belief-prop", "planetoid-i"])
def test_methods_take_columns_as_they_come(name):
    data = planted(600)
    data.x = (2 * (torch.randn(600, 3) + 3 * F.one_hot(data.y))).exp()
    data.x[torch.rand(600, 3) < 0.03] = torch.nan
    data.x[0] = 1e12
    fit(model := build_model(name, data), data, seed=0)
    assert accuracy(predict(model, data), data) > 0.85
