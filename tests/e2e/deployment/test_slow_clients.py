"""A server without a proxy, and clients that stall, disconnect or send too much."""

import socket
from contextlib import ExitStack, closing
from http.client import HTTPResponse

import psutil
import pytest

from ratings.operations.worker import SOCKET_TIMEOUT_SECONDS
from tests.support.sites import PASSWORD, HttpClient, Site, is_listening, wait_until

pytestmark = pytest.mark.system


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Site(tmp_path_factory.mktemp("site")) as site:
        site.server = site.start_server(0, "--workers", "1")
        site.member = HttpClient(site.server.wait_for_port())
        assert site.member.submit_form("/join/", name="Ann", password=PASSWORD).status == 302
        yield site
        assert "Traceback" not in site.server.stderr


def start_post(client, path, content_length, body=b""):
    """Send the headers of a POST and only `body`, and return the open socket."""
    connection = socket.create_connection(("127.0.0.1", client.port))
    connection.sendall(
        f"POST {path} HTTP/1.1\r\nHost: 127.0.0.1\r\nCookie: {client.get_cookie_header()}\r\n"
        f"X-CSRFToken: {client.cookies['csrftoken'].value}\r\n"
        "Content-Type: application/x-www-form-urlencoded\r\n"
        f"Content-Length: {content_length}\r\n\r\n".encode()
        + body
    )
    return connection


def read_status(connection):
    with closing(HTTPResponse(connection)) as response:
        response.begin()
        response.read()
        return response.status


def get_scores(site, car_id):
    return site.execute_sql(
        "SELECT score FROM ratings_rating JOIN ratings_person person ON person.id = person_id"
        f" WHERE name = 'Ann' AND car_id = {car_id}"
    )


def test_stalled_clients_block_no_request_and_are_disconnected(site):
    with ExitStack() as stack:
        stalled = [start_post(site.member, "/cars/1/rate/", 7) for _ in range(40)]
        for data in [b"", b"GET / HTTP/1.1\r\nHo", b"POST /sign-in/ HTT"] * 10:
            stalled.append(socket.create_connection(("127.0.0.1", site.member.port)))
            stalled[-1].sendall(data)
        for connection in stalled:
            stack.enter_context(connection)

        assert site.member.post("/cars/2/rate/", score=4).status == 302
        assert site.member.get("/me/").status == 200
        # Still open, so the two requests did not wait for a timeout.
        resumed = stalled.pop(0)
        resumed.sendall(b"score=3")
        assert read_status(resumed) == 302
        for connection in stalled:
            connection.settimeout(2 * SOCKET_TIMEOUT_SECONDS)
            assert connection.recv(1) == b""
    assert (get_scores(site, 1), get_scores(site, 2)) == ([(3,)], [(4,)])


def test_truncated_body_is_not_processed(site):
    with start_post(site.member, "/cars/3/rate/", len("score=4.5"), b"score=4") as connection:
        connection.shutdown(socket.SHUT_WR)
        assert b" 302 " not in connection.recv(100)
    assert not get_scores(site, 3)


def test_large_body_is_rejected_before_it_is_sent(site):
    with start_post(site.member, "/sign-in/", 300 * 10**6) as connection:
        assert read_status(connection) == 413


def test_client_that_sends_whole_large_body_receives_413(site):
    assert site.member.request("POST", "/sign-in/", bytes(20 * 10**6)).status == 413


def test_sigterm_lets_active_request_finish(create_site):
    site = create_site()
    server = site.start_server(0, "--workers", "1")
    member = HttpClient(server.wait_for_port())
    assert member.submit_form("/join/", name="Ann", password=PASSWORD).status == 302
    with start_post(member, "/cars/1/rate/", 7) as connection:
        assert member.get("/me/").status == 200
        server.popen.terminate()
        wait_until(lambda: not is_listening(member.port))
        connection.sendall(b"score=3")
        assert read_status(connection) == 302
    assert "Traceback" not in server.assert_success().stderr


def test_keep_alive_connections_are_spread_over_workers(create_site):
    server = create_site().start_server()
    port = server.wait_for_port()

    def count_connections():
        return [
            sum(entry.status == psutil.CONN_ESTABLISHED for entry in worker.net_connections())
            for worker in psutil.Process(server.popen.pid).children()
        ]

    wait_until(lambda: len(count_connections()) == 2)
    with ExitStack() as stack:
        for _ in range(32):
            client = stack.enter_context(closing(HttpClient(port, keep_alive=True)))
            assert client.get("/healthz").status == 200
        assert min(count_connections()) >= 12
