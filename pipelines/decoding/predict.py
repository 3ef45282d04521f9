"""A recording's decisions, as a live pipeline would make them."""

from collections.abc import Iterator, Sequence

from nervelane.kernels.backends import get_backend
from nervelane.pipelines.channels.matching import match
from nervelane.pipelines.common.errors import RecordingError
from nervelane.pipelines.common.stimulus_markers import told
from nervelane.pipelines.decoding.decision import DEFAULT_SAFE_LABEL, Decision
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.decoding.pipeline import Pipeline
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.rules.selected import Selected
from nervelane.pipelines.decoding.rules.switch import check_switch_of
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recordings.recording import Recording, Trial


def predict(
    model: Model,
    recording: Recording,
    policy: Policy | None = None,
    *,
    safe_label: str = DEFAULT_SAFE_LABEL,
    backend: str = "auto",
) -> Iterator[Decision]:
    """A decision for each hop, or for each event. The recording is one stream, whatever its segments."""
    check_switch_of(policy or Policy(), model)
    route = match(model.input, recording.info)
    if model.layout.needs_markers and not recording.trials:
        raise RecordingError(
            f"The model decides on markers, and {recording.name} has none. See --label-column."
        )
    # An estimate begins with the hop after a fault, so the hops can't be launched together.
    decoder = Decoder(model, get_backend(backend), live=bool(policy and policy.max_estimated_channels))
    decoder.route(route)
    return played(Pipeline.around(decoder, policy or Policy(), safe_label), recording, 0, recording.samples)


def _block_samples(decoder: Decoder, recording: Recording) -> int:
    """Whole launches, as far as the memory for reading a recording with many more channels allows."""
    most, launch = 2 * recording.block_samples, decoder.hop * decoder.space.max_hops
    return most // launch * launch or most


def played(pipeline: Pipeline, recording: Recording, start: int, stop: int) -> Iterator[Decision]:
    """Push these samples into a fresh pipeline. Labels are its markers, where it takes any."""
    events: Sequence[Trial] = ()
    if pipeline.decoder.model.layout.needs_markers:
        events = recording.trials_between(start, stop)
    elif pipeline.is_at_work(Selected):
        events = [trial for trial in recording.trials_between(start, stop) if told(trial.label)]
    position, size = start, _block_samples(pipeline.decoder, recording)
    try:
        for event in [*events, None]:
            until = stop if event is None else event.start
            for first in range(position, until, size):
                yield from pipeline.push(recording.read(first, min(first + size, until)))
            if event is not None:
                pipeline.mark(event.start - start, event.label)
            position = until
    except RecordingError:  # The file is damaged from here on.
        yield from pipeline.flush()
        raise
    yield from pipeline.flush()
