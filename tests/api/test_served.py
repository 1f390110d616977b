"""The API of a real server, on loopback."""

import json
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

from ratings.accounts import tokens
from tests.support.sites import REPOSITORY_ROOT, Site

pytestmark = pytest.mark.system

TOKEN = "test-token"


@pytest.fixture
def site(tmp_path):
    """A running private site with a read-write token."""
    with Site(tmp_path / "site", CARSITE_URL="http://localhost") as site:
        server = site.start_server()
        port = server.wait_for_port()
        site.run_python(
            "from ratings.models import ApiToken\n"
            "ApiToken.objects.create(name='t', can_write=True, "
            f"digest='{tokens.hash_token(TOKEN)}')"
        )
        site.url = f"http://127.0.0.1:{port}"
        yield site
        assert "Traceback" not in server.stderr


def round_number(text):
    return round(float(text), 2)


def test_documented_examples_return_documented_responses(site):
    site.run_command("remove_sample")
    manual = (REPOSITORY_ROOT / "docs" / "api.md").read_text()
    examples = re.findall(r"```sh\n(.*?)```\n```json\n(.*?)```", manual, re.DOTALL)
    assert len(examples) == manual.count("```sh") > 0
    environment = {**os.environ, "SITE": site.url, "TOKEN": TOKEN}
    for example, expected in examples:
        process = subprocess.run(["sh", "-c", example], env=environment, capture_output=True)
        assert json.loads(process.stdout, parse_float=round_number) == json.loads(expected)


def test_schemathesis_finds_no_server_error_or_schema_violation(site, tmp_path):
    checks = [
        "not_a_server_error",
        "status_code_conformance",
        "content_type_conformance",
        "response_schema_conformance",
        "ignored_auth",
    ]
    command = [
        Path(sys.executable).with_name("schemathesis"),
        "run",
        f"{site.url}/api/openapi.json",
    ]
    command += ["--header", f"Authorization: Bearer {TOKEN}", "--checks", ",".join(checks)]
    command += ["--max-examples", "40", "--seed", "1", "--generation-database", "none"]
    run = subprocess.run(command, cwd=tmp_path, capture_output=True, text=True, timeout=600)
    assert run.returncode == 0, run.stdout + run.stderr
