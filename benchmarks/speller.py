"""The simulated user calibrates the console's speller in Chromium, writes a word, and then looks away.

The frames are the browser's own, and its trace says when it drew each. That is on LSL's clock only on Linux.
Run it with `python -m benchmarks.speller`, on a machine with nothing else to do.
"""

import argparse
import json
import tempfile
from pathlib import Path

import numpy as np
from playwright.sync_api import expect

from nervelane.pipelines.simulation.attention import WORD
from tests.support.browser import chromium
from tests.support.outlet import unique_name
from tests.support.processes import Service
from tests.support.stimuli import calibrate, seated

_TRACED_S = 20


def counts(console):
    return ", ".join(console.region("Screen").locator(".figures").inner_text().split("\n"))


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--away", type=float, default=120, help="seconds")
    away_s = parser.parse_args().away
    with (
        tempfile.TemporaryDirectory() as folder,
        Service(Path(folder)) as service,
        chromium() as browser,
        seated(browser, service, unique_name(), "p300", deadline_ms=100) as (console, heard),
    ):
        console.button("I accept").click()
        calibrate(console, "Speller (P300)", 6)
        print("Calibration:", counts(console), flush=True)
        console.button("Start").click()
        expect(console.field("Selected")).to_have_text(WORD, timeout=300_000)
        console.wait_for(lambda: heard(f"end {WORD[-1]}"))
        selected, first = heard("end "), next(stamp for stamp, text in heard() if text == "trial")
        print(
            "Selected", *(text[4:] for _, text in selected), f"in {selected[-1][0] - first:.0f} s", flush=True
        )
        for _ in range(round(away_s)):
            console.page.wait_for_timeout(1000)
            heard()
        flashes = sum(stamp > selected[-1][0] for stamp, _ in heard("flash"))
        print(
            f"Looking away: {len(heard('end ')) - len(selected)} selections in {flashes} flashes.",
            counts(console),
        )

        browser.start_tracing(page=console.page, categories=["disabled-by-default-devtools.timeline.frame"])
        console.page.wait_for_timeout(1000 * _TRACED_S)
        events = json.loads(browser.stop_tracing())["traceEvents"]
        stamps = np.array([stamp for stamp, _ in heard("flash")])
    for name in ("BeginFrame", "DrawFrame"):
        times = np.array([event["ts"] for event in events if event["name"] == name]) / 1e6
        own = stamps[(stamps > times.min() + 1) & (stamps < times.max() - 1)]
        # A stamp is a frame after the start of the frame that draws it.
        late_ms = 1000 * (own - times[np.abs(own[:, None] - 1 / 60 - times).argmin(axis=1)])
        print(
            f"{len(own)} stamps follow the browser's {name} by {np.median(late_ms):.2f} ms, with a standard "
            f"deviation of {late_ms.std():.2f} ms, from {late_ms.min():.2f} to {late_ms.max():.2f}."
        )


if __name__ == "__main__":
    main()
