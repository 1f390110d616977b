"""The site behind Caddy and nginx, with TLS on loopback and `CARSITE_URL` as the only setting."""

import io
import json
import os
import random
import re
import shutil
import socket
import ssl
import subprocess
from contextlib import ExitStack, suppress
from functools import partial
from http.client import HTTPSConnection

import pytest
from PIL import Image

from tests.support.postgres import find_free_port
from tests.support.sites import (
    PASSWORD,
    REPOSITORY_ROOT,
    HttpClient,
    Process,
    is_listening,
    wait_until,
)

pytestmark = pytest.mark.system

HOST = "cars.example.org"
NGINX_CONFIG = """
daemon off;
master_process off;
pid nginx.pid;
events {}
http {
    client_body_temp_path body;
    proxy_temp_path proxy;
    fastcgi_temp_path fastcgi;
    uwsgi_temp_path uwsgi;
    scgi_temp_path scgi;
    %s
}
"""
# Keeps Caddy on loopback, with its internal certificate authority instead of a public one.
CADDY_OPTIONS = """
	admin off
	default_bind 127.0.0.1
	http_port %d
	local_certs
	skip_install_trust
"""


class Proxy:
    """A proxy process, with the ports and the certificate that clients need."""

    def __init__(self):
        self.https_port, self.http_port = find_free_port(), find_free_port()
        self.url = f"https://{HOST}:{self.https_port}"
        self.process = self.certificate = None

    def create_client(self, source_ip="127.0.0.1"):
        """Return a client that verifies the certificate for `HOST`, but connects to loopback."""
        context = ssl.create_default_context(cafile=self.certificate)

        def open_connection():
            address = "127.0.0.1", self.https_port
            plain_socket = socket.create_connection(address, source_address=(source_ip, 0))
            connection = HTTPSConnection(*address, context=context)
            connection.sock = context.wrap_socket(plain_socket, server_hostname=HOST)
            return connection

        client = HttpClient(self.https_port, {"Host": f"{HOST}:{self.https_port}"})
        client.headers["Origin"], client.open_connection = self.url, open_connection
        return client

    def is_ready(self):
        assert self.process.is_running, self.process.stderr
        with suppress(OSError):
            self.create_client().open_connection().close()
            return is_listening(self.http_port)
        return False


def replace_text(text, replacements):
    for old, new in replacements.items():
        assert old in text
        text = text.replace(old, new)
    return text


def start_caddy(proxy, directory, upstream_port, url_suffix=""):
    replacements = {
        "\n\tadmin off\n": CADDY_OPTIONS % proxy.http_port,
        ":8000": f":{upstream_port}",
    }
    caddyfile = replace_text((REPOSITORY_ROOT / "deploy/Caddyfile").read_text(), replacements)
    (directory / "Caddyfile").write_text(caddyfile)
    proxy.certificate = directory / ".local/share/caddy/pki/authorities/local/root.crt"
    site_url = proxy.url + url_suffix
    environment = {"PATH": os.environ["PATH"], "HOME": str(directory), "CARSITE_URL": site_url}
    dockerfile = (REPOSITORY_ROOT / "deploy/Dockerfile").read_text()
    command = json.loads(re.search(r"^CMD (.*caddy run.*)", dockerfile, re.MULTILINE)[1])
    return Process(command, cwd=directory, env=environment)


def start_nginx(proxy, directory, upstream_port, omitted_directive="$^"):
    command = (
        "openssl req -x509 -newkey rsa:2048 -nodes -keyout privkey.pem -out fullchain.pem"
        f" -subj /CN={HOST} -addext subjectAltName=DNS:{HOST}"
    )
    subprocess.run(command.split(), cwd=directory, check=True, capture_output=True)
    proxy.certificate = directory / "fullchain.pem"
    manual = (REPOSITORY_ROOT / "docs/deployment.md").read_text()
    replacements = {
        ":8000": f":{upstream_port}",
        "listen 80": f"listen 127.0.0.1:{proxy.http_port}",
        "listen 443": f"listen 127.0.0.1:{proxy.https_port}",
        "/etc/ssl/carsite": str(directory),
    }
    servers = replace_text(re.search(r"```nginx\n(.*?)```", manual, re.DOTALL)[1], replacements)
    (directory / "nginx.conf").write_text(NGINX_CONFIG % re.sub(omitted_directive, "", servers))
    nginx = shutil.which("nginx", path=f"{os.environ['PATH']}:/usr/sbin")
    assert nginx, "nginx is not installed."
    return Process([nginx, "-p", directory, "-c", "nginx.conf", "-e", "stderr"])


def start_bare_nginx(*arguments):
    return start_nginx(*arguments, omitted_directive="proxy_set_header.*")


@pytest.fixture
def proxy(tmp_path):
    """`proxy.start(start_caddy, upstream_port)` starts it, and returns a client."""
    proxy = Proxy()

    def start_proxy(start_process, upstream_port):
        proxy.process = start_process(proxy, tmp_path, upstream_port)
        stack.callback(proxy.process.kill)
        wait_until(proxy.is_ready)
        return proxy.create_client()

    proxy.start = start_proxy
    with ExitStack() as stack:
        yield proxy


