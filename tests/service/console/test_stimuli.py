import numpy as np
import pylsl
import pytest
from playwright.sync_api import expect

from nervelane.pipelines import read_recording, train
from nervelane.pipelines.simulation.eeg import record_flashes
from tests.support.models import imagery
from tests.support.selecting import lights
from tests.support.stimuli import calibrate, seated

BRIGHTNESS = """canvas => new Promise((resolve) => {
    const seen = [], { width, height } = canvas;
    function look(time) {
        seen.push([time, canvas.getContext("2d").getImageData(width / 4, 0.12 * height, 1, 1).data[0]]);
        seen.length < 90 ? requestAnimationFrame(look) : resolve(seen);
    }
    requestAnimationFrame(look);
})"""


def test_the_speller_needs_consent_writes_and_stops_on_esc(browser, library, stream):
    library.upload("speller", train("p300", [record_flashes(0, 200)], backend="cpu"))
    with seated(browser, library, stream, "p300", 30, model="speller") as (console, heard):
        expect(console.page.get_by_text("photosensitive epilepsy")).to_be_visible()
        for name in ("Start", "Calibrate"):
            expect(console.button(name)).to_be_disabled()
        console.button("I accept").click()
        console.button("Start").click()
        console.wait_for(lambda: len(heard("flash")) > 2)
        console.page.evaluate("dropFrames(2)")
        expect(console.field("Selected")).to_contain_text("H")
        expect(console.region("Screen")).to_contain_text("Dropped frames2Spoiled trials1")

        console.wait_for(lambda: len(heard("trial")) > 2)
        console.page.keyboard.press("Escape")
        expect(console.page.get_by_role("img", name="The stimuli")).to_be_hidden()
        console.wait_for(lambda: heard("spoil stopped") and heard()[-1][1] == "end")
        assert not library.status("user")["armed"] and console.errors == []
        words = [text for _, text in heard() if not text.startswith("flash")]
        assert words[:6] == ["trial", "spoil dropped frames", "end", "trial", "end H", "trial"]
        second, over = heard("trial")[1][0], heard("end H")[0][0]
        stamps = [stamp for stamp, _ in heard("flash") if second <= stamp < over]
        np.testing.assert_allclose(np.diff(stamps), 6 / 30, atol=1e-6)
        assert 0 < pylsl.local_clock() - stamps[-1] < 60


def test_a_light_follows_the_displays_rate_and_is_selected(browser, library, stream):
    library.upload("lights", lights())
    with seated(browser, library, stream, "ssvep", 45, model="lights") as (console, heard):
        library.call("POST", "/v1/pipelines/user/cue", json={"label": "rest", "seconds": 60})
        console.button("I accept").click()
        console.button("Start").click()
        console.wait_for(lambda: heard("trial"))
        times, values = np.array(console.page.get_by_role("img", name="The stimuli").evaluate(BRIGHTNESS)).T
        light = (values / 255) ** 2.2
        assert 2 * abs(np.mean(light * np.exp(2j * np.pi * 7 * times / 1000))) == pytest.approx(0.5, abs=0.03)
        library.call("POST", "/v1/pipelines/user/cue", json={"label": "15 Hz", "seconds": 60})
        expect(console.field("Selected")).to_contain_text("15 Hz")

        console.button("Stop").click()
        console.field("Frequencies in Hz").fill("10, 25")
        console.button("Calibrate").click()
        expect(console.page.get_by_text("45 frames a second, which is too few for 25 Hz")).to_be_visible()


def test_a_calibration_disarms_and_records_its_cues_and_keeps_them_when_stopped(
    browser, library, stream, tmp_path
):
    library.upload("imagery", imagery())
    with seated(browser, library, stream, "motor-imagery", model="imagery") as (console, heard):
        console.page.get_by_role("combobox", name="Paradigm").select_option(label="Imagined movements")
        console.button("Calibrate").click()  # Nothing flashes, so it needs no consent.
        console.wait_for(lambda: heard("end"))
        status = library.status("user")
        console.button("Stop").click()
        console.wait_for(lambda: not library.status("user")["recording"])
        assert not status["armed"] and console.errors == []
        (file := tmp_path / "own.xdf").write_bytes(
            library.http.get(f"/v1/recordings/{status['recording']}/file").content
        )
        begun, ended = (recording := read_recording(file)).trials[:2]
        assert (begun.label, ended.label) == (heard()[0][1], "end") and begun.label.startswith("trial ")
        assert (ended.start - begun.start) / recording.rate_hz == pytest.approx(
            heard()[1][0] - heard()[0][0], abs=0.02
        )


def test_a_marker_on_another_clock_is_refused(service, stream):
    service.call("PUT", "/v1/pipelines/user", json={"source": {"name": stream}})
    assert "has no signal" in service.refused(409, "POST", "/v1/pipelines/user/markers", json={})
    body = {"markers": [{"text": "trial", "time": 1.8e9}]}
    assert "within 10 s" in service.refused(422, "POST", "/v1/pipelines/user/markers", json=body)


@pytest.mark.slow
@pytest.mark.timeout(600)
@pytest.mark.parametrize(
    ("preset", "paradigm", "count", "cue", "written"),
    [
        ("p300", "Speller (P300)", 4, None, "HAND"),
        ("ssvep", "Flickering lights (SSVEP)", 2, "11 Hz", "11 Hz"),
        ("motor-imagery", "Imagined movements", 5, "right", "right"),
    ],
)
def test_from_no_model_to_a_selection(browser, library, stream, preset, paradigm, count, cue, written):
    with seated(browser, library, stream, preset, 30) as (console, _):
        console.button("I accept").click()
        calibrate(console, paradigm, count, 300)
        console.button("Start").click()
        if cue:
            expect(console.region("Screen")).to_contain_text("a light" if preset == "ssvep" else "a movement")
            console.wait_for(lambda: library.status("user")["reason"] != "awaiting_rest")
            library.call("POST", "/v1/pipelines/user/cue", json={"label": cue, "seconds": 60})
        expect(console.field("Selected")).to_contain_text(written)
        assert console.errors == []
