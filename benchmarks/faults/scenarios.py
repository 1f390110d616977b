"""The injected faults. Each scenario asserts its invariants, and returns a summary."""

import errno
import os
import signal
import statistics
import subprocess
import time
from collections import Counter
from contextlib import contextmanager, suppress
from http import HTTPStatus
from pathlib import Path
from tempfile import TemporaryDirectory

from benchmarks.faults.clients import (
    NO_RESPONSE,
    SUCCESS_STATUSES,
    count_statuses,
    generate_traffic,
)
from benchmarks.faults.fixture import create_fixture
from tests.support.sites import wait_until

UNAVAILABLE = HTTPStatus.SERVICE_UNAVAILABLE
DISK_MEGABYTES = 400
SERVER_UPTIME_SECONDS = 3
KILL_TARGETS = ["import_ratings", "import_cars", "recompute", "undo", "serve", "daily backup"]


class ScenarioUnavailableError(Exception):
    pass


def describe_result(process):
    """Assert that `process` succeeds or fails with one clear message, and say which."""
    if process.wait_for_exit_code() == 0:
        return "succeeded"
    other_output, _, message = process.get_error_output().strip().partition("CommandError: ")
    assert message, process.stderr
    assert not other_output, other_output
    return f"said “{message.partition('. ')[0]}”"


def run_load(database, scale, seed):
    """16 clients, API batches and an organiser, with `recompute` and imports"""
    with create_fixture(database, scale, seed) as fixture:
        site, files = fixture.site, []
        with generate_traffic([*fixture.rating_clients, *fixture.bulk_clients]):
            start = time.monotonic()
            while time.monotonic() - start < scale.load_seconds:
                files.append(fixture.write_ratings_file())
                import_process = site.start_command("import_ratings", files[-1].path)
                fixture.delete_hyperparameters()
                site.run_command("recompute")
                site.run_command("import_cars", fixture.write_price_file())
                import_process.assert_success()
            duration = time.monotonic() - start
        latencies = [latency for client in fixture.rating_clients for latency in client.latencies]
        assert all(map(fixture.is_imported, files))
        assert fixture.get_imported_price() == fixture.price
        fixture.check_recovery(scale.list_count)
        return (
            f"{len(latencies):,} requests in {duration:.0f} s with no error (median "
            f"{statistics.median(latencies):.2f} s, slowest {max(latencies):.1f} s); "
            f"{fixture.describe_writes()}; {len(files)} recomputes, price lists and imports, of "
            f"{sum(file.rating_count for file in files):,} ratings in all; "
            f"{scale.list_count} lists equal to the oracle"
        )


def run_kills(database, scale, seed):
    """`kill -9` at random points"""
    with create_fixture(database, scale, seed) as fixture:
        clients = [*fixture.rating_clients[:4], *fixture.bulk_clients]
        kill_counts, durations = Counter(), {}
        # The first run of each command measures its duration. One that ends early does not count.
        for _ in range(scale.kill_count * 4):
            target = KILL_TARGETS[kill_counts.total() % len(KILL_TARGETS)]
            if target == "serve":
                with generate_traffic(clients, [NO_RESPONSE]):
                    time.sleep(SERVER_UPTIME_SECONDS * fixture.rng.uniform(0.3, 1))
                    fixture.servers[-1].kill()
                was_killed = True
            elif target == "daily backup":
                was_killed = _kill_daily_backup(fixture)
            else:
                was_killed = _kill_command(fixture, clients, target, durations)
                fixture.servers[-1].stop()
            kill_counts[target] += was_killed
            fixture.check_stored_data()
            fixture.start_server()
            if kill_counts.total() == scale.kill_count:
                break
        assert kill_counts.total() == scale.kill_count, f"Too few kills: {kill_counts}"
        wait_until(fixture.list_daily_backups)
        wait_until(lambda: not fixture.list_temporary_directories(), timeout_seconds=30)
        file = fixture.write_ratings_file()
        fixture.site.run_command("import_ratings", file.path)
        assert fixture.is_imported(file)
        fixture.check_recovery()
        targets = ", ".join(f"{count} of {target}" for target, count in kill_counts.items())
        return (
            f"{kill_counts.total()} kills ({targets}); {fixture.describe_writes()}; "
            "no partial import, undo, batch or backup; a clean restart each time"
        )


