"""PlanetoidI with a recurrent network as its encoder, on generated linked sequences.

Every class draws the same tokens equally often, and differs only in their order. A bag of words
can therefore learn nothing, and a GRU can.
"""

import torch
from torch_geometric import seed_everything
from torch_geometric.data import Data
from torch_geometric.utils import stochastic_blockmodel_graph

from pyg_planetoid import PlanetoidI, fit

seed_everything(0)
num_classes, per_class, num_tokens, length = 3, 400, 12, 10
y = torch.arange(num_classes).repeat_interleave(per_class)


def sequences(classes):
    """In class c the next token is the last one plus c + 1, or else, two times in five, any."""
    noise = torch.randint(num_tokens, (len(classes), length))
    steps = torch.where(torch.rand(len(classes), length) < 0.6, classes[:, None] + 1, noise)
    return (noise[:, :1] + steps.cumsum(dim=1)) % num_tokens


class Reader(torch.nn.Module):
    def __init__(self):
        super().__init__()
        self.tokens = torch.nn.Embedding(num_tokens, 16)
        self.gru = torch.nn.GRU(16, 32, batch_first=True)

    def forward(self, x):
        return self.gru(self.tokens(x))[0].mean(dim=1)


rank = torch.arange(len(y)) % per_class
data = Data(
    x=sequences(y),
    edge_index=stochastic_blockmodel_graph([per_class] * 3, 0.001 + 0.012 * torch.eye(3)),
    y=y,
    train_mask=rank < 10,
    val_mask=(rank >= 10) & (rank < 60),
)
model = PlanetoidI(-1, num_classes, encoder=Reader())
fit(model, data, batch_size=128)

predicted = model(sequences(y)).argmax(dim=1)
print(f"On new sequences, with no graph: accuracy {(predicted == y).float().mean():.1%}")
