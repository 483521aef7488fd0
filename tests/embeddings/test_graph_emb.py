from inspect import signature

import pytest
import torch
import torch.nn.functional as F

from pyg_planetoid import DeepWalk, GloVeEmb, GraphEmb, GraphGloVe, build_model, fit, predict
from pyg_planetoid.selection.metrics import score
from tests.graphs import accuracy, planted

both = pytest.mark.parametrize("name", ["graph-emb", "graph-glove"])


def fitted(name, data, recipe="default", **options):
    model = build_model(name, data, recipe=recipe, **options)
    fit(model, data, recipe=recipe, seed=0)
    return model


@both
@pytest.mark.parametrize("recipe", ["default", "paper"])
def test_labels_a_graph_with_no_features_or_validation(device, name, recipe):
    data = planted().to(device)
    del data.x, data.val_mask
    probabilities = predict(fitted(name, data, recipe, embedding_dim=16), data)
    assert accuracy(probabilities, data) > 0.9
    torch.testing.assert_close(probabilities.sum(dim=1).cpu(), torch.ones(300))


@both
def test_multi_label(device, name):
    data = planted().to(device)
    data.y = torch.cat([F.one_hot(data.y), (data.y > 0)[:, None]], dim=1).float()
    probabilities = predict(fitted(name, data, embedding_dim=16), data)[data.test_mask]
    assert score(probabilities, data.y[data.test_mask]) > 0.9
    assert ((probabilities > 0.5) == data.y[data.test_mask]).float().mean() > 0.9


@both
def test_subgraphs_and_bad_input(name):
    data = planted(90)
    model = fitted(name, data, embedding_dim=8)
    part = data.subgraph(n_id := torch.tensor([4, 70]))
    with pytest.raises(ValueError, match="PlanetoidI"):
        predict(model, part)
    with pytest.raises(ValueError, match="5 classes, but 'out_channels' is 3"):
        fit(model, planted(90, 5))
    part.n_id = n_id
    torch.testing.assert_close(predict(model, part), predict(model, data)[n_id])


def test_beats_the_paper_on_cora(real_data):
    data = real_data("Cora")
    walks, glove = (accuracy(predict(fitted(n, data), data), data) for n in both.args[1])
    assert walks > 0.672 and glove > walks - 0.05


@pytest.mark.parametrize(("classifier", "vectors"), [(GraphEmb, DeepWalk), (GloVeEmb, GraphGloVe)])
def test_a_classifier_has_the_defaults_of_its_vectors(classifier, vectors):
    ours, theirs = (
        {name: value.default for name, value in signature(cls).parameters.items()}
        for cls in (classifier, vectors)
    )
    assert ours == theirs | {"out_channels": ours["out_channels"]}
