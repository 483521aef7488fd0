import json
from pathlib import Path
from types import SimpleNamespace

import pytest
from click.testing import CliRunner

from pyg_planetoid.cli.main import main
from tests.files import write_rows
from tests.graphs import planted


class Command:
    def __call__(self, *arguments, **options):
        if hasattr(CliRunner(), "mix_stderr"):  # before click 8.2
            options["mix_stderr"] = False
        done = CliRunner(**options).invoke(main, list(map(str, arguments)), catch_exceptions=False)
        return SimpleNamespace(
            exit_code=done.exit_code, stdout=done.stdout, output=done.stdout + done.stderr
        )

    def json(self, *arguments, **options):
        result = self(*arguments, "--json", **options)
        assert result.exit_code == 0, result.output
        return json.loads(result.stdout)

    def error(self, *arguments):
        result = self(*arguments)
        assert result.exit_code in (1, 2)
        return result.output.rpartition("Error: ")[2]


@pytest.fixture(scope="session")
def cli():
    return Command()


@pytest.fixture(autouse=True)
def _in_an_empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


class Files:
    """A planted graph with text features. The first 30 nodes are labelled."""

    def __init__(self, folder: Path):
        data = planted(150, signal=0.7)
        self.names = ["=SUM(A1)", "007", "Lee, Zoë", *(f"n{i}" for i in range(3, 150))]
        self.truth = {
            n: ["red", "green", "blue"][c] for n, c in zip(self.names, data.y, strict=True)
        }
        self.texts = [" ".join(f"w{word}" for word in row.nonzero()[:, 0]) for row in data.x]
        edges = [(self.names[a], self.names[b]) for a, b in data.edge_index.T]
        self.edges = write_rows(folder / "edges.csv", [("source", "target"), *edges])
        self.labels = write_rows(folder / "labels.csv", list(self.truth.items())[:30])
        rows = [("node", "about", "kind"), *zip(self.names, self.texts, "ab" * 75, strict=True)]
        self.features = write_rows(folder / "features.csv", rows)
        self.graph = ["--edges", self.edges, "--labels", self.labels]
        self.unlabelled = ["--edges", self.edges, "--features", self.features]
        self.all = [*self.graph, "--features", self.features]


@pytest.fixture(scope="session")
def files(tmp_path_factory):
    return Files(tmp_path_factory.mktemp("files"))


@pytest.fixture(scope="session")
def run(cli, files, tmp_path_factory):
    """The folder and the JSON of a run that named no model."""
    folder = tmp_path_factory.mktemp("run")
    return folder, cli.json("train", *files.all, "--out", folder)
