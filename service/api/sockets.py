"""The websockets: decisions, and the signal for display."""

import asyncio
import contextlib

from fastapi import APIRouter, WebSocket, WebSocketDisconnect

from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.engine.settings import VIEWS
from nervelane.service.api.common import TheService
from nervelane.service.api.guard import BEARER_PROTOCOL
from nervelane.service.api.websocket_protocol import EXTENSION, PromptWebSocket
from nervelane.service.common.errors import NotFoundError, TooManyError
from nervelane.service.runtime.audience import Mailbox

router = APIRouter(prefix="/v1/pipelines")

_STALLED_S = 30.0
_CHECK_CLOSED_S = 0.2
_GOING_AWAY = 1001


@router.websocket("/{name}/{topic}")
async def subscribe(name: str, topic: str, socket: WebSocket, service: TheService) -> None:
    """The `topic` is `decisions`, or a view of the signal."""
    if topic not in ("decisions", *VIEWS):
        raise NotFoundError(f"There is no such websocket. There are decisions, {listed(VIEWS)}.")
    pipeline, limit = service.manager.get(name), service.config.max_subscribers
    if sum(len(each.audience.mailboxes) for each in service.manager.pipelines.values()) >= limit:
        raise TooManyError(
            f"The limit is {limit} subscribers. Close some, or raise NERVELANE_MAX_SUBSCRIBERS."
        )
    protocol: PromptWebSocket = socket.scope["extensions"][EXTENSION]
    mailbox = Mailbox(protocol.write_frame, pipeline.metrics.dropped.inc)
    view = next((each for each in VIEWS if each == topic), None)
    with pipeline.audience.subscribed(mailbox, view), contextlib.suppress(WebSocketDisconnect):
        # A browser drops the connection unless one of the subprotocols that it offered comes back.
        offered = socket.scope["subprotocols"]
        await socket.accept(next((name for name in offered if name.startswith(BEARER_PROTOCOL)), None))
        reading = asyncio.create_task(_read_until_closed(socket, mailbox))
        try:
            while await mailbox.wait() and protocol.is_open:
                while not mailbox.flush() and protocol.is_open:
                    await _wait_for_room(protocol.writable, mailbox)
            if protocol.is_open:
                await asyncio.wait_for(socket.close(_GOING_AWAY), 1)
        except TimeoutError:
            protocol.transport.abort()
        finally:
            reading.cancel()


async def _wait_for_room(writable: asyncio.Event, mailbox: Mailbox) -> None:
    """Raises `TimeoutError` for a subscriber that stays stalled, or is stalled when its pipeline ends."""
    async with asyncio.timeout(_STALLED_S):
        while not writable.is_set():
            if mailbox.is_closed:
                raise TimeoutError
            with contextlib.suppress(TimeoutError):
                await asyncio.wait_for(writable.wait(), _CHECK_CLOSED_S)


async def _read_until_closed(socket: WebSocket, mailbox: Mailbox) -> None:
    await socket.receive()  # All else that comes is dropped before it gets here.
    mailbox.close()
