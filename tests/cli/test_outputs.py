import shutil
from pathlib import Path

import pytest
from sklearn.metrics import roc_auc_score

from pyg_planetoid.cli.outputs import check_outputs
from tests.files import read_rows, write_rows

QUICK = ["--model", "relational"]


@pytest.mark.parametrize(
    "spelling",
    [
        "in/e.csv",
        "in/../in/e.csv",
        "new/../in/e.csv",
        "soft.csv",
        "hard.csv",
        "via/e.csv",
        "~/e.csv",
    ],
)
def test_an_input_is_known_under_any_name(cli, files, spelling, monkeypatch):
    Path("in").mkdir()
    monkeypatch.setenv("HOME", str(Path("in").resolve()))
    shutil.copy(files.edges, "in/e.csv")
    Path("soft.csv").symlink_to("in/e.csv")
    Path("hard.csv").hardlink_to("in/e.csv")
    Path("via").symlink_to("in")
    given = ["compare", "--labels", files.labels, *QUICK]
    assert "overwritten" in cli.error(*given, "--edges", "in/e.csv", "--out", spelling)
    if not spelling.startswith("new"):
        assert "overwritten" in cli.error(*given, "--edges", spelling, "--out", "in/e.csv")
    assert Path("in/e.csv").read_bytes() == files.edges.read_bytes()


@pytest.mark.parametrize("name", ["model.safetensors", "predictions.csv", "report.html"])
def test_the_files_of_a_run_are_kept(cli, files, run, name):
    given = ["--model", run[0], "--features", files.features, "--out", run[0] / name]
    assert "overwritten" in cli.error("predict", *given)


def test_repeated_options_and_folders_are_inputs():
    Path("parts/Cora").mkdir(parents=True)
    part = write_rows(Path("parts/Cora/0.csv"), [])
    for options in (
        {"edges": (Path("other"), part)},
        {"features": {"film": [part]}},
        {"edges": Path("parts")},
        {"dataset": "Cora", "root": Path("parts")},
    ):
        with pytest.raises(ValueError, match="overwritten"):
            check_outputs([part], options)
    check_outputs([part], {"dataset": None, "root": Path("parts")})


def test_a_link_to_itself_is_no_output(cli, files):
    Path("loop").symlink_to("loop")
    assert "leads back" in cli.error("compare", *files.graph, "--out", "loop")


@pytest.fixture
def two_classes(files):
    rare = 'ロボット, "bot"'
    truth = {name: rare if c == "red" else "human" for name, c in files.truth.items()}
    labels = write_rows(Path("two.csv"), [("node", "label"), *list(truth.items())[:60]])
    return ["--edges", str(files.edges), "--labels", str(labels), *QUICK], truth, rare


def test_two_classes_lead_with_auc_also_through_a_cp1252_pipe(cli, two_classes):
    given, truth, rare = two_classes
    lines = cli("train", *given, charset="cp1252").stdout.splitlines()
    first, second = (line for line in lines if line.startswith("Estimated"))
    assert first.startswith("Estimated AUC")
    assert r"\u30ed" in first
    assert "majority baseline" in second
    summary = cli.json("train", *given, charset="cp1252")
    assert summary["estimate"]["rare_class"] == rare

    rows = [row for row in read_rows(Path("run/predictions.csv")) if row["source"] == "predicted"]
    assert list(rows[0]) == ["node", "label", "confidence", "source", "p_human", f"p_{rare}"]
    found = [float(row[f"p_{rare}"]) for row in rows]
    assert roc_auc_score([truth[row["node"]] == rare for row in rows], found) > 0.95
    for row, p in zip(rows, found, strict=True):
        assert float(row["p_human"]) + p == pytest.approx(1, abs=1e-5)
        assert float(row["confidence"]) == pytest.approx(max(p, 1 - p), abs=1e-4)


def test_compare_two_classes(cli, two_classes):
    summary = cli.json("compare", *two_classes[0])
    assert list(summary["results"][0])[1:7:2] == ["auc", "average_precision", "rare_recall"]
    assert summary["results"][0]["auc"] > 0.9
    expected = {"auc": 0.5, "average_precision": 1 / 3, "rare_recall": 0, "accuracy": 2 / 3}
    assert {key: summary["majority"][key] for key in expected} == pytest.approx(expected)
