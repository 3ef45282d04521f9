"""Simulated recordings, and models trained on them. Each is made once."""

import functools
import itertools

import numpy as np

from nervelane.kernels.ops.intake.feeder import as_floats
from nervelane.pipelines import Policy, Recording, load_recipe, train
from nervelane.pipelines.simulation.amplifier import record
from nervelane.pipelines.simulation.eeg import SimulatedEeg
from nervelane.pipelines.simulation.emg import SimulatedEmg, SimulatedTaps

CHANNELS = tuple(f"EMG{number}" for number in range(1, 9))
JOINTS = {"wrist": ("flexion", "extension"), "hand": ("fist", "open")}


def at_once(**changes):
    """A policy for a signal that begins in mid-gesture."""
    return Policy(await_rest=False, **changes)


def after_rest(label, seconds=4.0):
    """(samples, 8) of a second of rest, and then one steady gesture."""
    return np.vstack([held("rest")[:1000], held(label, seconds)])


def recipe(**changes):
    """A small recipe that is warm after 300 ms."""
    plain = {
        "window_ms": 200,
        "hop_ms": 50,
        "signal": [{"stage": "filter", "highpass_hz": 20}],
        "features": [{"stage": "hudgins", "log": True}],
        "classifiers": [{"stage": "lda"}],
    }
    return load_recipe(plain | changes)


@functools.cache
def emg(seed=0, repetitions=2):
    """Trials of 2 s: rest, fist, rest, open, rest, flexion, rest, extension, and so on."""
    return record(SimulatedEmg(seed), repetitions)


@functools.cache
def eeg(seed=0):
    return record(SimulatedEeg(seed), 5)


@functools.cache
def grip(seed=0, classes=None):
    """Different seeds give different models of the same arm."""
    return train(recipe(), [emg(seed)], classes=classes, backend="cpu")


@functools.cache
def held(label, seconds=4.0):
    """(samples, 8) of one steady gesture."""
    signal = SimulatedEmg(seed=99).render(label, round(1000 * seconds) + 500)[500:]
    signal.flags.writeable = False
    return signal


def signal_of(recording):
    return as_floats(recording.read(0, recording.samples))


def labels_of(recording):
    labels = np.full(recording.samples, "", "U32")
    for trial in recording.trials:
        labels[trial.start : trial.stop] = trial.label
    return labels


def altered(recording, signal=None, **changes):
    """The recording with another signal, or other arguments of `Recording.from_array`."""
    arguments = {"rate_hz": recording.rate_hz, "labels": labels_of(recording), "channels": recording.channels}
    return Recording.from_array(signal_of(recording) if signal is None else signal, **arguments | changes)


def save_npz(path, recording):
    names, label = np.unique(labels_of(recording), return_inverse=True)
    arrays = {"x": signal_of(recording), "label": label, "class_names": names, "channels": recording.channels}
    np.savez(path, fs=recording.rate_hz, scale_uv=1.0, **arrays)
    return path


@functools.cache
def imagery(seed=0, asr=False):
    """A model of the simulated cap that can estimate a channel, removes its blinks, and would feel them."""
    signal = [{"stage": "filter", "highpass_hz": 1, "order": 2}, {"stage": "repair"}]
    signal += [*[{"stage": "asr"}] * asr, {"stage": "ica", "max_iterations": 50}]
    features = [{"stage": "band_power", "bands_hz": [[2, 8], [8, 14]]}]
    return train(
        recipe(window_ms=500, hop_ms=100, signal=signal, features=features), [eeg(seed)], backend="cpu"
    )


@functools.cache
def imagining(seconds, blinks="as_trained"):
    """The simulated cap while a left hand is imagined. Its blinks may be `moved` to one side, or `absent`."""
    amplifier = SimulatedEeg(seed=7)
    side = np.array([1, 0.3, 0.7, 0.2, 0, 0.3, *[0] * 8])
    amplifier._blink_map = {"as_trained": amplifier._blink_map, "moved": side, "absent": 0 * side}[blinks]
    signal = amplifier.render("left", round(seconds * amplifier.rate_hz))
    signal.flags.writeable = False
    return signal


def acted(*steps, seed=5, arm=None):
    """(samples, 8) of the simulated arm. A step is (label, seconds), and may have a strength too."""
    arm, pieces = arm or SimulatedEmg(seed), []
    for label, seconds, *strength in steps:
        arm.strength = strength[0] if strength else 1.0
        pieces.append(arm.render(label, round(1000 * seconds)))
    return np.concatenate(pieces)


@functools.cache
def cued(*labels, seconds=1.5, seed=6, turn=0):
    """A recording of these, one after another, with the band turned by so many places."""
    signal = np.roll(acted(*((label, seconds) for label in labels), seed=seed), turn, axis=1)
    return Recording.from_array(
        signal, 1000, labels=np.repeat(labels, round(1000 * seconds)), channels=CHANNELS
    )


@functools.cache
def jointed():
    """A model of two joints that was taught no combination."""
    features = [{"stage": "hudgins", "log": True}, {"stage": "tangent_space"}]
    return train(recipe(speed={}, features=features), [emg()], joints=JOINTS, backend="cpu")


def everyday(seed, seconds=60):
    return SimulatedEmg(seed).record_everyday(seconds)


@functools.cache
def taps():
    """A model of the brief gestures snap, tap and flick."""
    return train("emg-brief", [record(SimulatedTaps(), 6)], background=[everyday(1)], backend="cpu")


def commands_in(decisions):
    """Each label other than rest, when it begins."""
    return [label for label, _ in itertools.groupby(d.label for d in decisions) if label != "rest"]
