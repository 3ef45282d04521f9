"""Simulated people who choose, and models of them."""

import dataclasses
import functools

import numpy as np

from nervelane.pipelines import Recording, train
from nervelane.pipelines.recordings.recording import number_repetitions
from nervelane.pipelines.simulation.amplifier import record
from nervelane.pipelines.simulation.eeg import SimulatedEeg, SimulatedFlicker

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
