"""A message as a frame for a serial line. clients/arduino/src/nervelane.h reads it."""

import binascii
import math
import struct
from typing import Any

VERSION = 1
MOST_CONTROLS = 16
MOST_BYTES = 160
"""Before it is stuffed. A receiver has a buffer of this size."""

_HEAD = struct.Struct("<BBIHHBB")
_LARGEST_FLOAT = 3.4e38


def encode(message: dict[str, Any], session: int) -> bytes:
    """Raises `ValueError` if it doesn't fit. `session` changes when the clock or the count of events may."""
    controls, event = list(message["controls"].values()), message.get("event")
    if len(controls) > MOST_CONTROLS:
        raise ValueError(f"it has {len(controls)} controls, and a frame holds {MOST_CONTROLS}")
    about = event and event.get("marker", event.get("gesture", event.get("selection")))
    texts = (message["state"], message["label"], message.get("reason"), message.get("mode"), about)
    if any("\0" in text for text in texts if text):
        raise ValueError("a name has a NUL")
    content = _HEAD.pack(
        VERSION,
        session,
        math.floor(1000 * message["sent_at"]) % 2**32,
        message["valid_for_ms"],
        message.get("events", 0) % 2**16,
        message["fresh"] and event is not None,
        len(controls),
    )
    values = (v if v is not None and abs(v) < _LARGEST_FLOAT else math.nan for v in controls)
    content += struct.pack(f"<{len(controls)}f", *values)
    content += b"".join((text or "").encode(errors="replace") + b"\0" for text in texts)
    content += binascii.crc_hqx(content, 0xFFFF).to_bytes(2, "big")
    if len(content) > MOST_BYTES:
        raise ValueError(f"with its names it takes {len(content)} bytes, and a frame holds {MOST_BYTES}")
    # Consistent overhead byte stuffing: only the ends are 0, so damage never spreads to the next frame.
    return b"\0" + b"".join(bytes([len(part) + 1]) + part for part in content.split(b"\0")) + b"\0"
