"""``train`` and ``compare``: pandas, and the GCN of PyG's example."""

import sys

import numpy as np
import pandas as pd
import torch
from torch_geometric.data import Data
from torch_geometric.nn import LabelPropagation

from benchmarks import peers
from benchmarks.overview.scripts.tables import read_edges, write_predictions


def read() -> tuple[Data, list, np.ndarray]:
    table, labels = pd.read_csv("features.csv"), pd.read_csv("labels.csv")
    nodes = table.pop("node")
    edges, names = read_edges("edges.csv", (nodes,))
    y, classes = labels.set_index("node")["label"].reindex(nodes).factorize()
    x, y = torch.tensor(table.to_numpy(np.float32)).contiguous(), torch.tensor(y)
    data = Data(x, torch.from_numpy(edges), y=y, train_mask=y >= 0, val_mask=y >= 0)
    return data, names, classes.to_numpy()


def gcn(data: Data) -> tuple[torch.nn.Module, torch.Tensor]:
    if data.x.count_nonzero() < data.x.numel() / 4:
        return peers.train_two_layers(*peers.sparse_inputs(data), select=False)
    peers.TwoLayers.input_dropout = 0.0  # On dense features it takes most of the time.
    return peers.train_two_layers(peers.with_adjacency(data), data.x, select=False)


def train() -> None:
    data, names, classes = read()
    model, probabilities = gcn(data)
    torch.save(model.state_dict(), "model.pt")
    write_predictions(names, classes, probabilities.numpy())


def compare() -> None:
    from sklearn.linear_model import LogisticRegression

    data, _, _ = read()
    hidden = data.train_mask & (torch.rand(data.num_nodes) < 0.25)
    known = data.train_mask = data.train_mask & ~hidden
    linear = LogisticRegression().fit(data.x[known], data.y[known])
    adj_t = peers.with_adjacency(data).edge_index
    spread = LabelPropagation(30, alpha=0.9)(data.y.clamp(min=0), adj_t, known)
    for found in (torch.tensor(linear.predict_proba(data.x)), spread, gcn(data)[1]):
        print((found.argmax(dim=1) == data.y)[hidden].float().mean())


if __name__ == "__main__":
    {"train": train, "compare": compare}[sys.argv[1]]()
