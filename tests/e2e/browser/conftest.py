"""A real Chromium against a live server. Mark a module with `pytestmark = pytest.mark.browser`."""

import os
import shutil
from importlib import import_module
from types import SimpleNamespace

import pytest
from django.apps import apps
from django.db import connection

from tests.support.browser import DESKTOP


@pytest.fixture(scope="package")
def browser():
    from playwright.sync_api import sync_playwright  # `make test` does not install it.

    # Playwright runs an event loop in this thread, which Django mistakes for async code.
    with pytest.MonkeyPatch.context() as patch, sync_playwright() as playwright:
        patch.setenv("DJANGO_ALLOW_ASYNC_UNSAFE", "true")
        yield playwright.chromium.launch(
            executable_path=os.environ.get("CHROMIUM") or shutil.which("chromium"),
            args=["--disable-background-networking", "--disable-component-update"],
        )


@pytest.fixture
def site(live_server, transactional_db):
    """The live server's URL. Transactional tests flush the sample data, so it is added again."""
    migration = import_module("ratings.migrations.0003_article_data")
    migration.add_sample(apps, SimpleNamespace(connection=connection))
    return live_server.url


@pytest.fixture
def new_page(browser, site):
    """`new_page(**context options)` opens a new context. A script or CSP error fails the test."""
    contexts, errors = [], []

    def open_page(**options):
        context = browser.new_context(**{"base_url": site, "viewport": DESKTOP, **options})
        context.set_default_timeout(60_000)
        contexts.append(context)
        page = context.new_page()
        page.on("pageerror", lambda error: errors.append(error.message))
        page.on(
            "console",
            lambda message: "Security Policy" in message.text and errors.append(message.text),
        )
        return page

    yield open_page
    for context in contexts:
        context.close()
    assert not errors


@pytest.fixture
def admin_page(new_page, admin_user):
    """A desktop page, signed in to the admin."""
    page = new_page()
    page.goto("/admin/")
    page.fill("[name=username]", admin_user.username)
    page.fill("[name=password]", "password")
    page.press("[name=password]", "Enter")
    page.wait_for_url("**/admin/")
    return page
