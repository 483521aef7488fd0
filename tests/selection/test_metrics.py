import pytest
import torch
from sklearn.metrics import f1_score

from pyg_planetoid.selection.metrics import calibration_error, score


def test_multi_label_score_is_micro_f1_at_the_true_count():
    scores, y = torch.rand(50, 6), (torch.rand(50, 6) < 0.3).long()
    given = scores.argsort(dim=1, descending=True).argsort(dim=1) < y.sum(dim=1, keepdim=True)
    assert float(score(scores, y)) == pytest.approx(f1_score(y, given.long(), average="micro"))


def test_calibration_error_by_hand():
    probabilities = torch.tensor([[0.9, 0.1], [0.9, 0.1], [0.3, 0.7], [0.3, 0.7]])
    error = calibration_error(probabilities, torch.tensor([0, 1, 1, 1]))
    assert float(error) == pytest.approx((0.4 + 0.3) / 2)
