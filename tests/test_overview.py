import os
import subprocess
import sys
from pathlib import Path

import pytest

import pyg_planetoid
from pyg_planetoid.cli.main import main
from pyg_planetoid.train.method import METHODS

if sys.platform != "linux":
    pytest.skip("the overview reads /proc", allow_module_level=True)

from benchmarks.overview import results
from benchmarks.overview.measure import Outcome
from benchmarks.overview.run import CASES, NOT_TIMED

# Run as a script, because it starts a fork server and sets the threads of its process.
TINY = """
import time
from pathlib import Path
import torch  # before pandas, which in a conda environment would load another libstdc++
from benchmarks.overview import run
from benchmarks.overview.case import Case, Job

def hungry(z):
    assert torch.get_num_threads() == 2
    return Job(lambda: len(b"x" * 200_000_000), lambda size: size / 4e8)

def slow(z):
    return Job(lambda: time.sleep(60))

def absent(z):
    import no_such_peer

if __name__ == "__main__":
    peers = {"absent": absent, "slow": slow}
    run.CASES[:] = [
        Case("broken", "", ("2k vectors",), int),
        Case("tiny", "", ("2k vectors", "not asked for"), hungry, peers, patience=0.1),
    ]
    run.run(run.CASES, ["small"], 2, Path("rows.csv"))
"""


def test_every_public_name_method_and_command_is_timed_or_has_a_reason():
    covered = {name for case in CASES for name in case.covers.split()}
    assert covered | set(NOT_TIMED) == {*pyg_planetoid.__all__, *main.commands}
    names = [case.name for case in CASES]
    assert len(set(names)) == len(names)
    assert {f"fit {name}" for name in METHODS} | {f"command {c}" for c in main.commands} <= {*names}


def test_a_run_outlasts_a_failure_and_stops_a_slow_peer(tmp_path):
    (tmp_path / "tiny.py").write_text(TINY)
    environment = os.environ | {"PYTHONPATH": str(Path(__file__).parents[1])}
    subprocess.run([sys.executable, "tiny.py"], cwd=tmp_path, env=environment, check=True)
    broken, tiny = results.read(tmp_path / "rows.csv")
    assert broken["seconds"].startswith("failed: ") and broken["peer"] == "none"
    assert (tiny["peer"], tiny["other peers"]) == ("slow", "absent: missing")
    assert (tiny["accuracy"], tiny["ratio"][0]) == ("50.0", ">")
    assert int(tiny["MB"]) > int(tiny["peer MB"].lstrip("> ")) + 150


def test_rows_replace_their_own_and_reach_the_page_and_the_picture(tmp_path):
    path, page = tmp_path / "rows.csv", tmp_path / "page.md"
    peers = {"slow": Outcome(9.0, 1, 0.5), "quick": Outcome(6.0, 20, 0.8)}
    for feature, ours in [("b", (1.0, 5, 0.9)), ("a", (2.0, 10, 0.7)), ("b", (3.0, 10, 0.8))]:
        row = results.to_row(Outcome(*ours), peers)
        results.record(path, row | {"feature": feature, "size": "small", "input": "x"}, ["a", "b"])
    page.write_text("above\n<!-- overview -->\nold\n<!-- end of overview -->\nbelow\n")
    results.write_table(page, results.read(path))
    assert "old" not in page.read_text()
    assert page.read_text().splitlines()[-4:] == [
        "| a | x | quick | 2 / 6 | (3) | 10 / 20 | 70.0 / 80.0 |",
        "| b | x | quick | 3 / 6 | 2 | 10 / 20 | 80.0 / 80.0 |",
        "<!-- end of overview -->",
        "below",
    ]
    results.draw(tmp_path / "speed.png", results.read(path))
    assert (tmp_path / "speed.png").read_bytes().startswith(b"\x89PNG")
