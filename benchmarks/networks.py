"""SVM, ELM and MLP training beside scikit-learn. Run it with `python -m benchmarks.networks`.

Each time is from host arrays to a fitted model. Ours includes calibration, which the peers are spared.
"""

import argparse
import functools
import os
import warnings

import numpy as np
from sklearn import linear_model, neural_network, pipeline, preprocessing, svm
from threadpoolctl import threadpool_limits

from benchmarks.learners import report
from benchmarks.timing import seconds
from nervelane.kernels.backends import get_backend
from nervelane.kernels.learners import elm
from nervelane.pipelines import estimators

WIDTH, CLASSES, HELD_OUT, UNITS = 256, 8, 1000, 1024
ADAM = {"alpha": 0.1, "batch_size": 200, "learning_rate_init": 1e-3, "max_iter": 10, "random_state": 0}


def elm_peer():
    """The same random units, then ridge regression. Both sides work in float64."""
    _, _, units, offsets = elm.random_layer(WIDTH, UNITS, seed=0)
    layer = preprocessing.FunctionTransformer(lambda rows: np.tanh(rows @ units.T.astype(float) + offsets))
    return pipeline.make_pipeline(
        layer, linear_model.RidgeClassifier(alpha=1, solver="cholesky", copy_X=False)
    )


# Ours, the peer, and the counts of threads among which the peer's fastest is taken. libsvm has one thread.
LEARNERS = {
    "svm": (estimators.SVC(), svm.SVC(cache_size=2000), [1]),
    "elm": (estimators.ELMClassifier(UNITS, alpha=1.0, random_state=0), elm_peer(), [16, 8]),
    "mlp": (
        estimators.MLPClassifier(128, **ADAM),
        neural_network.MLPClassifier((128,), n_iter_no_change=np.inf, **ADAM),
        [4, 1],
    ),
}


def simulated(rows):
    """Standardised features that mix 16 sources, with two overlapping clusters in each class."""
    random = np.random.default_rng(0)
    clusters = random.integers(2 * CLASSES, size=rows + HELD_OUT)
    sources = 1.4 * random.normal(size=(2 * CLASSES, 16))[clusters] + random.normal(size=(len(clusters), 16))
    features = sources @ random.normal(size=(16, WIDTH)) + 2 * random.normal(size=(len(clusters), WIDTH))
    features, labels = preprocessing.scale(features).astype(np.float32), clusters % CLASSES
    return (features[:rows], labels[:rows]), (features[rows:], labels[rows:])


def compare(name, data, test, with_peers):
    ours, peer, threads = LEARNERS[name]
    own = seconds(functools.partial(ours.fit, *data), repeats=5)
    report("Nervelane", own, ours.score(*test), own)
    times = {}
    for count in sorted({min(count, os.cpu_count()) for count in threads}) if with_peers else ():
        with threadpool_limits(count):
            times[count] = seconds(functools.partial(peer.fit, *data), repeats=1, warm=name == "elm")
    if times:
        best = min(times, key=times.get)
        report(f"scikit-learn, threads: {best}", times[best], peer.score(*test), own)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learners", nargs="*", default=list(LEARNERS), help=", ".join(LEARNERS))
    parser.add_argument("--rows", type=int, default=20_000)
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    data, test = simulated(options.rows)
    backend = get_backend("auto")
    print(f"Back end {backend.name}, {backend.hardware()}. Simulated rows: {data[0].shape}.")
    for name in options.learners:
        print(name)
        compare(name, data, test, options.peers)


if __name__ == "__main__":
    main()
