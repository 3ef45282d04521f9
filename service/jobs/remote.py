"""A job on a Dask cluster. A local worker stands in for it, and carries its files there and back."""

import contextlib
import functools
import tempfile
from pathlib import Path

from nervelane.pipelines.common import atomic
from nervelane.pipelines.recordings.events_file import beside
from nervelane.pipelines.workers.cluster import Cluster, tell
from nervelane.service.jobs.kinds.base import Kind, Outcome, Work

Files = dict[str, bytes]


def run_on(scheduler: str, job: Kind, work: Work) -> Outcome:
    """`job.attempt(work)`, on one of the cluster's workers."""
    paths = work.paths
    sent = {path.name: path.read_bytes() for path in (*paths, *map(beside, paths)) if path}
    with contextlib.closing(Cluster(scheduler)) as cluster:
        work.progress(0.0, "waiting for a worker")
        arguments = (sent, [path.name for path in paths], work.blobs, work.backend)
        outcome, made = cluster.submit(run_job, job, *arguments, cluster.listen(work.progress)).result()
    for name, content in made.items():
        atomic.write_atomically(work.file(Path(name).name), content)
    return outcome


def run_job(
    job: Kind, files: Files, recordings: list[str], blobs: Files, backend: str, listener: str
) -> tuple[Outcome, Files]:
    """On the cluster."""
    with tempfile.TemporaryDirectory() as given, tempfile.TemporaryDirectory() as made:
        for name, content in files.items():
            Path(given, name).write_bytes(content)
        paths = [Path(given, name) for name in recordings]
        outcome = job.attempt(Work(paths, blobs, Path(made), backend, functools.partial(tell, listener)))
        return outcome, {path.name: path.read_bytes() for path in Path(made).iterdir()}
