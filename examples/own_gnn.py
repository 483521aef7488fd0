"""Trains a GCN of your own twice: with the cross-entropy, and with PlanetoidLoss in its place."""

import argparse
import os

import torch
import torch.nn.functional as F
from torch_geometric import seed_everything
from torch_geometric.datasets import Planetoid
from torch_geometric.nn import GCNConv

from pyg_planetoid import PlanetoidLoss

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--dataset", choices=["Cora", "CiteSeer", "PubMed"], default="Cora")
parser.add_argument("--epochs", type=int, default=200)
args = parser.parse_args()

device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
dataset = Planetoid(os.environ.get("PLANETOID_ROOT", "data/planetoid"), args.dataset)
data = dataset[0].to(device)


class GCN(torch.nn.Module):
    def __init__(self, in_channels, hidden_channels, out_channels):
        super().__init__()
        self.conv1 = GCNConv(in_channels, hidden_channels, cached=True)
        self.conv2 = GCNConv(hidden_channels, out_channels, cached=True)

    def forward(self, x, edge_index):
        x = F.dropout(self.conv1(x, edge_index).relu(), training=self.training)
        return self.conv2(x, edge_index)


def train(criterion):
    """Returns the test accuracy at the best validation accuracy."""
    seed_everything(0)
    model = GCN(dataset.num_features, 16, dataset.num_classes).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)
    best_val_acc = test_acc = 0
    for epoch in range(1, args.epochs + 1):
        optimizer.zero_grad()
        criterion(model.train()(data.x, data.edge_index)).backward()
        optimizer.step()
        if epoch % 10 == 0:
            with torch.no_grad():
                correct = (model.eval()(data.x, data.edge_index).argmax(dim=1) == data.y).float()
            if (val_acc := correct[data.val_mask].mean()) > best_val_acc:
                best_val_acc, test_acc = val_acc, correct[data.test_mask].mean()
    return test_acc


plain = train(lambda out: F.cross_entropy(out[data.train_mask], data.y[data.train_mask]))
print(f"Cross-entropy: test accuracy {plain:.1%}")
taught = train(PlanetoidLoss(data, num_steps=args.epochs, seed=0))
print(f"PlanetoidLoss: test accuracy {taught:.1%}")
