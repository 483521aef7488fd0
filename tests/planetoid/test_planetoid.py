import inspect

import pytest
import torch
from torch.nn import functional as F
from torch_geometric.explain import Explainer, GNNExplainer
from torch_geometric.nn import GCN

from pyg_planetoid import PlanetoidContextLoader, PlanetoidG, PlanetoidI, PlanetoidT, fit
from tests.graphs import accuracy, planted

MODELS = {
    "PlanetoidT(300, 60, 3)": lambda width=60, **options: PlanetoidT(300, width, 3, **options),
    "PlanetoidI(60, 3)": lambda width=60, **options: PlanetoidI(width, 3, **options),
    "PlanetoidG(300, 3)": lambda width=60, **options: PlanetoidG(300, 3, **options),
}


def test_t_is_the_papers_formula():
    x, model = torch.rand(5, 4), PlanetoidT(5, 4, 3, negative_slope=0).eval()
    (features,), (embedding,) = model.feature_branch, model.embedding_branch
    hidden = [F.normalize(x) @ features.weight, model.table @ embedding.weight]
    weight = torch.cat([model.feature_out.weight, model.embedding_out.weight])
    torch.testing.assert_close(model(x), torch.cat(hidden, dim=1).relu() @ weight)


@pytest.mark.parametrize("name", MODELS)
def test_learns_in_a_plain_loop_from_a_lazy_start(device, name):
    data, model = planted(signal=0.5).to(device), MODELS[name](-1).to(device)
    optimizer = torch.optim.Adam(model.parameters(), lr=0.02)
    for context in PlanetoidContextLoader(data, 500, num_batches=60):
        optimizer.zero_grad()
        out = model(data.x, data.edge_index)
        loss = F.cross_entropy(out[data.train_mask], data.y[data.train_mask])
        (loss + model.context_loss(context, data.x)).backward()
        optimizer.step()
    assert repr(model) == name
    assert accuracy(model.eval()(data.x), data) > 0.55

    lazy = MODELS[name](-1).to(device).eval()
    lazy.load_state_dict(model.state_dict())
    assert torch.equal(lazy(data.x), model(data.x))
    model.reset_parameters()
    assert not torch.allclose(lazy(data.x), model(data.x), atol=0.1)


@pytest.mark.parametrize("name", MODELS)
def test_rows_layouts_and_types_give_the_same_answer(device, name):
    x, model = planted().x.to(device), MODELS[name]().to(device).eval()
    x[[4, -1]] = 0
    expected, n_id = model(x), torch.tensor([299, 4, 7, 7], device=device)
    for form in (x.to_sparse(), x.to_sparse_csr(), x.double(), x.long(), x.long().to_sparse()):
        torch.testing.assert_close(model(form), expected)
    torch.testing.assert_close(model(x[n_id], n_id=n_id), expected[n_id])
    torch.testing.assert_close(model.embed(x[n_id], n_id=n_id), model.embed(x)[n_id])


@pytest.mark.parametrize("name", ["PlanetoidT(300, 60, 3)", "PlanetoidG(300, 3)"])
def test_unseen_nodes_point_to_the_inductive_model(name):
    model = MODELS[name]()
    with pytest.raises(ValueError, match="PlanetoidI"):
        model(torch.ones(301, 60))
    with pytest.raises(ValueError, match="PlanetoidI"):
        model(torch.ones(1, 60), n_id=torch.tensor([300]))
    with pytest.raises(ValueError, match="negative"):
        model.embed(n_id=torch.tensor([-1]))


def test_missing_or_wrong_features_are_named():
    with pytest.raises(ValueError, match="needs the features 'x'"):
        PlanetoidI(4, 2)()
    with pytest.raises(ValueError, match="5 columns"):
        PlanetoidI(4, 2)(torch.ones(3, 5).to_sparse())


