import json
import signal
import subprocess
import sys

import pytest

from pyg_planetoid import load
from tests import processes
from tests.graphs import assert_same_state

KILLED = """
import os, signal
from pyg_planetoid.cli.main import main
from tests.processes import after_saves
after_saves(15, lambda: os.kill(os.getpid(), signal.SIGKILL))
main()
"""


def test_a_killed_run_goes_on_and_ends_as_an_unbroken_one(cli, files, run, tmp_path):
    arguments = ["train", *map(str, files.all), "--out", str(tmp_path)]
    command = [sys.executable, "-c", KILLED, *arguments, "--checkpoint-every", "0"]
    killed = subprocess.run(command, env=processes.environment(), timeout=processes.TIMEOUT)
    assert killed.returncode == -signal.SIGKILL
    assert len(list((tmp_path / "checkpoints").iterdir())) == 1

    assert "Went on from the checkpoint" in cli(*arguments).output
    assert_same_state(load(tmp_path).state_dict(), load(run[0]).state_dict())
    assert (tmp_path / "predictions.csv").read_bytes() == (run[0] / "predictions.csv").read_bytes()
    assert not (tmp_path / "checkpoints").exists()


def test_another_command_neither_takes_nor_harms_the_checkpoint(cli, files, tmp_path, monkeypatch):
    def fail():
        raise OSError("the disk is full")

    arguments = ["train", *files.all, "--out", tmp_path, "--folds", 0, "--checkpoint-every", 0]
    processes.after_saves(5, fail, monkeypatch.setattr)
    assert "disk is full" in cli.error(*arguments)
    result = cli(*arguments, "--seed", 1)
    assert result.exit_code == 0
    assert "Went on" not in result.output
    assert "Went on" in cli(*arguments).output


def test_under_torchrun_one_process_speaks(files, run, tmp_path):
    arguments = "train", *files.all, "--out", tmp_path, "--json"
    result = json.loads(processes.torchrun("-m", "pyg_planetoid.cli", *arguments))
    assert result["estimate"]["accuracy"] == pytest.approx(run[1]["estimate"]["accuracy"], abs=0.15)
    assert len((tmp_path / "predictions.csv").read_text(encoding="utf-8").splitlines()) == 151
