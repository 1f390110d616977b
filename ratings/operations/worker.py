"""A gunicorn worker that keeps slow clients away from the threads that run views.

Each connection has its own thread for socket I/O. Views run in two small thread pools, one for
reads and one for writes, which bounds the number of database connections. gunicorn's `gthread`
worker does socket I/O in its pool without a timeout, so a few stalled clients would exhaust it.
"""

import errno
import io
import os
import select
import socket
import threading
import time
from collections.abc import Buffer, Iterable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext, suppress
from multiprocessing import RawArray
from typing import Any
from wsgiref.types import StartResponse, WSGIApplication, WSGIEnvironment

from django.db import connections
from gunicorn.workers.base_async import AsyncWorker

from ratings.utils.request_limits import DEFAULT_MAX_BODY_BYTES

READ_THREAD_COUNT = 8
WRITE_THREAD_COUNT = 4
SAFE_METHODS = ("GET", "HEAD", "OPTIONS")
SOCKET_TIMEOUT_SECONDS = 15
MAX_CONNECTION_COUNT = 2000
MAX_ACCEPT_DELAY_SECONDS = 0.02
POLL_INTERVAL_SECONDS = 0.001

# Each worker's number of open connections, in memory that is shared across `fork`.
_connection_counts = RawArray("i", [MAX_CONNECTION_COUNT] * 256)


def set_connection_count(worker_number: int, count: int = MAX_CONNECTION_COUNT) -> None:
    """Omit `count` for a worker that has exited."""
    _connection_counts[worker_number % len(_connection_counts)] = count


class ClientSocket(socket.socket):
    """A socket whose timeout applies to each `recv` and `send`, and resets the connection."""

    def recv(self, size: int, flags: int = 0, /) -> bytes:
        with self._reset_on_timeout():
            return super().recv(size, flags)

    def sendall(self, data: Buffer, flags: int = 0, /) -> None:
        # The inherited method applies the timeout to the whole transfer.
        remaining = memoryview(data)
        with self._reset_on_timeout():
            while remaining:
                remaining = remaining[self.send(remaining, flags) :]

    def close(self) -> None:
        """Discard unread input first: it would cause a TCP reset that hides the response."""
        deadline = time.monotonic() + SOCKET_TIMEOUT_SECONDS
        with suppress(OSError):
            self.shutdown(socket.SHUT_WR)
            while time.monotonic() < deadline and self.recv(2**20):
                pass
        super().close()

    @contextmanager
    def _reset_on_timeout(self) -> Iterator[None]:
        try:
            yield
        except TimeoutError as error:
            self.shutdown(socket.SHUT_RDWR)
            # gunicorn logs a traceback for any other errno.
            raise ConnectionResetError(errno.ECONNRESET, "The client timed out.") from error


class PooledApplication:
    """WSGI middleware that buffers the request body, then calls `application` in a thread pool."""

    def __init__(self, application: WSGIApplication) -> None:
        self.application = application
        self.read_pool = ThreadPoolExecutor(READ_THREAD_COUNT)
        # Writes can wait for the database lock, and must not occupy the threads for reads.
        self.write_pool = ThreadPoolExecutor(WRITE_THREAD_COUNT)

    def __call__(self, environ: WSGIEnvironment, start_response: StartResponse) -> Iterable[bytes]:
        content_length = int(environ.get("CONTENT_LENGTH") or 0)
        if content_length > DEFAULT_MAX_BODY_BYTES:
            # Django authorises an upload before it is read, so it runs in the connection's thread.
            return self.application(environ, start_response)
        body = environ["wsgi.input"].read(content_length)
        if len(body) < content_length:
            raise ConnectionResetError(errno.ECONNRESET, "The request body is incomplete.")
        environ["wsgi.input"] = io.BytesIO(body)
        pool = self.read_pool if environ["REQUEST_METHOD"] in SAFE_METHODS else self.write_pool
        return pool.submit(self.application, environ, start_response).result()


class Worker(AsyncWorker):  # type: ignore[misc]
    alive: bool
    timeout_ctx = nullcontext  # `ClientSocket` has the timeout.

    def run(self) -> None:
        self.wsgi: PooledApplication = PooledApplication(self.wsgi)
        self.clients: set[ClientSocket] = set()
        self.active_requests: set[object] = set()
        while self.alive and self.ppid == os.getppid():
            self.notify()
            set_connection_count(self.age, len(self.clients))
            readable, _, _ = select.select(self.sockets, [], [], 0.2)
            for listener in readable:
                self.accept_connection(listener)
        self.alive = False
        for listener in self.sockets:
            listener.close()
        deadline = time.monotonic() + self.cfg.graceful_timeout
        while self.active_requests and time.monotonic() < deadline:
            time.sleep(POLL_INTERVAL_SECONDS)

    def accept_connection(self, listener: socket.socket) -> None:
        """Balance by least connections: a keep-alive client stays with the accepting worker."""
        deadline = time.monotonic() + MAX_ACCEPT_DELAY_SECONDS
        while len(self.clients) > min(_connection_counts) and time.monotonic() < deadline:
            time.sleep(POLL_INTERVAL_SECONDS)
        if len(self.clients) >= MAX_CONNECTION_COUNT:
            time.sleep(MAX_ACCEPT_DELAY_SECONDS)
            return
        with suppress(BlockingIOError, ConnectionAbortedError):
            accepted, peer = listener.accept()
            client = ClientSocket(fileno=accepted.detach())
            client.settimeout(SOCKET_TIMEOUT_SECONDS)
            self.clients.add(client)
            threading.Thread(target=self.handle, args=(listener, client, peer), daemon=True).start()

    def handle(self, listener: socket.socket, client: ClientSocket, peer: Any) -> None:
        try:
            super().handle(listener, client, peer)
        finally:
            self.clients.remove(client)
            set_connection_count(self.age, len(self.clients))

    def handle_request(self, listener_name: Any, request: Any, *arguments: Any) -> Any:
        # After a refusal, gunicorn would read the whole of a large body to reuse the connection.
        if int(dict(request.headers).get("CONTENT-LENGTH", 0)) > DEFAULT_MAX_BODY_BYTES:
            request.force_close()
        self.active_requests.add(request)
        try:
            return super().handle_request(listener_name, request, *arguments)
        finally:
            # An upload or a streaming response opens a database connection in this thread.
            connections.close_all()
            self.active_requests.remove(request)

    def handle_quit(self, *signal_arguments: Any) -> None:
        """Exit at once. A normal exit would wait for every request queued in the pools."""
        os._exit(0)
