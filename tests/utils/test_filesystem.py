import subprocess
import sys
from contextlib import suppress

import pytest

from ratings.utils.filesystem import create_temporary_directory, lock_file, write_atomically

KILL_DURING_WRITE = """
import os, pathlib, signal, sys
from ratings.utils.filesystem import write_atomically
with write_atomically(pathlib.Path(sys.argv[1])) as temporary_path:
    temporary_path.write_text("partial")
    os.kill(os.getpid(), signal.SIGKILL)
"""


def test_failed_write_keeps_existing_file(tmp_path):
    file = tmp_path / "data.txt"
    file.write_text("old")
    with suppress(KeyError), write_atomically(file) as temporary_path:
        temporary_path.write_text("new")
        raise KeyError
    assert {path.name: path.read_text() for path in tmp_path.iterdir()} == {"data.txt": "old"}


def test_next_write_deletes_directory_of_killed_process(tmp_path, settings):
    file = tmp_path / "data.txt"
    command = [sys.executable, "-c", KILL_DURING_WRITE, file]
    subprocess.run(command, cwd=settings.BASE_DIR, check=False)
    assert [path.read_text() for path in tmp_path.rglob(file.name)] == ["partial"]
    with write_atomically(file) as temporary_path:
        temporary_path.write_text("complete")
    assert list(tmp_path.iterdir()) == [file]


def test_temporary_directory_in_use_is_not_deleted(tmp_path):
    with create_temporary_directory(tmp_path) as first, create_temporary_directory(tmp_path):
        assert first.is_dir()
    assert not list(tmp_path.iterdir())


def test_lock_is_exclusive_until_released(tmp_path):
    with lock_file(tmp_path), pytest.raises(BlockingIOError), lock_file(tmp_path, blocking=False):
        pass
    with lock_file(tmp_path, blocking=False):
        pass
