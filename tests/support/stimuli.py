"""The console's stimuli, with a simulated user in front of them."""

import contextlib

import pylsl
from playwright.sync_api import expect

from nervelane.pipelines.simulation.presets import amplifier_for
from tests.support.browser import Console
from tests.support.processes import PATIENCE_S, wait_for
from tests.support.wearer import wearing

EVEN_FRAMES = """rateHz => {
    const period = 1000 / rateHz;
    let count = Math.ceil(performance.now() / period), waiting = new Map(), id = 0;
    window.dropFrames = (many) => (count += many);
    window.requestAnimationFrame = (call) => (waiting.set(++id, call), id);
    window.cancelAnimationFrame = (own) => waiting.delete(own);
    const { port1, port2 } = new MessageChannel();
    port1.onmessage = () => {
        const due = waiting;
        waiting = new Map();
        due.forEach((call) => call(count * period));
        const ms = ++count * period - performance.now();
        ms > 0 ? setTimeout(() => port2.postMessage(0), ms) : port2.postMessage(0);
    };
    port2.postMessage(0);
}"""
"""A simulated display that catches up when the machine is busy, and drops frames only on `dropFrames`."""


@contextlib.contextmanager
def seated(browser, service, stream, preset, rate_hz=None, size=(700, 620), **settings):
    """The console on the pipeline `user`, and an inlet of its markers. `rate_hz` simulates the display."""
    markers = {"markers": {"source": {"name": f"{stream}-stimuli"}}} if "model" in settings else {}
    body = {"source": {"name": stream}, "deadline_ms": 5000, **markers, **settings}
    service.call("PUT", "/v1/pipelines/user", json=body)
    viewport = dict(zip(("width", "height"), size, strict=True))
    with (
        wearing(stream, amplifier=amplifier_for(preset, 2)) as user,
        Console(browser, service, "stimuli/user", viewport=viewport) as console,
    ):
        wait_for(lambda: service.status("user")["has_signal"])
        name = service.call("POST", "/v1/pipelines/user/markers", json={})["stream"]
        inlet = pylsl.StreamInlet(pylsl.resolve_byprop("name", name, timeout=PATIENCE_S)[0], recover=False)
        inlet.open_stream(PATIENCE_S)
        wait_for(lambda: user.stimuli and not user.stimuli.problem)
        if rate_hz:
            expect(console.region("Calibrate")).to_be_visible()
            console.page.evaluate(EVEN_FRAMES, rate_hz)
        yield console, Heard(inlet)


class Heard:
    """The markers so far, as (stamp, text)."""

    def __init__(self, inlet):
        self._inlet, self._markers = inlet, []

    def __call__(self, start=""):
        texts, stamps = self._inlet.pull_chunk()
        self._markers += [(stamp, text) for stamp, (text,) in zip(stamps, texts, strict=True)]
        return [each for each in self._markers if each[1].startswith(start)]


def calibrate(console, paradigm, count, timeout_s=600):
    """Up to an armed pipeline."""
    console.page.get_by_role("combobox", name="Paradigm").select_option(label=paradigm)
    console.page.get_by_role("spinbutton").fill(str(count))
    console.button("Calibrate").click()
    console.button("Go live").click(timeout=1000 * timeout_s)
