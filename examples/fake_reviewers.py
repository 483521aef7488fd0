"""Finds fake reviewers in a generated graph of reviewers and the products that they praise.

Fake reviewers are paid to praise bad products, and praise some good ones as cover. Their accounts
look only a little odd, and just 2% of the reviewers and products have been checked.
"""

import torch
from torch_geometric import seed_everything
from torch_geometric.data import Data

from pyg_planetoid import BeliefPropagation, build_model, fit, predict

HONEST, FAKE, GOOD, BAD = range(4)
SIZES = torch.tensor([8000, 2000, 1600, 400])
REVIEWS_EACH = 5

seed_everything(0)
y = torch.repeat_interleave(SIZES)
is_reviewer = y <= FAKE
reviewer = is_reviewer.nonzero().view(-1).repeat(REVIEWS_EACH)
praises_bad = torch.rand(len(reviewer)) < torch.tensor([0.05, 0.7])[y[reviewer]]
good, bad = (torch.multinomial((y == c).float(), len(reviewer), True) for c in (GOOD, BAD))

# Account age, share of five stars and burstiness for reviewers; two sales figures for products.
means = torch.tensor([[0, 0, 0, 0, 0], [-0.8, 0.8, 0.8, 0, 0], [0, 0, 0, 0, 0], [0, 0, 0, -1, 1]])
applies = torch.tensor([True, True, True, False, False]) == is_reviewer[:, None]
x = torch.cat([(means[y] + torch.randn(len(y), 5)) * applies, is_reviewer[:, None]], dim=1)
draw = torch.rand(len(y))
data = Data(
    x=x,
    edge_index=torch.stack([reviewer, torch.where(praises_bad, bad, good)]),
    y=y,
    train_mask=draw < 0.01,
    val_mask=(draw >= 0.01) & (draw < 0.02),
)


def report(name: str, probabilities: torch.Tensor) -> None:
    unchecked = is_reviewer & (draw >= 0.02)
    flagged = (probabilities[:, FAKE] > probabilities[:, HONEST])[unchecked]
    fake = y[unchecked] == FAKE
    caught = (flagged & fake).sum()
    print(f"{name:<24} precision {caught / flagged.sum():.2f}, recall {caught / fake.sum():.2f}")


for name in ("feat", "ica", "belief-prop"):
    model = build_model(name, data)
    fit(model, data)
    report(name, predict(model, data))

# A rough guess at who praises what can take the place of the features.
psi = torch.zeros(4, 4)
psi[:GOOD, GOOD:] = torch.tensor([[0.9, 0.1], [0.4, 0.6]])
prior = torch.tensor([[0.8, 0.2, 0, 0], [0, 0, 0.8, 0.2]])[(~is_reviewer).long()]
model = BeliefPropagation(psi=psi, balance=True)
report("belief-prop, given psi", model(y, data.edge_index, data.train_mask, prior=prior))
print(f"converged: {model.converged}, after {model.iterations} iterations")
