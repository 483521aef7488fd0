"""Which node is which."""

from copy import deepcopy
from functools import cache

import pytest
import torch
from torch.testing import assert_close
from torch_geometric.data import Data
from torch_geometric.transforms import ToSparseTensor
from torch_geometric.utils import add_self_loops

from pyg_planetoid import PlanetoidG, build_model, embed, fit, load, predict, read_graph, save
from pyg_planetoid.data.alignment import seen_by
from pyg_planetoid.data.identity import remember
from pyg_planetoid.data.task import Task
from pyg_planetoid.kernels.cpu import hashes as cpu_hashes
from pyg_planetoid.kernels.cuda import hashes as torch_hashes
from pyg_planetoid.train.method import EMBEDDINGS, METHODS
from tests.graphs import planted
from tests.io.test_saved_model import FORMAT_1, graph_of_format_1

N = 90
QUICK = {name: {"num_steps": 3, "weight_decay": 0} for name in ("manireg", "semiemb", "tsvm")}
QUICK |= {f"planetoid-{kind}": {"steps": 10} for kind in "tig"}
QUICK["auto"] = {"steps": 10, "candidates": ["extra trees"]}


def graph(*, named=False, features=True, seed=0):
    data = planted(N, signal=0.6, seed=seed)
    data.x = data.x * torch.rand(N, 60, generator=torch.Generator().manual_seed(seed))
    data.num_nodes = N
    if named:
        data.node_names = [f"n{node}" for node in range(N)]
    if not features:
        del data.x
    return data


@cache
def fitted(name, named=False):
    model = build_model(name, data := graph(named=named))
    fit(model, data, seed=0, **QUICK.get(name, {}))
    return model


def remembering(data):
    """A model that knows ``data``, without the time of a fit."""
    remember(model := PlanetoidG(Task(data).num_nodes, 3), Task(data))
    return model


def changes(model, data):
    with seen_by(model, data, new_nodes=True) as task:
        masks = ("new", "features_changed", "neighbors_changed", "label_changed")
        return [getattr(task.alignment, mask).nonzero().view(-1).tolist() for mask in masks]


def linked(data, *pairs):
    data.edge_index = torch.cat([data.edge_index, torch.tensor(pairs).t()], dim=1)
    return data


def grown(data, *pairs):
    data.num_nodes = N + 2
    for key in {"x", "y", "train_mask", "val_mask", "test_mask"} & set(data.keys()):
        data[key] = torch.cat([data[key], data[key][-2:]])
    if "node_names" in data:
        data.node_names = [*data.node_names, "p", "q"]
    return linked(data, *pairs)


@pytest.mark.parametrize("name", METHODS | EMBEDDINGS)
def test_each_name_keeps_its_answer_in_any_order(name, tmp_path):
    save(fitted(name, named=True), tmp_path / "model")
    model, data, order = load(tmp_path / "model"), graph(named=True), torch.randperm(N)
    assert model.node_names == data.node_names
    other = data.subgraph(order)
    if name in METHODS:
        found, expected = predict(model, other), predict(model, data)[order]
        if name in ("ica", "auto"):  # their sums and draws go by position
            assert (found.argmax(dim=1) == expected.argmax(dim=1)).float().mean() > 0.95
        else:
            assert_close(found, expected, atol=1e-3, rtol=0)
    if hasattr(model, "embed"):
        assert_close(embed(model, other), model.embed(data.x).detach()[order])


@pytest.mark.parametrize("name", ["planetoid-t", "planetoid-g", "graph-emb"])
def test_without_names_another_order_or_graph_is_refused_also_after_saving(name, tmp_path):
    save(fitted(name), tmp_path / "model")
    for model in (fitted(name), load(tmp_path / "model")):
        for other in (graph().subgraph(torch.randperm(N)), graph(seed=1)):
            for call in (predict, embed):
                with pytest.raises(ValueError, match="another graph, or has its nodes in another"):
                    call(model, other)


def swapped(data):
    order = torch.arange(N)
    order[[40, 50]] = order[[50, 40]]
    return data.subgraph(order)


@pytest.mark.parametrize("features", [False, True])
@pytest.mark.parametrize(
    "change",
    [
        swapped,
        lambda data: data.subgraph(torch.cat([torch.arange(70), 70 + torch.randperm(20)])),
        lambda data: data.update({"edge_index": graph(seed=1).edge_index}),
        lambda data: grown(data, (0, N)).subgraph(torch.arange(N + 2).roll(2)),
        lambda data: grown(swapped(data), (0, N)),
        lambda data: Data(num_nodes=N + 1),
    ],
)
def test_nodes_that_moved_are_noticed(change, features):
    with pytest.raises(ValueError, match="another graph"):
        changes(remembering(graph(features=features)), change(graph(features=features)))


