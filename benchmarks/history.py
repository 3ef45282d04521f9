"""A simulated year of history: its size, how soon its page opens, and what a kill loses.

Run `python -m benchmarks.history`. It needs Chromium.
"""

import asyncio
import json
import tempfile
import time
from datetime import date, timedelta
from pathlib import Path
from typing import get_args

import numpy as np

from nervelane.pipelines.decoding.reasons import Reason
from nervelane.service.store.history import Event, HistoryStore, Sum
from tests.support.browser import Console, chromium
from tests.support.models import grip
from tests.support.outlet import Amplifier, holding, unique_name
from tests.support.processes import Service

GESTURES, ELECTRODES, WRITES_A_DAY = 12, 16, 8
KILLED_AFTER_S = 59
WATCH = """window.drawn = new Promise((done) => new MutationObserver(() => {
    if (document.querySelector('[aria-label="Drift by day"]'))
        requestAnimationFrame(() => setTimeout(() => done(performance.now())));
}).observe(document, { childList: true, subtree: true }))"""
"""The page's own clock, since Playwright looks only now and then, and its looks take long on this page."""


async def a_year(data_dir, days=365):
    """Each day has every gesture, reason and electrode, a calibration and two runs of practice."""
    store, random = HistoryStore(data_dir), np.random.default_rng(0)
    rows = [("time", "worn", 5000), ("time", "asleep", 900), ("time", "disarmed", 200), ("drift", "", 3000)]
    rows += [("command", f"gesture {number}", 60) for number in range(GESTURES)]
    rows += [("rejection", reason, 20) for reason in get_args(Reason)]
    rows += [("fault", f"EMG{number + 1}", 4) for number in range(ELECTRODES)]
    for day in ((date.today() - timedelta(ago)).isoformat() for ago in range(days, 0, -1)):
        length = random.uniform(0.5, 1.3)
        for _ in range(WRITES_A_DAY):  # Further writes change the same rows.
            sizes = [(kind, name, usual * random.uniform(0.8, 1.2) * length) for kind, name, usual in rows]
            await store.add([Sum("hand", day, k, n, int(s), s, s * random.random()) for k, n, s in sizes], [])
        when = {"time": f"{day}T09:00:00+00:00"}
        practice = when | {"model": "grip", "targets": 8, "reached": 7, "mean_s": 3.1, "efficiency": 0.8}
        notes = [
            ("calibration", when | {"gestures": ["fist", "open"], "cues": 8}),
            *[("practice", practice)] * 2,
        ]
        await store.add([], [Event("hand", day, kind, json.dumps(detail)) for kind, detail in notes])
    return store.path.stat().st_size


def opening_s(browser, service):
    """From an empty tab, until the year's plots are drawn."""
    with Console(browser, service, "library") as console:
        console.page.evaluate("localStorage.setItem('nervelane-history', '{\"span\": 365}')")
        console.page.goto("about:blank")
        console.page.add_init_script(WATCH)
        console.page.goto(f"{service.url}/#history")
        return console.page.evaluate("drawn") / 1000


def main():
    with tempfile.TemporaryDirectory() as folder:
        (data_dir := Path(folder) / "data").mkdir()
        print(f"A year takes {asyncio.run(a_year(data_dir)) / 1e6:.1f} MB.")
        with Service(Path(folder)) as service:
            with chromium() as browser:
                times = [opening_s(browser, service) for _ in range(5)]
            print(f"Its page opens in a median of {np.median(times):.2f} s, and at most {max(times):.2f} s.")
            service.upload("grip", grip())
            service.call("PUT", "/v1/pipelines/worn", json=holding(stream := unique_name(), deadline_ms=2000))
            with Amplifier(stream):
                service.wait_for_status("worn", "True", "has_signal")
                time.sleep(KILLED_AFTER_S)
                service.process.kill()
                service.process.wait()
            service.start()
            kept_s = sum(day["worn_s"] for day in service.call("GET", "/v1/history/worn"))
            print(f"A kill after {KILLED_AFTER_S} s of wearing lost {KILLED_AFTER_S - kept_s:.0f} s.")


if __name__ == "__main__":
    main()
