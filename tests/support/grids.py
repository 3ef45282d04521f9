"""A small simulated grid, its model, and how well two trains of firings agree."""

import functools

import numpy as np

from nervelane.pipelines import decompose, load_recipe
from nervelane.pipelines.simulation.grid import SimulatedGrid
from tests.support.outlet import Amplifier


def small_grid(seed, **options):
    return SimulatedGrid(seed, side=4, units=6, snr_db=25, **options)


def small_recipe(**changes):
    stage = {"stage": "motor_units", "starts": 24, "rounds": 4, "delays": 12}
    return load_recipe(dict(load_recipe("motor-units"), features=[stage], **changes))


@functools.cache
def decomposed(backend="cpu"):
    """With the true firings of the units that are recruited."""
    grid = small_grid(0)
    found = decompose(grid.record(14), recipe=small_recipe(), backend=backend)
    return found, [np.array(each) for each in grid.firings if each]


@functools.cache
def contraction(seconds=14):
    """Another one, from rest to rest."""
    return small_grid(1).record(seconds, ramp_s=1.5).read(0, seconds * 2048)


def agreement(ours, theirs):
    """Common over all firings, within one sample, after the best constant lag."""
    lags = np.subtract.outer(ours, theirs).ravel()
    common = np.convolve(
        np.bincount(lags[np.abs(lags) <= 80].astype(int) + 80, minlength=3), np.ones(3)
    ).max()
    return common / max(len(ours) + len(theirs) - common, 1)


def firings_of(decisions):
    found = {}
    for decision in decisions:
        for name, samples in decision.firings.items():
            found.setdefault(name, []).extend(samples)
    return found


def playing(stream, signal, speed=1):
    """An amplifier that sends this signal of a small grid in a loop."""

    def change(chunk, first):
        return signal.take(first + np.arange(len(chunk)), axis=0, mode="wrap")

    names = small_grid(0).channels
    return Amplifier(
        stream, declared_hz=2048, sent_hz=2048 * speed, chunks=(40 * speed,), labels=names, change=change
    )
