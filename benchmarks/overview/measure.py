"""Times a side in a process of its own, so that its peak memory is its own. It needs Linux."""

import gc
import multiprocessing
import os
import signal
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from dataclasses import dataclass, replace
from multiprocessing.connection import Connection
from pathlib import Path
from statistics import median
from typing import Any

import torch

import pyg_planetoid
from benchmarks.harness import peak_memory, timed
from benchmarks.overview import inputs
from benchmarks.overview.case import Command, Side
from pyg_planetoid.runtime import forks

PACKAGE = Path(pyg_planetoid.__file__).parent
#: A call that takes less is made again, and the first one only warms up.
WARM_UP_BELOW = 1.5
REPEAT_FOR = 0.25
POLL = 0.01

_PROCESSES = multiprocessing.get_context("forkserver")
_PROCESSES.set_forkserver_preload(["torch_geometric"])


@dataclass(frozen=True)
class Outcome:
    """Seconds, peak MB and accuracy; or the ``problem`` that kept a side from running."""

    seconds: float | None = None
    peak: float | None = None
    accuracy: float | None = None
    stopped: bool = False
    problem: str | None = None


class Bench:
    """Measures sides on named inputs. A peer that serves several cases runs once."""

    def __init__(self, folder: Path, threads: int) -> None:
        self.folder = folder
        self._known: dict[tuple[Side, str], Outcome] = {}
        for variable in ("OMP_NUM_THREADS", "MKL_NUM_THREADS", "OPENBLAS_NUM_THREADS", "NPROC"):
            os.environ[variable] = str(threads)  # pyarrow reads the first, and JAX the last.
        os.environ["TMPDIR"] = str(folder)
        torch.set_num_threads(threads)

    def measure(self, side: Side, name: str, limit: float) -> Outcome:
        """Stops the side if one call takes more than ``limit`` seconds."""
        known = self._known.get((side, name))
        if known is None or (known.stopped and known.seconds < limit):
            known = self._known[side, name] = self._measure(side, name, limit)
        return known

    def _measure(self, side: Side, name: str, limit: float) -> Outcome:
        if not inputs.exists(name, self.folder):
            made = _in_child(_make, name, self.folder)
            if made.problem:
                return made
        for _ in range(2):  # Again if a kernel was compiled on the way.
            before = _last_compiled()
            if isinstance(side, Command):
                outcome = _run_command(side, inputs.load(name, self.folder), limit)
            else:
                outcome = _in_child(_run_job, side, name, self.folder, limit)
            if _last_compiled() == before:
                break
        return replace(outcome, seconds=limit) if outcome.stopped else outcome


def _in_child(work: Callable[..., Outcome], *arguments: Any) -> Outcome:
    receiver, sender = _PROCESSES.Pipe(duplex=False)
    child = _PROCESSES.Process(target=_answer, args=(sender, work, *arguments), daemon=True)
    child.start()
    sender.close()
    peak = None
    while not receiver.poll(POLL):
        peak = peak_memory(child.pid) or peak
    try:
        return receiver.recv()
    except EOFError:
        child.join()
        if child.exitcode == -signal.SIGALRM:
            return Outcome(peak=peak, stopped=True)
        return Outcome(problem=f"failed: exit code {child.exitcode}")
    finally:
        child.join(1)
        child.kill()


def _answer(sender: Connection, work: Callable[..., Outcome], *arguments: Any) -> None:
    gc.freeze()  # Or a collection would copy the pages of all that was imported.
    # The package puts a forked process on one thread. This one's parent has started no threads,
    # so it can run as a new process would.
    forks._forked = False
    torch.set_num_threads(int(os.environ["OMP_NUM_THREADS"]))
    warnings.simplefilter("ignore")
    torch.manual_seed(0)
    try:
        sender.send(work(*arguments))
    except ImportError:
        sender.send(Outcome(problem="missing"))
    except Exception as error:
        sender.send(Outcome(problem=f"failed: {error!r:.200}"))


def _make(name: str, folder: Path) -> Outcome:
    inputs.load(name, folder)
    return Outcome()


def _run_job(side: Callable, name: str, folder: Path, limit: float) -> Outcome:
    job = side(inputs.load(name, folder))
    gc.collect()
    Path("/proc/self/clear_refs").write_text("5")  # The peak starts again from here.
    signal.setitimer(signal.ITIMER_REAL, limit)
    started = time.perf_counter()
    result = job.run()
    first = time.perf_counter() - started
    signal.setitimer(signal.ITIMER_REAL, 0)
    peak, times = peak_memory(os.getpid()), []
    accuracy = job.score and job.score(result)
    del result
    while first < WARM_UP_BELOW and sum(times) < REPEAT_FOR and len(times) < 1000:
        times.append(timed(job.run))
    return Outcome(median(times or [first]), peak, accuracy)


def _run_command(command: Command, folder: Path, limit: float) -> Outcome:
    with tempfile.TemporaryDirectory() as cache, tempfile.TemporaryFile("w+") as log:
        environment = os.environ | {"PYTHONPATH": str(PACKAGE.parent)}
        environment |= {"NUMBA_CACHE_DIR": cache} if command.cold else {}
        line, started, peak = [sys.executable, *command.line.split()], time.perf_counter(), None
        with subprocess.Popen(line, cwd=folder, env=environment, stdout=log, stderr=log) as child:
            while child.poll() is None:
                peak = peak_memory(child.pid) or peak
                if time.perf_counter() - started > limit:
                    child.kill()
                    return Outcome(peak=peak, stopped=True)
                time.sleep(POLL)
        seconds = time.perf_counter() - started
        log.seek(0)
        last = log.read().strip().rpartition("\n")[2]
    if child.returncode:
        return Outcome(problem="missing" if "ModuleNotFound" in last else f"failed: {last:.200}")
    return Outcome(seconds, peak, command.score and command.score(folder))


def _last_compiled() -> float:
    cache = Path(os.environ.get("NUMBA_CACHE_DIR", PACKAGE))
    return max((index.stat().st_mtime for index in cache.rglob("*.nbi")), default=0.0)
