"""Hidden folders in which files are written before they take their places.

A writer holds a lock in its folder, which the system releases however the process ends. So any
run can tell the drafts of a dead writer from those of one that is still at work.
"""

import os
import secrets
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock

_PREFIX, _NAME_BYTES = ".draft-", 6
_LOCK, _FILES, _TURN = "lock", "files", "turn"
_NO_LOCK = OSError, RuntimeError  # It is held, or the file system has no locks.
_PATIENCE = 10.0  # seconds to wait for a writer that has stopped in its turn


@contextmanager
def draft_folder(parent: Path) -> Iterator[Path]:
    """Yields an empty folder under ``parent``, and removes it afterwards."""
    remove_drafts(parent)
    home = parent / f"{_PREFIX}{secrets.token_hex(_NAME_BYTES)}"
    home.mkdir(parents=True)
    lock = FileLock(home / _LOCK)
    try:
        with suppress(*_NO_LOCK):
            lock.acquire(timeout=0)
        (home / _FILES).mkdir()  # only now, so that no other run takes it for dead
        yield home / _FILES
    finally:
        lock.release()
        shutil.rmtree(home, ignore_errors=True)


@contextmanager
def taking_turns(folder: Path) -> Iterator[None]:
    """Waits until no other writer beside this :func:`draft_folder` is within such a block."""
    turn, parent = folder.with_name(_TURN), folder.parent.parent
    deadline = time.monotonic() + _PATIENCE
    turn.touch()
    while set(_in_drafts(parent, _TURN)) - {turn} and time.monotonic() < deadline:
        turn.unlink()
        remove_drafts(parent)
        time.sleep(secrets.randbelow(50) / 1000)
        turn.touch()
    try:
        yield
    finally:
        turn.unlink()


def remove_drafts(parent: Path) -> None:
    """Removes the drafts that killed processes have left under ``parent``."""
    for files in _in_drafts(parent, _FILES):
        with suppress(*_NO_LOCK):
            lock = FileLock(files.with_name(_LOCK))
            lock.acquire(timeout=0)
            lock.release()  # Windows removes no open file.
            shutil.rmtree(files.parent, ignore_errors=True)


def _in_drafts(parent: Path, name: str) -> list[Path]:
    homes = parent.glob(_PREFIX + "[0-9a-f]" * 2 * _NAME_BYTES)
    return [home / name for home in homes if os.path.exists(home / name)]
