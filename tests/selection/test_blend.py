import pytest
import torch
from torch.nn import functional as F

from pyg_planetoid.data.labels import Labels
from pyg_planetoid.selection.blend import Blend
from pyg_planetoid.selection.estimate import HeldOut, estimate
from pyg_planetoid.selection.folds import Folds, deal_folds
from pyg_planetoid.selection.metrics import log_loss


def evidence(y, strength, classes=3):
    """Exact log-likelihoods of a Gaussian observation of each node's class."""
    return strength * (strength * F.one_hot(y, classes) + torch.randn(len(y), classes))


def validated(y, val):
    train = torch.cat([(y == c).nonzero()[-5:, 0] for c in y.unique()]).sort().values
    return Folds.of(Labels(train, y[train]), Labels(val, y[val]), torch.arange(len(y)), wanted=1)


def equal_numbers(y, count):
    return torch.cat([(y == c).nonzero()[:count, 0] for c in y.unique()]).sort().values


def blended(parts, folds, adapt=False):
    judged = [part[folds.rows, None] for part in parts]
    blend = Blend().fit(judged, [1.0] * len(parts), folds)
    if adapt:
        blend.adapt(judged, folds)
    return blend, blend([part[:, None] for part in parts])[:, 0].softmax(dim=1)


def test_independent_evidence_adds_up_as_by_bayes_whatever_its_scale_and_lean():
    y = torch.randint(3, (9000,))
    first, second = evidence(y, 1.0), evidence(y, 0.6)
    given = [50 * first + torch.tensor([90.0, 0, 0]), second / 9, torch.randn(9000, 3), 0 * first]
    blend, found = blended(given, validated(y, torch.arange(4000)))
    assert (found - (first + second).softmax(dim=1)).abs().mean() < 0.02
    assert blend.shares[2] < 0.05
    assert blend.shares[3] == 0


def test_a_model_that_is_wrong_gets_no_negative_weight():
    y = torch.randint(3, (2000,))
    blend, _ = blended([evidence(y, 1.0), -evidence(y, 1.0)], validated(y, torch.arange(1000)))
    assert blend.shares.tolist() == [1, 0]


def test_with_no_held_out_label_the_usual_weights_stand():
    folds = Folds.of(Labels(torch.arange(3), torch.arange(3)), None, torch.arange(99))
    blend = Blend().fit([torch.randn(len(folds.rows), 1, 3) for _ in range(2)], [3, 1], folds)
    assert blend.shares.tolist() == pytest.approx([0.75, 0.25])


def test_labels_in_equal_numbers_give_the_posterior_of_unequal_classes():
    shares = torch.tensor([0.8, 0.15, 0.05])
    y = shares.multinomial(9000, replacement=True)
    logits, folds = evidence(y, 1.5), validated(y, equal_numbers(y, 150))
    best = log_loss((logits + shares.log()).softmax(dim=1), y)
    assert log_loss(blended([logits], folds)[1], y) > best + 0.15
    assert log_loss(blended([logits], folds, adapt=True)[1], y) < best + 0.02


@pytest.mark.parametrize("balanced", [True, False])
def test_the_interval_holds_the_accuracy_on_unlabelled_nodes(balanced):
    """The commonest class is the hardest, so the plain mean of equal labels is far too high."""
    held, plain = 0, []
    for _ in range(100):
        y = torch.tensor([0.8, 0.1, 0.1]).multinomial(3000, replacement=True)
        found = (evidence(y, 2.0) - torch.tensor([2.5, 0, 0])).softmax(dim=1)
        index = equal_numbers(y, 50) if balanced else torch.arange(150)
        right = (found.argmax(dim=1) == y).float()
        low, high = estimate(HeldOut(Labels(index, y[index]), found[index]), found).interval
        held += low <= right.mean() <= high
        plain.append(right[index].mean() - right.mean())
        assert high - low < 0.35
    assert held >= 90
    assert (torch.stack(plain).mean() > 0.1) == balanced


def test_folds_share_out_each_class_and_keep_an_only_label():
    y = torch.tensor([0] * 8 + [1] * 4 + [5])
    folds = deal_folds(Labels(torch.arange(13), y))
    assert [fold.y.tolist() for fold in folds] == [[0, 0, 1]] * 4
    assert sorted(torch.cat([fold.index for fold in folds]).tolist()) == list(range(12))


def test_no_copy_sees_a_label_that_judges_it():
    y = torch.arange(60) % 3 * 2
    train, val = Labels(torch.arange(40), y[:40]), Labels(torch.arange(35, 60), y[35:])
    folds = Folds.of(train, val, torch.arange(100))
    assert folds.held_out.index.tolist() == list(range(60))
    assert folds.seen_by(0).index.tolist() == list(range(40))
    assert folds.classes[folds.answers().argmax(dim=1)].equal(y)
    for copy in range(folds.copies):
        assert not torch.isin(
            folds.held_out.index[folds.copy == copy], folds.seen_by(copy).index
        ).any()
