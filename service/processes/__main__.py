"""Where a child process starts: its role, the back end, the log format and the log level."""

import gc
import importlib
import os
import sys

from nervelane.pipelines.engine.protocol import ParentLink
from nervelane.service.common import logs
from nervelane.service.processes import priority

_ROLES = {
    "engine": "nervelane.pipelines.engine.engine",
    "worker": "nervelane.service.processes.worker",
    "helper": "nervelane.service.processes.worker",
    "bench": "nervelane.service.cli.bench.host",
}
_NICENESS = {"worker": 15, "helper": 5}


def main(role: str, backend: str, log_format: str, log_level: str) -> None:
    if role in _NICENESS:
        priority.lower(_NICENESS[role])
        priority.spare_cores()
    link = ParentLink()
    with logs.configured(log_format, log_level):
        gc.disable()  # Collections would take a tenth of the imports' time, and find next to nothing.
        module = importlib.import_module(_ROLES[role])
        gc.freeze()
        gc.enable()
        module.run(link, backend)
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
