import random
import urllib.error
import urllib.request
from pathlib import Path
from statistics import mean

import numpy as np
import pytest
import torch
from torch_geometric.nn import LabelPropagation

from benchmarks.datasets import location
from pyg_planetoid import read_graph
from pyg_planetoid.cli import train, trials
from tests.files import published, read_rows, write_rows
from tests.graphs import planted

QUICK = ["--model", "relational"]


def accuracy(folder, truth):
    rows = [row for row in read_rows(Path(folder, "predictions.csv")) if row["source"] != "given"]
    return mean(row["label"] == truth[row["node"]] for row in rows)


def test_it_labels_every_node(run, files):
    folder, summary = run
    rows = read_rows(folder / "predictions.csv")
    assert list(rows[0])[:3] == ["node", "label", "confidence"]
    assert sorted(row["node"] for row in rows) == sorted(["'=SUM(A1)", *files.names[1:]])
    assert accuracy(folder, files.truth) > 0.9
    assert (summary["model"], summary["estimate"]["count"]) == ("auto", 30)
    assert sum(summary["weights"].values()) == pytest.approx(1)
    assert "too few labels" in summary["notes"][0]
    assert sorted(map(str, folder.iterdir())) == sorted(summary["files"].values())


def test_two_labels_a_class_and_no_features(cli, files, device):
    labels = write_rows(Path("few.csv"), list(files.truth.items())[:6])
    result = cli("train", "--edges", files.edges, "--labels", labels, "--device", device)
    assert "Model: auto, because" in result.output
    assert "What carried the result: " in result.output
    assert "too few labels" in result.output
    assert accuracy("run", files.truth) > 0.7


def test_one_label_a_class_gives_no_estimate(cli, files):
    labels = write_rows(Path("few.csv"), list(files.truth.items())[:3])
    summary = cli.json("train", "--edges", files.edges, "--labels", labels, *QUICK)
    assert summary["estimate"] is None
    assert "no class has two" in summary["notes"][0]


def test_known_labels_come_out_as_given_and_a_wrong_one_is_doubted(cli, files):
    given = dict(list(files.truth.items())[:30]) | {"n9": "blue"}
    labels = write_rows(Path("wrong.csv"), given.items())
    cli.json("train", *files.unlabelled, "--labels", labels, "--model", "feat")
    rows = [row for row in read_rows(Path("run/predictions.csv")) if row["source"] == "given"]
    assert {row["node"].lstrip("'"): row["label"] for row in rows} == given
    doubts = Path("run/report.html").read_text("utf-8").partition('id="doubts"')[2]
    assert ">n9<" in doubts.partition("</section>")[0]


def test_held_out_labels_are_hidden_and_the_final_fit_sees_all(cli, files, monkeypatch):
    seen, fit = [], trials.fit

    def spy(model, data, **options):
        seen.append(data.y >= 0)
        return fit(model, data, **options)

    monkeypatch.setattr(trials, "fit", spy)
    assert cli.json("train", *files.graph, *QUICK, "--folds", 4)["estimate"]["count"] == 30
    final, *folds = seen
    assert final.sum() == 30
    assert torch.equal(torch.stack(folds).sum(dim=0), 3 * final)


def test_a_method_that_cross_validates_is_fitted_once(cli, files, monkeypatch):
    fits, fit = [], trials.fit
    monkeypatch.setattr(trials, "fit", lambda *given, **how: fits.append(1) or fit(*given, **how))
    assert cli.json("train", *files.graph, "--model", "planetoid-g")["estimate"]["count"] == 30
    assert len(fits) == 1


def test_labels_of_one_class_give_a_ranking(cli, files):
    reds = [pair for pair in files.truth.items() if pair[1] == "red"]
    summary = cli.json(
        "train", *files.unlabelled, "--labels", write_rows(Path("r.csv"), reds[1:13])
    )
    assert (summary["classes"], summary["estimate"]) == (["red", "the rest"], None)
    rows = read_rows(Path("run/predictions.csv"))
    assert [row["source"] for row in rows[11:13]] == ["given", "predicted"]
    assert [float(row["p_red"]) for row in rows] == sorted(
        (float(row["p_red"]) for row in rows), reverse=True
    )
    assert mean(files.truth[row["node"].lstrip("'")] == "red" for row in rows[12:42]) > 0.9


def test_a_ranking_follows_its_class_whatever_its_number(cli):
    data = planted(90)
    y = np.full(90, -1)
    y[(data.y == 1).nonzero()[:8, 0]] = 1
    np.savez("g.npz", edge_index=data.edge_index, y=y)
    cli.json("train", "--edges", "g.npz")
    cli.json("predict", "--model", "run", "--edges", "g.npz")
    for name in ("run/predictions.csv", "new-predictions.csv"):
        chances = [float(row["p_1"]) for row in read_rows(Path(name))]
        assert chances == sorted(chances, reverse=True)


