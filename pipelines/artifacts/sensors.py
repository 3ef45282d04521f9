"""What each channel can tell about an artifact."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.channels import montage
from nervelane.pipelines.channels.names import key

_EOG = re.compile(r".*eog.*|[hv]eo[lru]?|[lr]oc(-.*)?|(so|io|lo)[12z]?|.*eye.*")
_ECG = re.compile(r".*(ecg|ekg).*")
_EMG = re.compile(r".*emg.*")
_FOREHEAD_RADIUS, _FOREHEAD_ANGLE = 0.75, np.radians(60)
"""They take in the Fp and AF rows and F5 to F8."""

Mask = NDArray[np.bool_]


@dataclass(frozen=True)
class Sensors:
    """Each array has a row for each channel."""

    places: NDArray[np.float64]
    """See `montage.places`."""
    eog: Mask
    """Channels that are there to see the eyes, or that the user named for it."""
    ecg: Mask
    emg: Mask
    auxiliary: Mask
    """Those of the three kinds that aren't on the scalp as well. In an EMG recording, its EMG is not."""

    @classmethod
    def of(
        cls,
        channels: Sequence[str],
        eog: Sequence[int] = (),
        ecg: Sequence[int] = (),
        measured: Mapping[str, montage.Point] | None = None,
    ) -> Self:
        """`eog` and `ecg` are the columns that the user named, in place of those whose names say so."""
        by_name = [
            np.array([bool(kind.fullmatch(key(name))) for name in channels]) for kind in (_EOG, _ECG, _EMG)
        ]
        columns = np.arange(len(channels))
        is_eog = np.isin(columns, eog) if eog else by_name[0]
        is_ecg = np.isin(columns, ecg) if ecg else by_name[1]
        places = montage.places(channels, measured)
        placed = np.isfinite(places[:, 0])
        # Among channels with no places, one that the user named may well be on the forehead.
        auxiliary = by_name[0] | by_name[1] | (is_ecg & ~placed) | (is_eog & ~placed & placed.any())
        if 2 * by_name[2].sum() < (~auxiliary).sum():
            auxiliary |= by_name[2]
        if auxiliary.all():
            auxiliary[:] = False
        places[auxiliary] = np.nan
        return cls(places, is_eog, is_ecg, by_name[2], auxiliary)

    @property
    def placed(self) -> Mask:
        """Whether a channel's place is known."""
        return np.asarray(np.isfinite(self.places[:, 0]))

    @property
    def frontal(self) -> Mask:
        """The scalp channels that lie near an eye."""
        right, front = self.places.T
        is_low = np.hypot(right, front) > _FOREHEAD_RADIUS
        return np.asarray(is_low & (np.abs(np.arctan2(right, front)) < _FOREHEAD_ANGLE))

    @property
    def foremost(self) -> Mask:
        """Where a blink may peak: at the forehead, in the front row, or at any unknown place."""
        front = np.where(self.placed, self.places[:, 1], -np.inf)
        in_front_row = self.placed & (front >= max(front.max() - 0.2, 0.3))
        return np.asarray(self.frontal | self.eog | in_front_row | (~self.placed & ~self.auxiliary))
