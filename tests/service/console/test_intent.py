"""The console says why nothing moves, and lets the wearer do something about it."""

from playwright.sync_api import expect

from tests.support.browser import PHONE, Console, cut_off
from tests.support.outlet import Amplifier
from tests.support.wearer import catch_attention, wearing

MODES = [{"name": "power", "commands": ["fist"]}, {"name": "fine", "commands": ["open"]}]


def test_reasons_caution_the_switch_and_a_misfit(browser, service, follow, stream):
    follow(deadline_ms=2000, policy={"await_rest": True, "switch": {"modes": MODES}})
    with Amplifier(stream) as amplifier, Console(browser, service, "run/hand", **PHONE) as console:
        command = console.region("Command")
        expect(command).to_contain_text("Relax for a moment")
        amplifier.gesture = "pinch"
        expect(command).to_contain_text("none of the taught gestures")
        console.field("Caution").fill("0.8")
        console.wait_for(lambda: service.status("hand")["policy"]["caution"] == 0.8)

        amplifier.gesture = "rest"
        console.page.get_by_role("combobox", name="Gesture to sleep").select_option(label="co-contraction")
        console.wait_for(lambda: service.status("hand")["policy"]["switch"]["sleep"] == "co-contraction")
        console.button("fine").click()
        expect(console.button("fine")).to_have_attribute("aria-pressed", "true")
        console.button("Sleep").click()
        expect(command).to_contain_text("Asleep")
        assert cut_off(console.page) == []
        console.button("Wake").click()
        expect(command).to_contain_text("Active")

        amplifier.change = lambda chunk, _: 3 * chunk
        expect(command).to_contain_text("another size than in training")
        console.page.locator(".notice").get_by_role("link", name="Recalibrate").click()
        expect(console.button("Recalibrate grip")).to_have_attribute("aria-pressed", "true")


def test_everyday_activity_is_added_without_any_gesture(browser, library, stream):
    with wearing(stream) as wearer, Console(browser, library, "library") as console:
        body = {"source": {"name": stream}, "model": "grip", "deadline_ms": 5000}
        library.call("PUT", "/v1/pipelines/hand", json=body)
        catch_attention(library, "hand", wearer)
        console.page.goto(f"{library.url}/#calibrate/hand")
        console.button("Add everyday activity").click()
        console.field("Other things, s").fill("3")
        console.button("Start").click()
        expect(console.region("Cue")).to_contain_text("Type, on a keyboard")
        console.button("Adapt").click()
        expect(console.page.locator("main")).to_contain_text("more of activity are no command")
        console.button("Go live").click()
        expect(console.button("That wasn't a command")).to_be_visible()
    (fit,) = library.call("GET", f"/v1/models/{library.status('hand')['model']}")["fits"]
    assert 2 < fit["background_s"] < 3
