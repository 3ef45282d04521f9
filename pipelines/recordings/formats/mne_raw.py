"""The formats that MNE reads for us: GDF, BrainVision, FIF and EEGLAB."""

import logging
import os
import re
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import mne
import numpy as np
from mne.io.constants import FIFF
from numpy.typing import NDArray

from nervelane.pipelines.channels import names, units
from nervelane.pipelines.channels.montage import Point
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.recordings.columns import one_rate
from nervelane.pipelines.recordings.contents import Column, Contents, Event
from nervelane.pipelines.recordings.formats import matlab_check
from nervelane.pipelines.recordings.labels import split_annotations
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.roles import Role, role_of

logger = logging.getLogger(__name__)

_READERS = {".gdf": "gdf", ".vhdr": "brainvision", ".fif": "fif", ".set": "eeglab"}
_ABOUT_LOSS = re.compile(r"outside (the )?data range|MarkerFile|Invalid tag|truncat")
_COMPANION = re.compile(rb"^\s*(DataFile|MarkerFile)\s*[=:](.*)$", re.MULTILINE | re.IGNORECASE)
_GDF_UNIT_CODES = {4256: "V", 4274: "mV", 4275: "uV", 4276: "nV"}


def read(path: Path, options: ReadOptions) -> Contents:
    kind = _READERS[path.suffix.lower()]
    if kind == "brainvision":
        _check_companions(path)
    elif kind == "gdf":
        _check_gdf(path)
    elif kind == "eeglab":
        matlab_check.check(path)
    with _losses_reported(path.name):
        try:
            raw = (
                _open_fif(path)
                if kind == "fif"
                else getattr(mne.io, f"read_raw_{kind}")(path, verbose="warning")
            )
        except FileNotFoundError as error:
            raise RecordingError(f"{path.name} needs a file that is not beside it. {error}") from None
        except TypeError as error:
            if "number of trials" not in str(error):
                raise
            raise RecordingError(
                f"{path.name} is an epoched EEGLAB file, and Nervelane reads continuous signal. "
                "Give the dataset from before the epochs were extracted."
            ) from None
    for part in raw.filenames:
        _check_beside(path, Path(part))

    spelt, gains = _units(path, kind, raw)
    narrow = kind == "eeglab" or raw.orig_format in ("short", "single")
    columns = [
        Column(about["ch_name"], _role(about["ch_name"], type_, kind), unit, narrow, position=_place(about))
        for about, type_, unit in zip(raw.info["chs"], raw.get_channel_types(), spelt, strict=True)
    ]
    rate_hz = float(raw.info["sfreq"])
    if kind == "gdf":
        _check_gdf_rates(path.name, raw, columns, options)

    def read_block(start: int, stop: int, wanted: Sequence[int]) -> NDArray[Any]:
        block = raw.get_data(list(wanted), start, stop, verbose="error")
        return np.asarray(block / gains[wanted, None]).T

    samples = int(raw.n_times)
    try:
        read_block(max(samples - 1, 0), samples, [0])
    except Exception as error:
        raise RecordingError(
            f"{path.name} is cut off or damaged: "
            f"it should hold {samples} samples, and the last can't be read."
        ) from error
    events, breaks = split_annotations(path.name, list(_annotations(raw, rate_hz, kind)))
    return Contents(
        name=path.name,
        columns=columns,
        samples=samples,
        read=read_block,
        rate_hz=rate_hz,
        events=events,
        breaks=breaks,
    )


def _open_fif(path: Path) -> Any:
    """Each part of a split file names the next. MNE follows them anywhere, and round in circles for ever."""
    seen = set()

    class Checked(mne.io.Raw):  # type: ignore[misc]
        def _read_raw_file(self, part: Path, *arguments: Any, **options: Any) -> Any:
            _check_beside(path, Path(part))
            if Path(part).name in seen:
                raise RecordingError(
                    f"The parts of {path.name} name each other in a circle. Were they renamed?"
                )
            seen.add(Path(part).name)
            return super()._read_raw_file(part, *arguments, **options)

    return Checked(path, verbose="warning")


@contextmanager
def _losses_reported(name: str) -> Iterator[None]:
    """MNE logs to standard output, where `--json` must be alone, and mostly about montages and filters."""

    def silence(record: logging.LogRecord) -> bool:
        return False

    logging.getLogger("mne").addFilter(silence)
    try:
        with warnings.catch_warnings(record=True) as caught:
            warnings.simplefilter("always")
            yield
    finally:
        logging.getLogger("mne").removeFilter(silence)
    for message in dict.fromkeys(str(warning.message) for warning in caught):
        if _ABOUT_LOSS.search(message):
            logger.warning("%s may be incomplete. %s", name, message)


