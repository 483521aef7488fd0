import warnings

import pytest
import torch
from sklearn.linear_model import LogisticRegression
from torch.nn import functional as F
from torch_geometric.datasets import KarateClub
from torch_geometric.transforms import SIGN

from pyg_planetoid import PlanetoidI, PlanetoidT, build_model, fit, predict
from pyg_planetoid.selection.metrics import calibration_error, score
from tests.graphs import accuracy, assert_same_state, planted, widened

NAMES = ["planetoid-t", "planetoid-i", "planetoid-g"]


def trained(name, data, **options):
    model = build_model(name, data)
    history = fit(model, data, seed=0, **options)
    return predict(model, data), history


@pytest.mark.parametrize(
    ("name", "floor"), [("planetoid-t", 0.82), ("planetoid-i", 0.8), ("planetoid-g", 0.72)]
)
@pytest.mark.parametrize("validate", [True, False])
def test_cora(real_data, device, name, floor, validate):
    data = real_data("Cora").to(device)
    if not validate:
        del data.val_mask
    out, _ = trained(name, data)
    assert accuracy(out, data) > floor
    if validate:
        assert calibration_error(out[data.test_mask], data.y[data.test_mask]) < 0.08


def test_inductive_model_labels_nodes_that_it_never_saw(real_data):
    data = real_data("Cora")
    model = PlanetoidI(-1, 7)
    fit(model, data.subgraph(~data.test_mask), seed=0)
    assert score(model(data.x[data.test_mask]), data.y[data.test_mask]) > 0.7


@pytest.mark.parametrize("homophily", [0.0, 1 / 3])
@pytest.mark.parametrize("validate", [True, False])
def test_a_misleading_or_random_graph_is_not_smoothed_over(homophily, validate):
    data = planted(900, homophily=homophily, signal=0.6)
    if not validate:
        del data.val_mask
    out, history = trained("planetoid-t", data)
    assert history.chosen["graph"]["smoothed far"] < 0.3
    peer = LogisticRegression().fit(data.x[data.train_mask], data.y[data.train_mask])
    assert accuracy(out, data) > peer.score(data.x[data.test_mask], data.y[data.test_mask]) - 0.03


def test_neighbours_help_where_unlike_nodes_link(device):
    data = planted(1500, 2, homophily=0, signal=0.4).to(device)
    alone = accuracy(trained("planetoid-t", data, use_graph=False)[0], data)
    assert accuracy(trained("planetoid-t", data)[0], data) > alone + 0.1


def test_labels_spread_where_features_say_nothing(device):
    data = planted(900, signal=0).to(device)
    assert accuracy(trained("planetoid-t", data)[0], data) > 0.9


def test_features_that_tell_only_in_the_mean_of_a_neighbourhood(device):
    data = planted(1200, 4, homophily=0.75, degree=6)
    data.x = 0.1 * torch.randn(4, 300)[data.y] + torch.randn(1200, 300)
    rows = SIGN(2)(data).x2
    peer = LogisticRegression().fit(rows[data.train_mask], data.y[data.train_mask])
    out, _ = trained("planetoid-t", data.clone().to(device))
    assert accuracy(out.cpu(), data) > peer.score(rows[data.test_mask], data.y[data.test_mask])


@pytest.mark.parametrize("name", NAMES)
def test_one_label_a_class_does_not_collapse_to_one_class(name):
    data = KarateClub()[0]
    data.test_mask = ~data.train_mask
    assert accuracy(trained(name, data)[0], data) > 0.65


def test_unscaled_numbers_with_a_crooked_boundary(device):
    data, x = planted(900, 2, homophily=0.5), torch.randn(900, 2)
    data.x, data.y = x * torch.tensor([1e-3, 1e5]) + 7, (x.prod(dim=1) > 0).long()
    data.train_mask = torch.arange(900) > 700
    data.test_mask &= ~data.train_mask
    assert accuracy(trained("planetoid-i", data.to(device))[0], data) > 0.88


