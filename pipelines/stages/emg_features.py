"""The features and groups of the EMG literature, by the names that LibEMG gives them."""

from typing import Annotated, Literal, Self

from pydantic import Field, model_validator

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import emg_features
from nervelane.kernels.ops.emg_features.plan import NAMES, Options, Plan
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.settings import did_you_mean, listed
from nervelane.pipelines.stages.base import FeatureStage
from nervelane.pipelines.stages.layout import Layout

_HTD = ("MAV", "ZC", "SSC", "WL")
_LS4 = ("LS", "MFL", "MSR", "WAMP")
_TDPSD = ("M0", "M2", "M4", "SPARSI", "IRF", "WLF")
GROUPS = {
    "HTD": _HTD,
    "TDAR": (*_HTD, "AR"),
    "LS4": _LS4,
    "LS9": (*_LS4, "ZC", "RMS", "IAV", "DASDV", "VAR"),
    "TDPSD": _TDPSD,
    "TSTD": ("MAVFD", "DASDV", "WAMP", "ZC", "MFL", "SAMPEN", *_TDPSD),
    "ITD": ("ISD", "COR", "MDIFF", "MLK"),
    "HJORTH": ("ACT", "MOB", "COMP"),
    "COMB": ("WL", "SSC", "LD", "AR9"),
    "MSWT": ("WENG", "WV", "WWL", "WENT"),
}

_READ_BY = {
    "threshold": ("ZC", "SSC"),
    "wamp_threshold": ("WAMP",),
    "ar_order": ("AR", "CC"),
    "segments": ("MAVSLP",),
    "tm_order": ("TM",),
    "sm_order": ("SM",),
    "entropy_dimension": ("SAMPEN", "FUZZYEN"),
    "entropy_tolerance": ("SAMPEN", "FUZZYEN"),
}


class EmgFeatures(FeatureStage):
    """Named features of each channel, such as RMS or AR, and groups of them, such as TDAR or LS4."""

    stage: Literal["emg_features"] = "emg_features"
    use: tuple[Annotated[str, Field(max_length=64)], ...] = Field(min_length=1, max_length=128)
    """Features and groups, in the order of the row. A feature that several of them have comes once."""
    threshold: float = Field(0.0, ge=0, le=1e12)
    """The least step, in the signal's unit, for ZC and SSC to count."""
    wamp_threshold: float = Field(10.0, ge=0, le=1e12)
    """WAMP counts the steps above this, in the signal's unit."""
    ar_order: int = Field(4, ge=1, le=32)
    """Of AR and CC."""
    segments: int = Field(2, ge=2, le=32)
    """The parts of the window that MAVSLP compares."""
    tm_order: int = Field(3, ge=1, le=5)
    sm_order: int = Field(2, ge=0, le=4)
    entropy_dimension: int = Field(2, ge=1, le=8)
    """The length of the stretches that SAMPEN and FUZZYEN compare."""
    entropy_tolerance: float = Field(0.3, ge=0.01, le=10)
    """How far two stretches may differ and be alike, in the window's standard deviations."""

    @model_validator(mode="after")
    def _known_and_in_effect(self) -> Self:
        known = sorted([*GROUPS, *NAMES])
        for name in self.use:
            if name not in known:
                hint = f' (did you mean "{name.upper()}"?)' if name.upper() in known else ""
                raise ValueError(
                    f'there is no feature or group "{name}"{hint or did_you_mean(name.upper(), known)}. '
                    f"Choose from {listed(known, len(known))}"
                )
        for setting, readers in _READ_BY.items():
            changed = getattr(self, setting) != EmgFeatures.model_fields[setting].default
            if changed and not set(readers) & set(self._wanted()):
                raise ValueError(f"{setting} has no effect without {' or '.join(readers)}")
        return self

    def check(self, layout: Layout) -> None:
        self._plan(layout)

    def width(self, layout: Layout) -> int:
        return self._plan(layout).width()

    def names(self, layout: Layout) -> list[str]:
        return self._plan(layout).names(layout.channels)

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        return emg_features.bind(space, self._plan(layout), source, features, column)

    def _wanted(self) -> list[str]:
        return list(dict.fromkeys(member for name in self.use for member in GROUPS.get(name, (name,))))

    def _plan(self, layout: Layout) -> Plan:
        options = Options(*(getattr(self, setting) for setting in Options._fields))
        return Plan(self._wanted(), options, len(layout.channels), layout.window, layout.rate_hz)
