from pathlib import Path
from statistics import mean

import pytest

from tests.files import read_rows, write_rows

QUICK = ["--model", "relational"]


def fill_in(name, truth):
    rows = read_rows(Path(name))
    for row in rows[:-1]:  # The last is skipped.
        row["label"] = truth[row["node"].lstrip("'")]
    write_rows(Path(name), [rows[0].keys(), *(row.values() for row in rows)])
    return rows


def test_the_loop_from_no_labels(cli, files):
    graph = ["--edges", files.edges, "--features", files.features]
    assert len(cli.json("suggest", *graph, "-k", 7)["nodes"]) == 7
    first = fill_in("to-label-1.csv", files.truth)
    assert list(first[0]) == ["node", "label", "about"]
    assert "kind: " in first[0]["about"]
    assert "linked to" in first[0]["about"]
    graph += ["--labels", "to-label-1.csv"]
    assert cli.json("train", *graph, *QUICK)["known_labels"] == 6

    cli.json("suggest", *graph, "--model", "run", "-k", 7)
    second = fill_in("to-label-2.csv", files.truth)
    assert list(second[0])[2:5] == ["guess", "probability", "second_guess"]
    assert not {row["node"] for row in first[:-1]} & {row["node"] for row in second}
    assert cli.json("train", *graph, "--labels", "to-label-2.csv", *QUICK)["known_labels"] == 12
    rows = read_rows(Path("run/predictions.csv"))
    assert mean(row["label"] == files.truth[row["node"].lstrip("'")] for row in rows) > 0.9


def test_answers_are_never_overwritten(cli, files):
    given = ["suggest", *files.graph, "--out", "next.csv"]
    cli.json(*given)
    cli.json(*given, "--seed", 1)
    fill_in("next.csv", files.truth)
    assert "may hold labels" in cli.error(*given)
    assert "overwritten" in cli.error("suggest", *files.graph, "--out", files.labels)


def test_find(cli, files, run):
    given = ["suggest", *files.all, "--find", "blue"]
    assert {files.truth[n] for n in cli.json(*given, "--model", run[0], "-k", 9)["nodes"]} == {
        "blue"
    }
    assert "needs a model" in cli.error(*given)
    assert "no class 'Blue'" in cli.error(*given, "--model", run[0], "--find", "Blue")


def test_explain(cli, files, run):
    given = ["explain", "--model", run[0], *files.all]
    why = cli.json(*given, "n100", "Lee, Zoë")["explanations"]
    row = next(row for row in read_rows(run[0] / "predictions.csv") if row["node"] == "n100")
    assert why["n100"]["probabilities"]["green"] == pytest.approx(float(row["p_green"]), abs=1e-5)
    assert (why["n100"]["label"], why["Lee, Zoë"]["given"]) == ("green", ["blue"])
    label = why["n100"]["labels"][0]
    assert (label["path"][0], label["path"][-1], label["classes"]) == (
        "n100",
        label["node"],
        ["green"],
    )
    words = [word["name"] for word in why["n100"]["features"] if word["weight"] > 0]
    assert 20 <= int(words[0].removeprefix("about: w")) < 40  # the words of that class
    assert "Known labels for (+) and against (-) green" in cli(*given, "n100").stdout
    bare = ["explain", "--model", run[0], "--edges", files.edges, "n100"]
    assert "add --features" in cli.error(*bare)
    assert "add --labels" in " ".join(cli.json(*bare, "--features", files.features)["notes"])
    assert "there is no node 'n1000'" in cli.error(*given, "n1000")
