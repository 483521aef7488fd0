import numpy as np
import pytest
import torch
from scipy.stats import binomtest, norm
from sklearn import metrics
from sklearn.dummy import DummyClassifier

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


@pytest.mark.parametrize("rare", [0, 1])
def test_two_classes_are_ranked_as_by_scikit_learn(rare):
    is_rare = torch.rand(200) < 0.15
    p = (0.3 * is_rare + 0.7 * torch.rand(200)).round(decimals=1)  # with ties
    probabilities = torch.stack([1 - p, p] if rare else [p, 1 - p], dim=1)
    y = torch.where(is_rare, rare, 1 - rare)
    scores = score_predictions(probabilities, y)
    assert scores.summary() == pytest.approx(
        {
            "auc": metrics.roc_auc_score(is_rare, p),
            "average_precision": metrics.average_precision_score(is_rare, p),
            "rare_recall": metrics.recall_score(y, probabilities.argmax(dim=1), pos_label=rare),
            "accuracy": metrics.accuracy_score(y, probabilities.argmax(dim=1)),
            "majority": DummyClassifier().fit(y, y).score(y, y),
            "macro_f1": metrics.f1_score(y, probabilities.argmax(dim=1), average="macro"),
        }
    )
    precision, recall, thresholds = metrics.precision_recall_curve(is_rare, p)
    curve = [scores.ranking.precision, scores.ranking.recall, scores.ranking.thresholds]
    np.testing.assert_allclose(np.flip(curve, 1), [precision[:-1], recall[:-1], thresholds])


def test_the_interval_of_auc_holds_the_truth():
    y, truth, held = (torch.arange(100) < 12).long(), norm.cdf(1.5 / 2**0.5), 0
    for _ in range(200):
        p = (torch.randn(100) + 1.5 * y).sigmoid()
        low, high = score_predictions(torch.stack([1 - p, p], dim=1), y).ranking.auc_interval
        held += low < truth < high
    assert 180 <= held < 200


def test_one_class_among_the_labels_has_no_ranking():
    assert score_predictions(torch.rand(4, 2), torch.zeros(4)).ranking is None


def test_weights_are_scikit_learns_sample_weights():
    probabilities, y = torch.rand(80, 2).softmax(dim=1), torch.arange(80) % 2
    weights, said = torch.where(y == 0, 0.2, 1.8), probabilities.argmax(dim=1)
    scores, options = (
        score_predictions(probabilities, y, weights=weights),
        {"sample_weight": weights},
    )
    assert scores.summary() == pytest.approx(
        {
            "auc": metrics.roc_auc_score(y, probabilities[:, 1]),
            "average_precision": metrics.average_precision_score(
                y == 0, probabilities[:, 0], **options
            ),
            "rare_recall": metrics.recall_score(y, said, pos_label=0),
            "accuracy": metrics.accuracy_score(y, said, **options),
            "majority": 0.9,
            "macro_f1": metrics.f1_score(y, said, average="macro", **options),
        }
    )
    assert scores.support == [40, 40]
