"""A recording's decisions, as a live pipeline would make them."""

from collections.abc import Iterator

from nervelane.kernels.backend import get_backend
from nervelane.pipelines.channels.matching import match
from nervelane.pipelines.decoding.decision import DEFAULT_SAFE_LABEL, Decision
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.decoding.pipeline import Pipeline
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recordings.recording import Recording


def predict(
    model: Model,
    recording: Recording,
    policy: Policy | None = None,
    *,
    safe_label: str = DEFAULT_SAFE_LABEL,
    backend: str = "auto",
) -> Iterator[Decision]:
    """A decision for each hop. The recording is one stream, whatever its segments."""
    route = match(model.input, recording.offer)
    # An estimate begins with the hop after a fault, so the hops can't be launched together.
    decoder = Decoder(model, get_backend(backend), live=bool(policy and policy.max_estimated_channels))
    decoder.route(route)
    pipeline = Pipeline.around(decoder, policy or Policy(), safe_label)
    return (decision for block in recording.blocks() for decision in pipeline.push(block))
