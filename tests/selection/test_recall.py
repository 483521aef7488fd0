import pytest
import torch

from pyg_planetoid.selection.recall import recall_at_k


@pytest.mark.parametrize("k", [1, 20, 60, 10_000])
def test_equals_a_plain_count(device, k):
    probabilities = torch.rand(40, 4).softmax(dim=1)
    membership = torch.stack([torch.randint(40, (150,)), torch.randint(50, (150,))])
    facts = torch.stack([torch.randint(60, (120,)), torch.randint(5, (120,))])
    best = {}
    for row, item in membership.t().tolist():
        key = item, int(probabilities[row].argmax())
        best[key] = max(best.get(key, 0), float(probabilities[row].max()))
    top = sorted(best, key=lambda key: (-best[key], key))[:k]
    known = set(map(tuple, facts.t().tolist()))
    found = recall_at_k(probabilities.to(device), membership, facts, k)
    assert found == len(known.intersection(top)) / len(known)


def test_refuses_bad_input():
    pairs = torch.tensor([[2], [0]])
    with pytest.raises(ValueError, match="'membership' holds the node id 2"):
        recall_at_k(torch.eye(2), pairs, pairs, 1)
    with pytest.raises(ValueError, match="'facts' is empty"):
        recall_at_k(torch.eye(3), pairs, pairs[:, :0], 1)
