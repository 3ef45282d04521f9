"""Whatever clients send, the loop gets to its timers between short turns, and a disarm goes first."""

import asyncio
import contextlib
import json
import socket

import pytest
import uvicorn
from fastapi import FastAPI, Request, WebSocket

from nervelane.pipelines.common import settings
from nervelane.service.api import connections, guard, problems
from nervelane.service.api.turns import InTurns, Rank, Turns
from nervelane.service.api.websocket_protocol import PromptWebSocket
from nervelane.service.app.server import loop_factory
from nervelane.service.common.config import load_config
from tests.support.processes import PATIENCE_S

HAND = "/v1/pipelines/hand"


def run(test):
    with asyncio.Runner(loop_factory=loop_factory()) as runner:
        return runner.run(asyncio.wait_for(test(), PATIENCE_S))


def test_a_disarm_overtakes_a_crowd_and_the_loop_runs_between_any_two_steps():
    async def test():
        turns, done = Turns(), []

        async def request(name):
            for _ in range(3):
                done.append(name)
                asyncio.get_running_loop().call_soon(done.append, "loop")
                await asyncio.sleep(0)

        async def in_turns(path):
            await turns.stepwise(Rank.of(path), request(path))

        await asyncio.gather(*map(in_turns, [HAND] * 200 + ["/v1/time", f"{HAND}/disarm"]))
        return done

    done = run(test)
    steps = done[::2]
    assert set(done[1::2]) == {"loop"} and len(steps) == 606
    assert steps[0] == f"{HAND}/disarm"
    assert (steps[:12].count(f"{HAND}/disarm"), steps[:12].count("/v1/time")) == (3, 3)


def test_a_request_can_be_cancelled_or_time_out_in_its_turns():
    async def test():
        async def request():
            with pytest.raises(TimeoutError):
                async with asyncio.timeout(0.01):
                    await asyncio.Event().wait()
            waiting.set()
            await asyncio.Event().wait()

        async def in_turns():
            await Turns().stepwise(Rank.OTHER, request())

        waiting = asyncio.Event()
        task = asyncio.create_task(in_turns())
        await waiting.wait()
        task.cancel()
        await asyncio.wait([task])
        assert task.cancelled()

    run(test)


@contextlib.asynccontextmanager
async def serving():
    """The service's way in, before two routes. Gives a function that connects."""
    app, turns = FastAPI(), Turns()

    @app.put("/v1/recordings/{name}")
    async def upload(request: Request):
        return len(await request.body())

    @app.websocket("/socket")
    async def subscribe(socket: WebSocket):
        await socket.accept()
        await socket.receive()

    problems.install(app)
    app.add_middleware(guard.Guard, config=load_config())
    http = connections.ClientConnections(turns, 1)
    config = uvicorn.Config(
        InTurns(app, turns), http=http, ws=PromptWebSocket, lifespan="off", log_config=None
    )
    server, listening = uvicorn.Server(config), socket.create_server(("127.0.0.1", 0))
    server.capture_signals = contextlib.nullcontext
    task, writers = asyncio.create_task(server.serve([listening])), []

    async def connect(text=""):
        reader, writer = await asyncio.open_connection(*listening.getsockname())
        writers.append(writer)
        writer.write(text.encode())
        return reader, writer

    try:
        yield connect
    finally:
        for writer in writers:
            writer.transport.abort()
        server.should_exit = True
        await task


UPLOAD = "PUT /v1/recordings/a.csv HTTP/1.1\r\nHost: localhost\r\n"
UPGRADE = (
    "GET /socket HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
)


