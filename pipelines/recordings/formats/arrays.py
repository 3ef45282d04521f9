"""Named arrays as columns: what NumPy and MATLAB files have in common."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.limits import MOST_CHANNELS
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recordings import timing
from nervelane.pipelines.recordings.contents import Column, Contents, is_narrow, reader_of
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.roles import RATE_NAMES, bare, role_of

Arrays = Mapping[str, NDArray[Any]]


_RATE_NAMES = (*RATE_NAMES, "rate", "frequency")
"""In a table, the last two are as likely a stimulus's."""


def signal_name(name: str, arrays: Arrays, usual: Sequence[str], options: ReadOptions) -> str:
    """The array that the user named, or one with a usual name, or the only long one."""
    shapes = (
        listed(f"{key} ({' x '.join(map(str, array.shape)) or 1})" for key, array in arrays.items()) or "none"
    )
    if options.variable is not None:
        if options.variable not in arrays:
            raise RecordingError(
                f'{name} has no array "{options.variable}", which --variable names. It has {shapes}.'
            )
        return options.variable
    if found := [key for wanted in usual for key in arrays if key.casefold() == wanted]:
        return found[0]
    numeric = {
        key: array for key, array in arrays.items() if array.dtype.kind in "iuf" and array.ndim in (1, 2)
    }
    longest = max((max(array.shape) for array in numeric.values()), default=0)
    long = [
        key for key, array in numeric.items() if 10 * max(array.shape) > longest and role_of(key) == "signal"
    ]
    if len(long) != 1:
        raise RecordingError(
            f'{name} has no array "{usual[0]}". It has {shapes}. Name the signal with --variable.'
        )
    return long[0]


def source_of(name: str, arrays: Arrays, key: str, options: ReadOptions) -> Contents:
    """`arrays[key]` is (samples, channels). Each other array with a row for each sample adds columns."""
    signal = arrays[key][:, None] if arrays[key].ndim == 1 else arrays[key]
    if signal.ndim != 2 or signal.dtype.kind not in "iuf":
        raise RecordingError(
            f'{name}: "{key}" must be numbers of shape (samples, channels), '
            f"but is {signal.dtype} of shape {signal.shape}."
        )
    samples, count = signal.shape
    if count > MOST_CHANNELS:
        raise RecordingError(
            f"{name} has {count} channels, and the limit is {MOST_CHANNELS}. "
            "The signal must have one row for each sample."
        )
    titles = _texts(arrays, "channels") or [""] * count
    if len(titles) != count:
        raise RecordingError(f"{name} has {count} channels, but {len(titles)} channel names.")
    unit = "".join(_texts(arrays, "unit"))
    if "scale_uv" in arrays:
        unit = f"{float(arrays['scale_uv'].item())!r} uV"
    columns = [Column(title, role_of(title), unit, is_narrow(signal.dtype), key) for title in titles]
    vectors = list(signal.T)

    for other, array in arrays.items():
        role = role_of(other)
        if other in (key, "channels", "class_names"):
            continue
        fits = array.ndim in (1, 2) and len(array) == samples and array.size <= samples * MOST_CHANNELS
        if fits and array.size == samples and array.dtype.kind in "US":
            error = f'"{other}" of {name} holds text, not numbers.'
            texts = array.ravel().astype(str)
            columns.append(Column(other, "other" if role == "signal" else role, texts=texts, error=error))
            vectors.append(np.full(samples, np.nan))
        elif fits and array.dtype.kind in "biuf":
            parts = list(array.reshape(samples, -1).T) if samples else []
            role = role if len(parts) == 1 and role != "signal" else "other"
            for number, part in enumerate(parts):
                title = other if len(parts) == 1 else f"{other}[{number}]"
                columns.append(Column(title, role, narrow=is_narrow(array.dtype), group=other))
                vectors.append(part)
        elif other in ("label", "rep", "segment", "marker", options.label_column):
            raise RecordingError(f'{name} has {samples} samples, but "{other}" has shape {array.shape}.')

    rates = [array for other, array in arrays.items() if bare(other.rpartition(".")[2]) in _RATE_NAMES]
    rate_hz = next(
        (float(rate.item()) for rate in rates if rate.size == 1 and rate.dtype.kind in "iuf"), None
    )
    breaks: list[int] = []
    if times := [vector for vector, column in zip(vectors, columns, strict=True) if column.role == "time"]:
        rate_hz, breaks = timing.rate_and_gaps(times[0].astype(np.float64), "", options.rate_hz or rate_hz)
    return Contents(
        name=name,
        columns=columns,
        samples=samples,
        read=reader_of(vectors),
        rate_hz=rate_hz,
        breaks=breaks,
        class_names=_texts(arrays, "class_names"),
    )


def _texts(arrays: Arrays, key: str) -> list[str]:
    if key not in arrays or (key == "channels" and arrays[key].dtype.kind not in "US"):
        return []
    return [text.strip() for text in arrays[key].astype(str).ravel().tolist()]
