"""Temporary sites that run as real processes, and an HTTP client for loopback."""

import json
import os
import re
import signal
import socket
import sqlite3
import subprocess
import sys
import tempfile
import time
from contextlib import closing, suppress
from http.client import HTTPConnection
from http.cookies import SimpleCookie
from pathlib import Path
from typing import NamedTuple
from urllib.parse import urlencode

from django.test.client import BOUNDARY, MULTIPART_CONTENT, encode_multipart

REPOSITORY_ROOT = Path(__file__).resolve().parents[2]
TIMEOUT_SECONDS = 300
PASSWORD = "a long test password"
# Values for a `database` parameter. environment.py marks the PostgreSQL case as `system`.
DATABASES = ["sqlite", "postgresql"]


def wait_until(condition, timeout_seconds=TIMEOUT_SECONDS):
    """Poll `condition()` and return its first truthy value."""
    deadline = time.monotonic() + timeout_seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise TimeoutError(f"{condition} was still false after {timeout_seconds} s.")
        time.sleep(0.02)
    return value


def is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


class Process:
    """A command in its own process group, with its output captured in files."""

    def __init__(self, command, stdin_text="", **options):
        self._temporary_directory = tempfile.TemporaryDirectory()
        self._directory = Path(self._temporary_directory.name)
        (self._directory / "stdin").write_text(stdin_text)
        with (
            (self._directory / "stdin").open() as stdin,
            (self._directory / "stdout").open("w") as stdout,
            (self._directory / "stderr").open("w") as stderr,
        ):
            self.popen = subprocess.Popen(
                [str(argument) for argument in command],
                **{"stdin": stdin, "stdout": stdout, "stderr": stderr, **options},
                start_new_session=True,
            )

    @property
    def stdout(self):
        return (self._directory / "stdout").read_text()

    @property
    def stderr(self):
        return (self._directory / "stderr").read_text()

    @property
    def is_running(self):
        return self.popen.poll() is None

    def wait_for_exit_code(self):
        return self.popen.wait(TIMEOUT_SECONDS)

    def assert_success(self):
        assert self.wait_for_exit_code() == 0, self.stderr
        return self

    def get_error_output(self):
        """Assert that the command fails without a traceback, and return its standard error."""
        assert self.wait_for_exit_code() > 0, self.stdout
        assert "Traceback" not in self.stderr, self.stderr
        return self.stderr

    def kill(self):
        """Send SIGKILL to the process group."""
        if self.is_running:
            with suppress(ProcessLookupError):
                os.killpg(self.popen.pid, signal.SIGKILL)
        self.popen.wait()

    def stop(self):
        self.popen.terminate()
        return self.assert_success()

    def wait_for_port(self):
        """Wait until `serve` responds to a health check, and return its port."""

        def find_announcement():
            assert self.is_running, self.stderr
            return re.search(r"(?:is at|on) http://[^/]+:(\d+)/\S*\nData", self.stdout)

        port = int(wait_until(find_announcement)[1])
        assert HttpClient(port).get("/healthz").status == 200, self.stderr
        return port


class Site:
    """A context manager that kills the processes it started.

    Without `CARSITE_URL` the site is public, unless `CARSITE_PUBLIC=""` is passed.
    """

    def __init__(self, data_directory, database_url="", **variables):
        self.data_directory, self.database_url = Path(data_directory), database_url
        self.database_file = self.data_directory / "carsite.sqlite3"
        self.program = [sys.executable, REPOSITORY_ROOT / "manage.py"]
        self.options = {}
        self.processes = []
        self.environment = {
            **{name: value for name, value in os.environ.items() if "CARSITE_" not in name},
            "CARSITE_DATA_DIR": str(data_directory),
            "DATABASE_URL": database_url,
            "LANGUAGE": "en",
            "CARSITE_PUBLIC": "" if "CARSITE_URL" in variables else "true",
            **variables,
        }

    def __enter__(self):
        return self

    def __exit__(self, *exception_info):
        for process in self.processes:
            process.kill()

    def start_command(self, *arguments, **options):
        options = {"env": self.environment, **self.options, **options}
        self.processes.append(Process([*self.program, *arguments], **options))
        return self.processes[-1]

    def run_command(self, *arguments, **options):
        """Assert that the command succeeds, and return its standard output."""
        return self.start_command(*arguments, **options).assert_success().stdout

    def run_python(self, code):
        return self.run_command("shell", "--no-imports", "--command", code)

    def start_server(self, port=0, *arguments, **options):
        return self.start_command("serve", "--bind", f"127.0.0.1:{port}", *arguments, **options)

    def create_administrator(self):
        """Create the superuser "boss" with `PASSWORD`."""
        self.run_python(
            "from django.contrib.auth.models import User\n"
            f"User.objects.create_superuser('boss', password={PASSWORD!r})"
        )

    def open_connection(self):
        """Return a new database connection in autocommit mode."""
        if not self.database_url:
            return sqlite3.connect(
                self.database_file, timeout=TIMEOUT_SECONDS, isolation_level=None
            )
        import psycopg  # Optional: `make test` does not install it.

        return psycopg.connect(self.database_url, autocommit=True)

    def execute_sql(self, statement):
        with closing(self.open_connection()) as connection:
            cursor = connection.execute(statement)
            return cursor.fetchall() if cursor.description else []

    def count_rows(self, table):
        ((row_count,),) = self.execute_sql(f"SELECT count(*) FROM {table}")
        return row_count


class Response(NamedTuple):
    status: int
    headers: object
    text: str

    def json(self):
        return json.loads(self.text)


class HttpClient:
    """Stores cookies and follows no redirects. Without `keep_alive`, it connects each time."""

    def __init__(self, port, headers=None, *, keep_alive=False):
        self.port, self.headers, self.cookies = port, headers or {}, SimpleCookie()
        self.keep_alive, self.connection = keep_alive, None

    def open_connection(self):
        return HTTPConnection("127.0.0.1", self.port, timeout=TIMEOUT_SECONDS)

    def close(self):
        if self.connection:
            self.connection.close()
        self.connection = None

    def get_cookie_header(self):
        return "; ".join(f"{name}={cookie.coded_value}" for name, cookie in self.cookies.items())

    def request(self, method, path, body=None, headers=None):
        headers = {"Cookie": self.get_cookie_header(), **self.headers, **(headers or {})}
        self.connection = self.connection or self.open_connection()
        try:
            self.connection.request(method, path, body, headers)
            response = self.connection.getresponse()
            text = response.read().decode(errors="replace")
        finally:
            if not self.keep_alive:
                self.close()
        for cookie in response.headers.get_all("Set-Cookie", []):
            self.cookies.load(cookie)
        return Response(response.status, response.headers, text)

    def get(self, path, headers=None):
        return self.request("GET", path, headers=headers)

    def post(self, path, **fields):
        headers = {"Content-Type": "application/x-www-form-urlencoded"}
        return self.request("POST", path, urlencode(self._add_csrf_token(fields)), headers)

    def post_multipart(self, path, **fields):
        body = encode_multipart(BOUNDARY, self._add_csrf_token(fields))
        return self.request("POST", path, body, {"Content-Type": MULTIPART_CONTENT})

    def submit_form(self, path, **fields):
        """GET the form, which sets the CSRF cookie, then POST `fields`."""
        assert self.get(path).status == 200
        return self.post(path, **fields)

    def _add_csrf_token(self, fields):
        return {"csrfmiddlewaretoken": self.cookies["csrftoken"].value, **fields}
