import os
import subprocess
import sys

import numpy as np
import pytest

from nervelane.kernels.backends import get_backend
from nervelane.kernels.errors import BackendError

WITHOUT_GPU = """
import logging
from nervelane.kernels.backends import get_backend
logging.basicConfig(level=logging.INFO)
print(get_backend("auto").name)
get_backend("cuda")
"""


def test_without_a_gpu_auto_says_why_and_cuda_is_an_error():
    environment = {**os.environ, "CUDA_VISIBLE_DEVICES": ""}
    done = subprocess.run(
        [sys.executable, "-c", WITHOUT_GPU], env=environment, capture_output=True, text=True
    )
    assert done.stdout == "cpu\n"
    assert "Using the CPU back end. CUDA is not available" in done.stderr
    assert "BackendError: CUDA is not available" in done.stderr


@pytest.mark.gpu
def test_auto_takes_a_gpu():
    assert get_backend("auto").name == "cuda"


@pytest.mark.parametrize("order", ["C", "F"])
def test_a_large_array_is_adopted_whole(backend, order):
    array = np.asarray(np.random.default_rng(0).random((1201, 1001)), order=order)
    for part in (array, array[:, 1:]):
        np.testing.assert_array_equal(backend.download(backend.adopt(part)), part)


def test_an_unknown_back_end_is_refused():
    with pytest.raises(BackendError, match="auto, cuda or cpu"):
        get_backend("tpu")
