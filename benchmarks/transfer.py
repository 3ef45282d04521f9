"""Motor imagery with little calibration. Run it with `python -m benchmarks.transfer DATA_FOLDER`."""

import argparse
import dataclasses
import logging
from collections import defaultdict
from pathlib import Path

import numpy as np
from scipy.signal import butter, sosfilt

from nervelane.kernels.backends import get_backend
from nervelane.pipelines import adapt, evaluate, learn, read_recording, train

PEOPLE = ("S001", "S007", "S012")
CLASSES = ["T1", "T2"]
USE_S = 40


def runs_of(data, person):
    return [read_recording(file) for file in sorted(data.glob(f"eeg_mi/{person}*_16ch.edf"))]


def ten_trials(run):
    """The run up to its fifth trial of each class."""
    trials = tuple(trial for trial in run.trials if trial.label in CLASSES and trial.repetition < 5)
    return dataclasses.replace(run, samples=trials[-1].stop, trials=trials)


def ours(others, runs, backend):
    """Each run gives ten trials in turn, and the other two are scored."""
    base, found = train("motor-imagery", others, classes=CLASSES, backend=backend), defaultdict(list)
    for run in runs:
        ten, tests = ten_trials(run), [each for each in runs if each is not run]
        models = {
            "Other people alone": base,
            "And re-centred without labels": adapt(base, [ten], labels=False, backend=backend).model,
            "The ten trials alone": train("motor-imagery", [ten], classes=CLASSES, backend=backend),
            "Other people, adapted on the ten": adapt(base, [ten], backend=backend).model,
        }
        for name, model in models.items():
            found[name] += [evaluate(model, [test], backend=backend).trial_accuracy for test in tests]
        for test, earlier in zip(tests, tests[::-1], strict=True):
            own = train("motor-imagery", [earlier], classes=CLASSES, backend=backend)
            found["The person's own other run, adapted on the ten"].append(
                evaluate(adapt(own, [ten], backend=backend).model, [test], backend=backend).trial_accuracy
            )
            cut, model = round(USE_S * test.rate_hz), models["Other people, adapted on the ten"]
            later = dataclasses.replace(test, trials=test.trials_between(cut, test.samples))
            updated = learn(model, [dataclasses.replace(test, samples=cut, trials=())], backend=backend).model
            for name, each in (("without an update", model), ("after an update from those", updated)):
                accuracy = evaluate(each, [later], backend=backend).trial_accuracy
                found[f"Adapted, from {USE_S} s into a run, {name}"].append(accuracy)
    return found


def peers(others, runs):
    """A covariance of 8 to 30 Hz for each trial, from 0.5 to 3.5 s."""
    from pyriemann.estimation import Covariances
    from pyriemann.tangentspace import TangentSpace
    from pyriemann.transfer import MDWM, TLCenter, TLClassifier, TLRotate, TLScale, encode_domains
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    def covariances(run):
        signal = run.read(0, run.samples).astype(float)
        signal = sosfilt(
            butter(4, (8, 30), "bandpass", fs=run.rate_hz, output="sos"), signal - signal[0], axis=0
        )
        trials, half = [trial for trial in run.trials if trial.label in CLASSES], round(run.rate_hz / 2)
        epochs = np.array([signal[trial.start + half : trial.start + 7 * half].T for trial in trials])
        return Covariances("lwf").transform(epochs), np.array([trial.label for trial in trials])

    def plain():
        return make_pipeline(TangentSpace(), LogisticRegression())

    found, sources = defaultdict(list), [covariances(run) for run in others]
    for run in runs:
        parts = [*sources, own := covariances(ten_trials(run))]
        domains = np.repeat([*map(str, range(len(sources))), "new"], [len(labels) for _, labels in parts])
        encoded = encode_domains(*map(np.concatenate, zip(*parts, strict=True)), domains)
        rotated = [TLCenter("new"), TLScale("new", centered_data=True), TLRotate("new")]
        fitted = {
            "the ten trials alone": plain().fit(*own),
            "re-centred": make_pipeline(TLCenter("new"), TLClassifier("new", plain())).fit(*encoded),
            "Procrustes": make_pipeline(*rotated, TLClassifier("new", plain())).fit(*encoded),
            "MDWM": MDWM(0.5, "new").fit(*encoded),
        }
        for matrices, labels in (covariances(each) for each in runs if each is not run):
            for name, peer in fitted.items():
                found[f"pyRiemann, {name}"].append(np.mean(peer.predict(matrices) == labels))
    return found


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--backend", default="auto")
    arguments, table = parser.parse_args(), defaultdict(list)
    logging.disable(logging.WARNING)
    runs = {person: runs_of(arguments.data, person) for person in PEOPLE}
    for person in PEOPLE:
        others = [run for other in PEOPLE if other != person for run in runs[other]]
        found = ours(others, runs[person], get_backend(arguments.backend).name) | peers(others, runs[person])
        for name, shares in found.items():
            table[name].append(100 * np.mean(shares))
    print(f"{'Trials right, %':60}", *(f"{name:>6}" for name in (*PEOPLE, "mean")))
    for name, shares in table.items():
        print(f"{name:60}", *(f"{share:6.1f}" for share in (*shares, np.mean(shares))))


if __name__ == "__main__":
    main()
