"""Trains PlanetoidI with a loop of your own: cross-entropy plus the context loss."""

import os

import torch
import torch.nn.functional as F
from torch_geometric import seed_everything
from torch_geometric.datasets import Planetoid

from pyg_planetoid import PlanetoidContextLoader, PlanetoidContextSampler, PlanetoidI

seed_everything(0)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
dataset = Planetoid(os.environ.get("PLANETOID_ROOT", "data/planetoid"), "Cora")
data = dataset[0].to(device)

sampler = PlanetoidContextSampler(positive_ratio=0.5, graph_ratio=0.9)
loader = PlanetoidContextLoader(data, batch_size=2048, sampler=sampler, num_batches=20)
model = PlanetoidI(dataset.num_features, dataset.num_classes).to(device)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
x_train, y_train = data.x[data.train_mask], data.y[data.train_mask]


def train():
    model.train()
    total_loss = 0
    for context in loader:
        optimizer.zero_grad()
        loss = F.cross_entropy(model(x_train), y_train) + 30 * model.context_loss(context, data.x)
        loss.backward()
        optimizer.step()
        total_loss += loss.detach()
    return total_loss / len(loader)


@torch.no_grad()
def test():
    model.eval()
    correct = model(data.x).argmax(dim=1) == data.y
    return [correct[mask].float().mean() for mask in (data.val_mask, data.test_mask)]


best_val_acc = test_acc = 0
for epoch in range(1, 6):
    loss = train()
    val_acc, epoch_test_acc = test()
    if val_acc > best_val_acc:
        best_val_acc, test_acc = val_acc, epoch_test_acc
    print(f"Epoch {epoch:02d}, loss {loss:.4f}, validation {val_acc:.1%}")
print(f"At the best epoch: test accuracy {test_acc:.1%}")