def _kill_command(fixture, clients, name, durations):
    """Run a command under traffic and kill it. Return False if it had already finished."""
    file, arguments = None, []
    if name == "import_ratings":
        file = fixture.write_ratings_file()
        arguments = [file.path]
    elif name == "import_cars":
        arguments = [fixture.write_price_file()]
    elif name == "undo":
        file, *arguments = fixture.import_for_undo()
    fixture.delete_hyperparameters()
    with generate_traffic(clients):
        start = time.monotonic()
        process = fixture.site.start_command(name, *arguments)
        # The first 30% of a command is interpreter start-up.
        timeout = durations[name] * fixture.rng.uniform(0.3, 1) if name in durations else None
        with suppress(subprocess.TimeoutExpired):
            process.popen.wait(timeout)
            durations[name] = time.monotonic() - start
        process.kill()
    exit_code = process.wait_for_exit_code()
    assert exit_code in (0, -signal.SIGKILL), process.stderr
    if file:
        is_applied = fixture.is_imported(file) != (name == "undo")
        assert is_applied or exit_code != 0, f"{name} succeeded without effect"
        if not is_applied:
            fixture.site.run_command(name, *arguments)
            assert fixture.is_imported(file) != (name == "undo")
    return exit_code != 0


def _kill_daily_backup(fixture):
    """Kill the server while it writes a daily backup. Return False if that had finished."""
    fixture.servers[-1].stop()
    for path in fixture.list_daily_backups():
        path.unlink()
    stale_directories = set(fixture.list_temporary_directories())
    fixture.servers.append(fixture.site.start_server(fixture.port))
    wait_until(
        lambda: (
            set(fixture.list_temporary_directories()) - stale_directories
            or fixture.list_daily_backups()
        )
    )
    fixture.servers[-1].kill()
    return not fixture.list_daily_backups()


def run_concurrent_recomputes(database, scale, seed):
    """Two `recompute`s at once, five times"""
    with create_fixture(database, scale, seed) as fixture:
        result_counts = Counter()
        for _ in range(5):
            fixture.delete_hyperparameters()
            with generate_traffic(fixture.rating_clients[:2]):
                processes = [fixture.site.start_command("recompute") for _ in range(2)]
                results = list(map(describe_result, processes))
            assert "succeeded" in results
            result_counts.update(results)
            fixture.check_stored_data()
        fixture.check_recovery()
        return "; ".join(f"{count} {result}" for result, count in result_counts.items())


def run_full_disk(database, scale, seed):
    """A full disk"""
    with _mount_small_disk() as disk, create_fixture(database, scale, seed, disk) as fixture:
        site, file, backup_path = fixture.site, fixture.write_ratings_file(), disk / "site.zip"
        fixture.allows_job_failures = True
        commands = {"import_ratings": [file.path], "recompute": [], "backup": [backup_path]}
        with generate_traffic([*fixture.rating_clients[:4], *fixture.bulk_clients], [UNAVAILABLE]):
            time.sleep(1)
            _fill_disk(disk / "padding")
            results = {
                name: describe_result(site.start_command(name, *arguments))
                for name, arguments in commands.items()
            }
        assert set(results.values()) != {"succeeded"}, "The disk was not full"
        assert backup_path.exists() == (results["backup"] == "succeeded")
        (disk / "padding").unlink()
        if fixture.postgres:
            # PostgreSQL shuts down when it cannot write its log.
            with suppress(subprocess.CalledProcessError):
                fixture.postgres.stop()
            fixture.postgres.start()
        assert fixture.is_imported(file) == (results["import_ratings"] == "succeeded")
        site.run_command("import_ratings", file.path)
        assert fixture.is_imported(file)
        fixture.check_recovery()
        summaries = [f"`{name}` {result}" for name, result in results.items()]
        return "; ".join([*summaries, _describe_rejections(fixture)])


