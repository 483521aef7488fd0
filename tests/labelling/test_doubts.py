import pytest
import torch
from sklearn.kernel_ridge import KernelRidge

from pyg_planetoid import build_model, doubtful_labels, fit
from pyg_planetoid.labelling.doubts import _left_out
from tests.graphs import planted


def doubts_of(data, method="relational"):
    history = fit(model := build_model(method, data), data, seed=0)
    return doubtful_labels(model, data, history)


def test_leave_one_out_is_that_of_kernel_ridge_regression():
    z, y, trust = torch.randn(9, 4), torch.eye(3).repeat(3, 1), torch.rand(9) + 0.1
    for row, found in enumerate(_left_out(z, y, trust)):
        rest = torch.arange(9) != row
        peer = KernelRidge(kernel="rbf", gamma=0.5).fit(
            z[rest], y[rest] - 1 / 3, trust[rest].numpy()
        )
        assert found.tolist() == pytest.approx(peer.predict(z[[row]])[0], abs=1e-5)


@pytest.mark.parametrize(("homophily", "features"), [(0.9, True), (0.95, False), (0.02, True)])
def test_wrong_labels_come_first_although_the_model_repeats_them(homophily, features):
    data = planted(homophily=homophily, signal=0.5)
    data.x, data.num_nodes, wrong = data.x if features else None, 300, [3, 17, 40, 77]
    data.y[wrong] = (data.y[wrong] + 1) % 3
    doubts = doubts_of(data, "relational" if homophily > 0.5 else "belief-prop")
    assert sorted(doubts.nodes[:4].tolist()) == wrong
    assert torch.equal(doubts.looks_like[:4], doubts.nodes[:4] % 3)
    assert 4 <= doubts.count <= 6
    assert doubts.note is None


def test_right_labels_are_left_alone():
    assert doubts_of(planted(homophily=1, signal=0.7)).count == 0


def test_labels_that_nothing_predicts_cannot_be_judged():
    data = planted()
    data.y = torch.randint(3, (300,))
    doubts = doubts_of(data)
    assert (doubts.count, len(doubts.nodes)) == (0, 0)
    assert "cannot be judged" in doubts.note


def test_multi_label():
    data = planted(signal=0.6)
    data.y = torch.tensor([[1, 0, 0, 1], [0, 1, 0, 0], [0, 0, 1, 0]])[data.y]
    data.y[4], data.y[5] = data.y[0], 0
    assert doubts_of(data).nodes[0] == 4
