"""Labels in a table of their own, as BIDS keeps them."""

import logging
import math
import re
from pathlib import Path

from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recordings.contents import Event
from nervelane.pipelines.recordings.labels import label_text
from nervelane.pipelines.recordings.roles import bare
from nervelane.pipelines.recordings.text.table import Field, NoRowsError, read_tables

logger = logging.getLogger(__name__)

_LABEL_COLUMNS = ("trial_type", "label", "value")
_LONGEST_S = 1e9
_ENDING = "_events.tsv"
_DATASET_DEPTH = 4
"""The kind of data, the session, the subject and the dataset."""


def beside(path: Path) -> Path | None:
    """`run_events.tsv` for `run.mat`, or the nearest one that applies by the inheritance rule of BIDS."""
    stem = re.sub(r"_(eeg|emg|ieeg)$", "", path.stem)
    for file in (path.parent / f"{each}{_ENDING}" for each in (path.stem, stem)):
        if file.is_file():
            return file
    if stem == path.stem or not stem.startswith("sub-"):
        return None
    above = path.absolute().parents[:_DATASET_DEPTH]
    root = next((n for n, folder in enumerate(above) if (folder / "dataset_description.json").is_file()), 0)
    for folder in above[: root + 1]:
        entities = {file: set(file.name.split("_")[:-1]) for file in sorted(folder.glob(f"*{_ENDING}"))}
        if applying := [file for file, each in entities.items() if each <= set(stem.split("_"))]:
            return max(applying, key=lambda file: len(entities[file]))
    return None


def read_events(path: Path, label_column: str | None, rate_hz: float) -> list[Event]:
    """Rows with `onset` and `duration` in seconds from the first sample."""
    if not path.is_file():
        raise RecordingError(f"There is no events file {path}.")
    try:
        table = read_tables(path, None)[0]
    except NoRowsError:
        logger.warning("%s has no rows with an onset, so it gives no labels.", path.name)
        return []
    fields = {bare(field.name): field for field in table.fields}
    found = f"It has {listed(field.name for field in table.fields if field.name) or 'no header'}."
    if "onset" not in fields:
        raise RecordingError(f'{path.name} has no column "onset". {found}')
    wanted = [label_column] if label_column else _LABEL_COLUMNS
    present = [fields[bare(name)] for name in wanted if bare(name) in fields]
    labels = max(present, key=_tells_apart, default=None)
    if labels is None:
        raise RecordingError(
            f"{path.name} has no column {' or '.join(wanted)}. {found} Name the labels with --label-column."
        )
    onsets, durations = fields["onset"], fields.get("duration")
    if error := onsets.error or (durations and durations.error):
        raise RecordingError(error)

    events = []
    for row, value in enumerate(labels.numbers if labels.texts is None else labels.texts):
        onset_s = float(onsets.numbers[row])
        duration_s = (
            0.0 if durations is None or math.isnan(durations.numbers[row]) else durations.numbers[row]
        )
        if math.isnan(onset_s):
            raise RecordingError(f"{path.name}, line {table.lines[row]} has no onset.")
        if not (abs(onset_s) < _LONGEST_S and 0 <= duration_s < _LONGEST_S):
            raise RecordingError(
                f"{path.name}, line {table.lines[row]}: an onset of {onset_s:g} s and a duration of "
                f"{duration_s:g} s are not a stretch of time."
            )
        if label := label_text(value):
            number = float(fields["repetition"].numbers[row]) if "repetition" in fields else math.nan
            repetition = int(number) if number.is_integer() and number >= 0 else None
            start, stop = round(onset_s * rate_hz), round((onset_s + duration_s) * rate_hz)
            events.append(Event(start, stop, label, repetition))
    if warning := table.warning(labels):
        logger.warning("%s Those rows are left out.", warning)
    return events


def _tells_apart(field: Field) -> int:
    """A `trial_type` that is n/a or `stimulus` throughout yields to a `value` that varies."""
    labels = set(map(label_text, field.numbers if field.texts is None else field.texts)) - {""}
    return min(len(labels), 2)
