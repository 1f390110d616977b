"""The files in deploy/, each checked by its own tool. test_proxy.py runs the Caddyfile."""

import json
import os
import re
import shutil
import sys
from pathlib import Path

import psutil
import pytest

from tests.support.postgres import find_free_port
from tests.support.sites import REPOSITORY_ROOT, HttpClient, Process, wait_until

pytestmark = pytest.mark.system

DEPLOY_DIRECTORY = REPOSITORY_ROOT / "deploy"
SITE_URL = "https://cars.example.org"
PYTHON_PREFIX = Path(sys.base_prefix).resolve()
# The base image is a skeleton, in which the host's programs, Python and pip settings are mounted.
HOST_PATHS = {Path("/usr"), PYTHON_PREFIX, Path("/etc/ssl"), Path("/etc/pip.conf")}


def run_compose(**variables):
    environment = {"PATH": os.environ["PATH"], **variables}
    return Process(["docker-compose", "config"], cwd=DEPLOY_DIRECTORY, env=environment)


def test_compose_file_is_valid_and_passes_site_url_to_both_services():
    assert run_compose(CARSITE_URL=SITE_URL).assert_success().stdout.count(SITE_URL) == 2


def test_compose_file_requires_site_url():
    assert "CARSITE_URL" in run_compose(CARSITE_URL="").get_error_output()


def test_systemd_unit_is_valid(tmp_path):
    unit = (DEPLOY_DIRECTORY / "carsite.service").read_text()
    # `verify` requires the executable to exist.
    (tmp_path / "carsite.service").write_text(unit.replace("/opt/carsite/bin/carsite", "/bin/true"))
    process = Process(["systemd-analyze", "verify", tmp_path / "carsite.service"]).assert_success()
    assert "carsite" not in process.stdout + process.stderr


@pytest.fixture
def buildah(tmp_path):
    """The command prefix for a Buildah with temporary storage, which has the image "base"."""
    storage = tmp_path / "storage"
    prefix = ["buildah", "--storage-driver=vfs", f"--root={storage}", f"--runroot={storage}/run"]

    def run_buildah(*arguments):
        return Process([*prefix, *arguments]).assert_success().stdout.strip()

    container = run_buildah("from", "scratch")
    root = Path(run_buildah("mount", container))
    for name in ("bin", "lib", "lib64"):
        (root / name).symlink_to(f"usr/{name}")
    (root / "tmp").mkdir()
    (root / "tmp").chmod(0o1777)
    variables = {name: os.environ[name] for name in os.environ if name.startswith("PIP_")}
    variables["PATH"] = f"{PYTHON_PREFIX}/bin:/usr/bin"
    run_buildah(
        "config", *(f"--env={name}={value}" for name, value in variables.items()), container
    )
    run_buildah("commit", "--rm", container, "base")
    yield prefix
    shutil.rmtree(storage)


@pytest.mark.skipif(os.geteuid() != 0, reason="Buildah's chroot isolation needs root.")
def test_image_serves_as_non_root_without_compiling_and_stops_cleanly(buildah, tmp_path):
    options = ["--isolation=chroot"]
    options += [f"--volume={path}:{path}:ro" for path in sorted(HOST_PATHS) if path.exists()]
    build_options = ["--format=docker", "--pull-never", "--build-arg=PYTHON_IMAGE=localhost/base"]
    build_options += ["--target=site", "--tag=site", f"--file={DEPLOY_DIRECTORY}/Dockerfile"]
    Process([*buildah, "build", *options, *build_options, REPOSITORY_ROOT]).assert_success()
    container = Process([*buildah, "from", "--pull-never", "site"]).assert_success().stdout.strip()
    root = Path(Process([*buildah, "mount", container]).assert_success().stdout.strip())
    inspection = Process([*buildah, "inspect", "--type=image", "site"]).assert_success().stdout
    config = json.loads(inspection)["Docker"]["config"]
    # Everything outside /data and /tmp is read-only for the image's user.
    owners = {path.lstat().st_uid for path in (root / "opt").rglob("*")}
    assert (owners, config["User"]) == ({0}, "10001:10001")

    port = find_free_port()
    run = [*buildah, "run", *options, f"--env=CARSITE_URL={SITE_URL}", container, "--"]
    command = [argument.replace("0.0.0.0:8000", f"127.0.0.1:{port}") for argument in config["Cmd"]]
    _shell_type, *health_check = config["Healthcheck"]["Test"]
    health_check = [argument.replace("8000", str(port)) for argument in health_check]
    assert Process([*run, *health_check]).wait_for_exit_code() != 0
    server = Process([*run, *config["Entrypoint"], *command])
    try:
        assert server.wait_for_port() == port
        Process([*run, *health_check]).assert_success()
        assert re.search(rf"{SITE_URL}/link/\w+/", server.stdout)
        assert HttpClient(port).get("/sign-in/").status == 200
        built_kernels, used_kernels = [
            {path.name for path in (root / directory / "compiled").rglob("*.nbc")}
            for directory in ("opt/carsite", "tmp")
        ]
        assert built_kernels == used_kernels != set()

        descendants = psutil.Process(server.popen.pid).children(recursive=True)
        arbiter, *_workers = [process for process in descendants if process.name() == "carsite"]
        assert arbiter.uids().effective == 10001
        data_volume = Path(f"/proc/{arbiter.pid}/root/data")
        wait_until(lambda: list(data_volume.glob("backups/daily-*.zip")), timeout_seconds=60)
        arbiter.terminate()
        assert "Traceback" not in server.assert_success().stderr
    finally:
        server.kill()
