"""A real LSL outlet that a test can make misbehave."""

import secrets
import threading

import numpy as np
import pylsl

from tests.support.models import CHANNELS, held

AT_ONCE = {"await_rest": False}
"""The policy for an `Amplifier` whose wearer holds one gesture throughout."""


def holding(stream, **settings):
    """The settings of a pipeline that runs `grip` on such an amplifier."""
    return {
        "source": {"name": stream},
        "model": "grip",
        **settings,
        "policy": AT_ONCE | settings.get("policy", {}),
    }


def unique_name():
    return f"amp-{secrets.token_hex(4)}"


def make_outlet(name, channels, rate_hz, value_format, kind, source_id=None, **metadata):
    info = pylsl.StreamInfo(name, kind, channels, rate_hz, value_format, source_id or secrets.token_hex(4))
    for field, values in metadata.items():
        if values is not None:
            getattr(info, f"set_channel_{field}")(values if isinstance(values, str) else list(values))
    return pylsl.StreamOutlet(info, max_buffered=30)


class Amplifier:
    """Sends simulated EMG of `gesture` on schedule. Its attributes may be changed while it runs."""

    def __init__(
        self,
        name,
        *,
        gesture="fist",
        declared_hz=1000,
        sent_hz=None,
        chunks=(10,),
        labels=CHANNELS,
        units="microvolts",
        types=None,
        value_format="float32",
        kind="EMG",
        source_id=None,
        change=lambda chunk, first: chunk,
        stamp_offset_s=0.0,
    ):
        self.name, self.gesture, self.change = name, gesture, change
        self.stamp_offset_s = stamp_offset_s
        """None leaves the stamping to liblsl."""
        self.is_silent = False
        self.sent = 0
        self._sent_hz, self._chunks = sent_hz or declared_hz, chunks
        count = change(np.array(held("rest")[:1]), 0).shape[1]
        held(gesture)
        self.outlet = make_outlet(
            name, count, declared_hz, value_format, kind, source_id, labels=labels, units=units, types=types
        )
        self.lock = threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._send, daemon=True)
        self._thread.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def close(self):
        self._closed.set()
        self._thread.join()
        self.outlet = None

    def _send(self):
        start = self.started_at = pylsl.local_clock()
        for turn in range(10**9):
            indices = self.sent + np.arange(self._chunks[turn % len(self._chunks)])
            times = start + (indices + 1) / self._sent_hz
            if self._closed.wait(times[-1] - pylsl.local_clock()):
                return
            chunk = self.change(held(self.gesture).take(indices, axis=0, mode="wrap"), self.sent)
            with self.lock:
                if not self.is_silent:
                    offset_s = self.stamp_offset_s
                    self.outlet.push_chunk(chunk, 0.0 if offset_s is None else (times + offset_s).tolist())
            self.sent += len(indices)
