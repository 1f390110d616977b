"""Helpers for tests that drive a Playwright page."""

from django.conf import settings
from django.test import Client

PHONE = {"width": 360, "height": 740}
DESKTOP = {"width": 1280, "height": 800}


def force_login(page, user):
    """Give the page's browser context a session of `user`, without the sign-in form."""
    client = Client()
    client.force_login(user)
    name = settings.SESSION_COOKIE_NAME
    cookie = {"name": name, "value": client.cookies[name].value, "domain": "localhost", "path": "/"}
    page.context.add_cookies([cookie])


def find_axe_violations(page):
    # Optional: `make test` does not install it.
    from axe_playwright_python.sync_playwright import Axe

    return Axe().run(page).response["violations"]
