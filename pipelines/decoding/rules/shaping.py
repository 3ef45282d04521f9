"""From a model's raw efforts and estimates to the controls that are sent."""

from collections.abc import Sequence

from nervelane.pipelines.common.controls import SPEED, Control, Values
from nervelane.pipelines.decoding.decoder import Decoder, Window
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.reasons import Reason
from nervelane.pipelines.decoding.rules.base import Rule
from nervelane.pipelines.decoding.rules.fuzzy import fuzzy_speed
from nervelane.pipelines.recipes.joints import directions
from nervelane.pipelines.recipes.recipe import is_unlabelled

_CLEAR_SHARE, _STIRRED_MS = 0.25, 51.0


class Speed(Rule):
    """Gives a gesture its speed, and ends it with its effort, some time before it leaves the window."""

    remembers = ("latest",)

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        model, self._policy, self._hop_ms = decoder.model, policy, decoder.hop_ms
        self._numbers = {name: number for number, name in enumerate(model.classes) if name != model.rest}
        self._classes, self._forces = len(model.classes), model.blueprint.controls
        joints = model.recipe.joints or {}
        self._joints = {name: [*zip(joints, directions(joints, name), strict=True)] for name in self._numbers}
        return model.recipe.speed is not None

    def clear(self) -> None:
        self.latest: Values = {}

    def judge(self, window: Window) -> Reason | None:
        if (gesture := window.candidate) not in self._numbers:
            return None
        if not (effort := window.efforts[self._numbers[gesture]]) > 0:
            return "effort_ended"
        decision, before = window.decision, self.latest if gesture == window.standing else {}
        sureness = decision.probabilities[gesture]
        if joints := self._joints[gesture]:
            before = self.latest if window.standing else {}  # A joint goes on as another joins in.
            controls = self._velocities(joints, self._further(window, gesture), sureness, before)
        else:
            controls = speed(self._policy, effort, sureness, before, self._hop_ms)
        if self._forces:
            controls |= estimates(
                self._policy, self._forces, self._further(window, gesture), before, self._hop_ms
            )
        decision.controls = self.latest = controls
        return None

    def _further(self, window: Window, gesture: str) -> Sequence[float]:
        return window.efforts[self._classes + self._numbers[gesture] :: self._classes]

    def _velocities(
        self, joints: Sequence[tuple[str, int]], efforts: Sequence[float], sureness: float, before: Values
    ) -> Values:
        controls: Values = {}
        for (name, sign), effort in zip(joints, efforts, strict=True):
            last: Values = {SPEED.name: sign * (before.get(name) or 0.0)}
            own = speed(self._policy, max(effort, 0.0), sureness, last, self._hop_ms)[SPEED.name]
            controls[name] = sign * own if sign and own else 0.0
        return controls


class Estimates(Rule):
    """Makes a regression's outputs its controls. Its velocities are exactly 0 while the muscles are calm.

    Where the policy weighs evidence, a velocity that only just leaves 0 must do so for 50 ms.
    """

    remembers = ("latest", "stirred_ms")

    def prepare(self, policy: Policy, decoder: Decoder) -> bool:
        self._policy, self._controls, self._hop_ms = policy, decoder.model.controls, decoder.hop_ms
        self._calm = decoder.model.calm if policy.rest_gate else None
        weighs = self._calm is not None and policy.vote == "evidence" and not policy.ramp_ms
        velocities = (control for control in self._controls if weighs and control.kind == "velocity")
        self._clear_from = {each.name: _CLEAR_SHARE * max(map(abs, each.range)) for each in velocities}
        return not (decoder.model.classes or is_unlabelled(decoder.model.recipe))

    def clear(self) -> None:
        self.latest: Values = {}
        self.stirred_ms: dict[str, float] = {}
        """For how long each velocity would have been other than 0."""

    def judge(self, window: Window) -> Reason | None:
        self.latest = estimates(self._policy, self._controls, window.outputs, self.latest, self._hop_ms)
        if self._calm is not None and window.likeness[0] < self._calm:
            self.latest |= {control.name: 0.0 for control in self._controls if control.kind == "velocity"}
        for name, least in self._clear_from.items():
            size = abs(self.latest[name] or 0)
            lasted = self.stirred_ms.get(name, 0) + (self._hop_ms if size < least else 2 * _STIRRED_MS)
            self.stirred_ms[name] = min(lasted, 2 * _STIRRED_MS) if size else 0.0
            if lasted <= _STIRRED_MS:
                self.latest[name] = 0.0
        window.decision.controls = self.latest
        return None


def speed(policy: Policy, effort: float, confidence: float, before: Values, hop_ms: float) -> Values:
    """A command's speed. `before` has the controls of the hop before, if it had the same command."""
    effort = effort if effort < 1 else 1.0
    if policy.speed_map == "fuzzy":
        doubt = (1 - confidence) / (1 - policy.threshold) if policy.threshold < 1 else 0.0
        effort = fuzzy_speed(min(max(1 - doubt, 0), 1), effort)
    return {SPEED.name: _velocity(policy, effort, SPEED.range, before.get(SPEED.name), hop_ms)}


def estimates(
    policy: Policy, controls: Sequence[Control], shares: Sequence[float], before: Values, hop_ms: float
) -> Values:
    """`shares` are a regression's outputs, with 0 and 1 at the ends of each control's range."""
    values: Values = {}
    for control, share in zip(controls, shares, strict=True):
        (low, high), last = control.range, before.get(control.name)
        value = low + share * (high - low)
        if control.kind == "velocity":
            value = _velocity(policy, value, control.range, last, hop_ms)
        elif last is not None and 0 < share < 1:
            # As with play in a gear, the position moves only once the estimate pushes it.
            play = policy.dead_band * (high - low) / 2
            value = min(max(last, value - play), value + play)
        values[control.name] = min(max(value, low), high)
    return values


def _velocity(
    policy: Policy, value: float, limits: tuple[float, float], last: float | None, hop_ms: float
) -> float:
    """The ramp holds back only a rise in speed. Slowing down and stopping are never delayed."""
    full = limits[value > 0]
    share = (value / full - policy.dead_band) / (1 - policy.dead_band) if full else 0.0
    if share <= 0:
        return 0.0
    if policy.ramp_ms:
        share = min(share, max((last or 0) / full, 0) + hop_ms / policy.ramp_ms)
    return share * full if share < 1 else full
