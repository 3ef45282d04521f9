"""From a signal to its components, with the artifacts among them chosen."""

import math
from collections.abc import Mapping, Sequence

import numpy as np
from pydantic import Field

from nervelane.kernels.backends import Backend
from nervelane.kernels.ops import fastica
from nervelane.pipelines.artifacts import events
from nervelane.pipelines.artifacts.components import Components
from nervelane.pipelines.artifacts.excerpt import Excerpt, Floats, band
from nervelane.pipelines.artifacts.scores import KINDS, MUSCLE_BAND_HZ, Evidence, Kind
from nervelane.pipelines.artifacts.sensors import Mask, Sensors
from nervelane.pipelines.channels.montage import Point
from nervelane.pipelines.channels.names import columns_of
from nervelane.pipelines.common.settings import Settings, Text

MOST_COMPONENTS = 64
LEAST_RATE_HZ = 30.0
_MOST_REMOVED = 12
_MOST_SAMPLES, _MOST_VALUES = 1 << 16, 1 << 23
_SAMPLES_PER_WEIGHT = 5
_USEFUL_RATE_HZ = 250.0


class Criteria(Settings):
    """Which components are removed."""

    kinds: tuple[Kind, ...] = KINDS
    """The artifacts to look for."""
    eye_channels: tuple[Text, ...] = ()
    """Channels that see the eyes, in place of those whose names say EOG. The frontal ones always count."""
    heart_channels: tuple[Text, ...] = ()
    """Channels that see the heart, in place of those whose names say ECG."""
    threshold: float = Field(0.5, gt=0, le=1)
    """A component with a higher score is removed."""
    most_removed: int | None = Field(None, ge=0, le=MOST_COMPONENTS)
    """By default half of the components, and at most 12."""
    max_iterations: int = Field(200, ge=1, le=10_000)

    def sensors(self, channels: Sequence[str], measured: Mapping[str, Point] | None = None) -> Sensors:
        """Raises `ValueError` if a named channel is missing."""
        eog, ecg = (columns_of(named, channels) for named in (self.eye_channels, self.heart_channels))
        return Sensors.of(channels, eog, ecg, measured)

    def cap(self, components: int) -> int:
        """How many may be removed. One always stays."""
        most = min(components // 2, _MOST_REMOVED) if self.most_removed is None else self.most_removed
        return max(min(most, components - 1), 0)

    def choose(self, scores: Floats, sizes: Floats) -> Mask:
        """Which to remove. Where the cap bites, the largest artifacts go first."""
        best, count = scores.max(axis=1, initial=0), len(scores)
        removed = np.zeros(count, bool)
        passing = [index for index in np.argsort(-best * sizes) if best[index] > self.threshold]
        removed[passing[: self.cap(count)]] = True
        return removed


class Fit:
    """One excerpt, and the steps from it to components."""

    def __init__(
        self, excerpt: Excerpt, sensors: Sensors, criteria: Criteria, backend: Backend, seed: int
    ) -> None:
        self.excerpt, self._sensors, self.criteria = excerpt.without_bursts(), sensors, criteria
        self._backend, self._seed = backend, seed
        most = min(_MOST_SAMPLES, _MOST_VALUES // excerpt.samples.shape[1])
        rows = self.excerpt.samples[self.excerpt.rows(most)].astype(np.float64)
        # An ECG of any size or unit must neither drown the scalp channels nor vanish among them.
        deviations = rows.std(axis=0)
        typical = np.median(deviations[~sensors.auxiliary])
        is_scaled = sensors.auxiliary & (deviations > 0) & (typical > 0)
        self._gains = np.where(is_scaled, 2 * typical / np.where(is_scaled, deviations, 1), 1)
        self._rows = rows * self._gains
        centred = self._rows - self._rows.mean(axis=0)
        inverse = np.linalg.pinv(centred.T @ centred / len(rows), fastica.RANK_TOLERANCE, hermitian=True)
        self.precision: Floats = inverse * np.outer(self._gains, self._gains)

    @property
    def _most_components(self) -> int:
        """With more than the signal's length can carry, ICA invents spikes that look like artifacts."""
        samples = min(len(self._rows), self.excerpt.seconds * _USEFUL_RATE_HZ)
        return min(max(math.isqrt(int(samples / _SAMPLES_PER_WEIGHT)), 2), MOST_COMPONENTS, len(self._gains))

    def components(self, start: Floats | None = None) -> Components:
        """`start` is an earlier unmixing matrix to go on from."""
        sensors = self._sensors
        found = fastica.decompose(
            self._backend,
            self._rows,
            seed=self._seed,
            max_iterations=self.criteria.max_iterations,
            components=self._most_components,
            start=None if start is None else start / self._gains,
        )
        rank = len(found.unmixing)
        components = Components(
            unmixing=found.unmixing * self._gains,
            mixing=found.mixing / self._gains[:, None],
            scores=np.zeros((rank, len(KINDS))),
            removed=np.zeros(rank, bool),
            places=np.nan_to_num(sensors.places),
            placed=sensors.placed,
            sees_eyes=sensors.eog | sensors.frontal,
            iterations=np.array([found.iterations], np.int64),
            converged=np.array([found.converged]),
        )
        if rank == 0:
            return components
        components = self._sharpened(self._scored(components))
        sizes = self._sizes(components)
        peaks = components.mixing[np.abs(components.mixing).argmax(axis=0), np.arange(rank)]
        order = np.argsort(-sizes, kind="stable")
        chosen = components.but(removed=self.criteria.choose(components.scores, sizes))
        return chosen.reordered(order, np.sign(peaks)[order])

    def _sizes(self, components: Components) -> Floats:
        return np.asarray(np.sum(components.mixing[~self._sensors.auxiliary] ** 2, axis=0))

    def _scored(self, components: Components) -> Components:
        evidence = Evidence(self.excerpt, self._sensors, components.unmixing, components.mixing)
        return components.but(scores=evidence.scores(self.criteria.kinds))

    def _sharpened(self, components: Components) -> Components:
        """Takes an artifact's map from the moments or the band in which it drowns all else.

        FastICA often shares a blink among several components, and the mean blink's map puts it into one.
        """
        samples, rate_hz = self.excerpt.samples, self.excerpt.rate_hz
        sizes = self._sizes(components)
        found = components.but(removed=self.criteria.choose(components.scores, sizes))
        courses = {
            index: samples @ found.unmixing[index].astype(np.float32) for index in found.removed_numbers
        }
        templates = {
            index: band(course, (MUSCLE_BAND_HZ[0], None), rate_hz)
            for index, course in courses.items()
            if found.reason(index) == "muscle"
        }
        for index in sorted(courses, key=lambda index: -sizes[index]):
            if found.reason(index) == "eye" and (blinks := events.only_blinks(courses[index], rate_hz)).any():
                templates[index] = blinks
                break
        for index, template in templates.items():
            scalp_map = (template.astype(np.float32) @ samples).astype(np.float64)
            components = components.pinned(index, scalp_map, self.precision)
        return self._scored(components) if templates else components
