"""gunicorn, configured in this process for sockets that are already listening."""

import ctypes
import gc
import logging
import os
import resource
import signal
import socket
from collections.abc import Sequence
from typing import Any
from wsgiref.types import WSGIApplication

from django.conf import settings
from gunicorn.app.base import BaseApplication

from ratings.operations.scheduler import start_scheduler
from ratings.operations.worker import MAX_CONNECTION_COUNT, Worker, set_connection_count

M_ARENA_MAX = -8  # From glibc's malloc.h.


def configure_process() -> None:
    """Set the file mode mask, the open file limit and the allocator, which workers inherit."""
    os.umask(0o077)
    soft_limit, hard_limit = resource.getrlimit(resource.RLIMIT_NOFILE)
    file_limit = min(max(soft_limit, 2 * MAX_CONNECTION_COUNT), hard_limit)
    resource.setrlimit(resource.RLIMIT_NOFILE, (file_limit, hard_limit))
    # With one glibc arena for each thread, freed arrays could not be reused by other threads.
    if mallopt := getattr(ctypes.CDLL(None), "mallopt", None):
        mallopt(M_ARENA_MAX, 1)


class Server(BaseApplication):  # type: ignore[misc]
    """Reads no gunicorn configuration file, and no environment variable such as PORT."""

    def __init__(
        self, application: WSGIApplication, listeners: Sequence[socket.socket], worker_count: int
    ) -> None:
        self.application = application
        self.is_under_nohup = signal.getsignal(signal.SIGHUP) == signal.SIG_IGN
        self.options = {
            "bind": [f"fd://{listener.detach()}" for listener in listeners],
            "workers": worker_count,
            "worker_class": Worker,
            # Parsing a large workbook holds the GIL, which delays the worker's heartbeat.
            "timeout": 300,
            # `sendfile` would bypass the timeout handling of `ClientSocket`.
            "sendfile": False,
            "control_socket_disable": True,
            # carsite.middleware decides which forwarding headers to trust.
            "forwarded_allow_ips": "",
            "worker_tmp_dir": str(settings.DATA_DIR),
            "loglevel": "warning",
            "when_ready": self.configure_arbiter,
            "post_worker_init": self.configure_worker,
            "child_exit": lambda _arbiter, worker: set_connection_count(worker.age),
        }
        super().__init__()

    def load_config(self) -> None:
        for name, value in self.options.items():
            self.cfg.set(name, value)

    def load(self) -> WSGIApplication:
        return self.application

    def configure_arbiter(self, _arbiter: Any) -> None:
        # The root logger's handler redacts link tokens.
        logging.getLogger("gunicorn.error").handlers = logging.getLogger().handlers.copy()
        signal.signal(signal.SIGHUP, self.handle_hangup)
        # Workers then never scan the start-up objects, which would pause requests and copy pages.
        gc.freeze()

    def handle_hangup(self, *_arguments: object) -> None:
        """Stop when the terminal closes. By default gunicorn reloads on SIGHUP."""
        if not self.is_under_nohup:
            signal.raise_signal(signal.SIGTERM)

    def configure_worker(self, _worker: Worker) -> None:
        signal.signal(signal.SIGHUP, signal.SIG_IGN)  # The arbiter handles it.
        start_scheduler()
