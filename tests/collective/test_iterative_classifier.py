import numpy as np
import pytest
import torch
from sklearn.base import BaseEstimator, ClassifierMixin
from sklearn.ensemble import ExtraTreesClassifier
from sklearn.linear_model import LinearRegression, RidgeClassifier

from pyg_planetoid import IterativeClassifier, build_model, fit, predict
from pyg_planetoid.data.edges import check_edges
from pyg_planetoid.propagation.neighbor_summary import AGGREGATIONS, Neighborhoods
from tests.graphs import accuracy, planted


def run(model, data):
    return model(data.y, data.edge_index, data.train_mask, x=data.x)


def test_summaries_keep_in_and_out_neighbours_apart(device):
    edge_index = torch.tensor([[1, 2, 3, 0, 0], [0, 0, 0, 4, 0]], device=device)
    weight = torch.tensor([1.0, 2, 1, 5, 9], device=device)
    hard = torch.eye(3, device=device)[[2, 0, 0, 1, 1]]
    graphs = Neighborhoods(check_edges(edge_index, edge_weight=weight), None)
    found = graphs.summarize(edge_index[1, :1], list(AGGREGATIONS), hard, 0.7 * hard + 0.1)
    entering = [[3, 1, 0], [1, 0, 0], [0.75, 0.25, 0], [0.625, 0.275, 0.1], [1, 1, 0]]
    leaving = [[0, 5, 0], [0, 1, 0], [0, 1, 0], [0.1, 0.8, 0.1], [0, 1, 0]]
    assert torch.allclose(torch.cat(found).cpu(), torch.tensor(entering + leaving))
    assert not Neighborhoods(check_edges(planted().edge_index), None).directed


@pytest.mark.parametrize("aggr", [*AGGREGATIONS, ("count", "exists")])
def test_each_summary_improves_on_features_alone(device, aggr):
    data = planted(600, signal=0.5, degree=4, homophily=0.95).to(device)
    fit(feat := build_model("feat", data), data)
    found = run(IterativeClassifier(aggr=aggr), data)
    assert accuracy(found, data) > accuracy(predict(feat, data), data) + 0.05


def test_direction_can_be_all_that_tells_classes_apart(device):
    data = planted(400, 2, signal=0.0)
    source = 2 * torch.arange(200).repeat(4)
    data.edge_index = torch.stack([source, 2 * torch.randint(200, (800,)) + 1])
    fit(model := build_model("ica", data), data.to(device))
    assert model.is_directed and accuracy(predict(model, data), data) > 0.95


def test_works_without_features_and_with_several_labels(device):
    data = planted(signal=0.6).to(device)
    assert accuracy(IterativeClassifier()(data.y, data.edge_index, data.train_mask), data) > 0.9
    data.y = torch.stack([data.y > 0, data.y < 2], dim=1).long()
    assert ((run(IterativeClassifier(), data) > 0.5) == data.y).float().mean() > 0.85


@pytest.mark.parametrize(
    ("classifier", "sparse"), [(ExtraTreesClassifier(20), False), (RidgeClassifier(), True)]
)
def test_takes_any_scikit_learn_classifier(device, classifier, sparse):
    data = planted(signal=0.5).to(device)
    data.y, data.x = 2 * data.y, data.x.to_sparse_csr() if sparse else data.x
    del data.val_mask
    model = build_model("ica", data, classifier=classifier, num_rounds=1)
    found = run(model, data)
    fit(model, data)
    assert torch.equal(predict(model, data), found) and accuracy(found, data) > 0.8
    assert not hasattr(classifier, "classes_")


class Rule(ClassifierMixin, BaseEstimator):
    """Takes the class of its one feature, or of the summary in the given column."""

    def __init__(self, column=2):
        self.column = column

    def fit(self, x, y):
        self.classes_ = np.arange(2)
        return self

    def predict(self, x):
        if x.shape[1] == 1:
            return x[:, 0]
        # The feature 1 marks a contrary node, if the column is that of the neighbours' class 0.
        return np.where(x[:, 0] == 1, x[:, self.column], x[:, 2])


@pytest.mark.parametrize(("column", "settles"), [(2, True), (1, False)])
def test_two_nodes_that_would_swap_for_ever(column, settles):
    y, x = torch.tensor([-1, -1, 0, 1]), torch.tensor([[0.0], [1], [0], [1]])
    model = IterativeClassifier(classifier=Rule(column), num_rounds=1, max_iterations=30)
    found = model(y, torch.tensor([[0, 1], [1, 0]]), x=x)
    assert model.converged is settles
    assert (
        (model.iterations < 30 and found[0].equal(found[1])) if settles else model.iterations == 30
    )


def test_refuses_bad_input():
    with pytest.raises(ValueError, match="'aggr'"):
        IterativeClassifier(aggr="median")
    with pytest.raises(TypeError, match="'classifier'"):
        IterativeClassifier(classifier=LinearRegression())
    with pytest.raises(ValueError, match="call fit"):
        predict(IterativeClassifier(), planted())


def test_reaches_the_published_accuracy_on_cora(real_data):
    data = real_data("Cora")
    fit(model := build_model("ica", data), data)
    assert accuracy(predict(model, data), data) > 0.731


@pytest.mark.parametrize("validates", [True, False])
def test_short_text_does_not_give_one_class_all_nodes(validates):
    data = planted(2000, 4, degree=14, homophily=0.85)
    own = torch.rand(2000) < 0.3
    word = torch.where(own, 100 * data.y + torch.randint(100, (2000,)), torch.randint(400, (2000,)))
    data.x = torch.eye(400)[word]
    data.train_mask[40:60] = data.y[40:60] == 0
    data.val_mask = data.val_mask & ~data.train_mask if validates else None
    fit(model := build_model("ica", data), data)
    assert accuracy(predict(model, data), data) > 0.9
