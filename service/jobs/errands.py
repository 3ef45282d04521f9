"""Short work that the service itself needs, such as a live refit: arrays in, arrays out.

Errands have workers of their own on this machine, so they wait for no job and no cluster.
"""

from collections.abc import Callable
from typing import Any, TypeAlias

from numpy.typing import NDArray

from nervelane.pipelines.live.wire import Frame
from nervelane.service.config import Config
from nervelane.service.processes.pool import Pool

Arrays: TypeAlias = dict[str, NDArray[Any]]
Errand: TypeAlias = Callable[[dict[str, Any], Arrays, str], tuple[dict[str, Any], Arrays]]
"""From JSON values, arrays and the back end's name to JSON values and arrays. It must be a module's own."""

_WORKERS = 2


class Errands:
    """No route lists or starts them."""

    def __init__(self, config: Config) -> None:
        self._pool = Pool(config, _WORKERS, "errands")

    async def run(self, errand: Errand, settings: dict[str, Any], arrays: bytes) -> Frame:
        """The arrays go in and come out as safetensors, which the service needn't unpack.

        Raises `NervelaneError` if the errand fails or its worker ends. Cancelling the call ends the worker.
        """
        order = {"module": errand.__module__, "errand": errand.__name__, "settings": settings}
        return await self._pool.run(order, arrays, lambda share, step: None)

    async def close(self) -> None:
        """End the idle workers."""
        await self._pool.close()
