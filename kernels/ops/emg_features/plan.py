"""Which jobs give the wanted features, and where each value lands."""

import math
from collections.abc import Sequence
from itertools import combinations, pairwise
from typing import NamedTuple

SUMS, TDPSD, BURG, SLOPES, SPECTRUM, WAVELETS, L_SCALE, SAMPLE_ENTROPY, FUZZY_ENTROPY = range(9)
"""The families, numbered as in emg_features.cu."""

# Each family's values, in the order in which its kernel writes them.
_OF_SUMS = (
    *("MAV", "ZC", "SSC", "WL", "MFL", "MSR", "WAMP", "RMS", "IAV", "DASDV", "VAR", "LD", "MAVFD", "MPK"),
    *("SKEW", "KURT", "PAP", "MZP", "TM", "ISD", "COR", "MDIFF", "MLK", "ACT", "MOB", "COMP", "MEAN"),
)
_OF_TDPSD = ("M0", "M2", "M4", "SPARSI", "IRF", "WLF")
_OF_SPECTRUM = ("MDF", "MNF", "MNP", "SM")
_OF_WAVELETS = ("WENG", "WV", "WWL", "WENT")
_OF_SAMPLE_PAIRS = {"LS": L_SCALE, "SAMPEN": SAMPLE_ENTROPY, "FUZZYEN": FUZZY_ENTROPY}
# The slots of SUMS that a phasor reads. After the named ones comes the WL of the differences.
_PHASORS = {
    "RMSPHASOR": (_OF_SUMS.index("RMS"), _OF_SUMS.index("DASDV")),
    "WLPHASOR": (_OF_SUMS.index("WL"), len(_OF_SUMS)),
}

NAMES = (
    *(*_OF_SUMS, *_OF_TDPSD, *_OF_SPECTRUM, *_OF_WAVELETS, *_OF_SAMPLE_PAIRS, *_PHASORS),
    *("AR", "AR9", "CC", "MAVSLP", "DFTR"),
)

_BAND_EDGES_HZ = (20, 92, 163, 235, 305, 378, 450)
_MOST_SAMPLE_PAIRS = 1 << 30


class Options(NamedTuple):
    """The features' parameters. The stage `emg_features` describes them."""

    threshold: float
    wamp_threshold: float
    ar_order: int
    segments: int
    tm_order: int
    sm_order: int
    entropy_dimension: int
    entropy_tolerance: float


class Job(NamedTuple):
    """A family, and the parameters that its kernel takes."""

    family: int
    order: int = 0
    first: float = 0.0
    second: float = 0.0


def padded_length(window: int) -> int:
    """The length of the Fourier transform."""
    return 1 << (window - 1).bit_length()


def band_bins(rate_hz: float, window: int) -> list[tuple[int, int]]:
    """The bins strictly inside each of DFTR's bands that ends below half the rate."""
    edges = [round(hz * padded_length(window) / rate_hz, 9) for hz in _BAND_EDGES_HZ if hz < rate_hz / 2]
    return [(math.floor(low) + 1, math.ceil(high)) for low, high in pairwise(edges)]


