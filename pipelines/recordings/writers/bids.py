"""The files that describe an exported recording in a BIDS dataset."""

import json
import re
from collections.abc import Sequence
from importlib.metadata import version
from pathlib import Path

from nervelane.pipelines.common import atomic
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.recordings.formats import edf_header
from nervelane.pipelines.recordings.labels import BREAK_TEXT
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.recordings.writers.columns import column_names

_LABEL = "[0-9a-zA-Z]+"
_NAME = re.compile(
    rf"(?P<subject>sub-{_LABEL})(_(?P<session>ses-{_LABEL}))?_task-(?P<task>{_LABEL})(_acq-{_LABEL})?"
    r"(_run-\d+)?_(?P<kind>emg|eeg)\.(edf|bdf)"
)
_UNKNOWN = "n/a"


def place(root: Path, name: str) -> Path:
    """Where the recording of this name lies in the dataset."""
    match = _NAME.fullmatch(name)
    if match is None:
        raise RecordingError(
            f"{name} is not a BIDS name. Write it like sub-01_task-grip_emg.bdf or "
            "sub-01_ses-2_task-imagery_run-1_eeg.edf, with only letters and digits in each label."
        )
    return root / match["subject"] / (match["session"] or "") / match["kind"] / name


def describe(recording: Recording, root: Path, path: Path) -> None:
    """Write what belongs beside `path`, and add the subject to the dataset. Its other files are kept."""
    match = _NAME.fullmatch(path.name)
    assert match is not None
    kind, stem = match["kind"].upper(), path.stem.rpartition("_")[0]
    about = {
        "TaskName": match["task"],
        "SamplingFrequency": recording.rate_hz,
        "RecordingDuration": recording.samples / recording.rate_hz,
        "RecordingType": "discontinuous" if recording.breaks else "continuous",
        f"{kind}ChannelCount": len(recording.channels),
        f"{kind}Reference": _UNKNOWN,
        "PowerLineFrequency": _UNKNOWN,
        "SoftwareFilters": _UNKNOWN,
    }
    if kind == "EMG":
        about |= {"EMGPlacementScheme": "Other", "EMGPlacementSchemeDescription": "Not recorded."}
    _write_json(path.with_suffix(".json"), about)

    titles = column_names(recording, path.name, edf_header.SIGNAL_FIELDS["label"])
    signal = (kind, "µV" if recording.unit == "uV" else _UNKNOWN)
    kinds = [signal] * len(recording.channels) + [("MISC", _UNKNOWN)] * len(recording.targets)
    channels = [(title, *each) for title, each in zip(titles, kinds, strict=True)]
    _write_table(path.with_name(f"{stem}_channels.tsv"), [("name", "type", "units"), *channels])

    rate_hz = recording.rate_hz
    rows: list[tuple[float, float, str, object]] = [
        (t.start / rate_hz, (t.stop - t.start) / rate_hz, t.label, t.repetition) for t in recording.trials
    ]
    rows += [(at / rate_hz, 0.0, BREAK_TEXT, _UNKNOWN) for at in recording.breaks]
    events = path.with_name(f"{stem}_events.tsv")
    if rows:
        heads = ("onset", "duration", "trial_type", "repetition")
        _write_table(events, [heads, *sorted(rows, key=lambda row: row[0])])
        meaning = {"Description": "Which repetition of its class a trial is, counted from 0."}
        _write_json(events.with_suffix(".json"), {"repetition": meaning})
    else:
        events.unlink(missing_ok=True)
        events.with_suffix(".json").unlink(missing_ok=True)
    _add_subject(root, match["subject"])


def _add_subject(root: Path, subject: str) -> None:
    if not (description := root / "dataset_description.json").exists():
        maker = {"Name": "Nervelane", "Version": version("nervelane")}
        about = {"Name": root.resolve().name, "BIDSVersion": "1.11.0", "DatasetType": "raw"}
        _write_json(description, {**about, "GeneratedBy": [maker]})
    file = root / "participants.tsv"
    lines = file.read_text("utf-8-sig").splitlines() if file.exists() else []
    rows = [tuple(line.split("\t")) for line in lines if line] or [("participant_id",)]
    if subject not in (row[0] for row in rows):
        _write_table(file, [*rows, (subject, *[_UNKNOWN] * (len(rows[0]) - 1))])


def _write_json(path: Path, content: object) -> None:
    atomic.write_atomically(path, (json.dumps(content, indent=2) + "\n").encode())


def _write_table(path: Path, rows: Sequence[Sequence[object]]) -> None:
    lines = ("\t".join(re.sub(r"[\x00-\x1f]", " ", str(cell)) for cell in row) + "\n" for row in rows)
    atomic.write_atomically(path, "".join(lines).encode())
