"""What an output does."""

from typing import Any, Protocol

from nervelane.pipelines.common.settings import Settings


class Output(Protocol):
    """An open output."""

    settings: Settings

    @property
    def problem(self) -> str | None:
        """Why the last message didn't leave, if it didn't."""

    def send(self, message: dict[str, Any], encoded: bytes) -> None:
        """Send a message, which is also given as JSON. This never blocks and never raises."""

    def close(self) -> None:
        """Let the last message leave, and let go."""