def _role(name: str, channel_type: str, kind: str) -> Role:
    if channel_type == "stim":
        return "trigger"
    if kind == "fif":  # The one format that records each channel's type.
        return "signal" if names.is_signal_type(channel_type) else "other"
    return role_of(name)


def _place(channel: dict[str, Any]) -> Point | None:
    x, y, z = place = channel["loc"][:3]
    return (float(x), float(y), float(z)) if np.isfinite(place).all() and place.any() else None


def _units(path: Path, kind: str, raw: Any) -> tuple[list[str], NDArray[np.float64]]:
    """Each channel's unit in the file, and what MNE multiplies its values by. --unit speaks of the former."""
    channels = raw.info["chs"]
    volts = [channel["unit"] == FIFF.FIFF_UNIT_V for channel in channels]
    if kind == "fif":
        return ["V" if known else "" for known in volts], np.ones(len(channels))
    if kind == "eeglab":
        return ["uV"] * len(channels), np.full(len(channels), 1e-6)
    if kind == "brainvision":
        gains = np.array([channel["range"] for channel in channels], np.float64)
        return [
            f"{gain * 1e6:g} uV" if known else "other" for gain, known in zip(gains, volts, strict=True)
        ], gains
    # MNE calls a GDF channel volts whenever it doesn't know the unit's code, and ignores the unit's text.
    extras = raw._raw_extras[0]
    count, newer = int(extras["nchan"]), extras["number"] >= 1.9
    with path.open("rb") as file:
        file.seek(256 + 96 * count)
        texts = [file.read(6 if newer else 8).decode("latin-1").strip(" \0") for _ in range(count)]
        codes = np.frombuffer(file.read(2 * count), "<u2").tolist() if newer else [0] * count
    spelt = [_GDF_UNIT_CODES.get(codes[number], texts[number]) for number in extras["sel"]]
    gains = np.asarray(extras["units"], np.float64)
    return [unit if units.microvolts_per(unit) or unit.isprintable() else "" for unit in spelt], gains


def _annotations(raw: Any, rate_hz: float, kind: str) -> Iterator[Event]:
    annotations = raw.annotations
    for onset_s, duration_s, text in zip(
        annotations.onset, annotations.duration, annotations.description, strict=True
    ):
        start_s = onset_s - raw.first_time
        start, stop = round(start_s * rate_hz), round((start_s + np.nan_to_num(duration_s)) * rate_hz)
        # These formats give an instant the length of one sample.
        yield Event(start, start if stop - start == 1 and kind != "fif" else stop, str(text))


def _check_companions(path: Path) -> None:
    with path.open("rb") as file:
        for _, value in _COMPANION.findall(file.read(1 << 24)):
            if name := value.decode("latin-1").strip():
                _check_beside(path, path.parent / name)


def _check_beside(path: Path, part: Path) -> None:
    """A file that came from someone else must not make us read any other file on this machine."""
    if Path(os.path.normpath(part.absolute())).parent.resolve() != path.parent.resolve():
        raise RecordingError(
            f"{path.name} refers to a file in another folder. Keep a recording's files together."
        )


def _check_gdf(path: Path) -> None:
    """MNE sizes its lists by the header's count of channels before it reads them."""
    with path.open("rb") as file:
        head = file.read(256)
    if len(head) < 256 or not head.startswith(b"GDF"):
        raise ValueError("it doesn't start as a GDF file does")
    count = int.from_bytes(head[252 : 254 if float(head[4:8]) >= 1.9 else 256], "little")
    if 256 * (count + 1) > path.stat().st_size:
        raise ValueError("it ends inside its header")


def _check_gdf_rates(name: str, raw: Any, columns: Sequence[Column], options: ReadOptions) -> None:
    """MNE would resample the slower channels, and each block apart."""
    extras = raw._raw_extras[0]
    counts = extras["n_samps"][extras["sel"]]
    rates_hz = (counts / counts.max() * raw.info["sfreq"]).tolist()
    if rates_hz[one_rate(name, columns, rates_hz, options)] < max(rates_hz):
        raise RecordingError(
            f"Of {name}, only the channels at {max(rates_hz):g} Hz can be read. Choose them with --channels."
        )
