"""Refusals, each with the HTTP status that it becomes. Any other `NervelaneError` is a 422."""

from nervelane.kernels.errors import NervelaneError


class RefusalError(NervelaneError):
    """The request was understood, and can't be carried out."""

    status = 422


class NotFoundError(RefusalError):
    """There is nothing of that name."""

    status = 404


class ConflictError(RefusalError):
    """The request goes against what is running."""

    status = 409


class TooManyError(RefusalError):
    """A count is at its limit."""

    status = 429


class UnavailableError(RefusalError):
    """An engine or a worker is down."""

    status = 503


class NoAnswerError(UnavailableError):
    """It is not known whether the engine carried out the command."""


class StorageError(RefusalError):
    """The data folder can't be written."""

    status = 507
