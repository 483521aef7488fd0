"""Trains GraphSAGE in mini-batches twice: with the cross-entropy, and with PlanetoidLoss.

NeighborLoader needs pyg-lib or torch-sparse. ``fit(model, data, batch_size=256)`` needs neither.
"""

import os

import torch
import torch.nn.functional as F
from torch_geometric import seed_everything
from torch_geometric.datasets import Planetoid
from torch_geometric.loader import NeighborLoader
from torch_geometric.nn import GraphSAGE

from pyg_planetoid import PlanetoidLoss, predict

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
dataset = Planetoid(os.environ.get("PLANETOID_ROOT", "data/planetoid"), "Cora")
data, epochs = dataset[0], 10


def train(loader, loss_of):
    seed_everything(0)
    model = GraphSAGE(dataset.num_features, 32, 2, dataset.num_classes, dropout=0.5).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    for _ in range(epochs):
        for batch in loader:
            batch = batch.to(device)
            optimizer.zero_grad()
            loss_of(model(batch.x, batch.edge_index)[: batch.batch_size], batch).backward()
            optimizer.step()
    correct = predict(model, data).argmax(dim=1) == data.y
    return correct[data.test_mask].float().mean()


loader = NeighborLoader(data, [10, 5], input_nodes=data.train_mask, batch_size=32, shuffle=True)
plain = train(loader, lambda out, batch: F.cross_entropy(out, batch.y[: len(out)]))
print(f"Cross-entropy: test accuracy {plain:.1%}")

# Every node has something to learn now, so all are seeds.
loader = NeighborLoader(data, [10, 5], batch_size=256, shuffle=True)
criterion = PlanetoidLoss(data, num_steps=epochs * len(loader), seed=0)
taught = train(loader, lambda out, batch: criterion(out, n_id=batch.n_id[: len(out)]))
print(f"PlanetoidLoss: test accuracy {taught:.1%}")
