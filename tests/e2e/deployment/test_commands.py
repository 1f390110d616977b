"""Django's own commands, and every command's handling of an invalid configuration."""

import pytest

from tests.support.postgres import find_free_port
from tests.support.sites import PASSWORD

COMMANDS = [
    ["serve", "--bind", "127.0.0.1:0"],
    ["migrate"],
    ["createsuperuser", "--noinput", "--username", "boss", "--email", "boss@example.org"],
    ["recompute"],
]


@pytest.mark.parametrize("name", ["CARSITE_URL", "CARSITE_DEBUG", "DATABASE_URL"])
def test_invalid_setting_stops_start_up_and_is_named(create_site, name):
    assert create_site(**{name: "nonsense"}).start_server().get_error_output().startswith(name)


def test_deploy_checks_pass_with_https_url(create_site):
    site = create_site(CARSITE_URL="https://cars.example.org")
    assert "no issues" in site.run_command("check", "--deploy", "--fail-level", "WARNING")


def test_command_before_migration_reports_next_step(create_site):
    site = create_site()
    assert "migrate" in site.start_command(*COMMANDS[2]).get_error_output()
    assert (
        "CARSITE_DATA_DIR"
        in site.start_command("backup", site.data_directory / "site.zip").get_error_output()
    )


@pytest.mark.system
def test_createsuperuser_creates_administrator(create_site):
    site = create_site(DJANGO_SUPERUSER_PASSWORD=PASSWORD)
    site.run_command("migrate")
    site.run_command(*COMMANDS[2])
    assert site.execute_sql("SELECT username FROM auth_user WHERE is_superuser") == [("boss",)]


@pytest.mark.system
@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_unreachable_database_error_omits_password(create_site, command):
    site = create_site(f"postgres://me:hunter2@127.0.0.1:{find_free_port()}/cars")
    message = site.start_command(*command).get_error_output()
    assert "Check that it is running" in message
    assert "hunter2" not in message


@pytest.mark.system
@pytest.mark.parametrize("command", COMMANDS, ids=lambda command: command[0])
def test_corrupt_database_error_suggests_restore(create_site, command):
    site = create_site()
    site.data_directory.mkdir()
    site.database_file.write_text("damage" * 1000)
    assert "with the restore command" in site.start_command(*command).get_error_output()


@pytest.mark.system
def test_out_of_memory_error_has_no_traceback(create_site):
    process = create_site().start_command("shell", "--no-imports", "--command", "bytes(2**60)")
    assert "not enough memory" in process.get_error_output()


@pytest.mark.system
def test_ascii_stdout_does_not_fail_command(create_site):
    site = create_site(PYTHONIOENCODING="ascii")
    site.run_command("migrate")
    assert "0.2571" in site.run_command("similar", "Вячеслав")


def test_env_file_option_replaces_environment(create_site, tmp_path):
    site = create_site(CARSITE_DEBUG="nonsense")
    (tmp_path / "site.env").write_text(f"CARSITE_DATA_DIR={tmp_path / 'from file'}\n")
    site.run_command("--env-file", tmp_path / "site.env", "version")
    assert (tmp_path / "from file" / "secret_key").exists()
