"""Prints what the Python client yields. With `async`, the asynchronous one."""

import asyncio
import json
import sys

from nervelane.service.client import async_decisions, decisions


def show(message):
    fields = {key: getattr(message, key) for key in ("state", "label", "reason", "mode")}
    more = {
        "controls": list(message.controls.values()),
        "event": message.is_event,
        "lost": message.lost_events,
    }
    print(json.dumps(fields | more), flush=True)


async def follow():
    async for message in async_decisions("hand", sys.argv[1], token="secret"):
        show(message)


if "async" in sys.argv:
    asyncio.run(follow())
for message in decisions("hand", sys.argv[1], token="secret"):
    show(message)
