"""Debian's Chromium, or any other on the PATH, under Playwright."""

import shutil
from contextlib import contextmanager

from playwright.sync_api import expect, sync_playwright

from tests.console.serving import TOKENS

PATIENCE_MS = 120_000
CHROMIUM = shutil.which("chromium") or shutil.which("chromium-browser")
OPTIONS = ["--disable-gpu", "--disable-quic", "--disable-component-update", "--mute-audio"]

expect.set_options(timeout=PATIENCE_MS)


@contextmanager
def chromium():
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=CHROMIUM, args=OPTIONS)
        yield browser
        browser.close()


@contextmanager
def page_of(browser, url, width=1100, height=650, *, admitted=True):
    """Fails on a script error, on a breach of the page's policy, and on a request elsewhere."""
    faults = []

    def check(message):
        if "Content Security Policy" in message.text:
            faults.append(message.text)

    def note(request):
        if not request.url.startswith((url, "data:")):
            faults.append(request.url)

    viewport = {"width": width, "height": height}
    with browser.new_context(viewport=viewport, reduced_motion="reduce") as context:
        context.set_default_timeout(PATIENCE_MS)
        if admitted and TOKENS.get(url):
            context.request.get(url, params={"token": TOKENS[url]})  # For its cookie.
        page = context.new_page()
        page.on("pageerror", lambda error: faults.append(error.stack))
        page.on("console", check)
        page.on("request", note)
        yield page
        assert not faults
