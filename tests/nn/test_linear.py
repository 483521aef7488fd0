import pytest
import torch
from sklearn.linear_model import LogisticRegression

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.nn.linear import fit_linear
from tests.graphs import planted

INDEX = torch.arange(5, 300, 4)


def reference(x, y):
    model = LogisticRegression(C=2.0, tol=1e-8, max_iter=1000).fit(x[INDEX].double(), y[INDEX])
    return torch.from_numpy(model.predict_proba(x.double())).float()


@pytest.mark.parametrize("sparse", [False, True])
def test_equals_scikit_learn_with_gaps_between_classes(device, sparse):
    data = planted()
    data.x[:, 7] = 0
    x = data.x.to(device)
    labels = Labels(INDEX.to(device), 2 * data.y[INDEX].to(device))
    weight, bias = fit_linear(x.to_sparse_csr() if sparse else x, labels, 6, l2=0.5)
    found = (x @ weight + bias).softmax(dim=1).cpu()
    assert torch.allclose(found[:, ::2], reference(data.x, data.y), atol=5e-3)
    assert not found[:, 1::2].any()


def test_multi_label_is_one_regression_a_class(device):
    data = planted()
    y = torch.stack([data.y > 0, data.y < 2, data.y < 0], dim=1).float()
    x = data.x.to(device)
    weight, bias = fit_linear(x, Labels(INDEX.to(device), y[INDEX].to(device)), 3, l2=0.5)
    found = (x @ weight + bias).sigmoid().cpu()
    for c in range(2):
        assert torch.allclose(found[:, c], reference(data.x, y[:, c])[:, 1], atol=5e-3)
    assert not found[:, 2].any()
