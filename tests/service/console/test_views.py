"""The console in headless Chromium, on the real service and real LSL."""

import signal

import numpy as np
from playwright.sync_api import expect

from nervelane.pipelines import train
from nervelane.pipelines.models.file import to_bytes
from tests.support.browser import Console
from tests.support.models import CHANNELS, eeg, grip, imagery, imagining
from tests.support.outlet import Amplifier, holding
from tests.support.processes import Service, wait_for
from tests.support.wearer import catch_attention, wearing

MARKUP = "<img src=x onerror=alert(1)>"


def is_all_text(page):
    return page.locator("main img").count() == 0


def test_from_electrodes_to_control_with_markup_in_every_name(browser, service, stream):
    name, channel, gesture = f"{stream}{MARKUP}", f"E{MARKUP}", f"{MARKUP}&amp;"
    with Console(browser, service) as console:
        page, command = console.page, console.region("Command").locator(".giant")
        with wearing(name, (channel, *CHANNELS[1:])) as wearer:
            row = page.get_by_role("row").filter(has_text=name).first
            row.get_by_label("Name of the new pipeline").fill("hand")
            row.get_by_role("button", name="Connect").click()
            expect(page.get_by_label(channel)).to_be_checked()
            assert is_all_text(page)
            # So that a busy machine spoils no cue.
            service.call("PATCH", "/v1/pipelines/hand", json={"deadline_ms": 2000})
            catch_attention(service, "hand", wearer)

            console.go("Check")
            expect(console.region("Electrodes")).to_contain_text("8 of 8 channels good")
            expect(console.region("Electrodes")).to_contain_text(channel)
            assert is_all_text(page)

            console.go("Calibrate")
            for unwanted in ("open", "flexion", "extension"):
                console.button(f"Remove {unwanted}").click()
            page.get_by_label("Another gesture").fill(gesture)
            page.keyboard.press("Enter")
            for label, value in (
                ("Repetitions", "2"),
                ("Hold, s", "1.4"),
                ("Rest, s", "1.3"),
                ("Other things, s", "3"),
            ):
                page.get_by_label(label).fill(value)
            console.button("Start").click()
            expect(console.region("Cue")).to_be_visible()
            console.button("Redo fist, repetition 1").click()
            wait_for(lambda: len(service.call("GET", "/v1/pipelines/hand/calibration")["cues"]) == 11)
            page.reload()  # The service has the schedule.
            console.button("Train").click()
            expect(page.locator(".confusion tbody th")).to_have_text([gesture, "fist", "rest"])
            console.button("Show the full report").click()
            report = page.frame_locator("iframe")
            expect(report.locator("body")).to_contain_text(gesture)
            assert report.locator("img").count() == 0 and is_all_text(page)
            cues = service.call("GET", "/v1/pipelines/hand/calibration")["cues"]
            assert [cue["state"] for cue in cues if cue["label"] == "fist"] == ["discarded", "kept", "kept"]
            assert not service.status("hand")["armed"]

            console.button("Go live").click()
            wait_for(lambda: {"armed": True, "has_signal": True}.items() <= service.status("hand").items())
            for label in ("rest", gesture, "fist", "rest"):
                service.call("POST", "/v1/pipelines/hand/cue", json={"label": label, "seconds": 60})
                expect(page.locator("[aria-label=Command][data-state=active] .giant")).to_have_text(label)
            assert is_all_text(page)

            console.go("Practise")
            page.get_by_role("combobox", name="Up").select_option(label=gesture)
            console.button("Start").click()
            expect(console.region("Results")).to_contain_text("Reached")
            console.button("Stop").click()
            console.go("Check")
            console.go("Practise")
            expect(console.region("Results")).to_contain_text("Stopped after")
            expect(console.region("Results").get_by_role("definition").first).to_contain_text("of 8")
            console.go("Run")
            service.call("POST", "/v1/pipelines/hand/cue", json={"label": "fist", "seconds": 60})
            expect(command).to_have_text("fist")

        expect(console.region("Command")).to_contain_text("No signal: safe")
        expect(command).to_have_text("rest")
        assert console.errors == []


