"""An engine's process. Its arguments are `engine`, the back end, and the log's format and level."""

import gc
import os
import sys

from nervelane.pipelines.common.children import parent_pipes
from nervelane.pipelines.common.settings import skip_descriptions
from nervelane.service.common import logs


def main(backend: str, log_format: str, log_level: str) -> None:
    pipes = parent_pipes()
    with logs.configured(log_format, log_level):
        gc.disable()  # Collections would take a tenth of the imports' time, and find next to nothing.
        skip_descriptions()
        from nervelane.pipelines.engine import engine, wire

        gc.freeze()
        gc.enable()
        engine.run(wire.ServiceLink(*pipes), backend)
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[2:])