class Plan:
    """Jobs write a row of values: (slots, channels), then (2, pairs of channels) for each phasor.

    Raises `ValueError` if a feature doesn't fit the signal.
    """

    def __init__(
        self, wanted: Sequence[str], options: Options, channels: int, window: int, rate_hz: float
    ) -> None:
        self.channels, self.rate_hz = channels, rate_hz
        self._options, self._window = options, window
        self._pairs = channels * (channels - 1) // 2
        self._slots = 0
        self.jobs: dict[Job, int] = {}
        """Each with its first slot."""
        self.phasors: list[tuple[int, int, int]] = []
        """Where in the row each finds the sizes of the signal and of its differences, and where it writes."""
        found = {name: self._slots_of(name) for name in wanted}
        self.values = self._slots * channels
        """The length of the row."""
        self._runs: list[tuple[str, int, bool]] = []
        for name, slots in found.items():
            if name in _PHASORS:
                size, difference = (slot * channels for slot in slots.values())
                self.phasors.append((size, difference, self.values))
                self._runs += [(name, self.values, True), (f"{name} ratio", self.values + self._pairs, True)]
                self.values += 2 * self._pairs
            else:
                self._runs += [(kind, slot * channels, False) for kind, slot in slots.items()]

    def width(self) -> int:
        """How many values are wanted."""
        return sum(self._pairs if paired else self.channels for _, _, paired in self._runs)

    def columns(self) -> list[int]:
        """Their places in the row."""
        return [
            start + index
            for _, start, paired in self._runs
            for index in range(self._pairs if paired else self.channels)
        ]

    def names(self, channels: Sequence[str]) -> list[str]:
        """Their names, such as `EMG1 AR 2`."""
        return [
            f"{owner} {kind}"
            for kind, _, paired in self._runs
            for owner in (map(" x ".join, combinations(channels, 2)) if paired else channels)
        ]

    def _slots_of(self, name: str) -> dict[str, int]:
        """The slot of each of a feature's values, by its name."""
        options = self._options
        if name in _OF_SUMS or name in _PHASORS:
            job = Job(SUMS, options.tm_order, options.threshold, options.wamp_threshold)
            start = self._place(job, len(_OF_SUMS) + 1)
            if name in _OF_SUMS:
                return {name: start + _OF_SUMS.index(name)}
            if not self._pairs:
                raise ValueError(f"{name} compares channels, and there is only one. Leave it out")
            return {"size": start + _PHASORS[name][0], "difference": start + _PHASORS[name][1]}
        if name in _OF_TDPSD:
            return {name: self._place(Job(TDPSD), len(_OF_TDPSD)) + _OF_TDPSD.index(name)}
        if name in _OF_SAMPLE_PAIRS:
            self._need(name, 2 if name == "LS" else options.entropy_dimension + 2)
            if self._window**2 * self.channels > _MOST_SAMPLE_PAIRS:
                raise ValueError(f"{name} is too much work for one hop. Leave it out, or shorten the window")
            job = Job(_OF_SAMPLE_PAIRS[name], options.entropy_dimension, options.entropy_tolerance)
            return {name: self._place(job, 1)}
        if name in _OF_WAVELETS:
            return self._wavelet_slots(name)
        if name in _OF_SPECTRUM or name == "DFTR":
            return self._spectrum_slots(name)
        if name == "MAVSLP":
            self._need(name, options.segments)
            count = options.segments - 1
            start = self._place(Job(SLOPES, options.segments), count)
        else:
            count = 9 if name == "AR9" else options.ar_order
            self._need(name, count + 1)
            start = self._place(Job(BURG, count), 2 * count) + count * (name == "CC")
        return {f"{name} {index + 1}": start + index for index in range(count)}

    def _spectrum_slots(self, name: str) -> dict[str, int]:
        bins = band_bins(self.rate_hz, self._window)
        job = Job(SPECTRUM, self._options.sm_order, self.rate_hz / padded_length(self._window))
        start = self._place(job, len(_OF_SPECTRUM) + len(bins))
        if name != "DFTR":
            return {name: start + _OF_SPECTRUM.index(name)}
        if not bins:
            raise ValueError(f"DFTR needs a rate above {2 * _BAND_EDGES_HZ[1]} Hz. Leave it out")
        if any(first >= stop for first, stop in bins):
            raise ValueError("DFTR's bands are narrower than the window's resolution. Lengthen the window")
        bands = list(pairwise(_BAND_EDGES_HZ))[: len(bins)]
        start += len(_OF_SPECTRUM)
        return {f"DFTR {low}-{high} Hz": start + index for index, (low, high) in enumerate(bands)}

    def _wavelet_slots(self, name: str) -> dict[str, int]:
        levels = max(math.floor(math.log2(self.rate_hz)) - 2, 1)
        parts = [f"A{levels}", *(f"D{level}" for level in range(levels, 0, -1))]
        start = self._place(Job(WAVELETS, levels), len(_OF_WAVELETS) * len(parts)) + _OF_WAVELETS.index(name)
        return {f"{name} {part}": start + len(_OF_WAVELETS) * index for index, part in enumerate(parts)}

    def _place(self, job: Job, slots: int) -> int:
        if job not in self.jobs:
            self.jobs[job] = self._slots
            self._slots += slots
        return self.jobs[job]

    def _need(self, name: str, samples: int) -> None:
        if self._window < samples:
            raise ValueError(
                f"{name} needs a window of {samples} samples, and this one has {self._window}. Lengthen it"
            )
