import socket
from types import SimpleNamespace

import psutil
import pytest

from ratings.exceptions import UserError
from ratings.operations import network
from ratings.operations.network import SocketAddress


def get_error_code(function, *arguments):
    with pytest.raises(UserError) as error:
        function(*arguments)
    return error.value.code


@pytest.fixture
def set_interfaces(monkeypatch):
    """Replace the system's interface list with `name=(address, flags)` entries."""

    def set_interfaces(**interfaces):
        addresses, statistics = {}, {}
        for name, (address, flags) in interfaces.items():
            family = socket.AF_INET6 if ":" in address else socket.AF_INET
            addresses[name] = [SimpleNamespace(family=family, address=address)]
            statistics[name] = SimpleNamespace(isup="running" in flags, flags=flags)
        monkeypatch.setattr(psutil, "net_if_addrs", lambda: addresses)
        monkeypatch.setattr(psutil, "net_if_stats", lambda: statistics)

    return set_interfaces


@pytest.mark.parametrize("text", ["127.0.0.1:8000", "localhost:0", "[::1]:8000"])
def test_bind_address_round_trips(text):
    assert str(SocketAddress.parse(text)) == text


@pytest.mark.parametrize(
    "text", ["", "8000", ":8000", "localhost", "localhost:x", "localhost:70000", "a..b:1", "a:1/b"]
)
def test_invalid_bind_address_is_rejected(text):
    assert get_error_code(SocketAddress.parse, text) == "invalid_bind_address"


@pytest.mark.parametrize("text", ["0.0.0.0:8000", "[::]:8000", "0:8000"])
def test_non_loopback_bind_requires_site_url(text, settings, monkeypatch):
    monkeypatch.setattr(socket, "create_server", lambda *arguments, **options: "listener")
    assert get_error_code(network.open_listener, SocketAddress.parse(text)) == "site_url_required"
    settings.SITE_URL = "https://cars.example.org"
    assert network.open_listener(SocketAddress.parse(text)) == "listener"


def test_bind_retries_until_port_is_released(monkeypatch):
    occupant = socket.create_server(("127.0.0.1", 0))
    address = SocketAddress(*occupant.getsockname())
    monkeypatch.setattr("time.sleep", lambda seconds: occupant.close())
    with network.open_listener(address) as listener:
        assert listener.getsockname() == address


def test_busy_port_is_reported(monkeypatch):
    monkeypatch.setattr("time.sleep", lambda seconds: None)
    with socket.create_server(("127.0.0.1", 0)) as occupant:
        address = SocketAddress(*occupant.getsockname())
        assert get_error_code(network.open_listener, address) == "cannot_listen"


def test_lan_host_skips_loopback_tunnels_bridges_and_inactive_interfaces(set_interfaces):
    set_interfaces(
        lo=("127.0.0.1", "up,loopback,running"),
        docker0=("172.17.0.1", "up,running"),
        tun0=("10.8.0.2", "up,pointopoint,running"),
        eth0=("192.168.7.7", "up"),
        eth1=("169.254.3.3", "up,running"),
        eth2=("fd00::2", "up,running"),
        wlan0=("192.168.1.20", "up,running"),
    )
    assert network.find_lan_host() == "192.168.1.20"


def test_lan_host_is_never_public_address(set_interfaces):
    set_interfaces(lo=("127.0.0.1", "up,loopback,running"), eth0=("1.2.3.4", "up,running"))
    assert get_error_code(network.find_lan_host) == "no_lan_address"


@pytest.mark.parametrize(
    ("bind", "expected"),
    [
        ("127.0.0.1:8000", "192.168.1.20:8000"),
        ("0.0.0.0:9000", "192.168.1.20:9000"),
        ("10.0.0.5:9000", "10.0.0.5:9000"),
    ],
)
def test_lan_address_uses_port_and_explicit_host_of_bind(set_interfaces, bind, expected):
    set_interfaces(wlan0=("192.168.1.20", "up,running"))
    assert str(network.resolve_lan_address(SocketAddress.parse(bind))) == expected


def test_lan_with_site_url_is_rejected(private_site):
    address = SocketAddress("127.0.0.1", 8000)
    assert get_error_code(network.resolve_lan_address, address) == "lan_with_site_url"
