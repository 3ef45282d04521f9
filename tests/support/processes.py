"""The command line and the service, as real processes."""

import contextlib
import itertools
import json
import os
import re
import subprocess
import sys
import threading
import time

import httpx
import psutil
import pylsl
from websockets.exceptions import ConnectionClosed
from websockets.sync.client import connect

from nervelane.pipelines.decoding.reasons import STATE_OF
from nervelane.pipelines.models.file import to_bytes

COMMAND = [sys.executable, "-P", "-m", "nervelane.service.cli"]
PATIENCE_S = 60


def wait_for(condition, what="the condition", timeout_s=PATIENCE_S):
    """The first true value of `condition()`."""
    start = time.monotonic()
    while not (value := condition()):
        waited_s = time.monotonic() - start
        assert waited_s < timeout_s, f"waited in vain for {what() if callable(what) else what}"
        time.sleep(min(0.01 + waited_s / 10, 0.2))  # Asking costs the cores that the answer needs.
    return value


def run(*arguments, check=True, env=None):
    done = subprocess.run(
        [*COMMAND, *map(str, arguments)], capture_output=True, text=True, env={**os.environ, **(env or {})}
    )
    assert "Traceback" not in done.stderr, done.stderr
    assert (done.returncode == 0) == check, done.stderr
    return done


@contextlib.contextmanager
def running(*arguments):
    process = subprocess.Popen([*COMMAND, *map(str, arguments)], stderr=subprocess.DEVNULL)
    try:
        yield process
    finally:
        process.kill()
        process.wait()


def is_gone(process):
    try:
        return not process.is_running() or process.status() == psutil.STATUS_ZOMBIE
    except psutil.NoSuchProcess:
        return True


class Service:
    """`nervelane serve` on a free port."""

    def __init__(self, folder, *flags, backend="cpu", env=None, **client_options):
        self.data_dir, self._log = folder / "data", folder / "service.log"
        self._flags = ["serve", "--data-dir", self.data_dir, "--backend", backend, *flags]
        self._env, self._client_options = {**os.environ, **(env or {})}, client_options
        self.port = 0
        self.may_log_tracebacks = False

    def __enter__(self):
        self.start()
        return self

    def __exit__(self, *_):
        self.stop()

    def start(self):
        """After a restart, the port is the same."""
        with self._log.open("w") as log:
            arguments = map(str, [*self._flags, "--port", self.port])
            self.process = subprocess.Popen([*COMMAND, *arguments], stderr=log, env=self._env)
        wait_for(lambda: "Serving at" in self.log or self.process.poll() is not None, lambda: self.log)
        found = re.search(r"Serving at (https?)://\S+:(\d+)", self.log)
        assert found, self.log
        self.port = int(found[2])
        self.url = f"{found[1]}://127.0.0.1:{self.port}"
        self.http = httpx.Client(base_url=self.url, timeout=120, trust_env=False, **self._client_options)
        wait_for(lambda: self.http.get("/readyz").is_success, lambda: self.log, timeout_s=200)

    def stop(self):
        self.process.terminate()
        try:
            self.process.wait(20)
        finally:
            self.process.kill()
            self.http.close()
        assert "Traceback" not in self.log or self.may_log_tracebacks, self.log

    @property
    def log(self):
        return self._log.read_text()

    def call(self, method, path, expect=(200, 201, 202, 204), **options):
        response = self.http.request(method, path, **options)
        assert response.status_code in expect, response.text
        return response.json() if response.content else None

    def refused(self, status, method, path, **options):
        """The detail of the problem document that the request must get."""
        response = self.http.request(method, path, **options)
        assert response.status_code == status, response.text
        assert response.headers["content-type"] == "application/problem+json"
        assert response.json()["status"] == status
        return response.json()["detail"]

    def upload(self, name, model):
        return self.call("PUT", f"/v1/models/{name}", content=to_bytes(model))

    def status(self, pipeline):
        return self.call("GET", f"/v1/pipelines/{pipeline}")

    def wait_for_status(self, pipeline, words, key="problem"):
        """The status, once `words` stand in one of its parts."""
        seen = {}

        def has_words():
            seen.update(self.status(pipeline))
            return words in str(seen[key])

        wait_for(has_words, lambda: f"{words!r} in {seen}")
        return seen

    def engine(self):
        return psutil.Process(self.call("GET", "/v1/status")["engines"][0]["pid"])

    def socket_url(self, pipeline, route="decisions"):
        return f"ws{self.url[4:]}/v1/pipelines/{pipeline}/{route}"

    def subscribe(self, pipeline, route="decisions", **options):
        return Subscriber(self.socket_url(pipeline, route), **options)


class Subscriber:
    """An ordinary websocket client that keeps every message."""

    def __init__(self, url, **options):
        self._socket = connect(url, proxy=None, **options).__enter__()
        self.messages, self.received_at = [], []
        self._thread = threading.Thread(target=self._read, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self._socket.close()
        self._thread.join()

    def _read(self):
        with contextlib.suppress(ConnectionClosed):
            for text in self._socket:
                self.received_at.append(pylsl.local_clock())
                self.messages.append(json.loads(text))

    @property
    def is_connected(self):
        return self._thread.is_alive()

    def wait(self, condition=lambda message: True, *, since=None, **fields):
        """The index of the first message, from now on or from `since`, that has these fields."""
        start = len(self.messages) if since is None else since

        def found():
            for index, message in enumerate(self.messages[start:], start):
                if fields.items() <= message.items() and condition(message):
                    return [index]
            return None

        return wait_for(found, lambda: f"{fields}; the last was {self.messages[-1:]}")[0]

    def hops(self, start=0, stop=None):
        return [message for message in self.messages[start:stop] if message["fresh"]]

    def check_safety(self, safe_label="rest"):
        """What must hold for every message, whatever happened."""
        for message in self.messages:
            assert message["state"] == "active" or message["label"] == safe_label, message
            assert message["state"] == STATE_OF.get(message["reason"], "active"), message
        latest = {}
        for before, message in itertools.pairwise(self.messages):
            if message["state"] != "active":
                continue
            if message["fresh"]:
                assert message["sample"] > latest.get(message["run"], -1), (
                    "an old window came back",
                    message,
                )
                latest[message["run"]] = message["sample"]
            elif message["seq"] == before["seq"] + 1:
                # A command is repeated only while nothing else was said since.
                same = ("state", "run", "sample", "timestamp", "label")
                assert [message[key] for key in same] == [before[key] for key in same], (before, message)
