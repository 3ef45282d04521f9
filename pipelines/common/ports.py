"""Serial ports, which bridges read and outputs write."""

import errno
import os
import sys
from typing import Annotated

import serial
from pydantic import Field

if sys.platform == "win32":
    FAILURES: tuple[type[Exception], ...] = (OSError, ValueError)
else:
    import termios

    FAILURES: tuple[type[Exception], ...] = (OSError, ValueError, termios.error)
    """All that pyserial raises for a port that is away, or lacks a speed."""

Baud = Annotated[int, Field(ge=9600, le=12_000_000)]

_REMEDIES = {
    errno.ENOENT: "it isn't there. Plug the board in",
    errno.EACCES: "permission is denied. Add the user to the group that owns it, often dialout",
    errno.EAGAIN: "another program has it open",
    errno.EBUSY: "another program has it open",
}
_QUOTED = {"FileNotFoundError": errno.ENOENT, "PermissionError": errno.EBUSY}


def open_port(
    port: str, baud: int, *, timeout: float = 0, write_timeout: float | None = None
) -> serial.Serial:
    """For this process alone. Raises one of `FAILURES`."""
    return serial.Serial(port, baud, timeout=timeout, write_timeout=write_timeout, exclusive=True)


def why(error: Exception) -> str:
    """What went wrong with a port, to follow a colon."""
    # On Windows, pyserial only quotes the error, and a port that is in use denies access.
    quoted = (number for name, number in _QUOTED.items() if name in str(error))
    number = getattr(error, "errno", None) or next(quoted, None)
    return _REMEDIES.get(number, os.strerror(number)) if number else str(error).rstrip(".")
