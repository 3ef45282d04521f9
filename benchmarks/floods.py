"""A live pipeline's messages and disarms, while other processes send the worst requests that we know.

python -m benchmarks.floods [--seconds 8]
"""

import argparse
import contextlib
import json
import multiprocessing
import os
import socket
import time
from concurrent.futures import ThreadPoolExecutor

import httpx
import numpy as np

from benchmarks.serving import serving

HAND = "/v1/pipelines/hand"
UPGRADE = (
    f"GET {HAND}/signal HTTP/1.1\r\nHost: localhost\r\nConnection: Upgrade\r\nUpgrade: websocket\r\n"
    "Sec-WebSocket-Version: 13\r\nSec-WebSocket-Key: AAAAAAAAAAAAAAAAAAAAAA==\r\n\r\n"
).encode()


def request(method, path, body=b""):
    body = body if isinstance(body, bytes) else json.dumps(body, separators=",:").encode()
    head = f"{method} {path} HTTP/1.1\r\nHost: localhost\r\nContent-Type: application/json\r\n"
    return f"{head}Connection: close\r\nContent-Length: {len(body)}\r\n\r\n".encode() + body


def keys(count):
    return {f"threshold{number}": 0 for number in range(count)}


WRONG_SOURCE = {"labels": [0] * 4000, "channels": [0] * 4000}
CHUNKED = b"PUT /v1/recordings/x.csv HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\n"
FLOODS = {
    "nothing": (0, bytes),
    "100 unknown keys": (2, lambda: request("PUT", HAND, keys(100))),
    "5,000 unknown keys": (2, lambda: request("PUT", HAND, keys(5000))),
    "9,900 in a PATCH": (2, lambda: request("PATCH", HAND, keys(9900))),
    "8,000 wrong items": (2, lambda: request("PUT", HAND, {"source": WRONG_SOURCE})),
    "300,000 wrong items": (2, lambda: request("PUT", HAND, {"source": {"labels": [0] * 300_000}})),
    "255 MiB as a model": (1, lambda: request("PUT", "/v1/models/junk", bytes(255 << 20))),
    "255 MiB as a recording": (1, lambda: request("PUT", "/v1/recordings/x.csv", bytes(255 << 20))),
    "chunks of one byte": (
        2,
        lambda: CHUNKED + b"Transfer-Encoding: chunked\r\n\r\n" + b"1\r\nx\r\n" * 10**6,
    ),
    "websocket messages": (8, lambda: UPGRADE),
    "200 clients on /metrics": (200, lambda: request("GET", "/metrics")),
}


def flood(port, name):
    os.nice(10)  # On a small machine, the senders would take the cores that another machine's leave.
    clients, make = FLOODS[name]
    sent = make()

    def client(_):
        while True:
            with contextlib.suppress(OSError), socket.create_connection(("127.0.0.1", port)) as connection:
                connection.sendall(sent)
                while connection.recv(1 << 16):
                    while sent is UPGRADE:
                        connection.sendall(b"\x81\x80\0\0\0\0" * 50_000)

    list(ThreadPoolExecutor(clients or 1).map(client, range(clients)))


def main():
    from tests.support.models import grip
    from tests.support.outlet import Amplifier

    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--seconds", type=float, default=8)
    parser.add_argument("--backend", default="auto")
    arguments = parser.parse_args()
    fresh = httpx.Limits(max_keepalive_connections=0)
    with (
        serving(grip(), arguments.backend) as (service, stream),
        Amplifier(stream),
        service.subscribe("hand") as subscriber,
        httpx.Client(base_url=service.url, limits=fresh, timeout=120, trust_env=False) as http,
    ):
        service.may_log_tracebacks = True
        subscriber.wait(label="fist")
        print(f"{'ms, beside a flood of':26}{'longest gap':>12}{'disarm: median':>16}{'longest':>9}")
        for name in FLOODS:
            process = multiprocessing.get_context("spawn").Process(target=flood, args=(service.port, name))
            process.start()
            time.sleep(1.5)
            first, end, disarms = len(subscriber.received_at) - 1, time.monotonic() + arguments.seconds, []
            while time.monotonic() < end:
                started = time.perf_counter()
                http.post(f"{HAND}/disarm").raise_for_status()
                disarms.append(1000 * (time.perf_counter() - started))
                http.post(f"{HAND}/arm").raise_for_status()
                time.sleep(0.2)
            process.kill()
            process.join()
            gap_ms = 1000 * np.diff(subscriber.received_at[first : subscriber.wait() + 1]).max()
            print(f"{name:26}{gap_ms:12.0f}{np.median(disarms):16.0f}{max(disarms):9.0f}", flush=True)


if __name__ == "__main__":
    main()
