"""Fits in real processes, which a test can kill.

Run as a script, it takes a JSON list of jobs and a folder, to which each rank writes its results.
"""

import json
import os
import signal
import socket
import subprocess
import sys
from pathlib import Path

import torch
from torch_geometric.nn import GCN

from pyg_planetoid import build_model, fit
from pyg_planetoid.runtime.run import Run
from tests.graphs import planted, widened

ROOT = Path(__file__).parents[1]
TIMEOUT = 240


def graph_of(job):
    data = planted(**job.get("graph", {}))
    return widened(data) if job.get("wide") else data


def run_job(job, **options):
    data, recipe, build = graph_of(job), job.get("recipe", "default"), {}
    if job.get("encoder"):
        torch.manual_seed(int(os.environ.get("RANK", 0)))
        build["encoder"] = torch.nn.Sequential(torch.nn.Linear(60, 16), torch.nn.BatchNorm1d(16))
    if job["name"] == "module":
        model = GCN(60, 8, 2, 3, norm="batch_norm")
    else:
        model = build_model(job["name"], data, recipe=recipe, **build)
    history = fit(model, data, recipe=recipe, **{"seed": 0} | job.get("options", {}) | options)
    return model, history


def environment(**variables):
    return os.environ | {"PYTHONPATH": str(ROOT), "OMP_NUM_THREADS": "1"} | variables


def start(jobs, folder, **variables):
    command = [sys.executable, "-m", "tests.processes", json.dumps(jobs), str(folder)]
    return subprocess.Popen(
        command, env=environment(**variables), stderr=subprocess.PIPE, text=True
    )


def start_ranks(jobs, folder, **variables):
    """Two ranks with no launcher above them, so that nothing else ends one when the other dies."""
    port = str(free_port())
    group = {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": port, "WORLD_SIZE": "2"} | variables
    return [start(jobs, folder, RANK=str(rank), **group) for rank in range(2)]


def torchrun(*arguments, **options):
    launcher = [sys.executable, "-m", "torch.distributed.run", "--nproc-per-node=2"]
    launcher += ["--master-addr=127.0.0.1", f"--master-port={free_port()}"]
    command = [*launcher, *map(str, arguments)]
    done = subprocess.run(
        command, env=environment(), capture_output=True, text=True, timeout=TIMEOUT, **options
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


def finish(process):
    """The exit status, and what it wrote to standard error."""
    try:
        errors = process.communicate(timeout=TIMEOUT)[1]
    finally:
        process.kill()
    return process.returncode, errors


def results(folder, rank=0):
    return torch.load(Path(folder, f"rank-{rank}.pt"))


def free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def after_saves(count, action, patch=setattr):
    """Calls ``action`` once loops have saved their state ``count`` times."""
    save, saves = Run._save, []

    def counted(*arguments):
        save(*arguments)
        saves.append(1)
        if len(saves) == count:
            action()

    patch(Run, "_save", counted)


def main(jobs, folder):
    rank = int(os.environ.get("RANK", 0))
    if "WORLD_SIZE" in os.environ and not torch.distributed.is_torchelastic_launched():
        torch.distributed.init_process_group("gloo")
    if (victim := os.environ.get("KILL", "").split(":"))[0] == str(rank):
        after_saves(int(victim[1]), lambda: os.kill(os.getpid(), signal.SIGKILL))
    found = []
    for job in jobs:
        try:
            model, history = run_job(job, **job.get("by rank", [{}] * 2)[rank])
            found.append({"state": model.state_dict(), **vars(history) | {"held_out": None}})
        except ValueError as error:
            found.append({"error": str(error)})
    torch.save(found, Path(folder, f"rank-{rank}.pt"))


if __name__ == "__main__":
    main(json.loads(sys.argv[1]), sys.argv[2])
