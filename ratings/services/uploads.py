"""Stores an uploaded spreadsheet between its preview and its import."""

import json
import shutil
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, Self
from uuid import UUID, uuid4

from django.conf import settings
from django.core.files.uploadedfile import UploadedFile

from ratings.utils.progress import ProgressCallback

RETENTION_SECONDS = 6 * 3600


def delete_expired_uploads() -> None:
    """Delete each directory under `uploads/` that has not changed for `RETENTION_SECONDS`."""
    for directory in Path(settings.DATA_DIR, "uploads").glob("*"):
        # A request may delete it at the same time.
        with suppress(FileNotFoundError):
            if time.time() - directory.stat().st_mtime > RETENTION_SECONDS:
                shutil.rmtree(directory)


class Upload:
    """The directory's name includes `owner_id`, so only the uploader can reach the file."""

    def __init__(self, owner_id: Any, upload_id: UUID) -> None:
        self.id = upload_id
        self.directory = Path(settings.DATA_DIR, "uploads", f"{owner_id}-{upload_id}")
        self.path = self.directory / "content"

    @classmethod
    def from_file(cls, owner_id: Any, file: UploadedFile[bytes]) -> Self:
        upload = cls(owner_id, uuid4())
        upload.directory.mkdir(mode=0o700, parents=True)
        try:
            (upload.directory / "name").write_text(str(file.name), "utf-8")
            with upload.path.open("wb") as target:
                target.writelines(file.chunks())
        except OSError:
            upload.delete()
            raise
        return upload

    def read_name(self) -> str:
        return (self.directory / "name").read_text("utf-8")

    def delete(self) -> None:
        shutil.rmtree(self.directory, ignore_errors=True)

    @contextmanager
    def record_progress(self, label: str) -> Iterator[ProgressCallback]:
        """Write progress to a file, which another worker can read during the transaction."""

        def write_progress(done: int, total: int) -> None:
            with suppress(OSError):
                state = {"label": label, "done": done, "total": total}
                (self.directory / "progress").write_text(json.dumps(state))

        write_progress(0, 0)
        yield write_progress

    def read_progress(self) -> Any:
        try:
            return json.loads((self.directory / "progress").read_text())
        except OSError, ValueError:
            return {}  # Not started, finished, or partly written.
