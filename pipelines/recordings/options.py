"""What a user can say about a file that the file doesn't say, or says wrongly."""

from typing import Annotated

from pydantic import AfterValidator, Field

from nervelane.pipelines.channels.units import check_unit
from nervelane.pipelines.limits import MOST_RATE_HZ
from nervelane.pipelines.settings import Settings, Text


class ReadOptions(Settings):
    """The flags of the commands that read recordings."""

    rate_hz: float | None = Field(None, ge=1, le=MOST_RATE_HZ)
    """The sampling rate, in place of the file's."""
    unit: Annotated[Text, AfterValidator(check_unit)] | None = None
    """The unit of the file's values, in place of the file's own."""
    channels: tuple[Text, ...] | None = Field(None, min_length=1)
    """Names, or column numbers and ranges counted from 0."""
    label_column: Text | None = None
    """The column or array that holds the labels."""
    reps: Text | None = None
    """Repetitions to keep, such as 0-3, 1- or 0,2."""
