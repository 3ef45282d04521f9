"""A pipeline's cleaned signal and its features, as LSL streams for other programs."""

from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.errors import StreamError
from nervelane.pipelines.common.limits import MOST_CHANNELS
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.decoding.pipeline import Pipeline
from nervelane.pipelines.engine.settings import Content
from nervelane.pipelines.lsl.discovery import CLEANED_TYPE, FEATURES_TYPE
from nervelane.pipelines.lsl.player import open_outlet, unit_word
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recipes.recipe import feature_names, is_for_emg

_opener = ThreadPoolExecutor(1, "outlets")
"""Opening and closing take milliseconds, which no hop waits for."""


class _Stream(NamedTuple):
    """All that an outlet declares. A swap to a model that would declare the same keeps its consumers."""

    content: Content
    name: str
    labels: tuple[str, ...]
    kind: str
    unit: str
    rate_hz: float

    @classmethod
    def of(cls, content: Content, name: str, model: Model) -> "_Stream":
        if content == "features":
            labels = tuple(feature_names(model.recipe, model.layout))
            return cls(content, name, labels, "Misc", "none", model.rate_hz / model.layout.hop)
        kind = (
            "ECG" if model.layout.has_beats else "EMG" if is_for_emg(model.recipe, model.channels) else "EEG"
        )
        return cls(content, name, model.channels, kind, unit_word(model.unit), model.rate_hz)

    def open(self) -> Any:
        if not 0 < (count := len(self.labels)) <= MOST_CHANNELS:
            raise StreamError(
                f'The outlet "{self.name}" can carry 1 to {MOST_CHANNELS} values, and not {count}.'
            )
        kind = CLEANED_TYPE if self.content == "cleaned" else FEATURES_TYPE
        about = {"label": self.labels, "type": [self.kind] * count, "unit": [self.unit] * count}
        return open_outlet(self.name, kind, count, self.rate_hz, "float32", 1.0, **about)


class Outlets:
    """They last through a reconnection. Each hop is copied as it ends, and sent after its decision."""

    def __init__(self) -> None:
        self.problems: list[str] = []
        self._wanted: Sequence[tuple[Content, str]] = ()
        self._model_id: str | None = None
        self._is_closed = False
        self._open: tuple[str | None, dict[_Stream, Any]] = (None, {})
        """The id of the model that they are for, and the outlets. It is replaced whole."""
        self._copies: list[tuple[Any, int, NDArray[np.float32]]] = []
        """Each outlet's new rows, and the sample after the last of them."""
        self._times: NDArray[np.float64] = np.empty(0)
        self._received = self._copied = self._reach = 0

    def follow(self, pipeline: Pipeline, wanted: Sequence[tuple[Content, str]] | None = None) -> None:
        """Have these outlets, or the same as before, for the pipeline's present model."""
        model, wanted = pipeline.decoder.model, self._wanted if wanted is None else wanted
        if (wanted or self._wanted) and (wanted, model.id) != (self._wanted, self._model_id):
            self._wanted, self._model_id = wanted, model.id
            pipeline.after_hop = self._copy if wanted else None
            _opener.submit(self._reopen, wanted, model)

    def close(self) -> None:
        """For good."""
        self._is_closed = True
        if self._wanted:
            _opener.submit(setattr, self, "_open", (None, {}))

    def send(self, first: int, times: NDArray[np.float64]) -> None:
        """After a push of the samples from index `first` on, which have these times on our own clock."""
        earlier = self._times[len(self._times) - min(self._reach, len(self._times)) :]
        self._times = np.concatenate([earlier, times]) if first == self._received else times
        self._received = first + len(times)
        copies, self._copies = self._copies, []
        for outlet, stop, rows in copies:
            end = stop - self._received + len(self._times)
            if (count := min(len(rows), end)) > 0:
                outlet.push_chunk(rows[-count:], self._times[end - count : end].tolist())

    def _copy(self, decoder: Decoder, stop: int) -> None:
        model_id, outlets = self._open
        done, self._reach = decoder.feeder.done, decoder.window + decoder.delay
        # A successor's first hop may overlap the last one of the model before it.
        fresh = stop - self._copied if 0 < stop - self._copied <= decoder.window else decoder.hop
        self._copied = stop
        if model_id != decoder.model.id:
            outlets = {
                own: each for own, each in outlets.items() if own == _Stream.of(*own[:2], decoder.model)
            }
        for stream, outlet in outlets.items():
            if not outlet.have_consumers():
                continue
            if stream.content == "cleaned" and done > decoder.delay:
                rows = decoder.latest_signal(min(fresh, done - decoder.delay))
            elif stream.content == "features" and done >= decoder.window:
                rows = decoder.space.backend.download(decoder.features[:1])
            else:
                continue
            self._copies.append((outlet, stop - decoder.delay, rows))

    def _reopen(self, wanted: Sequence[tuple[Content, str]], model: Model) -> None:
        outlets, problems = {}, []
        for stream in (_Stream.of(content, name, model) for content, name in wanted if not self._is_closed):
            try:
                outlets[stream] = self._open[1].get(stream) or stream.open()
            except StreamError as error:
                problems.append(str(error))
        self._open, self.problems = (model.id, outlets), problems
