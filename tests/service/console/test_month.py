"""The console's flows for joints, forces, one more gesture, learning from use, and the history."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import PHONE, Console, cut_off
from tests.support.wearer import catch_attention, wearing

HAND = "/v1/pipelines/hand"


@pytest.fixture
def console(browser, library, stream):
    """In Calibrate, with a wearer who follows the cues."""
    with wearing(stream) as wearer:
        library.call("PUT", HAND, json={"source": {"name": stream}, "model": "grip", "deadline_ms": 5000})
        catch_attention(library, "hand", wearer)
        with Console(browser, library, "calibrate/hand") as console:
            yield console
            assert console.errors == []


def start(console, **fields):
    names = {"repetitions": "Repetitions", "hold": "Hold, s", "rest": "Rest, s", "others": "Other things, s"}
    for key, value in fields.items():
        console.field(names[key]).fill(str(value))
    console.button("Start").click()


@pytest.mark.slow
def test_joints_are_calibrated_and_practise_steers_two_at_once(console, library):
    page = console.page
    page.get_by_role("combobox", name="Recipe").select_option(label="emg-joints")
    for label, text in (("Up 1", "flexion"), ("Down 1", ""), ("Down 2", "")):
        console.field(label).fill(text)
    start(console, repetitions=2, hold=1.6, rest=1.2, others=0)
    expect(console.region("Cue").get_by_role("img", name="Bend the wrist toward the palm")).to_be_visible()
    expect(console.region("Cue")).to_contain_text("Arm hanging at your side")
    console.button("Train").click()
    expect(page.locator("main")).to_contain_text("Crosstalk into wrist")
    console.button("Go live").click()
    expect(console.region("Command")).to_be_visible()
    assert library.status("hand")["classes"] == ["rest", "flexion", "open", "flexion+open"]

    console.go("Practise")
    with library.subscribe("hand") as subscriber:
        console.button("Start").click()
        expect(console.region("Results").get_by_role("row")).to_have_count(4, timeout=60_000)
        assert any(all(message["controls"].values()) for message in subscriber.messages)


@pytest.mark.slow
def test_a_regression_is_calibrated_by_a_target_to_follow(console, library):
    console.page.get_by_role("combobox", name="Recipe").select_option(label="emg-proportional")
    start(console, repetitions=2, hold=1.3, rest=1.6, others=0)
    assert "25%" in str(console.wait_for(lambda: library.http.get(f"{HAND}/calibration").json().get("cues")))
    console.wait_for(lambda: float(console.page.locator(".following circle").get_attribute("cy")) < -100)
    console.button("Train").click()
    expect(console.page.locator("main")).to_contain_text("R² of fist, held out")
    console.button("Go live").click()
    expect(console.region("Command")).to_be_visible()
    assert library.status("hand")["controls"] == {"fist": {"kind": "velocity", "range": [0, 1]}}


def test_a_gesture_is_added_feedback_is_learned_and_the_history_shows_it_all(console, library, browser):
    page = console.page
    console.button("Change a gesture").click()
    console.field("Gesture").fill("pinch")
    start(console, repetitions=1, hold=2.5, rest=1)
    console.button("Learn it").click()
    expect(page.locator("main")).to_contain_text("pinch stands apart")
    console.button("Go live").click()

    console.field("Keep the model current").click()
    expect(console.button("That was wrong")).to_be_visible()
    with library.subscribe("hand") as subscriber:
        for label in ("rest", "pinch"):
            library.call("POST", f"{HAND}/cue", json={"label": label, "seconds": 60})
            first = subscriber.messages[subscriber.wait(state="active", label=label)]["sample"]
            subscriber.wait(lambda message, first=first: (message["sample"] or 0) > first + 1500)
    library.call("POST", f"{HAND}/cue", json={"label": "rest", "seconds": 60})
    console.button("I meant pinch").click()
    console.button("Back to the calibration").click()
    console.wait_for(lambda: library.status("hand")["calibrated_model"] is None)

    console.go("Calibrate")
    console.button("Change a gesture").click()
    page.get_by_role("combobox", name="Change").select_option(label="Drop")
    console.button("Drop it").click()
    console.button("Drop extension").click()
    expect(page.locator("main")).to_contain_text("extension is dropped")

    with Console(browser, library, "history/hand", **PHONE) as phone:
        expect(phone.region("Speeds")).to_contain_text("pinch")
        expect(phone.region("Calibrations")).to_contain_text("pinch")
        expect(phone.page.get_by_role("img", name="Time worn by day")).to_be_visible()
        assert cut_off(phone.page) == []
        with phone.page.expect_download() as download:
            phone.button("Report to print").click()
        assert "Use of hand" in download.value.path().read_text()
        phone.field("Keep a history. It holds no signal").click()
        phone.wait_for(lambda: not library.status("hand")["history"])
        phone.button("Delete the history of hand").click()
        phone.button("Delete for good").click()
        expect(phone.page.locator("main")).to_contain_text("Nothing in this time")
