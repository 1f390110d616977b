"""A failure of Numba's disk cache costs time, but never a result."""

import resource
import subprocess
import sys

import pytest

SCRIPT = """
from ratings.engine.jit.decorators import jit_cached

@jit_cached
def double_number(number):
    return 2 * number

assert [double_number(1), double_number(2)] == [2, 4]
print(len(double_number.__wrapped__.stats.cache_hits))
"""


@pytest.fixture
def run_script(tmp_path, settings):
    script = tmp_path / "script.py"
    script.write_text(SCRIPT)
    environment = {"NUMBA_CACHE_DIR": str(tmp_path), "PYTHONPATH": str(settings.BASE_DIR)}

    def run_process(**options):
        command = [sys.executable, "-B", script]
        return subprocess.run(
            command, env=environment, capture_output=True, text=True, check=True, **options
        )

    return run_process


@pytest.mark.parametrize("extension", ["nbi", "nbc"])
def test_truncated_cache_file_is_replaced(run_script, tmp_path, extension):
    assert run_script().stdout == "0\n"
    (path,) = tmp_path.rglob(f"*.{extension}")
    path.write_bytes(path.read_bytes()[:100])
    assert "NUMBA_CACHE_DIR" in run_script().stderr
    run_script()
    result = run_script()
    assert (result.stdout, result.stderr) == ("1\n", "")


def test_write_failure_logs_one_warning(run_script):
    result = run_script(preexec_fn=lambda: resource.setrlimit(resource.RLIMIT_FSIZE, (100, 100)))
    assert result.stderr.count("NUMBA_CACHE_DIR") == 1


def test_site_modules_do_not_import_numba(settings):
    script = (
        "import sys, django; django.setup(); import carsite.urls, ratings.similarity;"
        "assert 'numba' not in sys.modules"
    )
    subprocess.run([sys.executable, "-c", script], cwd=settings.BASE_DIR, check=True)
