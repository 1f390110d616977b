"""Atomic file writes, file locks and temporary directories."""

import fcntl
import os
import shutil
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

TEMPORARY_PREFIX = ".carsite-tmp-"


@contextmanager
def lock_file(path: Path, *, blocking: bool = True) -> Iterator[None]:
    """Hold an exclusive `flock` on an existing file or directory. It is not reentrant.

    Raises `BlockingIOError` if `blocking` is false and the lock is held.
    """
    with _open_descriptor(path) as descriptor:
        fcntl.flock(descriptor, fcntl.LOCK_EX if blocking else fcntl.LOCK_EX | fcntl.LOCK_NB)
        yield


@contextmanager
def write_atomically(path: Path, mode: int = 0o600) -> Iterator[Path]:
    """Yield an empty temporary file with the same name, and rename it to `path` on success."""
    with create_temporary_directory(path.parent) as directory:
        temporary_path = directory / path.name
        temporary_path.touch(mode)
        yield temporary_path
        _sync_to_disk(temporary_path)
        temporary_path.replace(path)
    _sync_to_disk(path.parent)


@contextmanager
def create_temporary_directory(parent: Path) -> Iterator[Path]:
    """Yield a private directory under `parent`. A lock marks it as in use by a live process."""
    delete_orphaned_directories(parent)
    # Retries if another process deletes the new directory before it is locked.
    while True:
        root = Path(mkdtemp(prefix=TEMPORARY_PREFIX, dir=parent))
        with ExitStack() as stack:
            try:
                stack.enter_context(lock_file(root))
                stack.callback(shutil.rmtree, root, ignore_errors=True)
                # A subdirectory, which the caller is free to lock.
                (root / "files").mkdir()
            except FileNotFoundError:
                continue
            yield root / "files"
            return


def delete_orphaned_directories(parent: Path, prefix: str = TEMPORARY_PREFIX) -> None:
    """Delete the temporary directories under `parent` that a killed process left."""
    for directory in parent.glob(f"{prefix}*/"):
        with suppress(OSError), lock_file(directory, blocking=False):
            shutil.rmtree(directory)


def _sync_to_disk(path: Path) -> None:
    with _open_descriptor(path) as descriptor:
        os.fsync(descriptor)


@contextmanager
def _open_descriptor(path: Path) -> Iterator[int]:
    descriptor = os.open(path, os.O_RDONLY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
