"""What a user can say about a file that the file doesn't say, or says wrongly."""

from typing import Annotated, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from nervelane.pipelines.channels.units import check_unit
from nervelane.pipelines.common.limits import MOST_RATE_HZ
from nervelane.pipelines.common.lists import as_list
from nervelane.pipelines.common.settings import Settings, Text

_List = Annotated[tuple[Text, ...], Field(min_length=1)]
_Names = Annotated[_List, BeforeValidator(as_list, json_schema_input_type=_List | str)]
"""A list, or its items with commas between."""

ABOUT_LABELS = ("label_column", "reps", "labels", "event_duration_s", "targets")


class ReadOptions(Settings):
    """The flags of the commands that read recordings. None of them can name another file."""

    rate_hz: float | None = Field(None, ge=1, le=MOST_RATE_HZ)
    """The sampling rate, in place of the file's."""
    unit: Annotated[Text, AfterValidator(check_unit)] | None = None
    """The unit of the file's values, in place of the file's own."""
    channels: _Names | None = None
    """Names, or column numbers and ranges counted from 0."""
    label_column: Text | None = None
    """The column or array that holds the labels."""
    reps: Text | None = None
    """Repetitions to keep, such as 0-3, 1- or 0,2."""
    stream: Text | None = None
    """The signal's stream in an XDF file: its name, type, source id or number."""
    variable: Text | None = None
    """The signal's variable in a MATLAB or NumPy file."""
    pattern: Text | None = None
    """The names of the files in a folder, such as R_{rep}_C_{label}.csv."""
    decimal: Literal[".", ","] | None = None
    """The decimal mark of a text file."""
    labels: _Names | None = None
    """The labels to keep. One written as 769=left is renamed too."""
    event_duration_s: Annotated[float, Field(gt=0, le=86_400)] | Literal["next"] | None = None
    """How long events without a duration last: seconds, or until the next event."""
    targets: _Names | None = None
    """The columns or arrays that hold continuous values to regress on."""

    def for_background(self) -> "ReadOptions":
        """Everyday activity is read whole, and needs no labels."""
        return self.model_copy(update=dict.fromkeys(ABOUT_LABELS))
