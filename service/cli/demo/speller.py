"""A speller with no screen: it tells the service of its flashes, and the simulated user responds to them."""

import random
import string
from collections.abc import Iterator
from typing import Any

from nervelane.pipelines.simulation.attention import DELETE, WORD
from nervelane.service.cli import common
from nervelane.service.cli.remote import Remote

_SIDE, _FLASH_S, _PAUSE_S = 6, 0.2, 0.5
_SYMBOLS = [*string.ascii_uppercase, *"_.,?!'-", "yes", "no", DELETE]
_LINES = [
    *(_SYMBOLS[first : first + _SIDE] for first in range(0, _SIDE**2, _SIDE)),
    *(_SYMBOLS[first::_SIDE] for first in range(_SIDE)),
]


def spell(messages: Iterator[dict[str, Any]], service: Remote, pipeline: str) -> None:
    """Flash until the word is written. `messages` has the heartbeats too, which keep the time."""

    def mark(text: str) -> None:
        service.call("POST", f"/pipelines/{pipeline}/markers", json={"markers": [{"text": text}]})

    common.say(f"The rows and columns of {len(_SYMBOLS)} symbols flash, and the user wants to write {WORD}.")
    written: list[str] = []
    lines: list[list[str]] = []
    chance, flashes, due = random.Random(0), 0, 0.0
    for message in messages:
        if written == list(WORD):
            continue
        if message["fresh"] and message["state"] == "active":
            mark(f"end {message['label']}")
            written = written[:-1] if message["label"] == DELETE else [*written, message["label"]]
            common.say(f"Selected {message['label']} after {flashes:2} flashes: {''.join(written)}")
            flashes, lines, due = 0, [], message["sent_at"] + _PAUSE_S
            if written == list(WORD):
                common.say("To watch it do that again, open the console's view Stimuli.")
        elif message["sent_at"] >= due and message["state"] in ("idle", "rejected"):
            if not flashes:
                mark("trial")
            lines = lines or chance.sample(_LINES, len(_LINES))
            mark(f"flash {' '.join(lines.pop())}")
            flashes, due = flashes + 1, message["sent_at"] + _FLASH_S
