import io

import numpy as np
import pytest
import torch
from matplotlib.figure import Figure
from sklearn.neighbors import KNeighborsClassifier

from pyg_planetoid import History
from pyg_planetoid.report import plots, projection


@pytest.fixture
def ax():
    return Figure().subplots()


def test_the_map_keeps_more_clusters_apart_than_a_plane_has_axes(monkeypatch):
    monkeypatch.setattr(projection, "LANDMARKS", 600)
    y = torch.arange(1000) % 10
    points = projection.project(torch.eye(16)[y] + 0.12 * torch.randn(1000, 16))
    assert 0 <= points.min() <= points.max() <= 1
    assert KNeighborsClassifier().fit(points[:500], y[:500]).score(points[500:], y[500:]) > 0.97


@pytest.mark.parametrize("shape", [(1, 4), (2, 1), (50, 3)])
def test_the_map_of_equal_vectors_is_finite(shape):
    assert np.isfinite(projection.project(torch.zeros(shape))).all()


def test_embedding(ax):
    plots.plot_embedding(
        torch.rand(6, 3), torch.tensor([0, 1, 1, -1, 1, 0]), ["$\\a$", "_b"], ax=ax
    )
    assert [len(dots.get_offsets()) for dots in ax.collections] == [1, 2, 3]
    assert [text.get_text() for text in ax.get_legend().get_texts()] == ["\\$\\a\\$", "_b"]
    ax.figure.savefig(io.BytesIO())


def test_history(ax):
    plots.plot_history(History(curves={"loss": [(0, 2.0), (5, 1.0)]}), ax=ax)
    assert ax.lines[0].get_xydata().tolist() == [[0, 2], [5, 1]]


def test_confusion_and_scores(ax):
    probabilities, y = torch.eye(2)[[0, 1, 1]], torch.tensor([0, 0, 1])
    plots.plot_confusion(probabilities, y, ax=ax)
    assert ax.images[0].get_array().tolist() == [[1, 1], [0, 1]]
    plots.plot_class_scores(probabilities, y, ax=ax)
    assert [bar.get_width() for bar in ax.patches] == pytest.approx([1, 0.5, 0.5, 1, 2 / 3, 2 / 3])