def test_one_seed_gives_one_result_whatever_is_held_out(cli, files, run):
    cli.json("train", *files.all, "--folds", 0)
    assert read_rows(Path("run/predictions.csv")) == read_rows(run[0] / "predictions.csv")


def test_multi_label(cli, files):
    truth = {n: "green;red" if c == "red" else c for n, c in files.truth.items()}
    labels = write_rows(Path("multi.csv"), [("node", "label"), *list(truth.items())[:45]])
    cli.json("train", *files.unlabelled, "--labels", labels, "--multi-label")
    assert accuracy("run", truth) > 0.8
    cli.json("predict", "--model", "run", *files.unlabelled, "--labels", labels)
    assert read_rows(Path("new-predictions.csv")) == read_rows(Path("run/predictions.csv"))


@pytest.mark.parametrize("failure", [OSError(28, "No space left on device"), KeyboardInterrupt()])
def test_a_failure_leaves_the_earlier_run_whole(cli, files, monkeypatch, failure):
    def fail(*_):
        raise failure

    cli.json("train", *files.graph, *QUICK)
    before = {path: path.read_bytes() for path in Path("run").iterdir()}
    monkeypatch.setattr(train, "render_report", fail)
    assert cli("train", *files.all, "--model", "feat").exit_code == 1
    assert {path: path.read_bytes() for path in Path("run").iterdir()} == before


def test_mistakes_get_a_message(cli, files):
    assert "--edges FILE" in cli.error("train")
    assert "--labels FILE" in cli.error("train", "--edges", files.edges)
    assert '{"error": "the edges file none' in cli("train", "--edges", "none", "--json").stdout
    assert "give it or files" in cli.error("train", *files.graph, "--dataset", "cora")
    assert "needs node features" in cli.error("train", *files.graph, "--model", "planetoid-i")
    for device in ("gpu", "cuda:99", "meta"):
        assert f"--device {device} cannot" in cli.error("train", *files.graph, "--device", device)
    one = write_rows(Path("predictions.csv"), [("n5", "red"), ("n6", "red")])
    assert "only the class 'red'" in cli.error("train", *files.unlabelled, "--labels", one, *QUICK)
    assert "all of one class" in cli.error("compare", *files.unlabelled, "--labels", one)
    assert "overwritten" in cli.error("train", *files.unlabelled, "--labels", one, "--out", ".")
    assert "no writable folder" in cli.error("train", *files.graph, "--out", one / "run")
    assert '{"error": "name a graph' in cli("train", "--json").stdout


def test_a_benchmark_that_cannot_be_downloaded(cli, monkeypatch):
    def offline(url, timeout):
        raise urllib.error.URLError("no network")

    monkeypatch.setattr(urllib.request, "urlopen", offline)
    assert "--root" in cli.error("train", "--dataset", "Cora", "--root", "nothing")


def test_the_public_split_of_cora(cli, real_data, monkeypatch, request):
    monkeypatch.chdir(request.config.invocation_params.dir)
    real_data("Cora")
    out = request.getfixturevalue("tmp_path")
    summary = cli.json(
        "train", "--dataset", "Cora", "--root", location("Cora").parent, "--out", out
    )
    assert (summary["known_labels"], summary["estimate"]["count"]) == (640, 1000)
    assert summary["estimate"]["accuracy"] > 0.8


def test_cora_as_published_with_20_labels_a_class(cli):
    root = published("cora")
    lines = (line.split() for line in (root / "cora.content").read_text().splitlines())
    truth = {cells[0]: cells[-1] for cells in lines}
    members = (
        [pair for pair in truth.items() if pair[1] == c] for c in sorted(set(truth.values()))
    )
    draw = random.Random(0)
    labels = write_rows(
        Path("labels.csv"), [p for pairs in members for p in draw.sample(pairs, 20)]
    )
    given = [
        "--edges",
        root / "cora.cites",
        "--features",
        root / "cora.content",
        "--labels",
        labels,
    ]
    cli.json("train", *given, "--folds", 0)
    assert accuracy("run", truth) >= 0.8


def test_email_with_a_tenth_of_the_labels_matches_label_propagation(cli):
    root = published("email-eu-core")
    edges, lines = root / "email-Eu-core.txt", root / "email-Eu-core-department-labels.txt"
    truth = dict(line.split() for line in lines.read_text().splitlines()[1:])
    labels = write_rows(Path("labels.csv"), random.Random(0).sample(sorted(truth.items()), 100))
    cli.json("train", "--edges", edges, "--labels", labels, "--folds", 0)

    data = read_graph(edges, labels=labels)
    spread = LabelPropagation(50, 0.9)(data.y.clamp(min=0), data.edge_index, data.train_mask)
    rows = zip(data.node_names, spread.argmax(dim=1), data.train_mask, strict=True)
    peer = mean(data.class_names[c] == truth[name] for name, c, known in rows if not known)
    assert accuracy("run", truth) >= peer
