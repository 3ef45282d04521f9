"""A child process that is a service of its own, which no setting of the user's service reaches."""

import threading
from pathlib import Path
from typing import Any

from nervelane.kernels.errors import NervelaneError
from nervelane.pipelines.engine.protocol import ParentLink
from nervelane.service.app.server import Server
from nervelane.service.common.config import Config


def run(link: ParentLink, backend: str) -> None:
    """Serve on a free port of this machine, until the parent goes."""
    order, _ = link.receive()
    threading.Thread(target=link.receive, daemon=True).start()  # It ends the process with the link.
    settings: dict[str, Any] = order | {"port": 0, "backend": backend, "data_dir": Path(order["data_dir"])}
    try:
        server = Server(Config.model_construct(**settings))
        link.send({"url": server.url})
        server.run()
    except NervelaneError as error:
        link.send({"problem": str(error)})
