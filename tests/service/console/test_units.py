import re

from playwright.sync_api import expect

from tests.support.browser import Console
from tests.support.grids import contraction, decomposed, playing


def test_the_raster_and_the_grid_follow_the_muscle(browser, service, stream):
    service.upload("units", model := decomposed()[0].model)
    service.call(
        "PUT", "/v1/pipelines/leg", json={"source": {"name": stream}, "model": "units", "deadline_ms": 5000}
    )
    with Console(browser, service, "run/leg") as console, playing(stream, contraction()[4096:20480]):
        console.go("Units")
        expect(console.region("Firings").get_by_role("img")).to_have_attribute(
            "data-firings", re.compile(r"\d\d")
        )
        grid = console.page.get_by_role("img", name="The activity under grid 1")
        expect(grid.locator("i")).to_have_count(16)
        console.wait_for(
            lambda: max(grid.locator("i").evaluate_all("all => all.map((i) => +i.style.opacity)")) > 0.5
        )
        expect(console.region("Motor units").get_by_text("Followed")).to_have_count(len(model.controls))
        console.page.get_by_label("Track while running").click()
        console.wait_for(lambda: service.status("leg")["refit"])
        assert console.errors == []
