"""A temporary PostgreSQL server on loopback.

`python -m tests.support.postgres COMMAND...` runs a command with `DATABASE_URL` pointing at one.
"""

import os
import secrets
import shutil
import socket
import subprocess
import sys
import tempfile
from pathlib import Path


def find_free_port():
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        return probe.getsockname()[1]


def _find_program(name):
    # Debian does not put the server's programs on the PATH.
    debian_paths = sorted(Path("/usr/lib/postgresql").glob(f"*/bin/{name}"))
    path = debian_paths[-1] if debian_paths else shutil.which(name)
    return path or sys.exit(f"{name} was not found. Install the PostgreSQL server.")


class PostgresServer:
    """A context manager. `url` is its `DATABASE_URL`."""

    def __init__(self, parent_directory=None, *, fsync=True):
        self.parent_directory, self.fsync = parent_directory, fsync

    def __enter__(self):
        # PostgreSQL refuses to run as root.
        self.user = "nobody" if os.geteuid() == 0 else None
        self.directory = Path(
            tempfile.mkdtemp(prefix="carsite-postgres-", dir=self.parent_directory)
        )
        if self.user:
            shutil.chown(self.directory, self.user)
        password = secrets.token_hex(8)
        (self.directory / "password").write_text(password)
        self.port = find_free_port()
        self.url = f"postgres://carsite:{password}@127.0.0.1:{self.port}/postgres"
        credentials = ["--username=carsite", "--pwfile=password", "--auth=scram-sha-256"]
        self._run_program("initdb", *credentials, "--encoding=UTF8", "--locale=C", "--no-sync")
        self.start()
        return self

    def __exit__(self, *exception_info):
        self.stop()
        shutil.rmtree(self.directory)

    def create_database(self):
        """Return the `DATABASE_URL` of a new, empty database."""
        import psycopg  # Optional: `make test` does not install it.

        name = f"site_{secrets.token_hex(4)}"
        with psycopg.connect(self.url, autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return f"{self.url.rpartition('/')[0]}/{name}"

    def start(self):
        options = f"-p {self.port} -h 127.0.0.1 -k '' -c fsync={self.fsync}"
        self._run_program("pg_ctl", "start", "--wait", "--log=log", "--options", options)

    def stop(self):
        self._run_program("pg_ctl", "stop", "--wait", "--mode=immediate")

    def _run_program(self, name, *arguments):
        command = [_find_program(name), "--pgdata=data", *arguments]
        subprocess.run(
            command, user=self.user, cwd=self.directory, stdout=subprocess.DEVNULL, check=True
        )


if __name__ == "__main__":
    with PostgresServer(fsync=False) as server:
        exit_code = subprocess.call(sys.argv[1:], env={**os.environ, "DATABASE_URL": server.url})
    sys.exit(exit_code)
