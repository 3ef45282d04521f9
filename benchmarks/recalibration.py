"""Recalibration and drift on emg_myo. Run it with `python -m benchmarks.recalibration DATA_FOLDER`.

A model of session 1 is adapted on repetition 0 of session 2, and scored on the later repetitions.
"""

import argparse
import dataclasses
import functools
import multiprocessing
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np

from nervelane.kernels.backends import get_backend
from nervelane.pipelines import Pipeline, Recording, TrainingError, adapt, evaluate, read_recording, train
from nervelane.pipelines.decoding.drift import DUE_ABOVE, Drift

TUNED_ON = ("p10000", "p12378", "p22222", "p45744", "p60186", "p78549")
SETTLE_S = 1.0


def rotated(recording, places):
    return dataclasses.replace(recording, read=lambda *span: np.roll(recording.read(*span), places, axis=1))


class Person:
    def __init__(self, data, name, preset, backend):
        self.first, self.second = (data / f"emg_myo/{name}_session{number}.npz" for number in (1, 2))
        self.preset, self.options = preset, {"settle_s": SETTLE_S, "backend": backend}
        self.model = train(preset, [read_recording(self.first)], **self.options)
        self.new, self.later = read_recording(self.second, reps="0"), read_recording(self.second, reps="1-")
        self.adapted = functools.cache(self._adapted)

    def score(self, model, places=0):
        return 100 * evaluate(model, [rotated(self.later, places)], **self.options).balanced_accuracy

    def _adapted(self, labels, places=0):
        """Where `adapt` declines, the user is left with the old model."""
        try:
            return adapt(self.model, [rotated(self.new, places)], labels=labels, **self.options).model
        except TrainingError as error:
            print(f"{self.second.name}: {error}")
            return self.model

    def accuracy(self):
        models = {"unadapted": self.model, "no labels": self.adapted(False), "labels": self.adapted(True)}
        return {name: self.score(model) for name, model in models.items()}

    def rotation(self):
        return {f"by {places}": self.score(self.adapted(False, places), places) for places in range(1, 8)}

    def declining(self):
        """The share that is declined of each segment alone: rest, or one gesture with rest between."""
        shares = {}
        for name, whole in (("one repetition", self.new), ("six", read_recording(self.second))):
            declined = 0
            for span in whole.segments:
                part = Recording.from_array(whole.read(*span), whole.rate_hz, unit=whole.unit)
                try:
                    adapt(self.model, [part], labels=False, **self.options)
                except TrainingError:
                    declined += 1
            shares[name] = 100 * declined / len(whole.segments)
        return shares

    def drift(self):
        early = train(self.preset, [read_recording(self.first, reps="0-3")], **self.options)
        same, later = (read_recording(file, reps="4-5") for file in (self.first, self.second))
        runs = {
            "session 1": (early, same),
            "session 2": (early, later),
            "adapted": (self.adapted(True), later),
        }
        return {name: drift_score(*run, self.options["backend"]) for name, run in runs.items()}

    def speed(self):
        """Milliseconds in all and for each step, in the second of two runs."""
        row = {}
        for name, labels in (("labels", True), ("no labels", False)) * 2:
            marks = []
            started = time.perf_counter()
            adapt(
                self.model,
                [self.new],
                labels=labels,
                progress=lambda share, step, marks=marks: marks.append((step, time.perf_counter())),
                **self.options,
            )
            row[name] = 1000 * (time.perf_counter() - started)
            steps, times = zip(*marks, strict=True)
        return row | dict(zip(steps, 1000 * np.diff(times), strict=False))


def drift_score(model, recording, backend):
    """As the engine gets it, with a look every quarter of a second."""
    pipeline, drift, chunk = Pipeline(model, backend=backend), Drift(), round(recording.rate_hz / 4)
    for start in range(0, recording.samples - chunk, chunk):
        if decisions := pipeline.push(recording.read(start, start + chunk)):
            drift.look(pipeline, decisions[-1])
    return drift.describe()["score"] or np.nan


def measure(arguments, name):
    person = Person(arguments.data, name, arguments.preset, arguments.backend)
    result = {}
    for part in arguments.parts:
        result[part] = getattr(person, part)()
        print(name, part, np.round(list(result[part].values()), 2), file=sys.stderr, flush=True)
    return result


def main():
    parts = ["accuracy", "declining", "drift", "rotation", "speed"]
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=parts)
    parser.add_argument("--people", nargs="+", help="Such as p10000. By default, all.")
    parser.add_argument("--preset", default="emg")
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--workers", type=int, default=1, help="People at once. Time with one.")
    arguments = parser.parse_args()
    names = arguments.people or sorted(
        file.name.split("_")[0] for file in arguments.data.glob("emg_myo/*_session2.npz")
    )
    print(f"{get_backend(arguments.backend).hardware()}. Recalibration is due at a drift above {DUE_ABOVE}.")
    with ProcessPoolExecutor(arguments.workers, multiprocessing.get_context("spawn")) as pool:
        results = dict(zip(names, pool.map(functools.partial(measure, arguments), names), strict=True))
    for part in arguments.parts:
        rows = {name: result[part] for name, result in results.items()}
        columns = list(rows[names[0]])
        for title, group in (
            ("tuned on", [name for name in names if name in TUNED_ON]),
            ("the others", [name for name in names if name not in TUNED_ON]),
            ("all", names),
        ):
            if group:
                rows[title] = {column: np.mean([rows[name][column] for name in group]) for column in columns}
        print(f"\n{part:12}" + "".join(f"{column:>16}" for column in columns))
        for name, row in rows.items():
            print(f"{name:12}" + "".join(f"{value:16.2f}" for value in row.values()), flush=True)


if __name__ == "__main__":
    main()
