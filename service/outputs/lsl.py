"""Decisions as an LSL stream."""

import time
from typing import Any, Literal

from nervelane.pipelines.common.settings import Settings, Text
from nervelane.pipelines.engine.settings import Content
from nervelane.pipelines.lsl.player import open_outlet

_LINGER_S = 0.3


class LslSettings(Settings):
    """An outlet with each message as one string of JSON, or with the model's cleaned signal or features."""

    kind: Literal["lsl"]
    content: Literal["decisions", Content] = "decisions"
    name: Text | None = None
    """By default <pipeline>-<content>."""

    def name_for(self, pipeline: str) -> str:
        """The stream's."""
        return self.name or f"{pipeline}-{self.content}"

    def open(self, pipeline: str) -> "LslOutput":
        return LslOutput(self, self.name_for(pipeline))


class LslOutput:
    """See `Output`."""

    def __init__(self, settings: LslSettings, name: str) -> None:
        self.settings: Settings = settings
        self.problem: str | None = None
        self._outlet = open_outlet(name, "Decisions", 1, 0, "string", label=["decision"])

    def send(self, message: dict[str, Any], encoded: bytes) -> None:
        if (outlet := self._outlet) is not None:
            outlet.push_sample([encoded], message["sent_at"])

    def close(self) -> None:
        outlet, self._outlet = self._outlet, None
        if outlet is not None and outlet.have_consumers():
            time.sleep(_LINGER_S)  # A consumer loses what it hasn't pulled when the outlet closes.
