"""Trains PlanetoidI with PyTorch Lightning. Each process samples a context of its own.

pip install lightning
python examples/lightning_trainer.py [--devices 2]
"""

import argparse
import os

import lightning
import torch
import torch.nn.functional as F
from torch_geometric.datasets import Planetoid

from pyg_planetoid import PlanetoidContextLoader, PlanetoidContextSampler, PlanetoidI


class Classifier(lightning.LightningModule):
    def __init__(self, data, num_classes):
        super().__init__()
        self.data, self.model = data, PlanetoidI(data.num_features, num_classes)

    def train_dataloader(self):
        sampler = PlanetoidContextSampler(positive_ratio=0.5, graph_ratio=0.9)
        return PlanetoidContextLoader(self.data, 2048, sampler=sampler, num_batches=20, seed=0)

    def training_step(self, context):
        # The graph and the features stay on the host. The model fetches the rows of a context.
        x, y, labelled = self.data.x, self.data.y, self.data.train_mask
        loss = F.cross_entropy(self.model(x[labelled].to(self.device)), y[labelled].to(self.device))
        return loss + 30 * self.model.context_loss(context, x)

    def configure_optimizers(self):
        return torch.optim.Adam(self.parameters(), lr=0.01, weight_decay=5e-4)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--devices", type=int, default=1)
    dataset = Planetoid(os.environ.get("PLANETOID_ROOT", "data/planetoid"), "Cora")
    data = dataset[0]
    torch.manual_seed(0)
    classifier = Classifier(data, dataset.num_classes)
    trainer = lightning.Trainer(
        devices=parser.parse_args().devices,
        max_epochs=4,
        use_distributed_sampler=False,  # the loader's batches already depend on the rank
        logger=False,
        enable_checkpointing=False,
    )
    trainer.fit(classifier)
    if trainer.is_global_zero:
        correct = classifier.model.cpu().eval()(data.x).argmax(dim=1) == data.y
        print(f"Test accuracy: {correct[data.test_mask].float().mean():.1%}")
