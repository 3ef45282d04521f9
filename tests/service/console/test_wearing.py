"""The views of a live pipeline drop nothing that was entered, and call nothing good that isn't."""

import re

import numpy as np
import pytest
from playwright.sync_api import expect

from nervelane.pipelines import read_recording, train
from tests.support.browser import PHONE, Console, cut_off
from tests.support.models import CHANNELS, altered, emg, labels_of, recipe, signal_of
from tests.support.outlet import Amplifier, make_outlet

LONG = "close the hand around a cup and turn the wrist inwards slowly"


def without_emg1(signal, *_):
    return np.where(np.arange(8) == 0, 0, signal)


def test_ticks_are_applied_and_a_models_channel_is_not_lost_unasked(browser, service, follow, stream):
    follow(deadline_ms=2000)
    with Amplifier(stream), Console(browser, service, "connect/hand", **PHONE) as console:
        panel = console.region("Channels of hand")
        console.field("EMG3").uncheck()
        expect(panel).to_contain_text('Model "grip" needs EMG3.')
        expect(console.button("Check the signal")).to_be_disabled()
        assert cut_off(console.page) == []
        console.go("Library")
        console.go("Connect")
        console.button("Apply, without the model").click()
        console.wait_for(lambda: service.status("hand")["model"] is None)

        expect(console.button("Apply")).to_be_disabled()
        console.field("EMG8").uncheck()
        console.button("Check the signal").click()
        expect(console.region("Electrodes")).to_contain_text("6 of 6 channels good")
        assert service.status("hand")["source"]["channels"] == [*CHANNELS[:2], *CHANNELS[3:7]]


def test_a_dead_electrode_that_the_model_does_without_is_not_good(browser, library, follow, stream):
    labels = labels_of(emg()).astype("U64")
    labels[labels == "fist"] = LONG
    data = altered(emg(), without_emg1(signal_of(emg())), labels=labels)
    library.upload("seven", train(recipe(), [data], backend="cpu"))
    follow(model="seven", deadline_ms=2000)
    with Amplifier(stream, change=without_emg1), Console(browser, library, "check/hand", **PHONE) as console:
        electrodes = console.region("Electrodes")
        expect(electrodes.get_by_role("button", name="EMG1")).to_contain_text(re.compile("Flat.*Not used"))
        expect(electrodes).to_contain_text("7 of 8 channels good")
        assert "filters" not in electrodes.inner_text()
        assert cut_off(console.page) == []

        console.go("Run")
        expect(console.page.locator("main")).to_contain_text("The model does without EMG1")
        expect(console.region("Command").locator(".giant")).to_have_text(LONG)
        assert cut_off(console.page) == []
        console.go("Practise")
        expect(console.region("Field")).to_contain_text(LONG)
        assert cut_off(console.page) == []


@pytest.mark.slow
def test_a_wearer_who_only_rests_gets_no_live_model(browser, library, follow, stream):
    follow(deadline_ms=2000)
    with Console(browser, library, "calibrate/hand", **PHONE) as console:
        page, path = console.page, "/v1/pipelines/hand/calibration"
        with Amplifier(stream, gesture="rest"):
            for unwanted in ("open", "flexion", "extension"):
                console.button(f"Remove {unwanted}").click()
            console.field("Another gesture").fill(LONG)
            for label, value in (
                ("Repetitions", "2"),
                ("Hold, s", "1.3"),
                ("Rest, s", "1.3"),
                ("Other things, s", "0"),
            ):
                console.field(label).fill(value)
            console.button("Start").click()
            expect(console.region("Cue")).to_be_visible()
            assert library.call("GET", path)["gestures"] == ["fist", LONG]
        expect(console.region("Cue")).to_contain_text(re.compile("Paused.*resume"))
        assert "LSL" not in console.region("Cue").inner_text() and cut_off(page) == []

        with Amplifier(stream, gesture="rest"):
            console.button("Train").click()
            verdict = page.get_by_text("The model must not go live")
            expect(verdict).to_be_visible()
            check = library.call("GET", "/v1/jobs")[-1]["result"]
            assert check["failed_classes"]
            assert all(name in verdict.inner_text() for name in check["failed_classes"])
            expect(page.get_by_text("Try another recipe")).to_be_visible()
            assert page.get_by_role("button", name=re.compile("Go live|Go on")).count() == 0
            assert cut_off(page) == []

            made = page.get_by_role("heading", name="Model hand-").inner_text().removeprefix("Model ")
            console.go("Run")
            console.field("Another model").select_option(label=made)
            console.button("Swap").click()
            expect(page.get_by_role("alert")).to_contain_text("failed its check")
            assert {"model": "grip", "armed": False}.items() <= library.status("hand").items()


