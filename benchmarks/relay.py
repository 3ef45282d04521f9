"""The least that takes samples from LSL to a websocket: a thread that pulls, and Starlette under uvicorn.

With no work between them but an empty graph, it is the transport floor. `benchmarks.latency` starts it.
"""

import asyncio
import contextlib
import itertools
import json
import multiprocessing
import socket
import threading

import numpy as np

from nervelane.pipelines.lsl import library


@contextlib.contextmanager
def relaying(stream, channels, work):
    """Gives the websocket's URL. `work` is `nothing`, `graph`, a peer's key, or a back end for our hop."""
    with socket.create_server(("127.0.0.1", 0)) as listening:
        process = multiprocessing.get_context("spawn").Process(
            target=_serve, args=(listening, stream, channels, work), daemon=True
        )
        process.start()
        try:
            yield f"ws://127.0.0.1:{listening.getsockname()[1]}/"
        finally:
            process.kill()
            process.join()


def _work(channels, name):
    from benchmarks import peers

    if name in ("nothing", "graph"):
        return peers.empty_graph() if name == "graph" else len
    from benchmarks import reference
    from nervelane.pipelines import Pipeline

    case = reference.build(channels)
    return (
        case.peer(peers.PEERS[name][1]) if name in peers.PEERS else Pipeline(case.model, backend=name)
    ).push


def _pull(stream, work, send):
    lsl = library.pylsl()
    info = lsl.resolve_byprop("name", stream.name)[0]
    inlet, chunk = lsl.StreamInlet(info), np.empty((stream.hop, info.channel_count()), np.float32)
    for hops in itertools.count(1):
        _, stamps = inlet.pull_chunk(lsl.FOREVER, stream.hop, chunk)
        work(chunk)
        send(
            json.dumps(
                {"fresh": True, "state": "relayed", "sample": hops * stream.hop - 1, "timestamp": stamps[-1]}
            )
        )


def _serve(listening, stream, channels, name):
    import gc

    import uvicorn
    from starlette.applications import Starlette
    from starlette.routing import WebSocketRoute
    from threadpoolctl import threadpool_limits

    work = _work(channels, name)
    threadpool_limits(1)

    async def relay(websocket):
        await websocket.accept()
        loop, waiting = asyncio.get_running_loop(), asyncio.Queue()
        gc.freeze()

        def send(text):
            loop.call_soon_threadsafe(waiting.put_nowait, text)

        threading.Thread(target=_pull, args=(stream, work, send), daemon=True).start()
        while True:
            await websocket.send_text(await waiting.get())

    app = Starlette(routes=[WebSocketRoute("/", relay)])
    config = uvicorn.Config(app, ws="websockets-sansio", ws_per_message_deflate=False, log_level="critical")
    uvicorn.Server(config).run([listening])
