"""A service's jobs, and the processes that run them."""

import psutil

from tests.support.processes import wait_for


def when(service, job, *states, **fields):
    """The job's GET, once it is in one of these states and has these fields."""

    def has_come():
        found = service.call("GET", f"/v1/jobs/{job}")
        assert found["state"] in (*states, "queued", "running"), found
        return found["state"] in states and fields.items() <= found.items() and found

    return wait_for(has_come, lambda: service.call("GET", f"/v1/jobs/{job}"), timeout_s=120)


def workers(service):
    """Those of jobs, and not those of refits."""
    return [child for child in psutil.Process(service.process.pid).children() if "worker" in child.cmdline()]
