"""The wheel, installed with only what it declares, read-only and outside the checkout."""

import os
import re
import subprocess
import sys

import pytest

from tests.support.postgres import find_free_port
from tests.support.sites import PASSWORD, REPOSITORY_ROOT, HttpClient

pytestmark = pytest.mark.system

# Without this capability, root too is bound by a file's permissions.
DROP_PRIVILEGES = ["setpriv", "--bounding-set=-dac_override"] if os.geteuid() == 0 else []


@pytest.fixture(scope="module")
def install_directory(tmp_path_factory):
    directory = tmp_path_factory.mktemp("install")

    def run_program(*command):
        subprocess.run(command, cwd=directory, check=True)

    run_program(sys.executable, "-m", "build", "--outdir", "dist", REPOSITORY_ROOT)
    run_program(sys.executable, "-m", "venv", "venv")
    (wheel,) = directory.glob("dist/*.whl")
    run_program(
        "venv/bin/pip",
        "install",
        "--constraint",
        REPOSITORY_ROOT / "requirements" / "run.txt",
        wheel,
    )
    run_program("chmod", "-R", "a-w", ".")
    yield directory
    run_program("chmod", "-R", "u+w", ".")


@pytest.fixture
def site(create_site, install_directory):
    """Its home and its working directory are read-only too."""
    site = create_site(HOME=str(install_directory), XDG_DATA_HOME="", XDG_CACHE_HOME="")
    site.program = [*DROP_PRIVILEGES, install_directory / "venv" / "bin" / "carsite"]
    site.options = {"cwd": install_directory}
    return site


def test_read_only_install_serves_pages_static_files_and_translations(site, install_directory):
    initial_files = set(install_directory.rglob("*"))
    server = site.start_server()
    client = HttpClient(server.wait_for_port())
    page = client.get("/people/1/").text
    assert "0.2571" in page
    assets = re.findall(r'"(/static/[^"]+)"', page)
    assert {client.get(path).status for path in assets} == {200}
    link = re.search(r"/link/\w+/", server.stdout)[0]
    assert client.submit_form(link, username="boss", password=PASSWORD).status == 302
    assert client.get("/admin/ratings/rating/").status == 200
    assert "Андрей" in site.run_command("similar", "Вячеслав")
    assert list((site.data_directory / "compiled").rglob("*.nbi"))
    assert set(install_directory.rglob("*")) == initial_files

    heading = re.compile("<h1.*?</h1>", re.DOTALL)
    russian = client.get("/how-it-works/", {"Accept-Language": "ru"}).text
    assert re.search("[а-я]", heading.search(russian)[0])


@pytest.mark.skipif(not (REPOSITORY_ROOT / ".git").exists(), reason="Needs a git checkout.")
def test_git_url_install_includes_templates_and_translations(tmp_path):
    pip = [sys.executable, "-m", "pip", "install", "--no-deps", "--target", tmp_path]
    subprocess.run([*pip, f"git+{REPOSITORY_ROOT.as_uri()}"], cwd=tmp_path, check=True)
    for file in ["bin/carsite", "carsite/templates/base.html", "ratings/locale/ru/*/django.mo"]:
        assert list(tmp_path.glob(file)), file


def test_data_directory_defaults_to_home(site, tmp_path):
    site.environment |= {"CARSITE_DATA_DIR": "", "HOME": str(tmp_path)}
    site.run_command("migrate")
    assert list(tmp_path.rglob("carsite/carsite.sqlite3"))


def test_unwritable_data_directory_error_names_setting(site):
    site.environment["CARSITE_DATA_DIR"] = ""
    assert "CARSITE_DATA_DIR" in site.start_server().get_error_output()


def test_postgresql_without_driver_names_extra(site):
    site.environment["DATABASE_URL"] = f"postgres://me@127.0.0.1:{find_free_port()}/cars"
    assert "postgres extra" in site.start_server().get_error_output()