def test_a_faulty_rest_is_shown_and_a_new_model_stays_new(browser, library, follow, stream):
    follow(deadline_ms=2000)
    with Amplifier(stream, change=without_emg1), Console(browser, library, "calibrate/hand") as console:
        for unwanted in ("open", "flexion", "extension"):
            console.button(f"Remove {unwanted}").dblclick()  # The next one slides under the pointer.
        for label, value in (
            ("Repetitions", "1"),
            ("Hold, s", "1.3"),
            ("Rest, s", "1.3"),
            ("Other things, s", "0"),
        ):
            console.field(label).fill(value)
        console.button("Start").click()
        method = console.page.get_by_role("combobox", name="Method")
        expect(method.locator("option:checked")).to_have_text("Train anew")
        rest = console.page.get_by_role("group", name="rest")
        expect(rest).to_contain_text(re.compile("Before fist, repetition 1.*EMG1"))
        console.button("Leave out rest before fist, repetition 1").click()
        expect(rest).to_contain_text("Left out")


def test_record_takes_the_cues_and_the_slider_follows_the_service(browser, library, follow, stream, tmp_path):
    follow(deadline_ms=2000)
    # One of the type Markers would count as the amplifier's own, and be recorded unasked.
    other = make_outlet(f"{stream}-other", 1, 0, "string", "Notes")
    with Amplifier(stream), Console(browser, library, "run/hand") as console:
        page, labels = console.page, console.page.get_by_role("combobox", name="Labels from")
        expect(console.region("Command").locator(".giant")).to_have_text("fist")
        console.tap_twice(console.button("Record"))
        expect(console.button("Stop recording")).to_be_enabled()
        name = library.status("hand")["recording"]
        console.button("Cue open").click()
        expect(console.button("Cue open")).to_be_enabled()
        assert not other.have_consumers()
        console.button("Stop recording").click()
        expect(console.button("Record")).to_be_enabled()
        (tmp_path / name).write_bytes(library.http.get(f"/v1/recordings/{name}/file").content)
        assert [trial.label for trial in read_recording(tmp_path / name).trials] == ["open"]

        labels.select_option(label=f"Stream {stream}-other")
        console.button("Record").click()
        console.wait_for(other.have_consumers)

        console.field("Command a clear gesture sooner than a doubtful one").click()
        slider = page.get_by_role("slider", name="Vote")
        slider.hover(position={"x": 48, "y": 15})
        page.mouse.down()
        page.mouse.move(slider.bounding_box()["x"] + 200, slider.bounding_box()["y"] + 15)
        slider.hover(position={"x": slider.bounding_box()["width"] / 7 + 6, "y": 15})
        expect(slider).to_have_value("3")  # Where it began.
        page.mouse.up()
        expect(page.get_by_text("Vote 3 hops")).to_be_visible()
        console.wait_for(
            lambda: (
                library.call("PATCH", "/v1/pipelines/hand", json={"policy": {"vote": 9}})
                and slider.input_value() == "9"
            )
        )

        name = library.status("hand")["recording"]
        library.engine().kill()
        expect(page.get_by_role("alert")).to_contain_text(f'The recording "{name}" ended early.')
        console.go("Library")
        expect(page.get_by_role("row").filter(has_text=name)).to_contain_text("Ended early")
        console.wait_for(lambda: library.status("hand")["has_signal"])


def test_practice_keeps_time_on_a_slow_screen_and_keeps_its_mapping(browser, service, follow, stream):
    follow(deadline_ms=2000)
    with Amplifier(stream, gesture="rest"), Console(browser, service, "practise/hand") as console:
        page, results = console.page, console.region("Results")
        page.get_by_role("combobox", name="Left").select_option(label="fist")
        expect(page.locator(".states")).to_have_text("Active")
        console.button("Start").click()
        # At most 8 frames, 1.2 s or more apart. They must use up the pause of 1 s and 2 s of the limit.
        shown = page.evaluate("""async () => {
            const waiting = new Map(), field = document.querySelector("[aria-label=Field] header");
            const pause = (ms) => new Promise((resolve) => setTimeout(resolve, ms));
            let number = 1e6;
            window.requestAnimationFrame = (draw) => (waiting.set(++number, draw), number);
            window.cancelAnimationFrame = (number) => waiting.delete(number);
            await pause(100);
            const left = () => Number(field.textContent.match(/(\\d+) s left/)[1]), first = left();
            for (let frame = 0; frame < 8 && Math.abs(first - left()) < 2; frame++) {
                await pause(1200);
                for (const [number, draw] of [...waiting]) waiting.delete(number), draw();
                await pause(0);
            }
            return Math.abs(first - left());
        }""")
        assert shown >= 2

        console.button("Stop").click()
        page.reload()
        expect(results).to_contain_text("Stopped after")
        expect(page.get_by_role("combobox", name="Left").locator("option:checked")).to_have_text("fist")
