"""A running service, for the commands that work through one."""

import contextlib
import os
import time
from collections.abc import Callable, Iterator
from typing import Any

import httpx

from nervelane.kernels.errors import NervelaneError

_POLL_S = 0.1


class Remote:
    """The routes under /v1. A refusal is a `NervelaneError` with the service's own words."""

    def __init__(self, http: httpx.Client) -> None:
        self.http = http

    def call(self, method: str, path: str, **options: Any) -> Any:
        """The answer's JSON, or None if it has no body."""
        response = self.http.request(method, f"/v1{path}", **options)
        if response.status_code == 401:
            raise NervelaneError("The service needs its token. Put it in NERVELANE_TOKEN.")
        if response.is_error:
            raise NervelaneError(response.json()["detail"])
        return response.json() if response.content else None

    def result(self, job: dict[str, Any], progress: Callable[[float, str], None]) -> dict[str, Any]:
        """Wait for a job that was submitted. Raises if it fails."""
        while job["state"] in ("queued", "running"):
            progress(job["progress"], job["step"] or "")
            time.sleep(_POLL_S)
            job = self.call("GET", f"/jobs/{job['id']}")
        if job["state"] != "done":
            raise NervelaneError(job["problem"] or "The job was cancelled.")
        return dict(job["result"])


@contextlib.contextmanager
def remote(url: str, afterwards: str = "") -> Iterator[Remote]:
    """With the token of NERVELANE_TOKEN. `afterwards` ends the message if the service can't be reached."""
    token = os.environ.get("NERVELANE_TOKEN")
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    try:
        with httpx.Client(base_url=url, headers=headers, timeout=300, trust_env=False) as http:
            yield Remote(http)
    except (httpx.HTTPError, httpx.InvalidURL, ValueError) as error:
        remedy = f"Start `nervelane serve`, or give --url. {afterwards}".strip()
        raise NervelaneError(f"No service answers at {url}: {error}. {remedy}") from None
