"""Finds the stretches of a running signal that look like rest, or like a gesture that was meant."""

from itertools import pairwise
from typing import NamedTuple, get_args

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend
from nervelane.pipelines.channels.matching import match
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.decoding.decision import Decision
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.decoding.pipeline import Pipeline
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Misfit
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recordings.recording import Recording, Trial, changes
from nervelane.pipelines.stages.signatures import powers_of

_LEAST_S = 0.8
_REST_BEFORE_S = 0.4
_MOST_S = 3.0
_MOST_WAVERING = 0.6
"""The standard deviation of the level within a held gesture, in log power."""
_MOST_FAULTY = 0.05
_NEAR_A_FAULT_S = 1.0
_MOST_GAIN, _MOST_APART = 2.4, 1.4
"""In log power: how far all channels may have moved, and how far one may lie beyond both its neighbours."""


class Heard(NamedTuple):
    """What a model made of each full window of a recording."""

    ends: NDArray[np.int64]
    """The sample before which each ends."""
    probabilities: NDArray[np.float64]
    signatures: NDArray[np.float64]
    distances: NDArray[np.float64]
    """(windows, classes), as the rest gate measures them."""
    margins: NDArray[np.float64]
    """The same of the margins over everyday activity."""
    is_sound: NDArray[np.bool_]
    is_refused: NDArray[np.bool_]
    """Whether it commanded nothing."""


class Movement(NamedTuple):
    """Consecutive windows."""

    windows: slice
    is_rest: bool
    is_held: bool
    """Whether it is steady, and rose out of rest."""

    def trial(self, heard: Heard, window: int, label: str) -> Trial:
        """Of the samples of these windows."""
        ends = heard.ends[self.windows]
        return Trial(int(ends[0]) - window, int(ends[-1]), label, 0)


def hear(model: Model, recording: Recording, backend: Backend) -> Heard:
    """Raises `TrainingError` if the electrodes weren't in order."""
    decoder, rows, decisions = Decoder(model, backend, live=False), [], list[Decision]()
    decoder.route(match(model.input, recording.info))
    pipeline = Pipeline.around(decoder, Policy(await_rest=False), model.rest or "")
    for block in recording.blocks():
        for _, hops in decoder.feeder.run(block):
            windows = list(decoder.windows(hops, 0, pipeline.safe_label))
            rows += [
                [each.sample + 1, *(each.outputs or [0] * model.outputs), *each.likeness] for each in windows
            ]
            pipeline.decide(windows, decisions)
    if not rows:
        raise TrainingError("There is too little signal to learn from.")
    if causes := {each.reason for each in decisions}.intersection(get_args(Misfit)):
        raise TrainingError(
            f"The signal didn't fit the model ({min(map(str, causes))}), so it teaches nothing."
        )
    if (faulty := np.array([each.state == "bad_signal" for each in decisions])).mean() > _MOST_FAULTY:
        raise TrainingError("An electrode was faulty for too much of the signal, so it teaches nothing.")
    reach = round(_NEAR_A_FAULT_S * 1000 / decoder.hop_ms)
    near = np.convolve(faulty, np.ones(2 * reach + 1))[reach:-reach] > 0
    edges = np.cumsum([1, model.outputs, model.gate["means"].shape[1], model.outputs])
    ends, probabilities, signatures, distances, margins = np.split(np.nan_to_num(rows), edges, axis=1)
    is_sound = ~near & [each.state != "warming_up" for each in decisions]
    is_refused = np.array([each.label == pipeline.safe_label for each in decisions])
    return Heard(
        ends[:, 0].astype(np.int64), probabilities, signatures, distances, margins, is_sound, is_refused
    )


def movements(model: Model, heard: Heard) -> list[Movement]:
    """In their order, each without its rise and its fall, and cut to a few seconds."""
    levels, layout = heard.signatures[:, 0], model.layout
    at_rest = (levels < model.gate["calm"][0]) | (heard.probabilities.argmax(axis=1) == model.rest_number)
    per_s, reach = layout.rate_hz / layout.hop, -(-layout.window // layout.hop)
    found, rested = [], 0
    for start, stop in pairwise((0, *changes(at_rest), len(at_rest))):
        own = slice(start + reach, min(stop - reach, start + reach + round(_MOST_S * per_s)))
        if stop - start >= _LEAST_S * per_s and own.stop > own.start and heard.is_sound[own].all():
            is_held = rested >= _REST_BEFORE_S * per_s and levels[own].std() < _MOST_WAVERING
            found.append(Movement(own, bool(at_rest[start]), bool(is_held)))
        rested = stop - start
    return found


def check_contact(model: Model, heard: Heard, found: list[Movement], quiet_share: float) -> None:
    """Raise `TrainingError` if one electrode alone has become noisy at rest, or hears gestures otherwise.

    This finds a poor contact that is too slight to stop commands. A band that sits elsewhere, or a muscle
    that stays tense, changes neighbours together. The quietest `quiet_share` of it counts as rest.
    """
    powers, known = powers_of(heard.signatures), powers_of(model.gate["means"])
    typical = np.median(powers, axis=1)
    quiet = powers[typical <= np.quantile(typical, quiet_share)].mean(axis=0) - known[model.rest_number]
    if abs(np.median(quiet)) > _MOST_GAIN:
        raise TrainingError(
            "The signal has too little rest, or rest of another size than the model knows, "
            "so it teaches nothing."
        )
    apart = _beyond_neighbours(quiet)
    if moved := [each.windows for each in found if not each.is_rest]:
        shifts = [
            powers[own].mean(axis=0) - known[heard.probabilities[own].mean(axis=0).argmax()] for own in moved
        ]
        apart = np.maximum(apart, np.abs(_beyond_neighbours(np.mean(shifts, axis=0))))
    if apart.max() > _MOST_APART:
        name = model.channels[model.gate["pairs"][apart.argmax(), 0]]
        raise TrainingError(f"The electrode of {name} seems loose, so the signal teaches nothing.")


def _beyond_neighbours(values: NDArray[np.float64]) -> NDArray[np.float64]:
    sides = np.array([np.roll(values, 1), np.roll(values, -1)])
    return np.asarray(values - np.clip(values, sides.min(axis=0), sides.max(axis=0)))
