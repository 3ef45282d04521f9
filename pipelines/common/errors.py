"""What can be wrong with a user's input."""

from nervelane.kernels.errors import NervelaneError


class RecipeError(NervelaneError):
    """A recipe is malformed, or doesn't fit the signal."""


class ModelError(NervelaneError):
    """A model file is damaged, or is not a model."""


class RecordingError(NervelaneError):
    """A recording can't be read as asked."""


class TrainingError(NervelaneError):
    """The recordings don't hold what training or evaluation needs."""


class MismatchError(NervelaneError):
    """A stream or a recording is not the input that a model expects."""


class StreamError(NervelaneError):
    """An LSL stream can't be found or opened."""
