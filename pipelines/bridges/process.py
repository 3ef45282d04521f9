"""A bridge as a child of the service. It reads its name and settings, and writes its health, as JSON."""

import contextlib
import os
import threading
from collections.abc import Mapping
from typing import Any, assert_never

from pydantic import TypeAdapter
from pydantic_core import to_json

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.bridges.board import Board
from nervelane.pipelines.bridges.brainflow_board import BrainFlowBoard
from nervelane.pipelines.bridges.bridge import Bridge
from nervelane.pipelines.bridges.serial_board import SerialBoard
from nervelane.pipelines.bridges.settings import AnyBridge, BrainFlowBridge, Health, SerialBridge
from nervelane.pipelines.common import children

_RELEASE_S = 1.0


def board_of(settings: AnyBridge, parameters: Mapping[str, Any] = {}) -> Board:
    """`parameters` are more of BrainFlow's. Raises `StreamError`."""
    match settings:
        case BrainFlowBridge():
            return BrainFlowBoard(settings, parameters)
        case SerialBridge():
            return SerialBoard(settings)
        case _:
            assert_never(settings)


def main() -> None:
    """Until the service closes the pipe."""
    orders, answers = children.parent_pipes()
    name, settings = TypeAdapter(tuple[str, AnyBridge]).validate_json(orders.readline())

    def tell(health: Health) -> None:
        with contextlib.suppress(OSError):
            answers.write(to_json(health) + b"\n")
            answers.flush()

    def end_with_the_service(bridge: Bridge) -> None:
        orders.read()
        bridge.stop.set()
        threading.Event().wait(_RELEASE_S)  # A driver that is connecting can't be interrupted.
        os._exit(0)

    try:
        bridge = Bridge(board_of(settings), name, tell)
        threading.Thread(target=end_with_the_service, args=[bridge], daemon=True).start()
        bridge.run()
    except NervelaneError as error:
        tell(Health(problem=str(error)))
    os._exit(0)


if __name__ == "__main__":
    main()
