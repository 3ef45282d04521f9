"""PhysioNet's WFDB records, with labels from an annotation file."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.recordings.columns import one_rate
from nervelane.pipelines.recordings.contents import Column, Contents, Event
from nervelane.pipelines.recordings.expansion import check_expansion
from nervelane.pipelines.recordings.labels import label_text
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.roles import role_of

_NARROW_FORMATS = {"8", "16", "61", "80", "160", "212", "310", "311", "508", "516"}
_FLAC_FORMATS = {"508", "516", "524"}
_BEATS = set("NLRBAaJSVrFejnE/fQ?")
_COMMENT = 22


def read(path: Path, options: ReadOptions) -> Contents:
    try:
        import wfdb
    except ImportError:
        raise RecordingError(
            f"{path.name} is a WFDB record. Install its reader with: pip install 'nervelane[wfdb]'"
        ) from None
    # An absolute path, since wfdb fetches names that look like addresses.
    record = str(path.absolute().with_suffix(""))
    if "::" in record:
        raise RecordingError(f'The path of {path.name} has "::" in it, which wfdb can\'t read. Rename it.')
    header = wfdb.rdheader(record)
    frames = header.sig_len
    try:
        # A header need not give the length, and then wfdb reads only whole records.
        whole = None if frames else wfdb.rdrecord(record, smooth_frames=False)
        last = whole or wfdb.rdrecord(record, sampfrom=frames - 1, smooth_frames=False)
    except FileNotFoundError as error:
        raise RecordingError(
            f"{path.name} needs {Path(error.filename).name}, which is not beside it."
        ) from None
    except ValueError as error:
        raise RecordingError(f"{path.name} is cut off or damaged: its last sample can't be read.") from error
    frames = frames or last.sig_len
    if _FLAC_FORMATS.intersection(last.fmt):
        files = (path.with_name(name) for name in {*(last.file_name or ())})
        expanded = frames * sum(2 * (count or 1) for count in last.samps_per_frame)
        check_expansion(path.name, sum(file.stat().st_size for file in files), expanded)
    if whole is None and "8" in last.fmt:  # It stores differences, which add up only from the first sample.
        whole = wfdb.rdrecord(record, smooth_frames=False)
    titles = [title or "" for title in last.sig_name]
    columns = [
        Column(title, role_of(title), unit or "", code in _NARROW_FORMATS)
        for title, unit, code in zip(titles, last.units, last.fmt, strict=True)
    ]
    counts = [int(count or 1) for count in last.samps_per_frame]
    count = counts[one_rate(path.name, columns, [header.fs * count for count in counts], options)]

    def read_block(start: int, stop: int, wanted: Sequence[int]) -> NDArray[Any]:
        first = 0 if whole else start // count
        part = whole or wfdb.rdrecord(record, first, -(-stop // count), smooth_frames=False)
        places = np.arange(start, stop) - first * count
        return np.stack([part.e_p_signal[n][places * counts[n] // count] for n in wanted], axis=1)

    annotator = options.label_column or "atr"
    annotated = annotator.isalnum() and Path(f"{record}.{annotator}").is_file()
    events = []
    if annotated:
        notes = wfdb.rdann(record, annotator)
        samples = np.round(notes.sample * (header.fs * count / (notes.fs or header.fs))).astype(int).tolist()
        events = [Event(0, 0, text) for text in _opening_comments(record, annotator)]
        for at, symbol, note in zip(samples, notes.symbol, notes.aux_note, strict=True):
            # For a comment or a change of rhythm, the symbol only says that the note holds the label.
            if text := (symbol not in _BEATS and label_text(note or "")) or label_text(symbol):
                events.append(Event(at, at, text))
    return Contents(
        name=path.name,
        columns=columns,
        samples=frames * count,
        read=read_block,
        rate_hz=float(header.fs * count),
        events=events,
        labels_chosen=annotated and options.label_column is not None,
    )


def _opening_comments(record: str, annotator: str) -> list[str]:
    """Those at sample 0, which `rdann` drops with the file's own definitions."""
    from wfdb.io import annotation

    samples, codes, *_, notes = annotation.proc_ann_bytes(
        annotation.load_byte_pairs(record, annotator, None), None
    )
    texts, is_defining = [], False
    for sample, code, note in zip(samples, codes, notes, strict=False):
        if note.startswith("## "):
            is_defining = note.startswith("## annotation type definitions")
        elif (sample, code) == (0, _COMMENT) and not is_defining and label_text(note):
            texts.append(label_text(note))
    return texts