def test_run_changes_the_pipeline_and_check_names_a_fault(browser, service, follow, stream):
    follow(deadline_ms=2000)
    with Amplifier(stream) as amplifier, Console(browser, service, "run/hand") as console:
        page, command = console.page, console.region("Command")
        expect(command.locator(".giant")).to_have_text("fist")
        console.field("Command a clear gesture sooner than a doubtful one").click()
        page.get_by_role("slider", name="Vote").press("ArrowRight")
        page.get_by_role("slider", name="Threshold").fill("0.75")
        wait_for(lambda: {"vote": 4, "threshold": 0.75}.items() <= service.status("hand")["policy"].items())

        page.get_by_label("Another model").select_option(label="grip2")
        console.button("Swap").click()
        console.button("Roll back to grip").click()
        expect(console.button("Roll back to grip2")).to_be_visible()
        assert service.status("hand")["model"] == "grip"

        page.keyboard.press("Escape")
        expect(command).to_contain_text("Disarmed: safe")
        assert not service.status("hand")["armed"]
        console.button("Arm").click()
        expect(command.locator(".giant")).to_have_text("fist")

        amplifier.change = lambda chunk, _: np.where(np.arange(8) == 2, 0, chunk)
        expect(command).to_contain_text("Bad signal: safe")
        console.go("Check")
        expect(console.region("Electrodes")).to_contain_text("Flat: EMG3. Nothing varies.")
        assert console.errors == []


def test_a_components_switch_overrules_it(browser, service, stream):
    service.upload("eyes-only", train("motor-imagery", [eeg()], backend="cpu"))
    service.call("PUT", "/v1/pipelines/hand", json={"source": {"name": stream}, "model": "eyes-only"})
    (blink,) = (each["component"] for each in service.status("hand")["cleaning"]["removed"])

    def imagined(chunk, first):
        return imagining(60).take(first + np.arange(len(chunk)), axis=0, mode="wrap")

    cap = Amplifier(stream, declared_hz=250, labels=imagery().channels, kind="EEG", change=imagined)
    with cap, Console(browser, service, "artifacts/hand") as console:
        card = console.page.get_by_role("article", name=f"Component {blink}", exact=True)
        expect(card).to_contain_text("Eyes")
        expect(console.region("Components")).to_contain_text("not checked for heart, muscle or mains hum")
        expect(console.region("Components")).to_contain_text("No sign of eyes")
        expect(console.page.get_by_role("img", name="The signal after cleaning")).to_be_visible()
        card.get_by_role("switch").press("Space")
        expect(card).to_contain_text("Kept")
        assert service.status("hand")["cleaning"]["removed"] == []
        console.button("Back to automatic").click()
        expect(card).to_contain_text("Removed")

        card.get_by_role("switch").click()
        console.tap_twice(console.button("Reset to training"))
        expect(console.region("Components")).to_contain_text("This drops the 1 choice that you made.")
        assert service.status("hand")["cleaning"]["removed"] == []
        console.button("Reset").click()
        expect(card).to_contain_text("Removed")
        assert console.errors == []


