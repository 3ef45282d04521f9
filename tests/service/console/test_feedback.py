import numpy as np
from playwright.sync_api import expect

from tests.pipelines.stages.test_baseline import RATE, tones
from tests.support.browser import Console
from tests.support.outlet import Amplifier


def test_from_a_baseline_to_feedback_that_is_held_during_an_artifact(browser, service, stream):
    doing = {"signal": tones(10)}

    def change(chunk, first):
        return np.float32(doing["signal"].take(first + np.arange(len(chunk)), axis=0, mode="wrap"))

    settings = {"source": {"name": stream}, "deadline_ms": 5000, "policy": {"check_fit": False}}
    service.call("PUT", "/v1/pipelines/head", json=settings)
    cap = Amplifier(
        stream, declared_hz=RATE, sent_hz=10 * RATE, chunks=(125,), labels=["O1", "O2"], change=change
    )
    with Console(browser, service, "check/head") as console, cap:
        console.go("Feedback")
        console.button("Record a baseline").click()
        expect(console.button("Finish early")).to_be_visible()
        enough = cap.sent + 26 * RATE
        console.wait_for(lambda: cap.sent > enough)
        console.button("Finish early").click()
        console.button("Go live").click()
        disc = console.page.get_by_role("img", name="alpha against its goal")
        for mood, sizes in (("trying", {}), ("reached", {"f10": 20}), ("held", {"f10": 20, "f38": 7})):
            doing["signal"] = tones(10, **sizes)
            expect(disc).to_have_attribute("data-mood", mood)
        expect(console.region("Feedback")).to_contain_text("Held. A blink")
        assert console.errors == []
