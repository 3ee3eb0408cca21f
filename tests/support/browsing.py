"""Fixtures that open the status page in Chromium."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import chromium

expect.set_options(timeout=60_000)


@pytest.fixture(scope="module")
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser):
    """Fails a test that breaks the CSP, throws, opens a dialog or does more than GET from gcd."""
    faults = []

    def check_request(request):
        if request.method != "GET" or not request.url.startswith("http://127.0.0.1:"):
            faults.append(request.url)

    def check_message(message):
        if message.type == "error" and "net::ERR_" not in message.text:
            faults.append(message.text)

    clipboard = ["clipboard-read", "clipboard-write"]
    page = browser.new_page(viewport={"width": 1300, "height": 700}, permissions=clipboard)
    page.set_default_timeout(60_000)
    page.on("request", check_request)
    page.on("console", check_message)
    page.on("pageerror", lambda error: faults.append(error))
    page.on("dialog", lambda dialog: (faults.append(dialog.message), dialog.dismiss()))
    yield page
    page.close()
    assert faults == []


def open_tab(page, name):
    page.get_by_role("navigation", name="Views").get_by_role("link", name=name).press("Enter")
    expect(page.locator("#tabs [aria-current]")).to_contain_text(name)
    expect(page.locator("main")).to_have_attribute("aria-busy", "false")
