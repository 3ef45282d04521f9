"""Headless Chromium, which can reach nothing but this machine."""

import contextlib
import os
import shutil

from playwright.sync_api import expect, sync_playwright

from tests.support.processes import PATIENCE_S, wait_for

FLAGS = ["--disable-gpu", "--disable-quic", "--no-proxy-server"]
FLAGS.append("--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1")

PHONE = {"viewport": {"width": 390, "height": 800}, "has_touch": True}
TABLET = {"viewport": {"width": 820, "height": 1100}, "has_touch": True}

_CUT_OFF = """() => [...document.body.querySelectorAll(":not(svg *, option, .unseen, .lines *)")]
    .filter((part) => {
        const { left, right, width } = part.getBoundingClientRect();
        const clips = getComputedStyle(part).overflowX !== "visible" && !part.matches("input, select, svg");
        const isCut = clips && part.scrollWidth > part.clientWidth + 1;
        return part.checkVisibility() && width > 0 && (left < -1 || right > innerWidth + 1 || isCut);
    })
    .map((part) => part.outerHTML.slice(0, 100))"""

expect.set_options(timeout=1000 * PATIENCE_S)


def find_chromium():
    names = (os.environ.get("NERVELANE_CHROMIUM"), "chromium", "chromium-browser", "google-chrome")
    return next(filter(None, map(shutil.which, filter(None, names))), None)


def cut_off(page):
    """The parts of a page or a frame that reach past the screen's sides, or hide some of their content."""
    return page.evaluate(_CUT_OFF)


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

    def field(self, name):
        return self.page.get_by_label(name, exact=True)

    def job(self, title):
        """The latest job with this title."""
        return self.page.get_by_role("article", name=title, exact=True).first

    def upload(self, what, files):
        """`files` has each file's content by its name."""
        expect(self.button(f"Upload a {what}")).to_be_enabled()
        self.field(f"File of a {what}").set_input_files(
            [{"name": name, "mimeType": "", "buffer": content} for name, content in files.items()]
        )

    def tap_twice(self, button):
        """Two presses on one spot, the second just after the page has changed, and not as a double click."""
        expect(button).to_be_enabled()
        button.evaluate("""async (button) => {
            button.scrollIntoView({ block: "center" });
            const { x, y, width, height } = button.getBoundingClientRect();
            button.click();
            await new Promise((resolve) => setTimeout(resolve, 250));
            document.elementFromPoint(x + width / 2, y + height / 2).click();
        }""")

    def hold(self, path, method):
        """Keeps such requests back. Returns their list; each goes on with `continue_()`."""
        held = []
        self.page.route(
            path, lambda route: held.append(route) if route.request.method == method else route.fallback()
        )
        return held

    def wait_for(self, condition):
        """As `processes.wait_for`, while the browser's events and routes are served."""
        return wait_for(lambda: self.page.wait_for_timeout(20) or condition())

    def keeps_focus(self):
        return self.page.evaluate("document.activeElement !== document.body")