def test_floods_of_tiny_chunks_and_frames_are_parsed_in_slices(monkeypatch):
    sizes = {connections.H11Protocol: [], PromptWebSocket: []}
    for kind, seen in sizes.items():
        parse = kind.data_received
        monkeypatch.setattr(kind, "data_received", lambda s, d, p=parse, n=seen: (n.append(len(d)), p(s, d)))

    async def test():
        async with serving() as connect:
            chunks = "1\r\nx\r\n" * 20_000
            reader, _ = await connect(f"{UPLOAD}Transfer-Encoding: chunked\r\n\r\n{chunks}0\r\n\r\n")
            await reader.readuntil(b"\r\n\r\n20000")
            reader, writer = await connect(UPGRADE)
            await reader.readuntil(b"\r\n\r\n")
            writer.write(b"\x81\x80\0\0\0\0" * 1000 + b"\x89\x80\0\0\0\0")
            assert await reader.readexactly(2) == b"\x8a\0", "the ping after the flood gets its pong"

    run(test)
    assert [max(seen) for seen in sizes.values()] == [2048, 256]


def test_idle_connections_and_stalled_uploads_end_but_a_quiet_subscriber_stays(monkeypatch):
    monkeypatch.setattr(connections, "IDLE_S", 0.4)
    monkeypatch.setattr(guard, "STALLED_S", 0.4)

    async def test():
        async with serving() as connect:
            subscriber, to_subscriber = await connect(UPGRADE)
            await subscriber.readuntil(b"\r\n\r\n")
            texts = ("", "GET / HT", f"{UPLOAD}Content-Length: 9\r\n\r\n1,2")
            silent, half, stalled = [(await connect(text))[0] for text in texts]
            assert [await silent.read(), await half.read()] == [b"", b""]
            answer = await stalled.read()
            assert answer.startswith(b"HTTP/1.1 408") and b"stopped coming" in answer

            dripping, writer = await connect(f"{UPLOAD}Content-Length: 99999\r\n\r\n")
            reading = asyncio.create_task(dripping.readline())
            while not (await asyncio.wait([reading], timeout=0.05))[0]:
                writer.write(b"x")
            assert b"408" in reading.result()
            to_subscriber.write(b"\x89\x80\0\0\0\0")
            assert await subscriber.readexactly(2) == b"\x8a\0"

    run(test)


def test_at_the_limit_an_idle_connection_makes_way(monkeypatch):
    monkeypatch.setattr(connections, "MOST_CONNECTIONS", 2)
    monkeypatch.setattr(connections, "IDLE_S", 4 * PATIENCE_S)

    async def test():
        async with serving() as connect:
            busy, to_busy = await connect(f"{UPLOAD}Expect: 100-continue\r\nContent-Length: 1\r\n\r\n")
            await busy.readuntil(b"\r\n\r\n")
            idle, _ = await connect()
            new, _ = await connect(f"{UPLOAD}Content-Length: 0\r\n\r\n")
            to_busy.write(b"x")
            assert [await each.readline() for each in (new, busy, idle)] == [b"HTTP/1.1 200 OK\r\n"] * 2 + [
                b""
            ]

    run(test)


def test_only_the_errors_that_are_shown_get_a_hint(monkeypatch):
    asked = []
    monkeypatch.setattr(
        settings.difflib, "get_close_matches", lambda word, *_, **__: asked.append(word) or []
    )
    with pytest.raises(settings.NervelaneError, match="195 more errors"), settings.validating():
        settings.Settings.model_validate({f"{number}{'x' * 999}": 0 for number in range(200)})
    assert (len(set(asked)), max(map(len, asked))) == (5, 64)


def test_large_wrong_bodies_get_short_answers_and_the_largest_right_one_is_taken(service):
    source = {"name": "absent", "labels": [f"E{n}" for n in range(4096)]}
    service.call("PUT", HAND, json={"source": source | {"channels": source["labels"]}})
    unknown = dict.fromkeys(map(str, range(5000)), 0)
    for method in ("PUT", "PATCH"):
        assert "far more than there are settings" in service.refused(422, method, HAND, json=unknown)
        assert len(service.refused(422, method, HAND, json={"x" * 900_000: 0})) < 200
        body = json.dumps({"outputs": [0] * 300_000}, separators=",:")
        assert "10,000 values" in service.refused(413, method, HAND, content=body)