def test_sparse_gradients_hold_only_the_batch():
    model = PlanetoidT(1000, 50_000, 3, sparse=True, dropout=0)
    x = torch.sparse_coo_tensor([[0, 1, 1], [5, 9, 49_999]], torch.ones(3), (2, 50_000))
    model(x, n_id=torch.tensor([3, 8])).sum().backward()
    assert model.table.grad.coalesce().indices().tolist() == [[3, 8]]
    assert model.feature_branch[0].weight.grad.coalesce().indices().tolist() == [[5, 9, 49_999]]


@pytest.mark.parametrize("name", MODELS)
def test_compiles_as_one_graph(name):
    x, model = planted().x, MODELS[name]().eval()
    torch.testing.assert_close(
        torch.compile(model, backend="aot_eager", fullgraph=True)(x), model(x)
    )


def test_a_fitted_inductive_model_exports_to_torch_operators_alone():
    data, model = planted(), PlanetoidI(61, 3)
    data.x = torch.cat([data.x, 50 + torch.randn(300, 1)], dim=1)
    fit(model, data, steps=10)
    program = torch.export.export(model, (data.x,), dynamic_shapes=({0: torch.export.Dim("rows")},))
    assert "pyg_planetoid" not in " ".join(str(node.target) for node in program.graph.nodes)
    torch.testing.assert_close(program.module()(data.x[:7]), model(data.x[:7]))


@pytest.mark.parametrize("width", [-1, 4])
def test_a_lazy_model_loads_a_state(width):
    source, model, x = PlanetoidI(width, 3).eval(), PlanetoidI(-1, 3).eval(), torch.rand(2, 4)
    model.load_state_dict(source.state_dict())
    assert model.in_channels == width
    assert width == -1 or torch.equal(model(x), source(x))


def test_context_beyond_prepared_features_reaches_no_kernel():
    model = PlanetoidI(4, 3)
    context = {"pair_index": torch.tensor([[0], [4]]), "sign": torch.ones(1)}
    with pytest.raises(ValueError, match="node id 4"):
        model.context_loss(context, model.prepare(torch.eye(4).to_sparse()))


def test_an_encoder_gets_dense_rows_of_its_own_type():
    model, x = PlanetoidI(-1, 3, encoder=torch.nn.Linear(4, 8)).eval(), torch.rand(2, 4)
    assert torch.equal(model(x.double()), model(x))
    with pytest.raises(TypeError, match="must be dense"):
        model(x.to_sparse_csr())


@pytest.mark.parametrize("name", MODELS)
def test_takes_what_pygs_models_take(name):
    data, model = planted(), MODELS[name](hidden_channels=8, num_layers=3, dropout=0.1).eval()
    names = list(inspect.signature(GCN.forward).parameters)[1:]
    assert list(inspect.signature(model.forward).parameters) == [*names, "n_id"]
    assert torch.equal(model(data.x, data.edge_index, torch.ones(data.num_edges)), model(data.x))
    torch.testing.assert_close(model(model.prepare(data.x)), model(data.x))
    assert max(model.feature_layers, model.embedding_layers) == 2
    assert not model.supports_edge_weight


@pytest.mark.parametrize("name", MODELS)
def test_an_explainer_finds_the_nodes_own_words_and_no_edge(name):
    data, model = planted(), MODELS[name]()
    config = {"mode": "multiclass_classification", "task_level": "node", "return_type": "raw"}
    explainer = Explainer(model, GNNExplainer(epochs=3), "model", config, "attributes", "object")
    keys = list(model.state_dict())
    found = explainer(data.x, data.edge_index, index=7)
    expected = data.x.bool() & (torch.arange(300) == 7)[:, None] & ("PlanetoidG" not in name)
    assert torch.equal(found.node_mask > 0, expected)
    assert not found.edge_mask.any()
    assert list(model.state_dict()) == keys


def test_a_model_in_training_mode_compiles_with_its_dropout():
    model, x = torch.compile(PlanetoidI(8, 3), fullgraph=True, backend="eager"), torch.rand(5, 8)
    assert not model(x).equal(model(x))
