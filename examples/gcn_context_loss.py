"""Adds Planetoid's context loss to a GCN. With --weight 0 it is the plain GCN."""

import argparse
import os

import torch
import torch.nn.functional as F
import torch_geometric.transforms as T
from torch_geometric import seed_everything
from torch_geometric.datasets import Planetoid
from torch_geometric.nn import GCNConv

from pyg_planetoid import PlanetoidContextSampler, context_loss

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--weight", type=float, default=1.0)
parser.add_argument("--epochs", type=int, default=100)
args = parser.parse_args()

seed_everything(0)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
root = os.environ.get("PLANETOID_ROOT", "data/planetoid")
dataset = Planetoid(root, "Cora", transform=T.NormalizeFeatures())
data = dataset[0].to(device)
sampler = PlanetoidContextSampler(4096, positive_ratio=0.5, graph_ratio=0.9)


class GCN(torch.nn.Module):
    def __init__(self, in_channels, hidden_channels, out_channels):
        super().__init__()
        self.conv1 = GCNConv(in_channels, hidden_channels, cached=True)
        self.conv2 = GCNConv(hidden_channels, out_channels, cached=True)

    def forward(self, x, edge_index):
        z = self.conv1(x, edge_index)
        return self.conv2(F.dropout(z.relu(), training=self.training), edge_index), z


model = GCN(dataset.num_features, 32, dataset.num_classes).to(device)
optimizer = torch.optim.Adam(model.parameters(), lr=0.01, weight_decay=5e-4)


def train():
    model.train()
    optimizer.zero_grad()
    out, z = model(data.x, data.edge_index)
    loss = F.cross_entropy(out[data.train_mask], data.y[data.train_mask])
    loss = loss + args.weight * context_loss(z, sampler(data).context)  # fresh pairs on each call
    loss.backward()
    optimizer.step()
    return loss.detach()


@torch.no_grad()
def test():
    model.eval()
    correct = model(data.x, data.edge_index)[0].argmax(dim=1) == data.y
    return [correct[mask].float().mean() for mask in (data.val_mask, data.test_mask)]


best_val_acc = test_acc = 0
for epoch in range(1, args.epochs + 1):
    loss = train()
    val_acc, epoch_test_acc = test()
    if val_acc > best_val_acc:
        best_val_acc, test_acc = val_acc, epoch_test_acc
    if epoch % 10 == 0:
        print(f"Epoch {epoch:03d}, loss {loss:.4f}, validation {val_acc:.1%}")
print(f"At the best epoch: test accuracy {test_acc:.1%}")
