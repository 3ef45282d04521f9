"""Where a child process starts: `engine` or `worker`, the back end, the log format and the log level."""

import os
import sys

from nervelane.pipelines.live.wire import ParentLink
from nervelane.service import logs


def main(role: str, backend: str, log_format: str, log_level: str) -> None:
    link = ParentLink()
    with logs.configured(log_format, log_level):
        if role == "engine":
            from nervelane.pipelines.live import engine

            engine.run(link, backend)
        else:
            from nervelane.service.jobs import worker

            worker.run(link, backend)
    os._exit(1)


if __name__ == "__main__":
    main(*sys.argv[1:])
