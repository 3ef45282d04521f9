"""What goes where in a live recording's XDF file. Only the recorder's thread uses it."""

import base64
import dataclasses
from collections.abc import Mapping, Sequence
from typing import Any, BinaryIO

import numpy as np
import safetensors.numpy
from numpy.typing import NDArray
from pydantic_core import to_json

from nervelane.pipelines.decoding.decision import Decision
from nervelane.pipelines.journal import BLOBS, DECISIONS, JOURNAL
from nervelane.pipelines.models.file import to_bytes
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recordings.formats.xdf_trials import TRIALS
from nervelane.pipelines.recordings.writers.xdf import XdfWriter

_PIECE_BYTES = 3 << 16
"""Encoding holds the GIL, so a large model goes in pieces."""


class JournalFile:
    """Collects a batch, and writes it so that no decision comes before what it depends on."""

    def __init__(self, file: BinaryIO, time_s: float) -> None:
        self._xdf = XdfWriter(file)
        self._numbers: dict[str, int] = {}
        self._texts: dict[str, list[tuple[float, bytes]]] = {}
        for kind in ("Markers", BLOBS, JOURNAL, DECISIONS):
            self._add_texts(kind, time_s)
        self._chunks: list[tuple[NDArray[Any], NDArray[np.float64]]] = []
        self._signal = 0
        self._model_ids: set[str] = set()
        self._trials: set[int] = set()

    def stream(
        self, time_s: float, summary: Mapping[str, Any], channels: Sequence[tuple[str, str, str]], first: int
    ) -> None:
        """Begin the signal of one connection, whose first recorded sample has the index `first`."""
        self.write_batch()
        fields = {name: summary[name] for name in ("name", "type", "source_id")}
        value_format = "double64" if summary["format"] == "float64" else summary["format"]
        fields |= {"nominal_srate": summary["rate"], "channel_format": value_format}
        self._signal = self._xdf.add_stream(fields, channels, time_s)
        self.entry(time_s, {"event": "stream", "stream": self._signal, "first": first})

    def chunk(
        self, samples: NDArray[Any], times: NDArray[np.float64], hops: Sequence[tuple[Decision, float]]
    ) -> None:
        """Samples of the current signal, and the decisions that they gave."""
        self._chunks.append((samples, times))
        self._texts[DECISIONS] += [
            (time_s, to_json({**dataclasses.asdict(decision), "stream": self._signal}))
            for decision, time_s in hops
        ]

    def marker(self, time_s: float, text: str) -> None:
        """A label for people and for training."""
        self._texts["Markers"].append((time_s, text.encode()))

    def trial(self, time_s: float, trial: dict[str, Any]) -> None:
        """A cued trial, or a change to one. Other programs get its cue as a plain marker."""
        if TRIALS not in self._numbers:
            self._add_texts(TRIALS, time_s)
        self._texts[TRIALS].append((time_s, to_json(trial)))
        if trial["label"] is not None and trial["trial"] not in self._trials:
            self._trials.add(trial["trial"])
            self.marker(time_s, trial["label"])

    def entry(self, time_s: float, entry: dict[str, Any]) -> None:
        """An entry of the journal."""
        self._texts[JOURNAL].append((time_s, to_json(entry)))

    def model(self, time_s: float, model: Model) -> None:
        """A model's file, unless it is there already."""
        if model.id not in self._model_ids:
            self._model_ids.add(model.id)
            self._blob(time_s, model.id, to_bytes(model))

    def arrays(self, time_s: float, name: str, arrays: dict[str, NDArray[Any]]) -> None:
        """A decoder's state."""
        self._blob(time_s, name, safetensors.numpy.save(arrays))

    def write_batch(self) -> None:
        """Write what has been collected."""
        for kind, texts in self._texts.items():
            if kind == DECISIONS and self._chunks:
                samples, times = (np.concatenate(parts) for parts in zip(*self._chunks, strict=True))
                self._xdf.add_numbers(self._signal, times, samples)
                self._chunks = []
            self._xdf.add_texts(self._numbers[kind], texts)
            texts.clear()
        self._xdf.add_boundary()

    def finish(self) -> None:
        """Complete the file."""
        self.write_batch()
        self._xdf.finish()

    def _add_texts(self, kind: str, time_s: float) -> None:
        name = kind.rpartition(".")[2].lower()
        fields = {"name": name, "type": kind, "nominal_srate": 0, "channel_format": "string"}
        self._numbers[kind], self._texts[kind] = self._xdf.add_stream(fields, [(name, "", "")], time_s), []

    def _blob(self, time_s: float, name: str, content: bytes) -> None:
        for start in range(0, len(content), _PIECE_BYTES):
            piece = name.encode() + b" " + base64.b64encode(content[start : start + _PIECE_BYTES])
            self._xdf.add_texts(self._numbers[BLOBS], [(time_s, piece)])
