"""A real Dask scheduler and worker processes, with every address on loopback."""

import json
import os
import subprocess
import sys

import psutil

from tests.support.processes import wait_for

# Dask's HTTP servers would bind every interface, whatever --host says.
_LOOPBACK = (
    "--host",
    "127.0.0.1",
    "--protocol",
    "tcp",
    "--no-dashboard",
    "--dashboard-address",
    "127.0.0.1:0",
)


class Dask:
    def __init__(self, folder):
        self._folder, self.processes = folder, []

    def __enter__(self):
        file = self._folder / "scheduler.json"
        self._start("scheduler", "--port", "0", "--scheduler-file", file)
        wait_for(lambda: file.exists() and file.read_text().endswith("}"), self._log)
        self.address = json.loads(file.read_text())["address"]
        return self

    def __exit__(self, *_):
        for process in self.processes:
            process.kill()
            process.wait()

    def add_worker(self):
        """Without a nanny, a worker that is killed stays away."""
        self._start(
            "worker", self.address, "--nthreads", "1", "--no-nanny", "--local-directory", self._folder
        )

    def addresses(self):
        """The hosts at both ends of every socket that the living processes have."""
        living = (psutil.Process(process.pid) for process in self.processes if process.poll() is None)
        sockets = [socket for process in living for socket in process.net_connections()]
        return {end.ip for socket in sockets for end in (socket.laddr, socket.raddr) if end}

    def _start(self, role, *flags):
        command = [sys.executable, "-P", "-m", f"distributed.cli.dask_{role}", *_LOOPBACK, *map(str, flags)]
        with (self._folder / "dask.log").open("a") as log:
            self.processes.append(
                subprocess.Popen(command, stderr=log, env={**os.environ, "TMPDIR": str(self._folder)})
            )

    def _log(self):
        return (self._folder / "dask.log").read_text()
