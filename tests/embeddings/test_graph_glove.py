import pytest
import torch
from torch_geometric.data import Data

from pyg_planetoid import GraphGloVe, fit


@pytest.mark.parametrize("cap", [2, 3])
def test_products_are_inverse_distances_in_the_edges_direction(device, cap):
    nodes = torch.arange(100, device=device)
    ring = Data(edge_index=torch.stack([nodes, nodes.roll(-1)]), num_nodes=100)
    options = {"max_score": 1.5, "num_negatives": 0.1, "num_rounds": 100}
    model = GraphGloVe(100, max_distance=cap, **options)
    fit(model, ring)
    products = model.source @ model.target.T
    for distance in range(1, cap + 1):
        assert (products.diagonal(distance) - 1 / distance).abs().mean() < 0.05
    assert products.diagonal(-cap).mean().abs() < 0.25
    assert products.diagonal(50).mean().abs() < 0.1


@pytest.mark.parametrize(
    "options", [{"weighting": "log"}, {"max_distance": 0}, {"max_pairs": 0}, {"max_score": 0}]
)
def test_refuses_bad_options(options):
    with pytest.raises(ValueError, match=f"'{next(iter(options))}'"):
        GraphGloVe(10, **options)
