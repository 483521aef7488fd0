"""Embeds a citation graph, then plots the vectors, queries them and learns from them.

python examples/citation_embeddings.py [ARCHIVE.npz] [--method deepwalk]

The graph is PubMed's, or that of an archive with ``edge_index`` (citing paper, cited paper), the
subject areas ``y``, ``train_mask`` and ``test_mask``.
"""

import argparse
import os

import matplotlib.pyplot as plt
import numpy as np
import torch
import torch.nn.functional as F
from sklearn.manifold import TSNE
from torch_geometric import seed_everything
from torch_geometric.data import Data
from torch_geometric.datasets import Planetoid
from torch_geometric.nn import MLP

from pyg_planetoid import DeepWalk, GraphGloVe, fit, nearest_neighbors

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("archive", nargs="?")
parser.add_argument("--method", choices=["glove", "deepwalk"], default="glove")
parser.add_argument("--plot", default="citation_embeddings.png")
args = parser.parse_args()

seed_everything(0)
device = torch.device("cuda" if torch.cuda.is_available() else "cpu")
if args.archive is None:
    data = Planetoid(os.environ.get("PLANETOID_ROOT", "data/planetoid"), "PubMed", "full")[0]
else:
    with np.load(args.archive) as archive:
        keys = "edge_index", "y", "train_mask", "test_mask"
        data = Data(**{key: torch.from_numpy(archive[key]) for key in keys})
data = data.to(device)
data.num_nodes = len(data.y)

# Neither method reads a label.
model = (GraphGloVe if args.method == "glove" else DeepWalk)(data.num_nodes)
history = fit(model, data)
z = model.embed()
print(f"{model} in {history.seconds:.1f} s")

# The papers most like the five most cited.
famous = data.edge_index[1].bincount().topk(5).indices
for paper, similar in zip(famous, nearest_neighbors(z, famous, k=5)[1], strict=True):
    print(f"paper {paper}, area {data.y[paper]}: {similar.tolist()} in {data.y[similar].tolist()}")

# The vectors as the features of a classifier.
mlp = MLP([z.size(1), 256, int(data.y.max()) + 1], dropout=0.3).to(device)
optimizer = torch.optim.AdamW(mlp.parameters(), lr=0.01)
schedule = torch.optim.lr_scheduler.LinearLR(optimizer, 1.0, 0.0, total_iters=1000)
train = data.train_mask.nonzero().view(-1)
for _ in range(schedule.total_iters):
    batch = train[torch.randint(len(train), (1024,), device=device)]
    optimizer.zero_grad()
    F.cross_entropy(mlp(z[batch]), data.y[batch]).backward()
    optimizer.step()
    schedule.step()
correct = mlp.eval()(z[data.test_mask]).argmax(dim=1) == data.y[data.test_mask]
print(f"test accuracy of an MLP on the vectors: {correct.float().mean():.1%}")

# A sample of papers from the ten largest areas.
areas = data.y.bincount().argsort(descending=True)[:10]
papers = torch.isin(data.y, areas).nonzero().view(-1)
papers = papers[torch.randperm(len(papers), device=device)[:3000]]
points = TSNE(metric="cosine", random_state=0).fit_transform(z[papers].cpu().numpy())
figure, axes = plt.subplots(figsize=(9, 8), layout="constrained")
for area in areas.tolist():
    axes.scatter(*points[(data.y[papers] == area).cpu().numpy()].T, s=6, label=f"area {area}")
axes.set_axis_off()
figure.legend(loc="outside right center", markerscale=3, frameon=False)
figure.savefig(args.plot, dpi=150)
print(f"wrote {args.plot}")
