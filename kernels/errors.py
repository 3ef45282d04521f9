"""The errors that a user can mend. They live in the lowest layer so that every layer can raise them."""


class NervelaneError(Exception):
    """A problem with the user's input or machine. The message says what was found and the remedy."""


class MultilineError(NervelaneError):
    """The line breaks in its message are meant, as in a compiler's output. In any other, a name has them."""


class BackendError(NervelaneError):
    """The requested back end can't be used."""


class DeviceMemoryError(BackendError):
    """The GPU has too little free memory for this work. It goes on working for all else."""


class DataError(NervelaneError, ValueError):
    """An algorithm can't take these arrays or settings."""
