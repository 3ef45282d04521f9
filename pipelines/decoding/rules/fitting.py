"""A signal that isn't the one that the model learned on commands nothing."""

from typing import Any

import numpy as np

from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.misfit import LOOK_S, Evidence, Examiner
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.base import Rule
from nervelane.pipelines.recipes.recipe import is_for_emg

_WINDOWS_OF_A_LOOK = 5
_UNSOUND = ("faulty_channel", "warming_up", "rate")


class Paced(Rule):
    """At another rate than the declared one, every frequency and duration is wrong."""

    remembers = ("is_off",)

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        return self.is_off and policy.check_fit

    def reset(self) -> None:
        self.is_off = False

    def judge(self, window: Window) -> Reason | None:
        return "rate"


class Fitting(Rule):
    """Takes a look at the rest gate's signatures twice a second. `misfit.py` says what they show."""

    remembers = ("model_id", "rows", "next_sample", "evidence")

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        model = decoder.model
        if not (policy.check_fit and model.gate and is_for_emg(model.recipe, model.channels)):
            self.reset()
            return False
        if model.id != self.model_id:
            self.reset()
        self.model_id: str | None = model.id
        self.examiner, self._width = Examiner.of(model), model.gate["means"].shape[1]
        self._every = round(LOOK_S / _WINDOWS_OF_A_LOOK * model.rate_hz)
        self._warm_age = decoder.window + decoder.settle
        return True

    def reset(self) -> None:
        self.model_id, self.evidence = None, Evidence()
        self.restart()

    def restart(self) -> None:
        self.rows: list[list[float]] = []
        self.next_sample = 0

    def judge(self, window: Window) -> Reason | None:
        self.catch_up()
        if window.decision.estimated or (window.faults and any(fault.matters for fault in window.faults)):
            self.restart()
        elif window.sample >= self.next_sample:
            self.next_sample = window.sample + self._every
            self.rows.append(list(window.likeness[: self._width]))
        return self.evidence.cause

    def overruled(self, window: Window, reason: Reason) -> Reason | None:
        """It goes on looking while disarmed, so that the cause is known by the time of arming."""
        if reason in _UNSOUND or window.age < self._warm_age:
            self.catch_up()
            self.restart()
        else:
            self.judge(window)
        return self.evidence.cause if reason == "warming_up" else None

    def catch_up(self) -> None:
        """Do now what the next window would have to wait for."""
        if len(self.rows) >= _WINDOWS_OF_A_LOOK:
            self.examiner.look(self.evidence, np.array(self.rows))
            self.rows = []

    def snapshot(self) -> dict[str, Any]:
        return super().snapshot() | {"evidence": self.evidence.model_dump()}

    def restore(self, snapshot: dict[str, Any]) -> None:
        super().restore(snapshot | {"evidence": Evidence.model_validate(snapshot["evidence"])})
