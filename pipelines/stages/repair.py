"""Learns how each channel follows from the others, so that a pipeline can go on when one dies."""

from collections.abc import Sequence
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops.repair import Patch
from nervelane.pipelines.artifacts import baseline
from nervelane.pipelines.artifacts.estimates import Repairer, explained_shares
from nervelane.pipelines.artifacts.excerpt import Excerpt
from nervelane.pipelines.artifacts.fit import LEAST_RATE_HZ
from nervelane.pipelines.common.arrays import Learned, Shapes, check_sizes
from nervelane.pipelines.stages.base import SignalStage
from nervelane.pipelines.stages.filter import check_after_highpass
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal

_MOST_CHANNELS = 1024
_MOST_SAMPLES = 1 << 15


class Repair(SignalStage):
    """Changes nothing until a policy with `max_estimated_channels` meets a faulty channel."""

    cleans = True

    stage: Literal["repair"] = "repair"

    def check(self, layout: Layout) -> None:
        if len(layout.channels) > _MOST_CHANNELS:
            raise ValueError(f"it takes at most {_MOST_CHANNELS} channels")
        if layout.rate_hz < LEAST_RATE_HZ:
            raise ValueError(f"it needs a rate of {LEAST_RATE_HZ:g} Hz or more")

    def check_place(self, earlier: Sequence[SignalStage], *, in_branch: bool) -> None:
        check_after_highpass(earlier, in_branch=in_branch)
        if mixer := next((stage for stage in earlier if stage.mixes_channels), None):
            raise ValueError(
                f"it must come before {mixer.stage}, which would spread a fault to every channel"
            )

    def shapes(self, layout: Layout) -> Shapes:
        channels = len(layout.channels)
        return {
            "precision": (np.float64, (channels, channels)),
            "variances": (np.float64, (channels,)),
            "window": (np.float32, (layout.window, channels)),
        }

    def fit(self, signal: TrainingSignal) -> Learned:
        # Blinks belong in the fit, since the stages that follow expect them with their whole map.
        excerpt = Excerpt.of_segments(signal.segments, signal.layout.rate_hz).without_bursts()
        rows = excerpt.samples[excerpt.rows(_MOST_SAMPLES)].astype(np.float64)
        quiet, starts = baseline.quiet_windows(signal.segments, signal.layout.window)
        segment, start = starts[len(starts) // 2]
        return {
            "precision": baseline.inverse(baseline.covariance_of(rows[None])),
            "variances": np.mean(quiet**2, axis=(0, 1)),
            "window": signal.segments[segment][start : start + signal.layout.window],
        }

    def without_signal(self, learned: Learned) -> Learned:
        return {**learned, "window": _surrogate(learned["window"])}

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        check_sizes(learned, 1e30)

    def bind(self, space: Workspace, layout: Layout, learned: Learned, source: Array, target: Array) -> Step:
        return self.repairer(space, learned, source, target).patch.step

    def repairer(self, space: Workspace, learned: Learned, source: Array, target: Array) -> Repairer:
        """The step, with the means to set it to work."""
        return Repairer(learned, Patch(space, len(learned["window"]), source, target))

    def describe(self, learned: Learned, layout: Layout) -> dict[str, Any]:
        trusted = explained_shares(learned, np.diag(learned["precision"])) >= Repairer.LEAST_SHARE
        return {"not_estimable": [layout.channels[column] for column in np.flatnonzero(~trusted)]}


def _surrogate(window: NDArray[np.float32]) -> NDArray[np.float32]:
    """Noise with the window's spectra and covariance. Its phases are lost, and with them its course."""
    spectra = np.fft.rfft(window.astype(np.float64), axis=0)
    inner = spectra[1 : (len(window) + 1) // 2]
    phases = np.random.default_rng(0).uniform(0, 2 * np.pi, len(inner))
    inner *= np.exp(1j * (phases - np.angle(inner[:, window.var(axis=0).argmax()])))[:, None]
    return np.fft.irfft(spectra, len(window), axis=0).astype(np.float32)
