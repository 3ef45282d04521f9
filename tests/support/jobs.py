"""A service's jobs, and the processes that run them."""

import psutil

from tests.support.processes import wait_for


def when(service, job, *states, **fields):
    """The job's GET, once it is in one of these states and has these fields."""

    def has_come():
        found = service.call("GET", f"/v1/jobs/{job}")
        return found["state"] in states and fields.items() <= found.items() and found

    return wait_for(has_come, lambda: service.call("GET", f"/v1/jobs/{job}"), timeout_s=120)


def workers(service):
    """Those that have begun a job. A refit's workers, which may linger, have a higher priority."""
    parent = psutil.Process(service.process.pid)
    low = min(parent.nice() + 15, 19)
    return [child for child in parent.children() if "worker" in child.cmdline() and child.nice() == low]
