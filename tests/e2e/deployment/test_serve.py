import os
import re
import signal
import socket
import sqlite3
import stat
import subprocess
from contextlib import ExitStack, closing
from http.client import HTTPConnection

import pytest

from ratings.utils.qr_codes import render_qr_text
from tests.support.postgres import find_free_port
from tests.support.sites import DATABASES, PASSWORD, HttpClient, is_listening

LINK_PATTERN = re.compile(r"/link/(\w+)/")


@pytest.mark.parametrize("database", DATABASES)
def test_first_start_serves_pages_and_redacts_log(create_site, database):
    other_port = find_free_port()
    site = create_site(database, PORT=str(other_port), WEB_CONCURRENCY="many", SCRIPT_NAME="/club")
    server = site.start_server()
    client = HttpClient(server.wait_for_port())
    assert str(site.data_directory) in server.stdout
    assert "0.2571" in client.get("/people/1/").text
    assert client.get("/static/admin/css/base.css").status == 200
    assert not is_listening(other_port)

    link = LINK_PATTERN.search(server.stdout)
    assert client.submit_form(link[0], username="boss", password=PASSWORD).status == 302
    assert client.get("/admin/").status == 200
    assert client.get(link[0]).status == 404
    # A request that gunicorn itself refuses, and logs.
    with socket.create_connection(("127.0.0.1", client.port)) as raw_socket:
        raw_socket.sendall(f"GET {link[0]}\r\n\r\n".encode())
        assert b" 400 " in raw_socket.recv(100)
    modes = {stat.S_IMODE(path.stat().st_mode) for path in site.data_directory.iterdir()}
    assert modes <= {0o600, 0o700}

    log = server.stop().stderr
    assert re.search("Not Found: /link/…", log)
    assert re.search("Invalid request.*/link/…", log)
    assert link[1] not in log


@pytest.mark.system
@pytest.mark.parametrize("database", DATABASES)
def test_concurrent_starts_migrate_once(create_site, database):
    site = create_site(database)
    for server in [site.start_server() for _ in range(3)]:
        assert HttpClient(server.wait_for_port()).get("/").status == 200
    assert site.count_rows("ratings_rating") == 30
    assert not site.execute_sql(
        "SELECT 1 FROM django_migrations GROUP BY app, name HAVING count(*) > 1"
    )


@pytest.mark.system
def test_restart_deletes_expired_sessions_and_prints_no_setup_link(create_site):
    site = create_site()
    site.run_command("migrate")
    site.create_administrator()
    site.execute_sql(
        "INSERT INTO django_session VALUES ('old', '', '2001-01-01'), ('new', '', '2999-01-01')"
    )
    server = site.start_server()
    server.wait_for_port()
    assert not LINK_PATTERN.search(server.stdout)
    assert site.execute_sql("SELECT session_key FROM django_session") == [("new",)]
    assert not list(site.data_directory.glob("backups/before-*"))
    server.popen.send_signal(signal.SIGINT)
    assert "Traceback" not in server.assert_success().stderr


@pytest.mark.system
def test_server_starts_and_serves_while_write_lock_is_held(create_site):
    site = create_site()
    site.run_command("migrate")
    site.create_administrator()
    with closing(site.open_connection()) as writer, ExitStack() as sockets:
        writer.execute("BEGIN IMMEDIATE")
        port = site.start_server().wait_for_port()
        # Idle connections, like a browser's preconnects.
        for _ in range(6):
            sockets.enter_context(socket.create_connection(("127.0.0.1", port)))
        assert HttpClient(port).get("/").status == 200


@pytest.mark.system
def test_upgrade_saves_safety_copy_including_wal(create_site):
    site = create_site()
    site.run_command("migrate", "ratings", "0002")
    # An open connection keeps this row in the write-ahead log, where a file copy would miss it.
    with closing(site.open_connection()) as writer:
        writer.execute("INSERT INTO ratings_car (name, key, search) VALUES ('Kia', 'kia', 'kia')")
        server = site.start_server()
        server.wait_for_port()
    (copy,) = site.data_directory.glob("backups/before-*")
    assert str(copy) in server.stderr
    assert stat.S_IMODE(copy.stat().st_mode) == 0o600
    with closing(sqlite3.connect(copy)) as saved:
        assert saved.execute("SELECT name FROM ratings_car").fetchall() == [("Kia",)]
    assert site.count_rows("ratings_car") == 7


@pytest.mark.system
@pytest.mark.parametrize("database", DATABASES)
def test_failed_migration_is_rolled_back(create_site, database):
    site = create_site(database)
    site.run_command("migrate", "contenttypes")
    migration_count = site.count_rows("django_migrations")
    site.execute_sql("CREATE TABLE django_session (conflict int)")
    site.start_command("migrate").get_error_output()
    assert site.count_rows("django_migrations") == migration_count
    site.execute_sql("DROP TABLE django_session")
    site.run_command("migrate")
    assert site.count_rows("ratings_rating") == 30


