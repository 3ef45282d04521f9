"""What a calibration asks of the wearer."""

from typing import Annotated, Literal, Self

from pydantic import AfterValidator, Field, model_validator

from nervelane.pipelines.common.settings import Settings, Text
from nervelane.pipelines.lsl.discovery import MarkerSource
from nervelane.pipelines.recordings.labels import label_text
from nervelane.pipelines.training.background import EVERYDAY, is_background
from nervelane.service.runtime.recording import RecordingName

MOST_GESTURES = 32
MOST_CUES = 4096
LEAST_TRIAL_S = 0.25
USUAL_EVERYDAY_S = 90.0
USUAL_POSITIONS = ("Elbow bent, forearm level", "Arm hanging at your side", "Arm reaching forward")
USUAL_EFFORTS = ("as usual", "gently", "firmly")


def _as_read(label: str) -> str:
    if not label_text(label):
        raise ValueError("a name must not be blank")
    return label_text(label)


Label = Annotated[Text, AfterValidator(_as_read)]


class CalibrationPlan(Settings):
    """Each repetition has every gesture once, with rest before each."""

    gestures: Annotated[tuple[Label, ...], Field(min_length=1, max_length=MOST_GESTURES)] | None = None
    """Without rest. Without them, every marker is a cue, or else there is only everyday activity."""
    repetitions: int = Field(3, ge=1)
    order: Literal["random", "listed"] = "random"
    """Of the gestures in each repetition."""
    positions: Annotated[tuple[Text, ...], Field(max_length=16)] | None = None
    """How to hold the arm. Each repetition has the next. By default three for EMG, and none for EEG."""
    efforts: Annotated[tuple[Text, ...], Field(max_length=16)] | None = None
    """How hard to make a gesture, in words. Each repetition has the next. By default as `positions`."""
    levels: tuple[Annotated[float, Field(ge=0.05, le=1)], ...] = Field((), max_length=16)
    """For a regression: each gesture is a target to follow through these shares of the full effort."""
    hold_s: float = Field(3, gt=0, le=60)
    """How long a gesture is held. With `markers`, how long any cue lasts at most."""
    rest_s: float = Field(2, gt=0, le=60)
    lead_s: float = Field(3, ge=0, le=60)
    """The time to get ready, at the start and after a pause."""
    reaction_s: float = Field(0.7, ge=0, le=10)
    """The start of each cue, which gets no label, since the wearer is still moving."""
    everyday_s: float | None = Field(None, ge=0, le=1800)
    """How long the wearer does other things at the end. By default 90 for EMG, and 0 for EEG or `markers`."""
    rest: Label = "rest"
    """The label of rest."""
    markers: MarkerSource | None = None
    """Your own LSL stream of cues, in place of the service's schedule."""
    recording: RecordingName | None = None
    """The recording's name. By default the pipeline's, with the time."""
    disarm: bool = True
    """Disarm the pipeline first, so that the cued gestures move nothing."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        names = [self.rest, *(self.gestures or ())]
        if self.gestures is None and self.markers is None and not self.everyday_s:
            raise ValueError("give the gestures, the markers that cue them, or everyday_s")
        if self.markers is not None and self.everyday_s:
            raise ValueError(f'with markers, send "{EVERYDAY}" as one of them, and leave everyday_s out')
        if self.markers is None and any(map(is_background, names)):
            raise ValueError(f'"{EVERYDAY}" is no gesture. See everyday_s')
        if 0 < (self.everyday_s or 0) < self.reaction_s + 1:
            raise ValueError("everyday_s must be 0, or a second longer than reaction_s")
        if self.rest in names[1:]:
            raise ValueError(f'"{self.rest}" comes before each gesture anyway. Leave it out of the gestures')
        if len({name.casefold() for name in names}) < len(names):
            raise ValueError("each gesture needs a name of its own")
        if self.levels and (self.markers or not self.gestures or self.efforts):
            raise ValueError("levels need gestures, and neither markers nor efforts")
        each = len(self.gestures or ()) * (1 + max(len(self.levels), 1))
        if self.markers is None and self.repetitions * each > MOST_CUES - 256:
            raise ValueError(
                f"one calibration holds {(MOST_CUES - 256) // each} repetitions of these gestures. For more, "
                "make several, and train on all their recordings"
            )
        shortest_s = self.hold_s if self.markers else min(self.hold_s, self.rest_s)
        if shortest_s < self.reaction_s + LEAST_TRIAL_S:
            raise ValueError(f"hold_s and rest_s must be at least {LEAST_TRIAL_S} s longer than reaction_s")
        return self
