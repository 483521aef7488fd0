import numpy as np
import pytest
import torch
from scipy.stats import binomtest
from sklearn import metrics

from pyg_planetoid.selection.scores import score_predictions


def test_scores_are_those_of_scikit_learn():
    probabilities, y = torch.rand(60, 5), torch.randint(3, (60,))
    probabilities[:, 4] = 0
    scores, predicted = score_predictions(probabilities, y), probabilities.argmax(dim=1)
    by_class = metrics.precision_recall_fscore_support(
        y, predicted, labels=range(5), zero_division=0
    )
    np.testing.assert_allclose(
        [scores.precision, scores.recall, scores.f1, scores.support], by_class
    )
    assert scores.confusion == metrics.confusion_matrix(y, predicted, labels=range(5)).tolist()
    assert scores.accuracy == pytest.approx(metrics.accuracy_score(y, predicted))
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(y, predicted, average="macro"))
    interval = binomtest(int((predicted == y).sum()), 60).proportion_ci(method="wilson")
    assert scores.interval == pytest.approx(tuple(interval))


def test_multi_label():
    probabilities = torch.tensor([[0.9, 0.8, 0.1], [0.1, 0.2, 0.3], [0.6, 0.1, 0.1]])
    y, given = torch.tensor([[1, 0, 0], [0, 1, 1], [1, 0, 0]]), [[1, 1, 0], [0, 0, 1], [1, 0, 0]]
    scores = score_predictions(probabilities, y)
    assert scores.accuracy == pytest.approx(metrics.f1_score(y, given, average="micro"))
    assert scores.macro_f1 == pytest.approx(metrics.f1_score(y, given, average="macro"))


def test_unknown_labels_are_refused():
    with pytest.raises(ValueError, match="known label"):
        score_predictions(torch.rand(2, 2), torch.tensor([0, -1]))
