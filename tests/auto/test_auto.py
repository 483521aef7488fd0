import pytest
import torch
from sklearn.metrics import roc_auc_score
from torch_geometric.data import Data, HeteroData
from torch_geometric.utils import grid, remove_self_loops

from benchmarks.generated import blocks, merged
from pyg_planetoid import AutoClassifier, build_model, fit, load, predict, save
from pyg_planetoid.auto import candidates
from pyg_planetoid.selection.estimate import estimate
from tests.graphs import accuracy, planted


def trained(data, name="auto", **options):
    model = build_model(name, data)
    history = fit(model, data, seed=0, **options)
    return predict(model, data), history, model


def labelled(data, count):
    rank = torch.randperm(len(data.y))
    data.train_mask, data.test_mask = rank < count, rank >= count + 500
    data.val_mask = ~data.train_mask & ~data.test_mask
    return data


def auc(out, data):
    return roc_auc_score(data.y[data.test_mask].cpu(), out[data.test_mask, 1].cpu())


def test_cora(real_data, device):
    data = real_data("Cora").to(device)
    out, history, _ = trained(data)
    assert accuracy(out, data) > 0.82
    assert max(history.chosen["weights"], key=history.chosen["weights"].get) == "planetoid"


def test_a_rare_class_that_only_the_senders_of_heavy_edges_tell(device):
    edge_index, weight, x = (
        torch.randint(2000, (2, 8000)),
        torch.rand(8000) ** 6,
        torch.randn(2000, 3),
    )
    total = torch.zeros(2000).index_add(0, edge_index[1], weight)
    mean = torch.zeros(2000).index_add(0, edge_index[1], weight * x[edge_index[0], 0]) / (
        total + 1e-12
    )
    data = labelled(Data(x, edge_index, y=(mean > 1).long(), edge_weight=weight), 400).to(device)
    assert auc(trained(data, steps=20)[0], data) > 0.98


def test_the_deep_candidate_solves_minesweeper_and_is_saved(monkeypatch, tmp_path):
    monkeypatch.setattr(candidates, "_GNN_LABELS", 0)
    edge_index, mines = remove_self_loops(grid(50, 50)[0])[0], (torch.rand(2500) < 0.2).long()
    counts = torch.zeros_like(mines).index_add(0, edge_index[0], mines[edge_index[1]])
    data = labelled(Data(torch.eye(9)[counts], edge_index, y=mines), 1400)
    out, history, model = trained(data, steps=10, candidates=["gnn", "linear"])
    assert auc(out, data) > 0.97
    assert history.chosen["weights"]["gnn"] > 0.6
    save(model, tmp_path / "model")
    data.train_mask[:100] = False
    assert predict(load(tmp_path / "model"), data).equal(predict(model, data))


def test_one_relation_joins_like_nodes_and_another_unlike_ones():
    like, unlike = (blocks(0, shares=(1, 1), homophily=h, num_nodes=1200) for h in (0.85, 0.15))
    data, flat = HeteroData(), labelled(Data(y=like.y, num_nodes=1200), 300)
    data["user"].update(flat.to_dict())
    data["user", "likes", "user"].edge_index = like.edge_index
    data["user", "pays", "user"].edge_index = unlike.edge_index
    flat.edge_index = torch.cat([like.edge_index, unlike.edge_index], dim=1)
    apart, together = (accuracy(trained(graph, steps=20)[0], flat) for graph in (data, flat))
    assert apart > max(together + 0.15, 0.9)


@pytest.mark.parametrize("label", [0, 1])
def test_labels_of_one_class_rank_the_other_nodes(label):
    data = planted(600, signal=0.5)
    truth, given = data.y == 0, data.train_mask & (data.y == 0)
    data = Data(data.x, data.edge_index, y=torch.where(given, label, -1), train_mask=given)
    out, history, _ = trained(data, steps=30, candidates=["linear"])
    assert out.shape == (600, 2)
    assert history.held_out is None
    assert roc_auc_score(truth[~given], out[~given, label]) > 0.95


def test_the_estimate_is_of_the_unlabelled_nodes():
    data = merged(blocks(0, 0.3, shares=(8, 1.5, 0.5), homophily=0.34, per_class=25))
    out, history, _ = trained(data, candidates=["linear"])
    found = estimate(history.held_out, out[data.test_mask])
    assert found.interval[0] < accuracy(out, data) < found.interval[1]
    shares = data.y[data.test_mask].bincount() / data.test_mask.sum()
    torch.testing.assert_close(found.shares, shares, atol=0.12, rtol=0)


def test_held_out_predictions_of_random_labels_are_at_chance():
    """Any path from a label to its own prediction would show here."""
    data = planted(600)
    data.y, data.train_mask = torch.randint(2, (600,)), torch.arange(600) < 400
    del data.val_mask
    held_out = trained(data)[1].held_out
    assert len(held_out.labels) == 400
    assert abs(roc_auc_score(held_out.labels.y, held_out.probabilities[:, 1]) - 0.5) < 0.1


def test_wrong_calls_are_named():
    data = planted(60)
    with pytest.raises(ValueError, match="has not been trained"):
        predict(AutoClassifier(60, 3), data)
    with pytest.raises(ValueError, match="'candidates'"):
        trained(data, candidates=["forest"])
    with pytest.raises(ValueError, match="no published recipe"):
        trained(data, recipe="paper")
