"""Latency from a window's last sample to a websocket client, alone and in a crowd with stalled subscribers.

The stream has 8 channels at 1 kHz, and the hop is 10 ms. All clients share one Python process, which adds to
the crowd's figures. Run it with `python -m benchmarks.subscribers`.
"""

import asyncio
import gc
import json
import socket
from itertools import pairwise

from websockets.asyncio.client import connect

from benchmarks.serving import serving, spread
from nervelane.pipelines import train
from nervelane.pipelines.lsl.library import now
from tests.support.models import emg, recipe
from tests.support.outlet import Amplifier

SECONDS = 10


async def listen(url):
    """Messages with their times of arrival. They are parsed later, which would delay the other clients."""
    found, end = [], now() + 1 + SECONDS
    async with connect(url, proxy=None) as connection:
        while now() < end:
            text = await connection.recv()
            found.append((now(), text))
    return [(at, text) for at, text in found if at > end - SECONDS]


def measured(found):
    """Each hop's latency in ms, and how many messages never came."""
    messages = [(at, json.loads(text)) for at, text in found]
    missed = sum(after["seq"] - before["seq"] - 1 for (_, before), (_, after) in pairwise(messages))
    return [1000 * (at - message["timestamp"]) for at, message in messages if message["fresh"]], missed


async def crowd(service, reading, stalled):
    url, idlers = service.socket_url("hand"), []
    for _ in range(stalled):
        small = socket.socket()
        small.setsockopt(socket.SOL_SOCKET, socket.SO_RCVBUF, 2048)
        small.connect(("127.0.0.1", service.port))
        idlers.append(await connect(url, sock=small))
        idlers[-1].transport.pause_reading()
    gc.disable()  # The clients' own collections would count as latency.
    results = list(map(measured, await asyncio.gather(*(listen(url) for _ in range(reading)))))
    gc.enable()
    for idler in idlers:
        idler.transport.abort()
    return [latency for latencies, _ in results for latency in latencies], sum(
        missed for _, missed in results
    )


def main():
    with serving(train(recipe(hop_ms=10), [emg()], backend="cpu")) as (service, stream), Amplifier(stream):
        service.wait_for_status("hand", "active", "state")
        print("reading  stalled   ms: p50      p99      max   missed")
        for reading, stalled in ((1, 0), (90, 0), (90, 10)):
            latencies, missed = asyncio.run(crowd(service, reading, stalled))
            print(f"{reading:7}{stalled:9} {spread(latencies)}{missed:9}")


if __name__ == "__main__":
    main()