@pytest.mark.parametrize(
    "other",
    [
        lambda data: Data(x=data.x.flip(0)),
        lambda data: Data(x=data.x.flip(0).half()),
        lambda data: Data(x=swapped(data).x),
        lambda data: Data(x=graph(seed=1).x),
        lambda data: data.update({"x": data.x.flip(0)}),
    ],
)
def test_features_alone_give_another_graph_away(other):
    with pytest.raises(ValueError, match="another graph"):
        predict(fitted("planetoid-t"), other(graph()))


@pytest.mark.parametrize(
    "same",
    [
        lambda data: data.update({"edge_index": data.edge_index.flip(1).int()}),
        lambda data: data.update({"edge_weight": torch.ones(data.num_edges)}),
        lambda data: data.update({"x": data.x.double().to_sparse()}),
        lambda data: data.update({"n_id": torch.arange(N)}),
        lambda data: data.update({"node_names": list(range(N))}),
        ToSparseTensor(),
        lambda data: Data(x=data.x.to_sparse_csr()),
    ],
)
def test_another_form_of_the_graph_is_no_change(same):
    model = fitted("planetoid-t")
    assert changes(model, same(graph())) == [[], [], [], []]
    assert_close(predict(model, same(graph())), predict(model, graph()))


def test_rounded_features_batches_and_no_graph_at_all_keep_working():
    model, data, nodes = fitted("planetoid-t"), graph(), torch.tensor([7, 3, 80])
    expected = predict(model, data)
    assert_close(predict(model, Data(x=data.x.half())), expected, atol=0.02, rtol=0)
    data.n_id = torch.arange(N)
    assert_close(predict(model, data.subgraph(nodes)), expected[nodes])
    model = fitted("planetoid-g")
    assert_close(predict(model, Data(num_nodes=N)), predict(model, graph()))


@pytest.mark.parametrize("named", [False, True])
def test_the_alignment_says_what_is_new_and_what_changed(named, device):
    model = remembering(graph(named=named))
    data = grown(graph(named=named), (N, 4), (N + 1, N), (8, 9))
    data.x[11, 0] += 1
    data.train_mask[[2, 60]] = torch.tensor([False, True])
    data.y[[5, 70]] += 1
    expected = [[N, N + 1], [11], [4, 8, 9], [2, 5, 60]]
    if named:
        data = data.subgraph(torch.arange(N + 2).flip(0))
        expected = [[N + 1 - node for node in reversed(nodes)] for nodes in expected]
    assert changes(model, data.to(device)) == expected


def test_edited_edges_are_the_same_graph():
    model, data = remembering(graph(features=False)), graph(features=False)
    ends = data.edge_index[:, 0].sort().values.tolist()
    assert changes(model, Data(edge_index=data.edge_index[:, 1:], num_nodes=N))[2] == ends
    assert len(changes(model, Data(edge_index=add_self_loops(data.edge_index)[0]))[2]) == N
    data.edge_weight = torch.ones(data.num_edges).index_fill(0, torch.tensor(0), 2)
    assert changes(model, data)[2] == ends
    # With features to know the nodes by, edges may also be replaced.
    data = graph()
    data.edge_index[1, :100] = torch.randint(N, (100,))
    assert changes(remembering(graph()), data)[2]


def test_a_write_through_numpy_is_seen():
    model = remembering(data := graph())
    data.x.numpy()[3, 3] = 7
    assert changes(model, data)[1] == [3]


def test_new_nodes_and_strange_names_are_refused_by_name():
    model, data = fitted("graph-emb", named=True), graph(named=True)
    with pytest.raises(ValueError, match=r"2 other\(s\), such as 'p'"):
        predict(model, grown(data.clone(), (0, N)))
    with pytest.raises(ValueError, match="no node of 'data' is known"):
        predict(model, data.update({"node_names": list(range(N))}))
    (twice := graph(named=True)).node_names[1] = "n0"
    with pytest.raises(ValueError, match="'n0' twice"):
        changes(remembering(twice), graph(named=True))


def test_names_come_from_the_fit_and_not_from_a_reordered_graph_given_to_save(tmp_path):
    data, path = graph(named=True), tmp_path / "model"
    other = data.subgraph(torch.randperm(N))
    save(fitted("planetoid-g", named=True), path, other)
    assert load(path).node_names == data.node_names
    save(fitted("planetoid-g"), path, data)
    assert load(path).node_names == data.node_names
    with pytest.raises(ValueError, match="another order"):
        save(fitted("planetoid-g"), path, other)


@pytest.mark.parametrize("name", ["planetoid-t", "planetoid-g", "graph-emb"])
def test_models_of_format_1_are_matched_by_name(name):
    data, order = graph_of_format_1(), torch.randperm(45)
    data.node_names = [f"n{node}" for node in range(45)]
    found = predict(load(FORMAT_1 / f"{name}.safetensors"), data.subgraph(order))
    assert_close(found, data[name][order])


def test_a_prior_for_each_node_follows_the_names():
    data, order = graph(named=True), torch.randperm(N)
    fit(model := build_model("belief-prop", data), data, prior=torch.rand(N, 3))
    expected = predict(model, data)[order]
    assert_close(predict(model, data.subgraph(order)), expected, atol=1e-3, rtol=0)


