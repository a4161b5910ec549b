import os
import shutil
from contextlib import contextmanager

from playwright.sync_api import sync_playwright

from tests.rig.common import lacking

_QUIET = ["--disable-quic", "--disable-background-networking", "--disable-component-update", "--disable-sync"]


@contextmanager
def chromium():
    """Yields a function that opens a page in a browser profile of its own, and fails on any script error."""
    program, errors = shutil.which("chromium") or lacking("needs chromium"), []
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=program, args=_QUIET)

        def new_page(url, **options):
            page = browser.new_context(**options).new_page()
            page.on("pageerror", lambda error: errors.append(error))
            page.goto(url)
            return page

        yield new_page
        browser.close()
    assert errors == []


def screenshot(page, name):
    """Set SCREENSHOTS to a folder to look at the pages that the tests see."""
    if folder := os.environ.get("SCREENSHOTS"):
        page.screenshot(path=f"{folder}/{name}.png", full_page=True)
