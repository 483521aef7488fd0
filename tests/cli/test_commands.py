import json
import subprocess
import sys
from pathlib import Path
from statistics import mean

import numpy as np
import pytest
import torch

from pyg_planetoid import build_model, fit, load, save
from pyg_planetoid.train.method import METHODS, method_named
from tests.files import read_rows, write_rows
from tests.graphs import planted

HELP = """
import sys
from pyg_planetoid.cli.main import main
for command in [[], *([name] for name in main.commands)]:
    main([*command, "--help"], standalone_mode=False)
assert not {"torch", "numpy", "pandas", "pyarrow"} & set(sys.modules)
"""


def test_help_imports_nothing_slow():
    root = Path(__file__).parents[2]
    done = subprocess.run([sys.executable, "-c", HELP], capture_output=True, text=True, cwd=root)
    assert (done.returncode, done.stdout.count("Usage:")) == (0, 8), done.stderr


def test_predict_and_embed_new_nodes(cli, files, device):
    cli.json("train", *files.all, "--model", "planetoid-i", "--folds", 0, "--device", device)
    rows = [("ab"[i % 2], "?", files.texts[i], f"new {i}") for i in range(30, 150)]
    new = write_rows(Path("new.csv"), [("KIND", "extra", "About", "id"), *rows])
    given = ["--model", "run", "--features", new, "--device", device]
    assert cli.json("predict", *given, "--out", "out.csv")["nodes"] == 120

    before = {row["node"]: row for row in read_rows(Path("run/predictions.csv"))}
    after = {row["node"].replace("new ", "n"): row for row in read_rows(Path("out.csv"))}
    assert mean(row["label"] == files.truth[node] for node, row in after.items()) > 0.85
    for node, row in after.items():
        assert float(row["confidence"]) == pytest.approx(
            float(before[node]["confidence"]), abs=1e-3
        )

    assert cli.json("embed", *given)["nodes"] == 120
    assert "--features" in cli.error("embed", "--model", "run")
    assert "overwritten" in cli.error("predict", *given, "--out", "run")
    assert "lacks columns" in cli.error("predict", "--model", "run", "--features", files.labels)


@pytest.mark.parametrize("name", [name for name in METHODS if method_named(name).inductive])
def test_every_inductive_method_labels_new_nodes(cli, files, name):
    several = method_named(name).multi_label
    rows = [(n, "green;red" if c == "red" and several else c) for n, c in files.truth.items()]
    labels = ["--labels", write_rows(Path("known.csv"), rows), *["--multi-label"] * several]
    cli.json("train", *files.unlabelled, *labels, "--model", name, "--folds", 0)
    found = cli.json("predict", "--model", "run", "--features", files.features)["labels"]
    assert set(list(found)[:3]) == {label for _, label in rows}


def test_predict_needs_an_inductive_model_that_is_whole(cli, files, run):
    assert "planetoid-i" in cli.error("predict", "--model", run[0], "--features", files.features)
    assert "damaged" in cli.error("predict", "--model", files.edges, "--features", files.features)


def test_predict_with_a_model_that_has_no_node_names(cli):
    data = planted(60)
    data.x, data.num_nodes = None, 60
    fit(model := build_model("belief-prop", data), data)
    save(model, "model.safetensors")
    np.savez("g.npz", edge_index=data.edge_index, y=data.y, train_mask=data.train_mask)
    summary = cli.json("predict", "--model", "model.safetensors", "--edges", "g.npz")
    assert (summary["nodes"], summary["new_nodes"]) == (60, 0)


def test_labels_of_one_class_do_not_reorder_what_is_no_ranking(cli, files, run):
    one = write_rows(Path("one.csv"), [("node", "label"), ("n149", "red")])
    cli.json("predict", "--model", run[0], *files.unlabelled, "--labels", one)
    now, before = map(read_rows, [Path("new-predictions.csv"), run[0] / "predictions.csv"])
    assert [row["node"] for row in now] == [row["node"] for row in before]


