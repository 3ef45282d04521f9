"""Where on the head a channel's electrode is, going by its name or by what its file says."""

import functools
import re
from collections.abc import Mapping, Sequence
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.channels.names import key

Point: TypeAlias = tuple[float, float, float]
"""To the right, to the front and up, in metres."""

_SCALP = re.compile(r"(fp|af|f|ft|fc|t|c|tp|cp|p|po|o|i)(z|\d{1,2})\b.*|eeg.*")
_DECORATED = re.compile(r"(?:eeg[-:.]?)?(.*?)(?:-?(?:ref|le|avg|car)|[-:/].*)?")
"""`EEG Fp1-Ref` is Fp1. A bipolar channel lies at its first electrode."""
_NETS = {
    r"e\d+": ("GSN-HydroCel-32", "GSN-HydroCel-64_1.0", "GSN-HydroCel-128", "GSN-HydroCel-256"),
    r"[a-h]\d+": ("biosemi128", "biosemi160", "biosemi256"),
}
"""Caps whose electrodes are only numbered. Their count tells them apart."""
_LEAST_FOR_A_SPHERE = 8


def looks_like_eeg(channels: Sequence[str]) -> bool:
    """Whether most channels are named after places on the scalp."""
    return 2 * sum(_SCALP.fullmatch(key(name)) is not None for name in channels) > len(channels)


def electrode(name: str) -> str:
    """A channel's name without its type and its reference, as `names.key` spells it."""
    match = _DECORATED.fullmatch(key(name))
    return match[1] if match else key(name)


def places(channels: Sequence[str], measured: Mapping[str, Point] | None = None) -> NDArray[np.float64]:
    """(channels, 2): the head from above, with the nose at +y and the ring from Fpz to Oz at a radius of 1.

    A channel whose place isn't known has NaN. `measured` holds the positions that a file gives.
    """
    names = [electrode(name) for name in channels]
    known = _net(names)
    # A1 and C3 are also sockets of an amplifier, so a few such names among many others mean nothing.
    if known is None and 2 * sum(name in _standard() for name in names) >= len(names):
        known = _standard()
    if known is None and measured is not None and len(measured) >= _LEAST_FOR_A_SPHERE:
        known, names = _flattened(measured), list(channels)
    if known is None:
        known = {name: at for name, at in _standard().items() if name.startswith(("fp", "af"))}
    return np.array([known.get(name, (np.nan, np.nan)) for name in names], np.float64)


def _net(names: Sequence[str]) -> dict[str, NDArray[np.float64]] | None:
    for pattern, nets in _NETS.items():
        numbered = {name for name in names if re.fullmatch(pattern, name)}
        if len(numbered) >= max(32, 0.75 * len(names)) and 3 * len(numbered - _standard().keys()) > len(
            numbered
        ):
            fitting = (
                net for net in map(_built_in, nets) if numbered - {"e33", "e65", "e129", "e257"} <= net.keys()
            )
            return next((net for net in fitting if len(numbered) > 0.9 * len(net)), {})
    return None


def _standard() -> dict[str, NDArray[np.float64]]:
    import mne

    return _built_in(
        next(n for n in ("colin27_1005", "standard_1005") if n in mne.channels.get_builtin_montages())
    )


@functools.cache
def _built_in(name: str) -> dict[str, NDArray[np.float64]]:
    import mne

    points = mne.channels.make_standard_montage(name).get_positions()["ch_pos"]
    return {key(channel): place for channel, place in _flattened(points).items()}


def _flattened(points: Mapping[str, Point]) -> dict[str, NDArray[np.float64]]:
    """Each point's angle from the top of the best-fitting sphere becomes its distance from the centre."""
    cloud = np.array(list(points.values()), np.float64)
    centre = np.linalg.lstsq(np.column_stack([2 * cloud, np.ones(len(cloud))]), np.sum(cloud**2, axis=1))[0][
        :3
    ]
    right, front, up = (cloud - centre).T
    radius, angle = np.arctan2(np.hypot(right, front), up) / (np.pi / 2), np.arctan2(front, right)
    return dict(zip(points, np.column_stack([radius * np.cos(angle), radius * np.sin(angle)]), strict=True))