def create_large_photo():
    file = io.BytesIO()
    Image.frombytes("RGB", (900, 900), random.Random(0).randbytes(900 * 900 * 3)).save(file, "PNG")
    file.name = "BMW.png"
    file.seek(0)
    return file


@pytest.mark.parametrize("start_process", [start_caddy, start_nginx, start_bare_nginx])
def test_join_rate_and_photo_upload_work_over_https(create_site, proxy, start_process):
    site = create_site(CARSITE_URL=proxy.url)
    server = site.start_server()
    organiser = proxy.start(start_process, server.wait_for_port())
    assert organiser.get("/").headers["Location"].startswith("/sign-in/")
    assert organiser.get("/static/admin/css/base.css").status == 200

    setup_path = re.search(rf"{proxy.url}(/link/\w+/)", server.stdout)[1]
    assert "max-age" in organiser.get(setup_path).headers["Strict-Transport-Security"]
    organiser.headers["Origin"] = "https://other.example.org"
    rejection = organiser.post(setup_path, username="boss", password=PASSWORD)
    assert (rejection.status, "CARSITE_URL" in rejection.text) == (403, True)
    organiser.headers["Origin"] = proxy.url
    assert organiser.post(setup_path, username="boss", password=PASSWORD).status == 302
    assert organiser.cookies["sessionid"]["secure"]

    member = proxy.create_client()
    invitation_path = re.search(rf"{proxy.url}(/join/\w+/)", organiser.get("/admin/invite/").text)[
        1
    ]
    assert member.submit_form(invitation_path, name="Ann", password=PASSWORD).status == 302
    # An older browser sends no Origin.
    member.headers["Referer"] = member.headers.pop("Origin") + "/me/"
    assert member.post("/cars/1/rate/", score=4).status == 302
    assert site.count_rows("ratings_rating") == 31

    upload = organiser.post_multipart("/admin/photos/", photos=create_large_photo())
    assert organiser.post(upload.headers["Location"], **{"car-0": "BMW"}).status == 302
    assert site.count_rows("ratings_photo") == 1

    redirect = HttpClient(proxy.http_port, {"Host": HOST}).get("/cars/?q=1")
    assert re.fullmatch(rf"https://{HOST}(:\d+)?/cars/\?q=1", redirect.headers["Location"])
    if start_process is start_caddy:
        assert member.get("/me/", {"Accept-Encoding": "gzip"}).headers["Content-Encoding"] == "gzip"
        assert member.post_multipart("/sign-in/", file=create_large_photo()).status == 413


@pytest.mark.parametrize("start_process", [start_caddy, start_nginx])
def test_rate_limit_uses_client_address_through_proxy(create_site, proxy, start_process):
    site = create_site(CARSITE_URL=proxy.url)
    proxy.start(start_process, site.start_server().wait_for_port())

    def send_wrong_password(source_ip, forwarded_for):
        client = proxy.create_client(source_ip)
        client.headers["X-Forwarded-For"] = forwarded_for
        return client.submit_form("/sign-in/", username="Ann", password="wrong").status

    statuses = [send_wrong_password("127.0.0.2", f"10.0.0.{index}") for index in range(6)]
    assert statuses == [200] * 5 + [429]
    assert send_wrong_password("127.0.0.3", "127.0.0.2") == 200


@pytest.mark.parametrize("start_process", [start_caddy, start_nginx])
def test_proxy_log_has_no_token_while_site_is_down(proxy, start_process):
    client = proxy.start(start_process, find_free_port())
    assert client.get("/link/c0ffee/").status == 502
    assert client.get("/join/c0ffee/").status == 502
    assert client.get("/cars/", {"Referer": f"{proxy.url}/link/c0ffee/"}).status == 502
    assert HttpClient(proxy.http_port, {"Host": HOST}).get("/link/c0ffee/").status in (301, 308)
    log = proxy.process.stop().stderr + proxy.process.stdout
    assert "c0ffee" not in log
    assert start_process is start_nginx or "connection refused" in log


def test_caddy_proxies_every_path_if_site_url_has_trailing_slash(proxy):
    client = proxy.start(partial(start_caddy, url_suffix="/"), find_free_port())
    # Caddy answers a path that it does not proxy with an empty 200 response.
    assert client.get("/sign-in/").status == 502


def test_local_site_behind_proxy_reports_missing_site_url(create_site, proxy):
    response = proxy.start(start_nginx, create_site().start_server().wait_for_port()).get("/")
    assert (response.status, "CARSITE_URL" in response.text) == (400, True)


def test_local_site_behind_bare_proxy_requires_key(create_site, proxy):
    site = create_site(CARSITE_PUBLIC="")
    server = site.start_server()
    client = proxy.start(start_bare_nginx, server.wait_for_port())
    assert "Вячеслав" in client.get("/").text
    site.run_python("from ratings.models import Person; Person.objects.create(name='Ann Lee')")
    response = client.get("/")
    assert (response.status, "Ann Lee" in response.text) == (403, False)
    assert client.get(re.search(r"/\?key=\w+", server.stdout)[0]).status == 302
    assert "Ann Lee" in client.get("/").text
