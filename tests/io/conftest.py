import warnings

import pytest

from pyg_planetoid import read_graph
from pyg_planetoid.io.table import FileWarning


@pytest.fixture
def write(tmp_path):
    def to_file(name, text):
        (tmp_path / name).write_bytes(text if isinstance(text, bytes) else text.encode())
        return tmp_path / name

    return to_file


@pytest.fixture
def read(write):
    """``read_graph`` on the contents of files. A warning that no test expects is an error."""

    def from_text(edges, *, labels=None, features=None, note=None, **options):
        options["labels"] = labels and write("labels.csv", labels)
        options["features"] = features and write("features.csv", features)
        if features == labels:
            options["features"] = options["labels"]
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            data = read_graph(write("edges.csv", edges), **options)
        notes = [str(warning.message) for warning in caught if warning.category is FileWarning]
        assert any(note in text for text in notes) if note else not notes, notes
        return data

    return from_text
