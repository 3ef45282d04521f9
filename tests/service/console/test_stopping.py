"""Esc and Disarm stop every pipeline, from anywhere, whatever the network does."""

import pytest
from playwright.sync_api import expect

from tests.support.browser import Console
from tests.support.outlet import holding


@pytest.fixture
def armed(service, stream):
    """Makes two armed pipelines, and returns a function that lists those that still are."""
    for name in ("arm", "hand"):
        service.call("PUT", f"/v1/pipelines/{name}", json=holding(stream))
    return lambda: [each["name"] for each in service.call("GET", "/v1/pipelines") if each["armed"]]


def test_disarm_stops_all_at_an_unknown_address_and_with_a_dropdown_open(browser, service, armed):
    with Console(browser, service, "run/nowhere") as console:
        page = console.page
        expect(page.locator(".states")).to_have_text("2 armed")
        console.button("Disarm").click()
        expect(page.locator(".states")).to_have_text("None armed")
        assert armed() == []

        service.call("POST", "/v1/pipelines/hand/arm")
        console.field("Theme").click()
        expect(page.locator("select:open")).to_have_count(1)
        page.keyboard.press("Escape")
        console.wait_for(lambda: not armed())


def test_a_slow_arm_loses_to_escape(browser, service, armed):
    service.call("POST", "/v1/pipelines/hand/disarm")
    with Console(browser, service, "connect/hand") as console:
        slow = console.hold("**/hand/arm*", "POST")
        console.button("Arm").click()
        console.wait_for(lambda: slow)
        with console.page.expect_response("**/disarm"):
            console.page.keyboard.press("Escape")
        with console.page.expect_response("**/hand/arm*") as answer:
            slow[0].continue_()
        assert answer.value.status == 409
        assert armed() == []


def test_a_disarm_that_fails_is_tried_until_it_works(browser, service, armed):
    with Console(browser, service, "connect/hand") as console:
        page, alert = console.page, console.page.get_by_role("alert")
        expect(console.button("Armed")).to_be_visible()
        page.route("**/disarm", lambda request: request.abort())
        page.keyboard.press("Escape")
        expect(alert).to_contain_text("may still be armed")

        console.button("Delete pipeline arm").click()
        console.button("Delete for good").click()
        expect(console.button("Delete for good")).to_have_count(0)
        assert "may still be armed" in alert.inner_text()
        page.reload()
        expect(alert).to_contain_text("may still be armed")
        assert armed() == ["hand"]

        page.unroute_all()
        expect(alert).to_be_empty()
        assert armed() == []
