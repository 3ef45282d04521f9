"""Simulated people who choose, and models of them."""

import dataclasses
import functools

import numpy as np

from nervelane.pipelines import Recording, train
from nervelane.pipelines.recordings.recording import number_repetitions
from nervelane.pipelines.simulation.amplifier import record
from nervelane.pipelines.simulation.eeg import SimulatedEeg, SimulatedFlicker
from tests.support.models import altered, recipe, signal_of

RATE = 250
LINES = ["A B C", "D E F", "G H I", "A D G", "B E H", "C F I"]
FLASH = 50


@functools.cache
def lights():
    return train("ssvep", [record(SimulatedFlicker(0), 2)], backend="cpu")


@functools.cache
def looking(*steps, seed=3):
    """(samples, 14) of a person who looks at each light for so many seconds."""
    person = SimulatedFlicker(seed)
    return np.vstack([person.render(label, round(RATE * seconds)) for label, seconds in steps])


@functools.cache
def spelling(word, seed=1, rounds=8):
    """A speller's markers are the labels. At a dash, the person attends to no symbol."""
    random, markers, hits, at = np.random.default_rng(seed), [], [], 3 * RATE
    for symbol in word:
        markers.append((at, f"trial {symbol}"))
        for line in np.concatenate([random.permutation(LINES) for _ in range(rounds)]):
            markers.append((at := at + FLASH, f"flash {line}"))
            hits += [at] * (symbol in line)
        markers.append((at + FLASH, "end"))
        at += 2 * RATE
    head = SimulatedEeg(seed)
    signal, wave = head.render("rest", at), 30 * np.exp(-0.5 * ((np.arange(RATE) / RATE - 0.35) / 0.05) ** 2)
    for start in hits:
        signal[start : start + RATE] += np.outer(wave, [name in ("Cz", "Pz") for name in head.channels])
    plain = Recording.from_array(signal, RATE, channels=head.channels)
    return dataclasses.replace(plain, trials=number_repetitions([(at, at, text) for at, text in markers]))


@functools.cache
def speller():
    return train("p300", [spelling("AEI", seed=0)], backend="cpu")


def selected(decisions):
    """The labels that command something. Each must be a selection."""
    commands = [each for each in decisions if each.label != "rest"]
    assert commands == [each for each in decisions if each.event]
    assert all((d.state, d.event) == ("active", {"selection": d.label, "sample": d.sample}) for d in commands)
    return [each.label for each in commands]


CENTRED = recipe(
    window_ms=1000,
    hop_ms=200,
    selects=True,
    channels=["C5", "C3", "Cz", "C4", "C6"],
    signal=[{"stage": "filter", "highpass_hz": 8, "lowpass_hz": 14}],
    features=[{"stage": "tangent_space", "recentre": True}],
    classifiers=[{"stage": "logistic", "penalty": 10, "standardize": False}],
)


def gains_of(number):
    """The third person's left side is far weaker than the others', as in an imagined right hand."""
    left = {1: 1.0, 2: 1.3, 3: 0.35}[number]
    return np.array([left if name in ("C3", "C5") else 1.0 for name in SimulatedEeg.channels], np.float32)


@functools.cache
def imaginer(number, day=0):
    """Three imagined movements of each hand."""
    plain = record(SimulatedEeg(10 * number + day), 3)
    return altered(plain, signal_of(plain) * gains_of(number), name=f"p{number}_day{day}")
