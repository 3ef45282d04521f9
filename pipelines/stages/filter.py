"""Butterworth high-pass and low-pass filters and notches, as one cascade."""

from collections.abc import Sequence
from typing import Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, model_validator

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import iir
from nervelane.pipelines.common.arrays import Learned, Shapes
from nervelane.pipelines.stages.base import SignalStage
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal

_HIGHEST_SHARE_OF_RATE = 0.45


class Filter(SignalStage):
    """A causal IIR filter."""

    mixes_channels = False

    stage: Literal["filter"] = "filter"
    highpass_hz: float | None = Field(None, ge=0.01)
    lowpass_hz: float | None = Field(None, ge=0.01)
    order: int = Field(4, ge=1, le=12)
    """Of the high-pass and of the low-pass, each."""
    notch_hz: tuple[PositiveFloat, ...] = Field((), max_length=12)
    notch_width_hz: float = Field(2.0, ge=0.05, le=50)
    """Between the points at which a notch lets half the power through."""

    @model_validator(mode="after")
    def _has_effect(self) -> Self:
        has_edge = self.highpass_hz or self.lowpass_hz
        if not has_edge and not self.notch_hz:
            raise ValueError("a filter needs highpass_hz, lowpass_hz or notch_hz")
        if self.highpass_hz and self.lowpass_hz and self.highpass_hz >= self.lowpass_hz:
            raise ValueError("highpass_hz must be below lowpass_hz")
        for name, needed in (("order", has_edge), ("notch_width_hz", self.notch_hz)):
            if not needed and getattr(self, name) != Filter.model_fields[name].default:
                raise ValueError(f"{name} has no effect on this filter")
        return self

    def check(self, layout: Layout) -> None:
        highest = max(self.highpass_hz or 0, self.lowpass_hz or 0, *self.notch_hz)
        if highest >= layout.rate_hz / 2:
            raise ValueError(
                f"{highest:g} Hz is not below half the rate of {layout.rate_hz:g} Hz. "
                "Lower it, or set `adaptive: true` in the recipe"
            )

    def fitted_to(self, rate_hz: float) -> "Filter | None":
        highest = _HIGHEST_SHARE_OF_RATE * rate_hz
        if self.highpass_hz and self.highpass_hz >= highest:
            raise ValueError(
                f"a high-pass at {self.highpass_hz:g} Hz leaves nothing at a rate of {rate_hz:g} Hz"
            )
        lowpass_hz = self.lowpass_hz if self.lowpass_hz and self.lowpass_hz < highest else None
        notch_hz = tuple(frequency for frequency in self.notch_hz if frequency < highest)
        kept: dict[str, object] = {}
        if self.highpass_hz or lowpass_hz:
            kept |= {"highpass_hz": self.highpass_hz, "lowpass_hz": lowpass_hz, "order": self.order}
        if notch_hz:
            kept |= {"notch_hz": notch_hz, "notch_width_hz": self.notch_width_hz}
        return Filter.model_validate(kept) if kept else None

    def shapes(self, layout: Layout) -> Shapes:
        return {"sos": (np.float64, ("sections", 6))}

    def fit(self, signal: TrainingSignal) -> Learned:
        # The model keeps the coefficients, so that it doesn't change with SciPy's design.
        from scipy.signal import butter, iirnotch

        rate_hz = signal.layout.rate_hz
        edges = (("highpass", self.highpass_hz), ("lowpass", self.lowpass_hz))
        parts = [butter(self.order, edge, kind, fs=rate_hz, output="sos") for kind, edge in edges if edge]
        parts += [np.hstack(iirnotch(at, at / self.notch_width_hz, fs=rate_hz)) for at in self.notch_hz]
        return {"sos": np.vstack(parts)}

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        check_sections(learned["sos"])

    def bind(self, space: Workspace, layout: Layout, learned: Learned, source: Array, target: Array) -> Step:
        return iir.bind(space, learned["sos"], source, target)

    def gain(self, learned: Learned, frequency_hz: float, rate_hz: float) -> float:
        delays = np.exp(-2j * np.pi * frequency_hz / rate_hz * np.arange(3))
        return float(np.prod(np.abs(learned["sos"][:, :3] @ delays) / np.abs(learned["sos"][:, 3:] @ delays)))

    def lag_samples(self, learned: Learned, layout: Layout) -> float:
        # The group delay, averaged over what the edges pass. A notch rings long, but on almost no signal.
        edges = learned["sos"][: len(learned["sos"]) - len(self.notch_hz)].reshape(-1, 2, 3)
        turns = np.exp(-1j * np.pi * np.outer(np.arange(3), np.arange(0.5, 8192) / 8192))
        sides = edges @ turns
        sides = np.where(sides == 0, 1e-300, sides)
        lags = ((edges * np.arange(3)) @ turns / sides).real
        power = np.abs(sides[:, 0] / sides[:, 1]).prod(axis=0) ** 2
        return float((lags[:, 0] - lags[:, 1]).sum(axis=0) @ power / max(power.sum(), 1e-300))

    def memory_samples(self, learned: Learned) -> float:
        return float(-1 / np.log(max(_largest_pole(learned["sos"]), 1e-9)))


def check_sections(sos: NDArray[np.float64]) -> None:
    """Raise `ValueError` unless the cascade is safe to run."""
    if not 1 <= len(sos) <= iir.MOST_SECTIONS or np.any(sos[:, 3] != 1) or np.any(np.abs(sos) > 1e3):
        raise ValueError(f"it needs 1 to {iir.MOST_SECTIONS} normalised sections")
    if _largest_pole(sos) >= 1:
        raise ValueError("the filter is unstable")


def has_highpass(stages: Sequence[SignalStage]) -> bool:
    """Whether one of them takes out a channel's offset."""
    return any(isinstance(stage, Filter) and stage.highpass_hz for stage in stages)


def check_after_highpass(earlier: Sequence[SignalStage], *, in_branch: bool) -> None:
    """The place of a stage that compares the signal with training's, and that offsets would mislead."""
    if in_branch or not has_highpass(earlier):
        raise ValueError("it must be among the recipe's own signal stages, after a filter with highpass_hz")


def _largest_pole(sos: NDArray[np.float64]) -> float:
    return max(float(np.abs(np.roots(section[3:])).max(initial=0)) for section in sos)
