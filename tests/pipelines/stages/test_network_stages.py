import numpy as np
import pytest

from nervelane.kernels.backends import get_backend
from nervelane.kernels.ops.growth import TrainingRows
from nervelane.pipelines.stages.base import Examples
from nervelane.pipelines.stages.networks import Elm, ElmRegressor, Mlp, MlpRegressor, Svm
from tests.support.kernels import scores

CPU = get_backend("cpu")
SMALL = {"units": 16, "epochs": 30, "batch_windows": 200, "learning_rate": 0.02}


def answers(stage, learned, rows, outputs):
    return scores(CPU, lambda features, result: stage.bind(CPU, learned, features, result), rows, outputs)


def disguised(sources):
    """With large offsets, very different scales, and a feature that never varies."""
    return np.c_[sources * [1e-3, 1e4] + [1, -1e6], np.full(len(sources), 7)].astype(np.float32)


@pytest.mark.parametrize("stage", [Svm(), Elm(units=16), Mlp(**SMALL)], ids=lambda stage: stage.stage)
def test_a_rare_class_has_an_equal_say_whatever_the_features_scales(stage):
    labels = (np.arange(1000) % 8 == 0).astype(np.int64)
    sources = np.random.default_rng(0).normal(size=(1000, 2)) + 1.4 * labels[:, None] - 0.7
    learned = stage.fit(Examples(disguised(sources), labels, 2, CPU, 0))
    rare = answers(stage, learned, disguised(np.array([[-1, -1], [0, 0], [1, 1]])), 2)[:, 1]
    assert (
        rare[0] < 0.2 < 0.35 < rare[1] < 0.65 < 0.8 < rare[2]
    )  # By their counts, the middle would be 0.125.


@pytest.mark.parametrize(
    "stage", [ElmRegressor(units=50, penalty=0.01), MlpRegressor(**SMALL)], ids=["elm", "mlp"]
)
def test_the_regressors_follow_two_curves(stage):
    sources = np.random.default_rng(0).uniform(-1, 1, (1100, 2))
    rows, values = disguised(sources), np.c_[sources[:, 0] ** 2, 500 + 100 * sources.prod(axis=1)]
    learned = stage.fit(CPU, TrainingRows(rows[100:], values[100:], np.ones(1000)), 0)
    misses = answers(stage, learned, rows[:100], 2) - values[:100]
    assert np.all(np.sqrt(np.mean(misses**2, axis=0)) < 0.2 * values.std(axis=0))


@pytest.mark.parametrize("ends", [[3, 2], [-1, 4], [2, 5]])
def test_support_vectors_out_of_range_are_refused(ends):
    learned = Svm().fit(Examples(np.eye(4, dtype=np.float32), np.array([0, 0, 1, 1]), 2, CPU, 0))
    Svm().check_learned(learned, 4)
    with pytest.raises(ValueError, match="don't divide the support vectors"):
        Svm().check_learned(learned | {"ends": np.int32(ends)}, 4)
