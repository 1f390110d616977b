import threading
from argparse import ArgumentParser
from typing import Any

from django.conf import settings
from django.contrib.sessions.models import Session
from django.core.management import call_command
from django.core.wsgi import get_wsgi_application
from django.db import connection
from django.urls import reverse
from django.utils import timezone
from django.utils.translation import gettext as _

from ratings.accounts import links, local_access
from ratings.management import base
from ratings.operations import network, server
from ratings.operations.migration_state import (
    describe_database,
    has_pending_migrations,
    mark_active_database,
)
from ratings.operations.network import SocketAddress
from ratings.utils.qr_codes import render_qr_text

COMPILATION_NOTICE_DELAY_SECONDS = 3


class Command(base.Command):
    help = "Migrate the database, then run the site."

    def add_arguments(self, parser: ArgumentParser) -> None:
        parser.add_argument(
            "--bind",
            default="127.0.0.1:8000",
            metavar="HOST:PORT",
            help="the address to listen on (default: %(default)s)",
        )
        parser.add_argument(
            "--lan",
            action="store_true",
            help="serve a private site on this computer's address in the local network, "
            "and print the invitation as a QR code",
        )
        parser.add_argument(
            "--workers",
            type=base.parse_positive_int,
            default=2,
            metavar="N",
            help="the number of worker processes (default: %(default)s)",
        )

    def handle(self, *, bind: str, lan: bool, workers: int, **options: Any) -> None:
        server.configure_process()
        address = SocketAddress.parse(bind)
        if lan:
            address = network.resolve_lan_address(address)
        # Report an unusable address before the slow steps.
        network.open_listener(address, is_lan=lan).close()
        self.prepare_database()
        self.run_warm_up()

        listeners = [network.open_listener(address, is_lan=lan)]
        address = address._replace(port=listeners[0].getsockname()[1])
        if lan:
            listeners.append(network.open_listener(address._replace(host=network.LOOPBACK_HOST)))
            settings.SITE_URL = f"http://{address}".removesuffix(":80")
            settings.SITE_IS_LAN, settings.SITE_IS_PUBLIC = True, False
            settings.ALLOWED_HOSTS = [*settings.ALLOWED_HOSTS, str(address).rpartition(":")[0]]
        application = get_wsgi_application()
        self.print_addresses(address)
        # Forked workers must not share a database connection.
        connection.close()
        server.Server(application, listeners, workers).run()

    def prepare_database(self) -> None:
        # Django's database checks open a transaction, which would wait for a running import.
        self.check(databases=[])
        if has_pending_migrations(connection):
            call_command("migrate", verbosity=0, skip_checks=True, stderr=self.stderr)
        mark_active_database(connection)
        # A DELETE that matches no row would also wait for the write lock.
        if (expired := Session.objects.filter(expire_date__lt=timezone.now())).exists():
            expired.delete()

    def run_warm_up(self) -> None:
        from ratings.operations.warmup import warm_up

        notice = _("Compiling the matching code. Later starts are quicker.")
        timer = threading.Timer(COMPILATION_NOTICE_DELAY_SECONDS, self.print_notice, [notice])
        timer.start()
        try:
            warm_up()
        finally:
            timer.cancel()
            timer.join()

    def print_addresses(self, address: SocketAddress) -> None:
        url = settings.SITE_URL or f"http://{address}"
        path = "/" if settings.SITE_URL or settings.SITE_IS_PUBLIC else local_access.get_key_path()
        lines = [_("The site is at %(link)s") % {"link": url + path}]
        if settings.SITE_URL and not settings.SITE_IS_LAN:
            lines.append(_("Listening on http://%(address)s/") % {"address": address})
        lines.append(_("Data directory: %(path)s") % {"path": settings.DATA_DIR})
        lines.append(_("Database: %(database)s") % {"database": describe_database(connection)})
        if settings.SITE_IS_LAN:
            invitation_url = url + links.get_invitation_path()
            text = _("To join, members on this network scan the code or open %(link)s")
            qr_code = render_qr_text(invitation_url, use_colour=self.stdout.isatty())
            lines += ["", qr_code, "", text % {"link": invitation_url}]
            text = _("Show this on the projector: %(link)s")
            lines.append(text % {"link": url + reverse("live")})
        if setup_path := links.create_setup_path():
            text = _("Create the administrator with this one-time link: %(link)s")
            lines.append(text % {"link": url + setup_path})
        self.stdout.write("\n".join(lines))
        self.stdout.flush()
