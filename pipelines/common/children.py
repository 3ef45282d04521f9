"""What engines and workers share: each is a child process that talks on its standard input and output."""

import os
import signal
import sys
from collections.abc import Mapping
from typing import BinaryIO


def command(module: str, *arguments: str) -> list[str]:
    """Runs a module, with the working folder off the module path."""
    return [sys.executable, "-P", "-m", module, *arguments]


def environment(changes: Mapping[str, str]) -> dict[str, str]:
    """This process's, without the service's token."""
    return {name: value for name, value in {**os.environ, **changes}.items() if name != "NERVELANE_TOKEN"}


def only_gpu(device: int) -> dict[str, str]:
    """The environment in which a child sees one GPU, counted among those that this process sees."""
    if (visible := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        return {"CUDA_VISIBLE_DEVICES": str(device)}
    return {"CUDA_VISIBLE_DEVICES": "".join(visible.split(",")[device : device + 1])}


def parent_pipes() -> tuple[BinaryIO, BinaryIO]:
    """In a child: the pipes from and to its parent, which from now on decides when it ends."""
    # So Ctrl-C lets the parent send its last safe messages first.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    if sys.platform == "linux":  # A frozen child wouldn't notice that its pipe has closed.
        import ctypes

        set_parent_death_signal = 1
        ctypes.CDLL(None).prctl(set_parent_death_signal, int(signal.SIGKILL))
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not land between two messages.
    return pipes