def run_database_restart(database, scale, seed):
    """The database crashes during an import, and restarts"""
    if database == "sqlite":
        return "SQLite has no server"
    with create_fixture(database, scale, seed) as fixture:
        file, fixture.allows_job_failures = fixture.write_ratings_file(), True
        with (
            _suspend_import(fixture, file) as import_process,
            generate_traffic(fixture.rating_clients, [UNAVAILABLE]),
        ):
            time.sleep(3)
            fixture.postgres.stop()
            time.sleep(2)
            fixture.postgres.start()
            time.sleep(3)
        result = describe_result(import_process)
        assert count_statuses(fixture.rating_clients)[UNAVAILABLE]
        assert fixture.is_imported(file) == (result == "succeeded")
        fixture.check_recovery()
        return f"the import {result}; {_describe_rejections(fixture)}; the site reconnected"


def run_long_import(database, scale, seed):
    """Ratings during an import that does not end until they are answered"""
    with create_fixture(database, scale, seed) as fixture:
        file, results = fixture.write_ratings_file(), []
        with _suspend_import(fixture, file) as import_process:
            for client, label in zip(fixture.rating_clients, ("a member", "the API"), strict=False):
                assert client.send_read().status == 200
                response = client.send_write()
                is_saved = response.status in SUCCESS_STATUSES
                if not is_saved:
                    assert response.status == UNAVAILABLE, response
                    assert not fixture.load_ratings(f"WHERE person_id = {client.person_id}")
                result = "saved" if is_saved else "told to try again"
                results.append(f"{label}: {result} after {client.latencies[-1]:.2f} s")
        import_process.assert_success()
        assert fixture.is_imported(file)
        fixture.check_recovery()
        return f"{'; '.join(results)}; pages were served; the import then succeeded"


def _describe_rejections(fixture):
    rejected_count = count_statuses(fixture.rating_clients)[UNAVAILABLE]
    return f"{rejected_count:,} requests were told to try again; {fixture.describe_writes()}"


@contextmanager
def _suspend_import(fixture, file):
    """Start an import, and suspend it with SIGSTOP inside its transaction."""
    process = fixture.site.start_command("import_ratings", file.path)

    def try_suspending():
        assert process.is_running, "The import ended before it could be suspended"
        process.popen.send_signal(signal.SIGSTOP)
        os.waitid(os.P_PID, process.popen.pid, os.WSTOPPED | os.WEXITED | os.WNOWAIT)
        return fixture.is_writing_ratings() or process.popen.send_signal(signal.SIGCONT)

    wait_until(try_suspending)
    try:
        yield process
    finally:
        process.popen.send_signal(signal.SIGCONT)


@contextmanager
def _mount_small_disk():
    with TemporaryDirectory(prefix="carsite-disk-") as directory:
        command = ["mount", "-t", "tmpfs", "-o", f"size={DISK_MEGABYTES}m", "tmpfs", directory]
        if subprocess.run(command, capture_output=True).returncode:
            raise ScenarioUnavailableError("it needs permission to mount a tmpfs")
        try:
            yield Path(directory)
        finally:
            subprocess.run(["umount", "--lazy", directory], check=True)


def _fill_disk(path):
    with path.open("wb", buffering=0) as file:
        try:
            for _ in range(DISK_MEGABYTES):
                file.write(bytes(2**20))
        except OSError as error:
            if error.errno != errno.ENOSPC:
                raise


SCENARIOS = {
    "load": run_load,
    "kills": run_kills,
    "two_recomputes": run_concurrent_recomputes,
    "full_disk": run_full_disk,
    "database_restart": run_database_restart,
    "long_import": run_long_import,
}