@pytest.mark.parametrize("name", NAMES)
def test_layout_of_x_and_direction_of_edges_change_no_bit(device, name):
    data = planted().to(device)
    fit(expected := build_model(name, data), data, seed=0, steps=20)
    source, target = data.edge_index
    data.x, data.edge_index = data.x.double().to_sparse(), data.edge_index[:, source > target]
    model = build_model(name, data)
    fit(model, data, seed=0, steps=20)
    assert_same_state(model.state_dict(), expected.state_dict())


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("validate", [True, False])
def test_multi_label(device, name, validate):
    data = planted(signal=0.6).to(device)
    if not validate:
        del data.val_mask
    data.y = F.one_hot(data.y, 4)
    data.y[:, 3] = 1 - data.y[:, 0]
    out, _ = trained(name, data)
    assert ((out > 0.5) == data.y)[data.test_mask].float().mean() > 0.9


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("case", ["one label a class", "one class", "no edges", "no words"])
def test_degenerate_graphs(name, case):
    data = planted(30, signal=1)
    data.train_mask = torch.arange(30) < (1 if case == "one class" else 3)
    del data.val_mask
    if case == "no edges":
        data.edge_index = data.edge_index[:, :0]
    if case == "no words":
        data.x = torch.zeros_like(data.x)
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        out, _ = trained(name, data, steps=40)
    torch.testing.assert_close(out.sum(dim=1), torch.ones(30))
    if (name, case) not in [("planetoid-i", "no words"), ("planetoid-g", "no edges")]:
        assert torch.equal(out.argmax(dim=1)[data.train_mask], data.y[data.train_mask])


def test_very_many_features_train_by_rows(device):
    data = widened(planted(signal=0.6))
    assert accuracy(trained("planetoid-i", data.to(device), steps=40)[0], data) > 0.85


def test_very_many_continuous_features(device):
    data = planted(60, signal=1)
    data.x = torch.randn(3, 33_000)[data.y] + torch.randn(60, 33_000)
    assert accuracy(trained("planetoid-i", data.to(device), steps=10, batch_size=32)[0], data) > 0.9


def test_a_value_past_float32_is_refused():
    data, model = planted(), PlanetoidI(60, 3)
    data.x = data.x.double() * 1e300
    with pytest.raises(ValueError, match="infinite"):
        predict(model, data)


def test_an_encoder_may_have_a_sparse_buffer():
    data, encoder = planted(signal=1), torch.nn.Linear(60, 8)
    encoder.register_buffer("pattern", torch.eye(3).to_sparse())
    model = PlanetoidI(-1, 3, encoder=encoder)
    fit(model, data, seed=0, steps=30)
    assert accuracy(predict(model, data), data) > 0.9


class Reader(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.words, self.gru = torch.nn.Embedding(60, 8), torch.nn.GRU(8, 12, batch_first=True)
        self.largest_batch = 0

    def forward(self, tokens):
        self.largest_batch = max(self.largest_batch, len(tokens))
        return self.gru(self.words(tokens))[0].mean(dim=1)


def test_any_encoder_trains_in_mini_batches(device):
    data = planted(1200, signal=0.7)
    data.x = data.x.multinomial(4)
    model = build_model("planetoid-i", data.to(device), encoder=Reader())
    fit(model, data, seed=0, steps=150, batch_size=128)
    assert accuracy(predict(model, data), data) > 0.85
    assert model.encoder.largest_batch < 600


def test_a_lazy_model_ends_like_a_sized_one():
    data, models = planted(), [PlanetoidT(300, width, 3) for width in (-1, 60)]
    for model in models:
        fit(model, data, seed=0, steps=10)
    assert torch.equal(*(model(data.x) for model in models))


@pytest.mark.cuda
def test_more_steps_wait_for_the_gpu_no_more_often():
    data, waits = planted().cuda(), []
    for steps in (100, 100, 400):
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            torch.cuda.set_sync_debug_mode("warn")
            try:
                trained("planetoid-t", data, steps=steps)
            finally:
                torch.cuda.set_sync_debug_mode("default")
        waits.append(len(caught))
    assert 0 < waits[2] <= waits[1] + 10


@pytest.mark.parametrize(
    ("options", "message"),
    [({"epochs": 3}, "no option 'epochs'"), ({"window_size": 1}, "window_size"), ({"lr": 0}, "lr")],
)
def test_bad_options_are_named(options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        trained("planetoid-t", planted(), **options)
