"""Headless Chromium, which can reach nothing but this machine."""

import contextlib
import os
import shutil

from playwright.sync_api import expect, sync_playwright

from tests.support.processes import PATIENCE_S

FLAGS = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
FLAGS.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")

expect.set_options(timeout=1000 * PATIENCE_S)


def find_chromium():
    names = (os.environ.get("NERVELANE_CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, filter(None, names))), None)


@contextlib.contextmanager
def chromium():
    with (
        sync_playwright() as playwright,
        contextlib.closing(
            playwright.chromium.launch(executable_path=find_chromium(), args=FLAGS)
        ) as browser,
    ):
        yield browser


class Console:
    """A tab of the console. It collects the browser's errors, and every request to another address."""

    def __init__(self, browser, service, place="", **options):
        self._context = browser.new_context(**{"viewport": {"width": 1366, "height": 860}, **options})
        self.page = page = self._context.new_page()
        page.set_default_timeout(1000 * PATIENCE_S)
        self.errors = []
        own = (service.url, f"blob:{service.url}")
        page.on("console", lambda line: line.type == "error" and self.errors.append(line.text))
        page.on("pageerror", lambda error: self.errors.append(str(error)))
        page.on("request", lambda request: request.url.startswith(own) or self.errors.append(request.url))
        page.goto(f"{service.url}/#{place}")

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._context.close()

    def go(self, view):
        self.page.get_by_role("navigation").get_by_role("link", name=view).click()

    def button(self, name):
        return self.page.get_by_role("button", name=name, exact=True)

    def region(self, name):
        return self.page.get_by_role("region", name=name, exact=True)
