"""Which markers a recording takes when none are named."""

import pytest

from nervelane.pipelines.common.errors import StreamError
from nervelane.pipelines.lsl.discovery import Found, Selector, pick_markers_of


def visible(*streams):
    """Each is `name` or `name/source_id`, with `!` before a marker stream."""
    found = []
    for text in streams:
        name, _, source_id = text.removeprefix("!").partition("/")
        kind = {"type": "Markers", "rate": 0} if text[0] == "!" else {"type": "EMG", "rate": 100}
        found.append(
            Found({"name": name, "source_id": source_id, "format": "int16", "host": "h", **kind}, None)
        )
    return found


@pytest.mark.parametrize(
    ("streams", "taken"),
    [
        (["amp", "!lab"], "lab"),
        (["amp/7", "motion/7", "!lab"], "lab"),
        (["amp", "amp-2", "!amp-2-markers", "!amp-markers", "!lab"], "amp-markers"),
        (["amp/7", "other/8", "!lab/7"], "lab"),
    ],
)
def test_markers_that_can_only_be_the_signals_are_taken(streams, taken):
    assert pick_markers_of(visible(*streams), Selector(name="amp")).summary["name"] == taken


@pytest.mark.parametrize("markers", ["!amp-2-markers", "!lab", "!amp-markers/8"])
def test_markers_that_may_be_another_amplifiers_are_not(markers):
    with pytest.raises(StreamError, match=r"another amplifier.*name it"):
        pick_markers_of(visible("amp/7", "amp-2/8", markers), Selector(name="amp"))
