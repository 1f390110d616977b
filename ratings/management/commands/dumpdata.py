from pathlib import Path
from typing import Any

from django.core.management.commands import dumpdata

from ratings.operations.data_directory import reject_site_file


class Command(dumpdata.Command):
    """Django's `dumpdata`, which refuses to overwrite the site's own files."""

    def handle(self, *args: Any, **options: Any) -> None:
        reject_site_file(Path(options["output"] or "-"))
        super().handle(*args, **options)
