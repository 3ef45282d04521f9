"""The splits of `benchmarks.intent`, as streams, and how commands are counted in them."""

import dataclasses
from typing import NamedTuple

import numpy as np

from nervelane.pipelines import Recording, predict
from nervelane.pipelines.recordings.recording import Trial

FOUR = ("hand_close", "hand_open", "flexion", "extension")
_LEAD_S = 4
_LATE_S = 0.3


def stream(pieces, rate_hz):
    """One continuous recording of (signal, label) pieces."""
    stops = np.cumsum([len(signal) for signal, _ in pieces]).tolist()
    trials = [
        Trial(stop - len(signal), stop, label, 0)
        for (signal, label), stop in zip(pieces, stops, strict=True)
        if label
    ]
    whole = Recording.from_array(np.concatenate([signal for signal, _ in pieces]), rate_hz, unit="counts")
    return dataclasses.replace(whole, trials=tuple(trials))


def changed(recording, change):
    return dataclasses.replace(recording, read=lambda *span: change(recording.read(*span).astype(np.float32)))


class Day:
    """One day's gestures of emg_everyday."""

    def __init__(self, path):
        with np.load(path) as file:
            x, active, segment, self.rate_hz = file["x"], file["active"], file["segment"], float(file["fs"])
            names, repetitions = file["class_names"][file["label"]], file["rep"]
        parts = np.split(np.arange(len(x)), np.flatnonzero(np.diff(segment)) + 1)
        self.segments = [
            (x[n].astype(np.float32), active[n], str(names[n[0]]), int(repetitions[n[0]])) for n in parts
        ]

    def picked(self, gestures, repetitions):
        return [each for each in self.segments if each[2] in ("rest", *gestures) and each[3] in repetitions]

    def taught(self, gestures, repetitions, *, whole):
        """Unless `whole`, a gesture is labelled only around its peak."""
        trials, edges = [], [0]
        for signal, active, label, repetition in (own := self.picked(gestures, repetitions)):
            inside = np.flatnonzero(active | whole | (label == "rest")) + edges[-1]
            trials.append(Trial(int(inside[0]), int(inside[-1]) + 1, label, repetition))
            edges.append(edges[-1] + len(signal))
        joined = stream([(each[0], "") for each in own], self.rate_hz)
        return dataclasses.replace(joined, trials=tuple(trials), breaks=tuple(edges[1:-1]))

    def lead(self):
        rest = np.concatenate([each[0] for each in self.picked((), range(10, 20))])
        return rest[: round(_LEAD_S * self.rate_hz)], ""

    def played(self, gestures, repetitions, effort=1.0):
        """The stream, and each gesture's peak in it."""
        pieces, peaks = [self.lead()], []
        for signal, active, label, _ in self.picked(gestures, repetitions):
            if label != "rest":
                peaks.append(sum(len(each) for each, _ in pieces) + np.flatnonzero(active).mean())
            pieces.append((signal, "") if label == "rest" else (effort * signal, label))
        return stream(pieces, self.rate_hz), peaks


def activities(path, day):
    """The first half of each activity, and one stream of the second halves."""
    with np.load(path) as file:
        x, segment, names = file["x"].astype(np.float32), file["segment"], file["segment_names"]
    halves = [np.array_split(x[segment == n], 2) for n, name in enumerate(names) if name != "calibration"]
    first = [stream([(each, "")], day.rate_hz) for each, _ in halves]
    return first, stream([day.lead(), *((each, "") for _, each in halves)], day.rate_hz)


class Heard(NamedTuple):
    """What a controller got."""

    recording: Recording
    samples: np.ndarray
    labels: np.ndarray
    reasons: np.ndarray

    @classmethod
    def of(cls, model, recording, policy, backend):
        rows = [
            (d.sample, d.label, d.reason or "") for d in predict(model, recording, policy, backend=backend)
        ]
        return cls(recording, *map(np.array, zip(*rows, strict=True)))

    def starts(self):
        return int(((self.labels != "rest") & (self.labels != np.r_[["rest"], self.labels[:-1]])).sum())

    def hours(self):
        return (self.recording.samples / self.recording.rate_hz - _LEAD_S) / 3600

    def between(self, start, stop):
        return slice(*np.searchsorted(self.samples, [start, stop]))

    def commands(self, late_s=_LATE_S, early_s=0.0):
        """For each gesture, the samples of its first and last command, or NaN."""
        found, rate_hz = [], self.recording.rate_hz
        for trial in self.recording.trials:
            if trial.label != "rest":
                own = self.between(trial.start - early_s * rate_hz, trial.stop + late_s * rate_hz)
                right = self.samples[own][self.labels[own] == trial.label]
                found.append(right[[0, -1]] if len(right) else [np.nan] * 2)
        return np.array(found)

    def shares(self, gestures, settle_s):
        """Of these gestures' settled windows: how many commanded their own class, and how many another."""
        right = wrong = total = 0
        for trial in self.recording.trials:
            if trial.label in gestures:
                labels = self.labels[
                    self.between(trial.start + (settle_s + 0.2) * self.recording.rate_hz, trial.stop)
                ]
                right, total = right + (labels == trial.label).sum(), total + len(labels)
                wrong += ((labels != trial.label) & (labels != "rest")).sum()
        return 100 * right / total, 100 * wrong / total
