"""What engines and workers share: each is a child process that talks on its standard input and output."""

import os
import sys
from collections.abc import Mapping
from typing import BinaryIO

from nervelane.pipelines.common import ending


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
    ending.leave_to_the_parent()
    pipes = os.fdopen(os.dup(0), "rb"), os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints must not land between two messages.
    return pipes
