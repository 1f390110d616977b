import pytest
from django.db import OperationalError, connection
from django.http import HttpResponse

from carsite.middleware import FORWARDING_HEADERS, HostAndProxyMiddleware

# Nothing is sent anywhere: these are only values in the request's metadata.
CLIENT_IP, PRIVATE_IP, PUBLIC_IP = "203.0.113.7", "10.0.0.2", "1.2.3.4"


@pytest.fixture
def build_proxied_request(settings, rf):
    """Return a request after the middleware, on a site whose HTTPS URL has a port."""
    settings.SITE_URL = "https://cars.example.org:8443"
    settings.ALLOWED_HOSTS = ["cars.example.org", "127.0.0.1"]
    settings.SECURE_PROXY_SSL_HEADER = ("HTTP_X_FORWARDED_PROTO", "https")

    def build_request(peer="127.0.0.1", **headers):
        request = rf.get("/", REMOTE_ADDR=peer, headers={"Host": "127.0.0.1:8000", **headers})
        assert HostAndProxyMiddleware(lambda request: HttpResponse())(request).status_code == 200
        return request

    return build_request


@pytest.fixture
def database_outage(db):
    def raise_error(*query):
        raise OperationalError("the server is gone")

    return connection.execute_wrapper(raise_error)


@pytest.mark.parametrize("peer", [CLIENT_IP, PRIVATE_IP, ""])
def test_local_site_rejects_remote_peer(client, peer):
    response = client.get("/", REMOTE_ADDR=peer)
    assert response.status_code == 403
    assert "CARSITE_URL" in response.text


@pytest.mark.parametrize("header", FORWARDING_HEADERS)
def test_local_site_rejects_forwarding_header(client, header):
    response = client.get("/", headers={header: "127.0.0.1"})
    assert response.status_code == 403
    assert "CARSITE_URL" in response.text


@pytest.mark.parametrize("path", ["/", "/api/people", "/static/admin/css/base.css"])
def test_disallowed_host_error_names_site_url(client, path):
    response = client.get(path, headers={"Host": "other.example.org"})
    assert response.status_code == 400
    assert "CARSITE_URL" in response.text


def test_foreign_origin_error_names_site_url(db, client):
    client.handler.enforce_csrf_checks = True
    response = client.post("/admin/login/", headers={"Origin": "https://other.example.org"})
    assert response.status_code == 403
    assert "CARSITE_URL" in response.text


@pytest.mark.parametrize("host", ["127.0.0.1:8000", "cars.example.org", "cars.example.org:8443"])
def test_absolute_urls_use_site_url_for_any_proxy_host(build_proxied_request, host):
    assert (
        build_proxied_request(Host=host).build_absolute_uri("/x")
        == "https://cars.example.org:8443/x"
    )


@pytest.mark.parametrize(
    ("peer", "header", "client_address"),
    [
        ("127.0.0.1", f"10.9.9.9, {CLIENT_IP}", CLIENT_IP),
        (PRIVATE_IP, CLIENT_IP, CLIENT_IP),
        ("", CLIENT_IP, CLIENT_IP),
        (PUBLIC_IP, CLIENT_IP, PUBLIC_IP),
        ("127.0.0.1", "unknown", "127.0.0.1"),
    ],
)
def test_forwarded_for_is_trusted_only_from_private_peer(
    build_proxied_request, peer, header, client_address
):
    assert (
        build_proxied_request(peer, **{"X-Forwarded-For": header}).META["REMOTE_ADDR"]
        == client_address
    )


def test_health_check_skips_host_check_and_https_redirect(db, client, private_site, settings):
    settings.SECURE_SSL_REDIRECT = True
    response = client.get("/healthz", REMOTE_ADDR=PRIVATE_IP, headers={"Host": "10.0.0.1:8000"})
    assert response.status_code == 200


@pytest.mark.parametrize("path", ["/healthz", "/", "/cars/", "/people/1/", "/api/people"])
def test_database_outage_returns_503(client, database_outage, path):
    with database_outage:
        assert client.get(path).status_code == 503


def test_database_outage_during_session_load_returns_503(
    admin_client, private_site, database_outage
):
    with database_outage:
        response = admin_client.get("/")
    assert response.status_code == 503
    assert "try again" in response.text


def test_lan_site_ignores_forwarded_for_from_client(build_proxied_request, settings):
    settings.SITE_IS_LAN = True
    request = build_proxied_request(PRIVATE_IP, **{"X-Forwarded-For": CLIENT_IP})
    assert request.META["REMOTE_ADDR"] == request.headers["X-Forwarded-For"] == PRIVATE_IP
