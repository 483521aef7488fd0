import multiprocessing
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from pyg_planetoid.runtime.checkpoint import remove_checkpoint
from pyg_planetoid.runtime.paths import check_writable, replacing


def write(paths, text, meanwhile=lambda: None):
    with replacing(*paths) as drafts:
        for draft in drafts:
            draft.write_text(text)
        meanwhile()


def contents(folder):
    return {path.name: path.read_text() for path in folder.iterdir()}


def test_a_run_leaves_the_drafts_of_a_living_one_alone(tmp_path):
    paths = [tmp_path / "a.pt", tmp_path / "b.csv"]
    write(paths, "slow", lambda: (write(paths, "quick"), remove_checkpoint(tmp_path)))
    assert contents(tmp_path) == {"a.pt": "slow", "b.csv": "slow"}


def test_the_files_of_two_runs_are_never_mixed(tmp_path, monkeypatch):
    paths, replace, order = [tmp_path / "a", tmp_path / "b"], Path.replace, []

    def slowly(draft, path):
        order.append(draft.read_text())
        time.sleep(0.02)
        replace(draft, path)

    monkeypatch.setattr(Path, "replace", slowly)
    with ThreadPoolExecutor(3) as pool:
        list(pool.map(lambda text: write(paths, text), "xyz"))
    assert order[::2] == order[1::2] and contents(tmp_path) == dict.fromkeys("ab", order[-1])


def test_a_killed_run_harms_nothing_and_a_later_one_clears_up(tmp_path):
    write([tmp_path / "a"], "old")
    (tmp_path / ".draft-notes").write_text("mine")
    arguments = [tmp_path / "a"], "new", lambda: os.kill(os.getpid(), signal.SIGKILL)
    child = multiprocessing.get_context("fork").Process(target=write, args=arguments)
    child.start()
    child.join(60)
    assert child.exitcode == -signal.SIGKILL and len(list(tmp_path.iterdir())) == 3
    write([tmp_path / "b"], "later")
    assert contents(tmp_path) == {"a": "old", "b": "later", ".draft-notes": "mine"}


def test_a_file_system_without_locks(tmp_path, monkeypatch):
    def refuse(*args, **kwargs):
        raise NotImplementedError

    monkeypatch.setattr("filelock.FileLock.acquire", refuse)
    write([tmp_path / "a"], "slow", lambda: write([tmp_path / "b"], "quick"))
    assert contents(tmp_path) == {"a": "slow", "b": "quick"}


@pytest.mark.parametrize("link", [os.link, os.symlink])
def test_an_input_is_known_under_any_name(tmp_path, link):
    (source := tmp_path / "edges.csv").touch()
    link(source, other := tmp_path / "out.csv")
    with pytest.raises(ValueError, match="is an input"):
        check_writable([other], [None, "Cora", (tmp_path / "absent", source)])
