"""Training beside its peers, from host arrays to a model. Run it with `python -m benchmarks.learners`."""

import argparse
import functools
import json
import os
import warnings
from pathlib import Path

import numpy as np
from sklearn import ensemble, neighbors, tree
from sklearn.datasets import make_classification

from benchmarks.timing import seconds
from nervelane.kernels.backends import get_backend
from nervelane.pipelines import estimators

THREADS = min(os.cpu_count(), 16)
HELD_OUT, QUERIES = 50_000, 10_000
FOREST = {"n_estimators": 100, "max_depth": 16, "random_state": 0}
BOOSTING = {"n_estimators": 30, "max_depth": 6, "learning_rate": 0.3, "reg_lambda": 1, "min_child_weight": 1}
# With 8 classes, LightGBM's Hessians are 4 / 7 of XGBoost's and ours. These settings take its steps.
AS_LIGHTGBM = BOOSTING | {name: BOOSTING[name] * 7 / 4 for name in list(BOOSTING)[2:]}


def xgboost_peers():
    import xgboost

    peers = {"XGBoost": xgboost.XGBClassifier(**BOOSTING, n_jobs=THREADS)}
    if xgboost.build_info()["USE_CUDA"]:
        peers["XGBoost, GPU"] = xgboost.XGBClassifier(**BOOSTING, device="cuda", n_jobs=THREADS)
    return peers


def lightgbm_peers():
    import lightgbm

    by_depth = {"num_leaves": 64, "min_child_samples": 1}
    return {"LightGBM": lightgbm.LGBMClassifier(**BOOSTING, **by_depth, n_jobs=THREADS, verbose=-1)}


LEARNERS = {
    "forest": (
        estimators.RandomForestClassifier(**FOREST),
        lambda: {"scikit-learn": ensemble.RandomForestClassifier(**FOREST, n_jobs=THREADS)},
    ),
    "extra": (
        estimators.ExtraTreesClassifier(**FOREST),
        lambda: {"scikit-learn": ensemble.ExtraTreesClassifier(**FOREST, n_jobs=THREADS)},
    ),
    "xgboost": (estimators.GradientBoostingClassifier(**BOOSTING), xgboost_peers),
    "lightgbm": (estimators.GradientBoostingClassifier(**AS_LIGHTGBM), lightgbm_peers),
    "tree": (
        estimators.DecisionTreeClassifier(max_depth=16),
        lambda: {"scikit-learn": tree.DecisionTreeClassifier(max_depth=16, random_state=0)},
    ),
    "adaboost": (
        estimators.AdaBoostClassifier(100),
        lambda: {"scikit-learn": ensemble.AdaBoostClassifier(n_estimators=100, random_state=0)},
    ),
}


def simulated(rows):
    """Rows to learn from, and rows to hold out. Both are float32, which is what every peer works in."""
    features, labels = make_classification(
        rows + HELD_OUT, 256, n_informative=32, n_redundant=32, n_classes=8, class_sep=1.6, random_state=0
    )
    features = np.ascontiguousarray(features, np.float32)
    return (features[:rows], labels[:rows]), (features[rows:], labels[rows:])


def recorded(file):
    """The features of the `emg` preset, from repetitions 0-3 and 4-7."""
    from nervelane.pipelines import export_features, read_recording, train

    parts = [[read_recording(file, reps=reps)] for reps in ("0-3", "4-7")]
    print(f"Training the whole preset takes {seconds(lambda: train('emg', parts[0]), repeats=3):.2f} s.")
    model = train("emg", parts[0])
    tables = [export_features(model, part) for part in parts]
    return [(table.features, table.labels) for table in tables]


def report(name, time, accuracy, own_time):
    print(f"  {name:34}{1e3 * time:11.1f} ms{100 * accuracy:8.2f} %{time / own_time:8.1f} x", flush=True)


def compare(name, data, test, with_peers):
    ours, peers = LEARNERS[name]
    own = seconds(functools.partial(ours.fit, *data), repeats=5 if len(data[0]) < 100_000 else 1)
    report("Nervelane", own, ours.score(*test), own)
    for label, peer in peers().items() if with_peers else ():
        fit = functools.partial(peer.fit, *data)
        times = [seconds(fit, repeats=1, warm="GPU" in label)]
        while sum(times) < 2.5 and len(times) < 5:
            times.append(seconds(fit, repeats=1, warm=False))
        if "GPU" in label:  # It falls back to the CPU with only a warning.
            assert (
                "cuda" in json.loads(peer.get_booster().save_config())["learner"]["generic_param"]["device"]
            )
        report(label, np.median(times), peer.score(*test), own)


def compare_neighbors(data, test, with_peers):
    """Half of the rows are rest. SMOTE evens the classes out, and kNN labels new rows."""
    rows, labels = data[0], np.where(data[1] < 4, 0, data[1])
    queries, truth = test[0][:QUERIES], np.where(test[1] < 4, 0, test[1])[:QUERIES]

    def timed(smote, knn, repeats, place=lambda array: array):
        def work():
            found[:] = knn.fit(*smote.fit_resample(place(rows), labels)).predict(queries)

        found = np.empty_like(truth)
        return seconds(work, repeats=repeats, warm=repeats > 1), np.mean(found == truth)

    ours = estimators.SMOTE(random_state=0), estimators.KNeighborsClassifier()
    own = timed(*ours, 5, get_backend("auto").upload)
    report("Nervelane", *own, own[0])
    report("Nervelane, new rows via the host", *timed(*ours, 5), own[0])
    if with_peers:
        from imblearn.over_sampling import SMOTE

        search = neighbors.NearestNeighbors(n_neighbors=6, n_jobs=THREADS)
        peers = SMOTE(random_state=0, k_neighbors=search), neighbors.KNeighborsClassifier(n_jobs=THREADS)
        report("imbalanced-learn", *timed(*peers, 1), own[0])


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("learners", nargs="*", default=[*LEARNERS, "knn"], help=", ".join([*LEARNERS, "knn"]))
    parser.add_argument("--rows", type=int, default=50_000)
    parser.add_argument("--emg", type=Path, help="a recording of emg_3dc, in place of simulated rows")
    parser.add_argument("--no-peers", dest="peers", action="store_false")
    options = parser.parse_args()
    warnings.simplefilter("ignore")
    data, test = recorded(options.emg) if options.emg else simulated(options.rows)
    backend = get_backend("auto")
    print(
        f"Back end {backend.name}, {backend.hardware()}. Peers on {THREADS} threads. Rows: {data[0].shape}."
    )
    for name in options.learners:
        print(name)
        if name == "knn":
            compare_neighbors(data, test, options.peers)
        else:
            compare(name, data, test, options.peers)


if __name__ == "__main__":
    main()
