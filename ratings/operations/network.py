"""The addresses on which `serve` listens."""

import errno
import os
import socket
import time
from contextlib import suppress
from ipaddress import IPv4Address, ip_address
from typing import NamedTuple, Self
from urllib.parse import urlsplit

import psutil
from django.conf import settings
from django.utils.translation import gettext as _

from ratings.exceptions import UserError

LOOPBACK_HOST = "127.0.0.1"
LOCAL_HOSTS = (LOOPBACK_HOST, "localhost", "::1", "0.0.0.0", "0", "::")
# The workers of a killed server keep its port until they detect the parent's exit.
BUSY_PORT_RETRY_COUNT = 4
# Bridges of containers and virtual machines, which other devices cannot reach.
VIRTUAL_INTERFACE_PREFIXES = ("br-", "bridge", "cni", "docker", "lx", "podman", "vbox", "vir", "vm")


class SocketAddress(NamedTuple):
    host: str
    port: int

    @classmethod
    def parse(cls, text: str) -> Self:
        with suppress(ValueError):
            url = urlsplit(f"//{text}")
            if url.hostname and url.port is not None and url.netloc == text:
                return cls(url.hostname.encode("idna").decode(), url.port)
        message = _("--bind is %(text)r. Give HOST:PORT, such as 127.0.0.1:8000 or [::1]:8000.")
        raise UserError(message % {"text": text}, code="invalid_bind_address")

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"


def resolve_lan_address(bind: SocketAddress) -> SocketAddress:
    """Return the address for `--lan`: `bind`, with a loopback or wildcard host replaced."""
    if settings.SITE_URL:
        message = _("--lan chooses the site's address, but CARSITE_URL is %(url)s. Unset it.")
        raise UserError(message % {"url": settings.SITE_URL}, code="lan_with_site_url")
    return bind._replace(host=find_lan_host()) if bind.host in LOCAL_HOSTS else bind


def find_lan_host() -> str:
    """Return this computer's private IPv4 address, from its interface list. Sends no packets.

    Tunnels are excluded, and virtual bridges rank last.
    """
    statistics = psutil.net_if_stats()
    candidates = [
        (name.startswith(VIRTUAL_INTERFACE_PREFIXES), entry.address)
        for name, entries in psutil.net_if_addrs().items()
        if name in statistics and statistics[name].isup
        if "pointopoint" not in statistics[name].flags
        for entry in entries
        if entry.family == socket.AF_INET and _is_lan_address(IPv4Address(entry.address))
    ]
    if not candidates:
        message = _(
            "--lan found no private IPv4 address on this computer. "
            "Connect to the network, or give the address with --bind HOST:PORT."
        )
        raise UserError(message, code="no_lan_address")
    _is_virtual, host = min(candidates, key=lambda candidate: candidate[0])
    return host


def _is_lan_address(address: IPv4Address) -> bool:
    return not (address.is_global or address.is_loopback or address.is_link_local)


def open_listener(address: SocketAddress, *, is_lan: bool = False) -> socket.socket:
    """Bind before gunicorn starts, which would report a busy port with a page of retries."""
    family = socket.AF_INET6 if ":" in address.host else socket.AF_INET
    try:
        host = address.host if family == socket.AF_INET6 else socket.gethostbyname(address.host)
        if not (is_lan or settings.SITE_URL or ip_address(host).is_loopback):
            message = _(
                "Listening on %(address)s would open the site to other machines. "
                "First set CARSITE_URL to the address that members open, or use --lan."
            )
            raise UserError(message % {"address": address}, code="site_url_required")
        return _bind_with_retries(SocketAddress(host, address.port), family)
    except OSError as error:
        is_lookup_error = isinstance(error, socket.gaierror)
        reason = error.strerror if is_lookup_error else os.strerror(error.errno or 0)
        message = _("Cannot listen on %(address)s: %(reason)s. Choose another with --bind.")
        raise UserError(
            message % {"address": address, "reason": reason}, code="cannot_listen"
        ) from error


def _bind_with_retries(address: SocketAddress, family: int) -> socket.socket:
    for _attempt in range(BUSY_PORT_RETRY_COUNT):
        try:
            return socket.create_server(address, family=family, backlog=2048)
        except OSError as error:
            if error.errno != errno.EADDRINUSE:
                raise
        time.sleep(1)
    return socket.create_server(address, family=family, backlog=2048)
