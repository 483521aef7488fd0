"""Keeps a process made by ``fork`` from waiting for threads that stayed with its parent.

GNU OpenMP, on which torch runs on Linux, does not notice a fork. If the parent has used its
threads, the child hangs in its first parallel operation. This module imports no torch.
"""

import os
import sys
from contextlib import suppress
from pathlib import Path

_PF_FORKNOEXEC = 0x40  # Linux's flag of a process that was forked, and has run no new program
_forked = False


def is_forked() -> bool:
    """Whether torch may have come into this process through a fork."""
    return _forked


def watch_forks() -> None:
    """Puts torch on one thread in a forked process: in this one, and in any later child."""
    if sys.platform == "linux":
        os.register_at_fork(after_in_child=_after_fork)
        with suppress(OSError):
            flags = Path("/proc/self/stat").read_bytes().rpartition(b")")[2].split()[6]
            if int(flags) & _PF_FORKNOEXEC:
                _after_fork()


def _after_fork() -> None:
    global _forked
    if set_num_threads := getattr(sys.modules.get("torch"), "set_num_threads", None):
        _forked = True
        set_num_threads(1)