def test_which_methods_read_features():
    blind = {name for name in METHODS if not method_named(name).reads_features}
    assert blind == {"planetoid-g", "relational", "graph-emb", "graph-glove"}


def _exhaust_the_gpu(*_, **__):
    raise torch.OutOfMemoryError("CUDA out of memory.")


def _exhaust_the_cpu(*_, **__):
    torch.empty(2**60, dtype=torch.uint8)


@pytest.mark.parametrize("exhaust", [_exhaust_the_gpu, _exhaust_the_cpu])
def test_a_lack_of_memory_is_an_error_in_json(cli, files, monkeypatch, exhaust):
    monkeypatch.setattr("pyg_planetoid.cli.train.fit_method", exhaust)
    result = cli("train", *files.graph, "--json")
    assert result.exit_code == 1
    assert "memory" in json.loads(result.stdout)["error"]


def test_compare(cli, files, device):
    given = ["--models", "relational, Feat", "--seeds", 4, "--device", device, "--out", "table.csv"]
    summary = cli.json("compare", *files.all, *given)
    assert summary["held_out_labels"] == 30
    assert [row["model"] for row in read_rows(Path("table.csv"))] == [
        row["model"] for row in summary["results"]
    ]
    for row in summary["results"]:
        assert min(row["accuracy"], row["macro_f1"]) > 0.7
    folds = cli.json("train", *files.graph, "--model", "relational", "--folds", 4)["estimate"]
    relational = next(row for row in summary["results"] if row["model"] == "relational")
    assert relational["accuracy"] == pytest.approx(folds["accuracy"], abs=0.02)
    assert "'gcn' is not one of" in cli.error("compare", *files.graph, "--models", "gcn")


def test_compare_runs_all_that_suit_the_graph(cli, files):
    lines = cli("compare", *files.graph, "--seeds", 1).stdout.splitlines()
    listed = {line.split()[0] for line in lines if "±" in line} - {"(majority)"}
    assert next(line for line in lines if "±" in line).startswith("auto")
    assert listed == {name for name in METHODS if not method_named(name).needs_features}


def test_vectors_of_a_run(cli, run):
    model = load(run[0])
    cli.json("embed", "--model", run[0], "--out", "z.npy")
    z = np.load("z.npy")
    assert np.array_equal(z, model.embed().detach())
    z /= np.linalg.norm(z, axis=1, keepdims=True)
    ranked = np.argsort(-z @ z[model.node_names.index("Lee, Zoë")])
    for source in (["--model", run[0]], ["--vectors", "z.npy"]):
        found = cli.json("neighbors", *source, "-k", 3, "Lee, Zoë")["neighbors"]["Lee, Zoë"]
        assert [row["node"] for row in found] == [model.node_names[i] for i in ranked[1:4]]
    assert "'n149'" in cli.error("neighbors", "--model", run[0], "N149")


@pytest.mark.parametrize("method", ["deepwalk", "glove"])
def test_vectors_from_edges_alone(cli, files, method, device):
    given = ["--edges", files.edges, "--method", method, "--dimensions", 8, "--device", device]
    assert cli.json("embed", *given, "--out", "z.txt")["dimensions"] == 8
    found = cli.json("neighbors", "--vectors", "z.txt", "-k", 3, *files.names)["neighbors"]
    pairs = [(node, row["node"].replace("_", " ")) for node in found for row in found[node]]
    assert mean(files.truth[a] == files.truth[b] for a, b in pairs) > 0.8


def test_a_command_imports_the_rest_of_pyg_only_when_it_is_used():
    code = """
import sys
from pyg_planetoid.cli.imports import import_quickly
import_quickly("pyg_planetoid.cli.predict")
assert not {"torch._dynamo", "torch_geometric.datasets"} & sys.modules.keys()
import torch, torch_geometric
assert torch_geometric.datasets.KarateClub()[0].num_nodes == 34
assert torch_geometric.is_torch_instance(torch.nn.ReLU(), torch.nn.ReLU)
"""
    subprocess.run([sys.executable, "-c", code], check=True)
