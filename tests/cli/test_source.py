from pathlib import Path

from tests.files import read_rows, write_rows

QUICK = ["--model", "relational", "--folds", 0]


def test_repeated_options_and_named_columns(cli):
    Path("a.csv").write_text("kind,u,v\nx,1,2\nx,2,3\n")
    Path("b=c.csv").write_text("v,u\n5,4\n6,5\n")
    Path("one.csv").write_text("team,who\nred,1\n")
    Path("two.csv").write_text("6,blue\n")
    given = ["--edges", "a.csv", "--edges", "b=c.csv", "--labels", "one.csv", "--labels", "two.csv"]
    given += ["--source-column", "u", "--target-column", "v", "--node-column", "who"]
    output = cli("train", *given, *QUICK).output
    assert "b=c.csv: 2 rows; source 'u'; target 'v'\n  line 2: '4' -> '5'\n" in output
    labels = {row["node"]: row["label"] for row in read_rows(Path("run/predictions.csv"))}
    assert labels == dict.fromkeys("123", "red") | dict.fromkeys("456", "blue")
    assert len(cli.json("train", *given, *QUICK)["read"]) == 4


def test_guesses_do_not_come_back_as_labels(cli, files, run):
    given = ["--edges", files.edges, "--labels", run[0] / "predictions.csv"]
    assert cli.json("train", *given, *QUICK)["known_labels"] == 30


def test_types_on_the_command_line(cli):
    write_rows(Path("e.csv"), [("user_id", "device_id"), (1, 1), (2, 1), (2, 2)])
    assert "--edges user:device=e.csv" in cli.error("embed", "--edges", "e.csv")
    given = ["--edges", "user:device=e.csv", "--dimensions", 4]
    assert cli.json("embed", *given)["notes"] == []
    names = [row["node"] for row in read_rows(Path("vectors.csv"))]
    assert names == ["user:1", "user:2", "device:1", "device:2"]
    assert "overwritten" in cli.error("embed", *given, "--out", "e.csv")


def test_a_benchmark_is_not_directed(cli, monkeypatch):
    monkeypatch.delattr("pyg_planetoid.cli.source._benchmark")
    assert "leave out --directed" in cli.error("train", "--dataset", "Cora", "--directed")
