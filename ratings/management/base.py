"""The base class of commands: error reporting, language, tables and progress bars."""

import json
import os
import sys
from argparse import ArgumentParser, ArgumentTypeError
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from django.conf import settings
from django.core.management.base import BaseCommand, CommandError
from django.db import DatabaseError
from django.utils import translation
from django.utils.translation import gettext as _
from rich.cells import cell_len

from ratings.db.errors import explain_database_error
from ratings.db.pagination import load_objects
from ratings.exceptions import UserError, is_out_of_memory
from ratings.models import Person
from ratings.operations.data_directory import reject_site_file
from ratings.utils import names
from ratings.utils.progress import ProgressCallback, ignore_progress

MAX_SUGGESTION_COUNT = 5


class Command(BaseCommand):
    # System checks import every view, which would double the start-up time. `serve` runs them.
    requires_system_checks: list[str] = []
    # If False, a `Path` argument that names one of the site's own files is rejected.
    reads_own_files = False

    def execute(self, *args: Any, **options: Any) -> Any:
        with translation.override(settings.COMMAND_LANGUAGE):
            try:
                for value in options.values():
                    if isinstance(value, Path) and not self.reads_own_files:
                        reject_site_file(value)
                return super().execute(*args, **options)
            except BrokenPipeError:
                # The consumer, such as `head`, closed the pipe. The flush at exit would fail too.
                os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
                sys.exit(1)
            except (UserError, OSError) as error:
                if isinstance(error, OSError) and is_out_of_memory(error):
                    raise
                raise CommandError(error) from error
            except DatabaseError as error:
                raise CommandError(f"{explain_database_error(error)} ({error})") from error

    def print_notice(self, text: str) -> None:
        """Write `text` to standard error, without the error style."""
        self.stderr.write(text, style_func=str)

    def print_json(self, value: object) -> None:
        self.stdout.write(json.dumps(value, ensure_ascii=False, indent=2))

    def print_table(self, header: Sequence[str], rows: Iterable[Sequence[str]], align: str) -> None:
        """Print aligned columns. `align` has "<" (left) or ">" (right) for each column."""
        lines = [
            [names.replace_control_characters(cell) for cell in row] for row in (header, *rows)
        ]
        widths = [max(map(cell_len, column)) for column in zip(*lines, strict=True)]
        for line in lines:
            cells = (
                f"{cell:{alignment}{width + len(cell) - cell_len(cell)}}"
                for cell, alignment, width in zip(line, align, widths, strict=True)
            )
            self.stdout.write("  ".join(cells).rstrip())

    @contextmanager
    def show_progress(self, label: str) -> Iterator[ProgressCallback]:
        """Yield a callback that draws a progress bar, if standard error is a terminal."""
        if not self.stderr.isatty():
            yield ignore_progress
            return
        from rich import console, progress  # Slow to import, and scripts never need it.

        with progress.Progress(console=console.Console(stderr=True), transient=True) as bar:
            task = bar.add_task(label, total=None)
            yield lambda done, total: bar.update(task, completed=done, total=total)


def parse_positive_int(text: str) -> int:
    """An argparse type."""
    if not text.isdecimal() or int(text) < 1:
        raise ArgumentTypeError(f"{text!r} is not an integer of 1 or more")
    return int(text)


def add_list_arguments(parser: ArgumentParser, default_limit: int) -> None:
    """Add the arguments of a command that prints a list for one person."""
    parser.add_argument("name")
    parser.add_argument(
        "--limit",
        type=parse_positive_int,
        default=default_limit,
        metavar="N",
        help="the maximum number of results (default: %(default)s)",
    )
    parser.add_argument("--json", action="store_true", help="print JSON instead of a table")


def find_person(name: str) -> Person:
    """Return the person with `name`, or raise a `UserError` that suggests similar names."""
    if person := Person.objects.filter_by_name(name).first():
        return person
    people = Person.objects.exclude_hidden()
    suggestions = list(people.search_by_name(name)[:MAX_SUGGESTION_COUNT])
    if not suggestions:
        similar_ids = people.find_similar_ids(name, MAX_SUGGESTION_COUNT)
        suggestions = list(load_objects(people, similar_ids).values())
    message = _("Nobody is called “%(name)s”.") % {"name": name}
    if suggestions:
        hint = _("Did you mean: %(names)s?") % {"names": ", ".join(map(str, suggestions))}
    else:
        hint = _("The site's first page lists everyone.")
    raise UserError(names.replace_control_characters(f"{message} {hint}"), code="unknown_person")
