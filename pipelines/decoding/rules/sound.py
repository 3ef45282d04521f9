"""A faulty channel stops commands until its fault has left the window, unless it can be estimated."""

from nervelane.pipelines.artifacts.estimates import Repairer
from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.quality import Fault
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.base import Rule


class Sound(Rule):
    remembers = ("bad_until",)

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        self._policy, self._decoder, self._repairer = policy, decoder, decoder.repairer
        return True

    def restart(self) -> None:
        self.bad_until = 0

    def judge(self, window: Window) -> Reason | None:
        faults, repairer = window.faults, self._repairer
        if repairer is not None and (faults or not repairer.is_idle):
            faults = self._estimate(repairer, window)
        if not window.has_answer or (
            faults and sum(fault.matters for fault in faults) > self._policy.max_bad_channels
        ):
            # The fault stays in the window and the filters after the check has stopped seeing it.
            self.distrust(window.sample + 1 - self._decoder.quality.span)
        return "faulty_channel" if window.sample < self.bad_until else None

    def overruled(self, window: Window, reason: Reason) -> Reason | None:
        self.judge(window)
        return None

    def distrust(self, before: int) -> None:
        """The signal before this sample was faulty."""
        self.bad_until = max(self.bad_until, before + self._decoder.window + self._decoder.settle)

    def _estimate(self, repairer: Repairer, window: Window) -> list[Fault]:
        """Estimate faulty channels from the next hop on. Returns the faults with no estimate in this one."""
        decoder, estimated = self._decoder, repairer.columns
        window.decision.estimated = tuple(decoder.model.channels[column] for column in estimated)
        # A channel comes back once its filters have long forgotten the fault, so a loose one can't flutter.
        hold = decoder.window + 3 * decoder.settle
        # A regression has no confidence to show that an estimate misleads it.
        most = self._policy.max_estimated_channels if decoder.model.classes else 0
        faulty = [fault.channel for fault in window.faults if fault.matters]
        if repairer.follow(faulty, window.sample, hold, most):
            self.distrust(window.sample + 1)
        return [fault for fault in window.faults if fault.channel not in estimated]
