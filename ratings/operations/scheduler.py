"""The site's background scheduler: one thread that runs periodic jobs in turn."""

import logging
import threading
import time
from collections.abc import Sequence
from contextlib import closing
from typing import NamedTuple

from django.conf import settings
from django.db import connection
from django.utils import translation
from django.utils.module_loading import import_string

from ratings.utils.filesystem import lock_file

LOCK_FILE_NAME = "scheduler.lock"

logger = logging.getLogger(__name__)


class Job(NamedTuple):
    # The dotted path of a function without parameters.
    function_path: str
    interval_seconds: float


JOBS = [
    Job("ratings.recommendations.training.refit_if_due", 20),
    Job("ratings.analytics.projection.store_map_axes", 5),
    Job("ratings.services.history.erase_expired_change_sets", 3600),
    Job("ratings.operations.backups.automatic.run_daily_backup", 600),
    Job("ratings.services.uploads.delete_expired_uploads", 60),
]


def start_scheduler() -> None:
    """Call in every server process. One per data directory runs the jobs, until it exits."""
    arguments = (JOBS, threading.Event())
    threading.Thread(target=run_scheduler, args=arguments, name="scheduler", daemon=True).start()


def run_scheduler(jobs: Sequence[Job], stop_event: threading.Event) -> None:
    """Wait for the lock, then run each job at once and after each of its intervals."""
    path = settings.DATA_DIR / LOCK_FILE_NAME
    path.touch(0o600)
    with lock_file(path), translation.override(settings.COMMAND_LANGUAGE):
        due_times = dict.fromkeys(jobs, time.monotonic())
        while True:
            job = min(due_times, key=due_times.__getitem__)
            if stop_event.wait(due_times[job] - time.monotonic()):
                return
            _run_job(job)
            due_times[job] = time.monotonic() + job.interval_seconds


def _run_job(job: Job) -> None:
    try:
        with closing(connection):
            import_string(job.function_path)()
    except Exception:
        logger.exception(
            "Job %s failed. It runs again in %g s.", job.function_path, job.interval_seconds
        )