@pytest.mark.system
@pytest.mark.parametrize("database", DATABASES)
def test_migrations_reverse_in_one_transaction(create_site, database):
    site = create_site(database)
    for target in ([], ["ratings", "zero"], []):
        site.run_command("migrate", *target)
    assert site.count_rows("ratings_rating") == 30


@pytest.mark.system
def test_restart_succeeds_after_arbiter_is_killed(create_site):
    site = create_site()
    server = site.start_server()
    port = server.wait_for_port()
    server.popen.kill()
    assert site.start_server(port).wait_for_port() == port


@pytest.mark.system
def test_newer_database_is_rejected(create_site):
    site = create_site()
    site.run_command("migrate")
    site.execute_sql(
        "INSERT INTO django_migrations VALUES (999, 'ratings', '9999_next', '2030-01-01')"
    )
    assert "newer version" in site.start_server().get_error_output()


@pytest.mark.system
def test_two_hosts_share_sessions_and_writes(create_site):
    key = {"CARSITE_SECRET_KEY": "one key for both hosts " * 3}
    first_site = create_site("postgresql", **key)
    servers = [
        site.start_server() for site in (first_site, create_site(first_site.database_url, **key))
    ]
    first_client, second_client = (HttpClient(server.wait_for_port()) for server in servers)
    second_client.cookies = first_client.cookies
    assert first_client.submit_form("/join/", name="Ann", password=PASSWORD).status == 302
    assert second_client.get("/me/").status == 200

    # Вячеслав gave this car 5.
    for writer, reader, score, euclidean in [
        (first_client, second_client, 4, 0.5),
        (second_client, first_client, 3, 0.2),
    ] * 3:
        assert writer.post("/cars/1/rate/", score=score).status == 302
        neighbours = reader.get("/api/people/1/similar?limit=20").json()
        assert [other["euclidean"] for other in neighbours if other["name"] == "Ann"] == [euclidean]


@pytest.mark.system
def test_reads_do_not_wait_for_blocked_writes(create_site):
    site = create_site()
    port = site.start_command("serve", "--bind", "127.0.0.1:0", "--workers", "1").wait_for_port()
    member = HttpClient(port)
    assert member.submit_form("/join/", name="Ann", password=PASSWORD).status == 302
    with closing(site.open_connection()) as importer, ExitStack() as stack:
        importer.execute("BEGIN IMMEDIATE")
        saves = [stack.enter_context(closing(member.open_connection())) for _ in range(40)]
        token = member.cookies["csrftoken"].value
        headers = {
            "Cookie": member.get_cookie_header(),
            "X-CSRFToken": token,
            "Content-Type": "application/x-www-form-urlencoded",
        }
        for save in saves:
            save.request("POST", "/cars/1/rate/", "score=4", headers)
        for path in ["/healthz", "/", "/me/", "/club/", "/api/people/1/similar"] * 3:
            assert member.get(path).status == 200
        importer.execute("COMMIT")
        # If a read had waited for a thread, a write would have timed out first.
        assert {save.getresponse().status for save in saves} == {302}


@pytest.mark.system
def test_sighup_stops_server_unless_under_nohup(create_site):
    site = create_site()
    server = site.start_server(preexec_fn=build_sighup_setter(signal.SIG_DFL))
    port = server.wait_for_port()
    os.killpg(server.popen.pid, signal.SIGHUP)
    assert not server.assert_success().stderr.count("Traceback")

    server = site.start_server(port, preexec_fn=build_sighup_setter(signal.SIG_IGN))
    server.wait_for_port()
    os.killpg(server.popen.pid, signal.SIGHUP)
    with pytest.raises(subprocess.TimeoutExpired):
        server.popen.wait(2)
    assert HttpClient(port).get("/").status == 200


@pytest.mark.system
def test_lan_site_is_private_and_prints_invitation_qr_code(create_site):
    # A second loopback address takes the role of the network's, so no traffic leaves the host.
    server = create_site().start_command("serve", "--lan", "--bind", "127.0.0.2:0")
    port = server.wait_for_port()
    origin = f"http://127.0.0.2:{port}"
    invitation = re.search(rf"{origin}(/join/\w+/)", server.stdout)
    assert render_qr_text(invitation[0], use_colour=False) in server.stdout

    phone = HttpClient(port, {"Origin": origin})
    phone.open_connection = lambda: HTTPConnection("127.0.0.2", port)
    assert phone.get("/").headers["Location"].startswith("/sign-in/")
    assert phone.submit_form(invitation[1], name="Ann", password=PASSWORD).status == 302
    assert phone.get("/me/").status == 200

    organiser = HttpClient(port, {"Origin": f"http://127.0.0.1:{port}"})
    setup_path = LINK_PATTERN.search(server.stdout)[0]
    assert organiser.submit_form(setup_path, username="boss", password=PASSWORD).status == 302
    assert invitation[0] in organiser.get("/admin/invite/").text


def build_sighup_setter(handler):
    return lambda: signal.signal(signal.SIGHUP, handler)
