import pytest
import torch
from torch.nn import functional as F

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.selection.trials import tempered_log_loss, trials_of


def test_the_tempered_loss_is_that_of_the_true_probabilities_however_sure_they_are():
    logits = torch.randn(4000, 3)
    y = logits.softmax(dim=1).multinomial(1).view(-1)
    expected = float(F.cross_entropy(logits, y))
    for factor in (0.1, 1, 2):
        found = tempered_log_loss((factor * logits).softmax(dim=1), y)
        assert found == pytest.approx(expected, abs=0.01)


@pytest.mark.parametrize("multi_label", [False, True])
def test_it_prefers_a_ranking_of_the_rare_class_that_accuracy_cannot_see(multi_label):
    y = (torch.rand(2000) < 0.03).long()
    losses = []
    for signal in (0, 1):
        rare = (signal * y + torch.randn(2000) - 3.5).sigmoid().clamp(max=0.4)
        found = torch.stack([1 - rare, rare], dim=1)
        losses.append(tempered_log_loss(found, F.one_hot(y).float() if multi_label else y))
    assert losses[1] < 0.95 * losses[0]


def test_no_trial_is_judged_by_a_label_that_it_learns_from():
    labels = Labels(torch.arange(40), torch.arange(40) % 4)
    trials = trials_of(labels, None)
    for known, held_out in trials:
        assert torch.equal(torch.cat([known.index, held_out.index]).sort().values, labels.index)
    assert sum(len(held_out) for _, held_out in trials) == 40
    assert trials_of(labels[torch.arange(4)], None) == []
