import pytest
import torch
from sklearn import ensemble
from torch.nn import functional as F

from pyg_planetoid.auto.trees import Trees
from pyg_planetoid.data.labels import Labels


def fitted(monkeypatch, kind, y):
    """Our copy of the trees, scikit-learn's own model, and rows that often lie on a split."""
    models, original = [], kind.fit
    monkeypatch.setattr(kind, "fit", lambda *args: models.append(original(*args)) or models[0])
    x = (torch.randn(300, 4) * 3).round() / 7
    x[:, 0] += y.view(300, -1)[:, 0] / 3
    is_boosted = kind is ensemble.HistGradientBoostingClassifier
    trees = Trees(is_boosted, y.dim() == 2).fit(x, Labels(torch.arange(300), y), 4, 0.2)
    return trees, models[0], torch.cat([x, (x[1:] + x[:-1]) / 2])


@pytest.mark.parametrize("classes", [[0, 1], [1, 3], [0, 2, 3]])
def test_boosted_trees_give_scikit_learns_logits_up_to_a_constant(monkeypatch, classes):
    y = torch.tensor(classes)[torch.randint(len(classes), (300,))]
    trees, model, x = fitted(monkeypatch, ensemble.HistGradientBoostingClassifier, y)
    expected = torch.tensor(model.decision_function(x.numpy())).view(len(x), -1)
    gap = trees(x)[:, classes[-expected.size(1) :]] - expected
    assert expected.std() > 0.3
    assert gap.std(dim=0).max() < 1e-5


def test_extra_trees_give_scikit_learns_probabilities(monkeypatch):
    y = torch.tensor([0, 2, 3])[torch.randint(3, (300,))]
    trees, model, x = fitted(monkeypatch, ensemble.ExtraTreesClassifier, y)
    expected = torch.tensor(model.predict_proba(x.numpy())).float()
    torch.testing.assert_close(trees(x).exp()[:, [0, 2, 3]] - 0.005, expected)


def test_multi_label_trees(monkeypatch):
    y = F.one_hot(torch.randint(4, (2, 300)), 4).amax(dim=0).float()
    trees, model, x = fitted(monkeypatch, ensemble.ExtraTreesRegressor, y)
    expected = torch.tensor(model.predict(x.numpy())).float()
    torch.testing.assert_close(trees(x).sigmoid(), expected, atol=0.006, rtol=0)
