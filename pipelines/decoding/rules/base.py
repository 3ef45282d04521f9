"""What a rule is."""

import copy
from abc import ABC, abstractmethod
from typing import Any, ClassVar

from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Reason


class Rule(ABC):
    """One reason why a window may not be a command. Each window goes to `judge` or to `overruled`."""

    remembers: ClassVar[tuple[str, ...]] = ()
    """The attributes that later decisions depend on. They hold JSON values, and live recordings name them."""

    def __init__(self) -> None:
        self.reset()

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        """Take the policy and the model that hold from now on. False if there is nothing to do under them."""
        return True

    @abstractmethod
    def judge(self, window: Window) -> Reason | None:
        """Why the window may not be a command, or None to let it pass."""

    def overruled(self, window: Window, reason: Reason) -> Reason | None:
        """An earlier rule has objected to the window. This one may return a reason that goes before."""
        self.clear()
        return None

    def clear(self) -> None:  # noqa: B027
        """Make the next command rest on windows from now on alone."""

    def restart(self) -> None:
        """The signal starts afresh, as after a gap."""
        self.clear()

    def reset(self) -> None:
        """The signal is another one, as on a new connection."""
        self.restart()

    def snapshot(self) -> dict[str, Any]:
        """What it remembers."""
        return {name: copy.deepcopy(getattr(self, name)) for name in self.remembers}

    def restore(self, snapshot: dict[str, Any]) -> None:
        """Go on from a snapshot. What it doesn't name stays as it is."""
        for name in self.remembers:
            setattr(self, name, snapshot.get(name, getattr(self, name)))
