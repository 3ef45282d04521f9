"""What the benchmarks of the whole service share. They use the tests' service, subscriber and amplifier."""

import contextlib
import os
import tempfile
from pathlib import Path

import numpy as np

os.environ["LSLAPICFG"] = str(Path(__file__).parent.parent / "tests/support/lsl_api.cfg")


@contextlib.contextmanager
def serving(model, backend="auto", **settings):
    """A service with the pipeline `hand`. Gives it and the name of its stream."""
    from nervelane.kernels.backends import get_backend
    from tests.support.outlet import holding, unique_name
    from tests.support.processes import Service

    backend, stream = get_backend(backend), unique_name()
    print(f"Back end {backend.name}, {backend.hardware()}. The signal is simulated.")
    with tempfile.TemporaryDirectory() as folder, Service(Path(folder), backend=backend.name) as service:
        service.upload("model", model)
        service.call("PUT", "/v1/pipelines/hand", json=holding(stream, model="model", **settings))
        yield service, stream


def spread(values, points=(50, 99, 100), digits=1):
    """Percentiles, as columns of a table."""
    return "".join(f"{value:9.{digits}f}" for value in np.percentile(values, points))