def test_the_token_the_library_and_a_frozen_service(browser, tmp_path, stream):
    headers, content = {"Authorization": "Bearer sesame"}, to_bytes(grip())
    (tmp_path / "data/models").mkdir(parents=True)
    (damaged := tmp_path / "data/models/torn.safetensors").write_bytes(content[:100])
    with (
        Service(tmp_path, "--token", "sesame", headers=headers) as service,
        Console(browser, service, "library") as console,
    ):
        page = console.page
        page.get_by_label("Token").fill("guess")
        page.keyboard.press("Enter")
        expect(page.locator("main")).to_contain_text("That token was refused.")
        slow = console.hold("**/v1/**", "GET")
        page.get_by_label("Token").fill("sesame")
        page.keyboard.press("Enter")
        console.wait_for(lambda: slow)
        assert "refused" not in page.locator("main").inner_text()
        for request in slow:
            request.continue_()
        page.unroute_all()
        expect(page.locator("main")).to_contain_text("No model yet")
        assert console.keeps_focus()

        console.button("Delete torn").click()
        console.button("Delete for good").click()
        expect(page.locator("main")).not_to_contain_text("torn")
        assert not damaged.exists()

        for buffer, outcome in ((content, "my-grip"), (content, "my-grip-2"), (b"junk", "not a")):
            console.upload("model", {"my grip.safetensors": buffer})
            expect(page.locator("body")).to_contain_text(outcome)
        with page.expect_download() as download:
            console.button("Back up my-grip-2").click()
        assert download.value.path().read_bytes() == content
        console.button("Delete my-grip-2").click()
        console.button("Delete for good").click()
        expect(page.get_by_role("rowheader")).to_have_text(["my-grip"])
        assert console.keeps_focus()

        service.call("PUT", "/v1/pipelines/hand", json=holding(stream, model="my-grip"))
        with Amplifier(stream):
            page.evaluate("location.hash = 'run/hand'")
            expect(console.region("Command").locator(".giant")).to_have_text("fist")
            service.process.send_signal(signal.SIGSTOP)
            try:
                expect(console.region("Command")).to_contain_text("No link")
                expect(console.region("Command")).not_to_contain_text("fist")
                page.keyboard.press("Escape")
                expect(page.get_by_role("alert")).to_contain_text("may still be armed")
                expect(page.get_by_role("alert")).to_contain_text("Disconnected")
            finally:
                service.process.send_signal(signal.SIGCONT)
            expect(page.get_by_role("alert")).to_be_empty()
            assert not service.status("hand")["armed"]


def test_the_reaching_task_scores_by_arithmetic(browser, service):
    """Straight to the first target, round a corner to the second, and not at all to the third."""
    script = """async () => {
        const { Reach, scoreOf } = await import("./console/views/reach.js");
        const task = new Reach([[1, 0], [0, 1]]);
        const visit = (...points) => [[9, 9], ...points].forEach((point) => task.advance(1, point));
        visit([0.75, 0], [0.75, 0]);
        visit([0.6, 0], [0, 0.45], [0, 1], [0, 0.45], [0, 0.45]);
        visit(...Array(15).fill([0, 0]));
        return { results: task.results, score: scoreOf(task.results) };
    }"""
    with Console(browser, service) as console:
        found = console.page.evaluate(script)
    detour = 0.45 / (0.6 + 0.75 + 2 * 0.55)
    assert [(each["isReached"], each["seconds"], each["overshoots"]) for each in found["results"]] == [
        (True, 1, 0),
        (True, 4, 1),
        (False, 15, 0),
    ]
    score = found["score"]
    np.testing.assert_allclose(
        [score["completion"], score["seconds"], score["efficiency"]], [2 / 3, 2.5, (1 + detour) / 2]
    )


def test_the_page_forbids_framing_and_serves_only_its_own_files(service):
    page = service.http.get("/")
    assert "frame-ancestors 'none'" in page.headers["content-security-policy"]
    assert service.http.get("/", headers={"If-None-Match": page.headers["etag"]}).status_code == 304
    service.refused(404, "GET", "/console/%2e%2e/config.py")


def test_connect_starts_a_bridge(browser, service, stream):
    with Console(browser, service) as console:
        console.field("Name of its stream").fill(stream)
        console.button("Start bridge").click()
        expect(console.region("Boards")).to_contain_text("Streaming")
        expect(console.region("Streams").get_by_role("row").filter(has_text=stream)).to_contain_text("250")
        console.button(f"Delete bridge {stream}").click()
        console.button("Delete for good").click()
        expect(console.region("Boards")).not_to_contain_text(stream)
        assert (service.call("GET", "/v1/bridges"), console.errors) == ([], [])