@pytest.mark.parametrize("multi_label", [False, True])
def test_classes_are_matched_by_name(multi_label):
    data = graph().update({"class_names": ["a", "b", "c"]})
    other = data.clone().update({"y": 3 - data.y, "class_names": ["unused", "c", "b", "a"]})
    if multi_label:
        data.y, other.y = torch.eye(3)[data.y], torch.eye(4)[other.y]
    fit(model := build_model("relational", data), data)
    assert_close(predict(model, other), predict(model, data))
    other.class_names = ["unused", "d", "b", "a"]
    with pytest.raises(ValueError, match="no class 'd'"):
        predict(model, other)


def test_files_in_another_order_give_each_name_the_same_prediction(tmp_path):
    data = graph()
    words = ["cat", "dog", "fish", "bird"]
    cells = [
        {"age": node, "town": "OR"[node % 2], "about": f"{words[node % 4]} {words[node % 3]}"}
        for node in range(N)
    ]

    def read(name, edges, columns, nodes):
        rows = {
            "edges": ["source,target", *(f"n{a},n{b}" for a, b in edges.t().tolist())],
            "labels": ["node,label", *(f"n{node},c{node % 3}" for node in range(30))],
            "features": [
                ",".join(["node", *columns]),
                *(",".join([f"n{n}", *(str(cells[n][c]) for c in columns)]) for n in nodes),
            ],
        }
        paths = {key: tmp_path / f"{name}-{key}.csv" for key in rows}
        for key, lines in rows.items():
            paths[key].write_text("\n".join(lines))
        return read_graph(paths.pop("edges"), **paths, column_types={"about": "text"})

    first = read("first", data.edge_index, ["age", "town", "about"], range(N))
    second = read("second", data.edge_index.flip(1), ["about", "town", "age"], range(N))
    fit(model := build_model("planetoid-t", first), first, seed=0, steps=10)
    order = [first.node_names.index(name) for name in second.node_names]
    assert order != sorted(order)
    assert_close(predict(model, second), predict(model, first)[order])

    # Other rows have other words and other idf weights.
    cells[5]["about"], cells[6]["town"] = "ant cat cat", "A"
    third = read("third", data.edge_index, ["town", "about", "age"], range(40))
    x = Task(third, feature_encoding=first.feature_encoding).x.to_dense()
    assert third.node_names == first.node_names
    same = [row for row, name in enumerate(first.node_names) if 6 < int(name[1:]) < 40]
    assert_close(x[same], first.x.to_dense()[same])

    lacking = deepcopy(first.feature_encoding)
    lacking["columns"][0]["name"] = "height"
    with pytest.raises(ValueError, match="lacks the feature column 'age'"):
        predict(model, first.update({"feature_encoding": lacking}))


def test_both_back_ends_give_the_hashes_that_saved_models_hold():
    x = torch.randn(50, 70) * (torch.rand(50, 70) < 0.3)
    x[0], x[1, :2] = 0, torch.tensor([torch.nan, 1.0])
    expected = cpu_hashes.hash_rows(x)
    assert expected[0] == 0 and len(expected.unique()) == 50
    for module in (cpu_hashes, torch_hashes):
        for form in (x, x.to_sparse_csr()):
            assert torch.equal(module.hash_rows(form), expected)
        assert module.hash_rows(torch.tensor([[1.0, 0, -2.5]])).tolist() == [-1155885940]
        out, none = torch.zeros(2, dtype=torch.long), torch.empty(0, dtype=torch.long)
        module.add_links(out, torch.tensor([0]), torch.tensor([1]), 2, none, 0)
        assert out.tolist() == [-3252117435628417023, -1515213513088811007]

    ends, ids = torch.randint(50, (2, 300)), torch.randperm(50).int().sub(5).clamp(min=-1)
    sums, tags = torch.zeros(2, 50, dtype=torch.long), torch.randint(-(2**62), 2**62, (300,))
    for module, out in zip((cpu_hashes, torch_hashes), sums, strict=True):
        module.add_links(out, *ends, ids, tags, 2**60)
        module.add_links(out, *ends, 45, tags, 0)
    assert torch.equal(*sums)


def test_predict_reads_the_split_of_the_fit(tmp_path):
    data = graph()
    data.train_mask = torch.stack([data.test_mask, data.train_mask], dim=1)
    fit(model := build_model("relational", data, split=1), data, split=1)
    save(model, tmp_path / "model")
    found = predict(load(tmp_path / "model"), data)
    assert torch.equal(found, predict(model, graph()))
    assert not torch.equal(found, predict(model, data, split=0))


def test_names_that_only_count_the_nodes_do_not_vouch_for_another_graph():
    names = {"node_names": list(map(str, range(N)))}
    model = remembering(graph().update(names))
    assert changes(model, graph().update(names).subgraph(torch.randperm(N))) == [[], [], [], []]
    with pytest.raises(ValueError, match="another graph"):
        changes(model, graph(seed=1).update(names))
