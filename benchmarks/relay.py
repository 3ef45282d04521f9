"""The least that takes samples from LSL to a websocket: a thread that pulls, and Starlette under uvicorn.

With no work between them but an empty graph, it is the transport floor. `benchmarks.latency` starts it.
"""

import asyncio
import contextlib
import gc
import itertools
import json
import multiprocessing
import socket
import threading
from types import SimpleNamespace

import numpy as np
import uvicorn
from starlette.applications import Starlette
from starlette.routing import WebSocketRoute
from threadpoolctl import threadpool_limits

from benchmarks import peers, reference
from nervelane.pipelines import Pipeline
from nervelane.pipelines.lsl import library


@contextlib.contextmanager
def relaying(sender, channels, work):
    """Gives the websocket's URL. `work` is `nothing`, `graph`, a peer's key, or a back end for our hop."""
    with socket.create_server(("127.0.0.1", 0)) as listening:
        process = multiprocessing.get_context("spawn").Process(
            target=_serve,
            args=(listening, SimpleNamespace(name=sender.name, hop=sender.step), channels, work),
            daemon=True,
        )
        process.start()
        try:
            yield f"ws://127.0.0.1:{listening.getsockname()[1]}/"
        finally:
            process.kill()
            process.join()


def _work(channels, name):
    if name in ("nothing", "graph"):
        return peers.empty_graph() if name == "graph" else len
    case = reference.build(channels)
    return (
        case.peer(peers.PEERS[name][1]) if name in peers.PEERS else Pipeline(case.model, backend=name)
    ).push


def _pull(stream, work, send, gone):
    lsl = library.pylsl()
    info = lsl.resolve_byprop("name", stream.name)[0]
    inlet, chunk = lsl.StreamInlet(info), np.empty((stream.hop, info.channel_count()), np.float32)
    for hops in itertools.count(1):
        _, stamps = inlet.pull_chunk(lsl.FOREVER, stream.hop, chunk)
        if gone.is_set():
            return
        work(chunk)
        send(
            json.dumps(
                {"fresh": True, "state": "relayed", "sample": hops * stream.hop - 1, "timestamp": stamps[-1]}
            )
        )


def _serve(listening, stream, channels, name):
    work = _work(channels, name)
    threadpool_limits(1)

    async def relay(websocket):
        await websocket.accept()
        loop, waiting, gone = asyncio.get_running_loop(), asyncio.Queue(), threading.Event()
        gc.freeze()

        def send(text):
            loop.call_soon_threadsafe(waiting.put_nowait, text)

        threading.Thread(target=_pull, args=(stream, work, send, gone), daemon=True).start()
        try:
            while True:
                await websocket.send_text(await waiting.get())
        finally:
            gone.set()

    app = Starlette(routes=[WebSocketRoute("/", relay)])
    config = uvicorn.Config(app, ws="websockets-sansio", ws_per_message_deflate=False, log_level="critical")
    uvicorn.Server(config).run([listening])
