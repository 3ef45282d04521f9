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
from nervelane.pipelines.recordings.text.table import NoRowsError, read_table

logger = logging.getLogger(__name__)

_LABEL_COLUMNS = ("trial_type", "label", "value")
_LONGEST_S = 1e9


def beside(path: Path) -> Path | None:
    """`sub-01_task-grip_events.tsv` for `sub-01_task-grip_emg.edf`, and `run_events.tsv` for `run.mat`."""
    stems = (path.stem, re.sub(r"_(eeg|emg|ieeg)$", "", path.stem))
    return next((file for stem in stems if (file := path.parent / f"{stem}_events.tsv").is_file()), None)


def read_events(path: Path, label_column: str | None, rate_hz: float) -> list[Event]:
    """Rows with `onset` and `duration` in seconds from the first sample."""
    if not path.is_file():
        raise RecordingError(f"There is no events file {path}.")
    try:
        table = read_table(path, None)
    except NoRowsError:
        logger.warning("%s has no rows with an onset, so it gives no labels.", path.name)
        return []
    fields = {bare(field.name): field for field in table.fields}
    found = f"It has {listed(field.name for field in table.fields if field.name) or 'no header'}."
    if "onset" not in fields:
        raise RecordingError(f'{path.name} has no column "onset". {found}')
    wanted = [label_column] if label_column else _LABEL_COLUMNS
    labels = next((fields[bare(name)] for name in wanted if bare(name) in fields), None)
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
            events.append(Event(round(onset_s * rate_hz), round((onset_s + duration_s) * rate_hz), label))
    if labels.warning:
        logger.warning("%s Those rows are left out.", labels.warning)
    return events
