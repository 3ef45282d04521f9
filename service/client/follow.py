"""The blocking and the asynchronous iterator."""

import asyncio
import ssl
import threading
import time
from collections.abc import AsyncGenerator, Generator

from nervelane.service.client.inbox import Inbox
from nervelane.service.client.link import Link
from nervelane.service.client.message import Message

DEFAULT_URL = "http://127.0.0.1:8750"


def decisions(
    pipeline: str,
    url: str = DEFAULT_URL,
    *,
    token: str | None = None,
    safe_label: str = "rest",
    tls: ssl.SSLContext | None = None,
) -> Generator[Message, None, None]:
    """The pipeline's decisions, for ever. The first is a safe one.

    `safe_label` serves until the service has told its own. Raises `AccessError` for a wrong token.
    """
    link, inbox, changed = Link(url, pipeline, token, tls), Inbox(safe_label), threading.Event()
    loop = asyncio.new_event_loop()
    task = loop.create_task(link.run(inbox, changed.set))
    thread = threading.Thread(target=loop.run_until_complete, args=[asyncio.wait([task])], daemon=True)
    thread.start()
    try:
        while True:
            changed.clear()
            if isinstance(taken := inbox.take(time.monotonic()), Message):
                yield taken
            else:
                changed.wait(taken)
    finally:
        loop.call_soon_threadsafe(task.cancel)
        thread.join(1)
        if not thread.is_alive() and not loop.is_running():
            loop.close()


async def async_decisions(
    pipeline: str,
    url: str = DEFAULT_URL,
    *,
    token: str | None = None,
    safe_label: str = "rest",
    tls: ssl.SSLContext | None = None,
) -> AsyncGenerator[Message, None]:
    """The same as `decisions`, for `async for`."""
    link, inbox, changed = Link(url, pipeline, token, tls), Inbox(safe_label), asyncio.Event()
    task = asyncio.create_task(link.run(inbox, changed.set))
    try:
        while True:
            changed.clear()
            if isinstance(taken := inbox.take(time.monotonic()), Message):
                yield taken
            else:
                timer = asyncio.get_running_loop().call_later(taken, changed.set)
                try:
                    await changed.wait()
                finally:
                    timer.cancel()
    finally:
        task.cancel()
        await asyncio.wait([task])
