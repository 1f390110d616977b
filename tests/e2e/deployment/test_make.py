"""The Makefile's choice of Python, tested with fake interpreters that install nothing."""

import shutil
import subprocess
import sys

import pytest

from tests.support.sites import REPOSITORY_ROOT

pytestmark = pytest.mark.system

FAKE_PYTHON = """#!{executable}
import pathlib, shutil, sys
sys.version_info = {version}
match sys.argv[1:]:
    case ["-c", code]: exec(code)
    case ["-V"]: print("Python %d.%d.%d" % sys.version_info)
    case ["-m", "venv", "--clear", directory]:
        shutil.rmtree(directory, ignore_errors=True)
        pathlib.Path(directory, "bin").mkdir(parents=True)
        shutil.copy(__file__, f"{{directory}}/bin/python")
    case ["-m", "pip", *_]: sys.exit({pip_fails})
    case ["manage.py", "serve"]: print("Serving on", sys.version_info)
"""
OLD, PINNED, NEWER = (3, 11, 0), (3, 14, 0), (3, 15, 0)


@pytest.fixture
def run_make(tmp_path):
    """`run_make({program: version})` runs `make run` with only those interpreters on the PATH."""
    for name in ("Makefile", ".python-version"):
        shutil.copy(REPOSITORY_ROOT / name, tmp_path)
    shutil.copytree(REPOSITORY_ROOT / "requirements", tmp_path / "requirements")
    path = tmp_path / "bin"
    path.mkdir()
    for program in ("cat", "echo", "grep", "make", "touch"):
        (path / program).symlink_to(shutil.which(program))

    def run_make(pythons, pip_fails=False):
        for name, version in pythons.items():
            file = path / name
            file.parent.mkdir(parents=True, exist_ok=True)
            file.write_text(
                FAKE_PYTHON.format(executable=sys.executable, version=version, pip_fails=pip_fails)
            )
            file.chmod(0o700)
        options = {"cwd": tmp_path, "env": {"PATH": str(path)}, "text": True}
        return subprocess.run(["make", "run"], capture_output=True, **options)

    return run_make


@pytest.mark.parametrize(
    ("pythons", "expected"),
    [
        ({"python3": NEWER, "python3.14": PINNED}, PINNED),
        ({"python3": NEWER}, NEWER),
        ({"python3": OLD, "python3.15": NEWER}, NEWER),
    ],
)
def test_make_prefers_pinned_python_then_newer_one(run_make, pythons, expected):
    assert f"Serving on {expected}" in run_make(pythons).stdout
    assert "Installing" not in run_make(pythons).stdout


def test_make_reports_required_python_version(run_make, tmp_path):
    assert "needs Python 3.14 or newer" in run_make({"python3": OLD}).stderr
    assert not (tmp_path / ".venv").exists()


def test_venv_of_older_python_is_recreated(run_make):
    run_make({"python3": PINNED})
    output = run_make({"../.venv/bin/python": OLD}).stdout
    assert "Installing" in output
    assert f"Serving on {PINNED}" in output


@pytest.mark.parametrize("version", [PINNED, NEWER])
def test_install_failure_mentions_compiler_only_on_newer_python(run_make, version):
    result = run_make({"python3": version}, pip_fails=True)
    assert result.returncode
    assert ("Install a C compiler, or install Python 3.14" in result.stderr) == (version == NEWER)
