import numpy as np
import pytest

from nervelane.kernels.ops import vote
from tests.support.kernels import run


@pytest.mark.parametrize(("weights", "classes"), [([1], 2), ([1, 3, 0.5], 33)])
def test_is_the_weighted_mean_and_lands_in_host_memory(backend, weights, classes):
    members = np.random.default_rng(0).dirichlet(np.ones(classes), (len(weights), 9)).astype(np.float32)
    host, pinned = backend.shared((9, classes), np.float32)
    run(backend, vote.bind(backend, weights, backend.upload(members), pinned), 7)
    np.testing.assert_allclose(host[:7], np.average(members, axis=0, weights=weights)[:7], rtol=1e-6)
    assert not host[7:].any()
