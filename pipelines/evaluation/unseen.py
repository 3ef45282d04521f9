"""Keeps what a model learned from out of its scores, and says what was left out."""

from collections.abc import Iterable, Iterator, Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.models.provenance import PROVENANCE_KEY, known_samples
from nervelane.pipelines.recordings.recording import Recording, Span
from nervelane.pipelines.training.windows import Segment


class Unseen:
    """Sifts the windows of one evaluation."""

    def __init__(self, model: Model, recordings: Sequence[Recording], *, include_learned: bool) -> None:
        self._model, self._recordings, self._include_learned = model, recordings, include_learned
        self.learned_windows = self._new_windows = 0
        self._learned_background_s = 0.0
        self._known: dict[Recording, NDArray[np.int64]] = {}

    def sift(self, run: int, segments: Iterable[Segment]) -> Iterator[Segment]:
        """A recording's segments, without the windows that share a sample with what was learned."""
        model, recording = self._model, self._recordings[run]
        for segment in segments:
            trial_hops = []
            for trial, hops in segment.trial_hops:
                if trial.label in (model.classes or ("",)):
                    new = self._are_new(recording, segment.start, hops)
                    self._new_windows += int(new.sum())
                    self.learned_windows += int((~new).sum())
                    hops = hops if self._include_learned else hops[new]
                if len(hops):
                    trial_hops.append((trial, hops))
            yield segment._replace(trial_hops=trial_hops)

    def new_hops(self, span: Span, hops: NDArray[np.int64]) -> NDArray[np.int64]:
        """The same of a span of background."""
        new = self._are_new(span.recording, span.start, hops)
        self._learned_background_s += int((~new).sum()) * self._model.layout.hop / self._model.rate_hz
        return hops if self._include_learned else hops[new]

    def _are_new(self, recording: Recording, start: int, hops: NDArray[np.int64]) -> NDArray[np.bool_]:
        model = self._model
        if recording not in self._known:
            learned = known_samples(model.input, model.learned[PROVENANCE_KEY], recording)
            self._known = {recording: np.flatnonzero(learned)}
        known, ends = self._known[recording], start + (hops + 1) * model.layout.hop
        return np.asarray(np.searchsorted(known, ends) == np.searchsorted(known, ends - model.layout.window))

    def check_any_left(self) -> None:
        """Call it once all is sifted."""
        if self.learned_windows and not self._new_windows and not self._include_learned:
            raise TrainingError(
                f"The model learned from all of {listed(each.name for each in self._recordings)}, so a score "
                "would flatter it. Evaluate it on another recording, or cross-validate its recipe."
            )

    def notes(self) -> list[str]:
        """What a reader of the scores must know."""
        provenance, total = self._model.learned[PROVENANCE_KEY], self.learned_windows + self._new_windows
        notes, share = [], f"{self.learned_windows} of the {total} windows"
        if self.learned_windows and self._include_learned:
            notes.append(f"The model learned from {share}, so these figures flatter it.")
        elif self.learned_windows:
            notes.append(f"Left out: {share}, since the model learned from them.")
        if seconds := round(self._learned_background_s):
            fate = "which flatters it" if self._include_learned else "which is left out"
            notes.append(f"The model learned from {seconds} s of the background, {fate}.")
        if not provenance or not provenance["complete"][0]:
            notes.append(
                "The model doesn't know all that it learned from. "
                "If any of that is in these recordings, the figures flatter it."
            )
        return notes
