"""Graphs that grow, and graphs of several types."""

import os
from pathlib import Path
from statistics import mean

import pytest

from tests.files import read_rows, write_rows


def test_a_saved_model_labels_a_grown_graph(cli, files):
    is_new = {name: row >= 120 for row, name in enumerate(files.names)}
    edges = [tuple(row.values()) for row in read_rows(files.edges)]
    people = [tuple(row.values()) for row in read_rows(files.features)]
    given = {}
    for late in (False, True):
        pairs = [pair for pair in edges if (is_new[pair[0]] or is_new[pair[1]]) == late]
        rows = [row for row in people if is_new[row[0]] == late] + [("loner", "", "")] * late
        given[late] = [
            *("--edges", write_rows(Path(f"e{late}.csv"), [("source", "target"), *pairs])),
            *("--features", write_rows(Path(f"f{late}.csv"), [("node", "about", "kind"), *rows])),
        ]
    cli.json("train", *given[False], "--labels", files.labels)
    grown = ["--model", "run", *given[True], *given[False], "--labels", files.labels]
    more = write_rows(Path("more.csv"), [("node", "label"), ("n149", "red")])
    summary = cli.json("predict", *grown, "--labels", more)
    assert (summary["nodes"], summary["new_nodes"]) == (151, 31)
    assert "1 of the new nodes has neither links nor features" in " ".join(summary["notes"])
    rows = {row["node"]: row for row in read_rows(Path("new-predictions.csv"))}
    assert mean(rows[name]["label"] == files.truth[name] for name in files.names[120:149]) > 0.9
    assert (rows["n149"]["label"], rows["n149"]["source"]) == ("red", "given")
    assert float(rows["loner"]["confidence"]) < 0.5
    assert cli.json("explain", *grown, "n130")["explanations"]["n130"]["label"] == "green"

    assert "--edges" in cli.error("predict", "--model", "run", *given[True][2:])
    assert "--features" in cli.error("predict", "--model", "run", *given[False][:2])
    notes = cli.json("predict", "--model", "run", *given[True], *given[False][2:])["notes"]
    assert "other links than in the fit" in " ".join(notes)
    assert "overwritten" in cli.error("predict", *grown, "--out", "eTrue.csv")


def test_only_the_labelled_type_is_predicted_counted_and_suggested(cli):
    pairs = [(user, shop) for user in range(40) for shop in (user % 2, user % 4 + 2)]
    edges = ["--edges", f"user:shop={write_rows(Path('e.csv'), [('user', 'shop'), *pairs])}"]
    assert "--type" in cli.error("suggest", *edges)
    assert len(cli.json("suggest", *edges, "--type", "shop", "-k", 9)["nodes"]) == 6
    known = write_rows(Path("l.csv"), [("user", "team"), *((u, "ab"[u % 2]) for u in range(8))])
    graph = [*edges, "--labels", f"user={known}"]
    assert cli.json("train", *graph)["nodes"] == 40
    assert cli.json("predict", "--model", "run", *graph)["nodes"] == 40
    for name in ("run/predictions.csv", "new-predictions.csv"):
        labels = {row["node"]: row["label"] for row in read_rows(Path(name))}
        assert labels == {str(user): "ab"[user % 2] for user in range(40)}
    assert "user nodes" in Path("run/report.html").read_text("utf-8")
    assert len(cli.json("suggest", *graph, "--model", "run", "-k", 99)["nodes"]) == 32
    with_type = ["suggest", *graph, "--model", "run", "--type"]
    assert cli.json(*with_type, "user")["nodes"]
    assert "which labels user nodes" in cli.error(*with_type, "shop")
    label = cli.json("explain", *graph, "21")["explanations"]["21"]["labels"][0]
    assert (label["path"][1][:5], label["classes"]) == ("shop ", ["b"])
    assert cli.json("compare", *graph, "--models", "relational")["results"][0]["accuracy"] == 1


def test_one_command_labels_the_films(cli, request):
    root = request.config.invocation_params.dir / os.environ.get("FILMS_ROOT", "data/films")
    if not root.exists():
        pytest.skip(f"{root} is not there")
    edges = ["--edges", root / "film_actor.csv", "--edges", root / "film_director.csv"]
    cli.json("train", *edges, "--features", root / "films.csv", "--labels", root / "labels.csv")
    truth = {row["film_id"]: row["genre"] for row in read_rows(root / "truth.csv")}
    rows = read_rows(Path("run/predictions.csv"))
    assert sorted(row["node"] for row in rows) == sorted(truth)
    assert mean(r["label"] == truth[r["node"]] for r in rows if r["source"] != "given") > 0.65
