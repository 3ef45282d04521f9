"""A second model on a pipeline's stream, whose brief gestures work the wearer's switch."""

from typing import Any

from numpy.typing import NDArray

from nervelane.pipelines.channels.matching import SignalInfo, match
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.decoding.pipeline import Pipeline
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.engine.timing import Verdict


class Listener:
    """It runs after the pipeline's decisions are out. A recording keeps what it found, not the model."""

    def __init__(self, name: str, decoder: Decoder) -> None:
        self._name, self._pipeline = name, Pipeline.around(decoder, Policy(), "")

    def configure(self, policy: Policy) -> None:
        """Be as cautious as the pipeline."""
        self._pipeline.configure(Policy(caution=policy.caution, check_fit=policy.check_fit), "", armed=True)

    def connect(self, info: SignalInfo) -> None:
        """Raises `MismatchError` if the model doesn't fit this stream."""
        self._pipeline.reset()
        self._pipeline.route(match(self._pipeline.decoder.model.input, info, f'Model "{self._name}"'))

    def hear(self, samples: NDArray[Any], verdict: Verdict) -> list[str]:
        """The gestures that a chunk completes."""
        pipeline = self._pipeline
        if verdict.stale:
            pipeline.expire(pipeline.received + verdict.stale)
        if verdict.restart:
            pipeline.skip(verdict.dropped)
        return [each.event["gesture"] for each in pipeline.push(samples[verdict.dropped :]) if each.event]
