"""A model on a back end: its buffers, its state, and the program that runs one hop."""

from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import repeat
from math import isfinite
from typing import Any

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nervelane.kernels.backends import Array, Backend, Step, in_order
from nervelane.kernels.backends.workspace import Workspace, batch_hops
from nervelane.kernels.ops import linear, vote
from nervelane.kernels.ops.intake.feeder import Feeder, live_feeder
from nervelane.kernels.ops.project import Fader
from nervelane.pipelines.artifacts.estimates import Repairer
from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.common.controls import Values
from nervelane.pipelines.common.errors import MismatchError
from nervelane.pipelines.decoding import chains
from nervelane.pipelines.decoding.decision import Decision
from nervelane.pipelines.decoding.finders import BeatFinder, UnitFinder
from nervelane.pipelines.decoding.networks import Networks
from nervelane.pipelines.decoding.quality import Fault
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.plugins.stages import PluggedFeatures, PluggedSignal
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.networks import added_width
from nervelane.pipelines.recipes.recipe import live_ica
from nervelane.pipelines.stages.base import SignalStage
from nervelane.pipelines.stages.beats import Beats
from nervelane.pipelines.stages.ica import Ica
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.motor_units import MotorUnits
from nervelane.pipelines.stages.repair import Repair
from nervelane.pipelines.stages.rest_gate import RestGate

_FLOAT32 = np.dtype(np.float32)


@dataclass(slots=True)
class Window:
    """What the graph found for one window, on its way through the rules."""

    decision: Decision
    """With the model's answer, and still with the safe label."""
    sample: int
    """Its last."""
    age: int
    """The samples since the decoder's restart."""
    candidate: str | None
    """The class to command. At first it is the prediction."""
    has_answer: bool
    """False where the outputs are NaN."""
    outputs: Sequence[float]
    efforts: Sequence[float]
    """Each class's, if the model has a speed. Each class's value for each joint or force follows."""
    faults: Sequence[Fault]
    likeness: Sequence[float] = ()
    """What the rest gate measured, if there is one: see `kernels.ops.likeness`. Or `Baseline.watch`'s row."""
    standing: str | None = None
    """The class that the hop before commanded."""
    label: str | None = None
    """What to send for the candidate, if not its own name."""
    measures: Values | None = None
    """Controls that a stage has measured."""
    trial: int | None = None
    """The sample of the cue that it lies in, where markers gate the output."""
    is_selection: bool = False
    """Whether the evidence for the candidate has just become enough."""


class Decoder:
    """Turns samples into answers: class probabilities, or a regression's shares of each control's range.

    A live decoder runs one captured graph for each hop, and any other runs many hops in a launch.
    Both use the same kernels and give the same bits.
    """

    def __init__(self, model: Model, backend: Backend, *, live: bool) -> None:
        self.model, self.is_live = model, live
        layout, channels = model.layout, len(model.channels)
        self.hop, self.window, self.is_locked = layout.hop, layout.window, layout.is_locked
        self._least_age = self.hop if recipes.gives_rates(model.recipe) else self.window
        """Firings don't wait for the window over which their rates are smoothed."""
        self.has_events = layout.is_locked or layout.is_brief
        # A covariance in float64 takes four times the memory of the features that it becomes.
        hops = 1 if live else batch_hops(layout.hop, channels, 5 * model.width + added_width(model.recipe))
        self.space = Workspace(backend, layout.hop, layout.window, hops)
        self.features = self.space.rows(model.width)
        self.networks = Networks(model, self.space, self.features)
        self.answers, self._pinned_answers = backend.shared((hops, model.outputs), np.float32)
        self._efforts: NDArray[np.float32] | None = None
        self._first_answers: Sequence[float] = self.answers[0].data
        self._first_efforts: Sequence[float] = ()
        self._likeness: NDArray[np.float32] | None = None
        self._first_likeness: Sequence[float] = ()
        """These can be read without a call into NumPy."""
        self.hop_ms = 1000 * layout.hop / layout.rate_hz
        self.quality = chains.quality_check(self.space, model)
        self.fader: Fader | None = None
        """Of the stage that `live_ica` names."""
        self.repairer: Repairer | None = None
        self.finder: UnitFinder | BeatFinder | None = None
        self.settle = chains.settle_samples(model)
        """The samples that the signal stages need to forget a start or a fault."""
        self.before_and_after: tuple[Array, Array] | None = None
        """The rings that go into the first stage that cleans, and come out of the last."""
        remove_offset = recipes.blocks_offset(model.recipe)
        given = (self.space, channels, self._build)
        self.feeder = (
            live_feeder(*given, remove_offset=remove_offset)
            if live
            else Feeder(*given, remove_offset=remove_offset, threaded=True)
        )
        self.route(Route(np.arange(channels), np.ones(channels), channels))

        self.delay = sum(stage.delay_samples(layout) for _, stage in recipes.trunk(model.recipe))
        """The samples by which a window's signal is older than its last sample."""

    def restart(self) -> None:
        """Take the next sample as the first of a new signal."""
        self.feeder.restart()
        for part in (self.fader, self.repairer):
            if part is not None:
                part.restart()

    def route(self, route: Route) -> None:
        """Take the model's channels from a source that has others, or another order or unit."""
        # A channel that the model does without is silenced, as it was in training.
        route = replace(route, scales=route.scales * self.model.used)
        self.feeder.route(route.columns, route.scales)
        self.routing, self._one_hop = route, (self.hop, route.source_channels)
        self._strides = (4 * route.source_channels, 4)
        self.source_channels = route.source_channels
        """How many columns a chunk must have. The kernels don't check their indices."""

    def admissible(self, samples: ArrayLike) -> NDArray[Any]:
        """`samples` as the feeder takes them. Raises `MismatchError`."""
        chunk = samples if type(samples) is np.ndarray else np.asarray(samples)
        if chunk.dtype is _FLOAT32 and chunk.shape == self._one_hop and chunk.strides == self._strides:
            return chunk  # With cold caches, each further question to NumPy costs microseconds.
        if chunk.ndim != 2 or chunk.shape[1] != self.source_channels or chunk.dtype.kind not in "iuf":
            raise MismatchError(
                f"The model expects numbers of shape (samples, {self.source_channels}), "
                f"but got {chunk.dtype} of shape {chunk.shape}."
            )
        return self.feeder.admissible(chunk)

    def latest_cleaned(self, samples: int) -> NDArray[np.float32]:
        """The signal before cleaning beside that after it, for up to a window of the latest samples."""
        assert self.before_and_after is not None
        return self._latest(self.before_and_after, samples)

    def latest_signal(self, samples: int) -> NDArray[np.float32]:
        """The same samples as they left the last of the recipe's own signal stages."""
        return self._latest([self._cleaned], samples)

    def _latest(self, rings: Sequence[Array], samples: int) -> NDArray[np.float32]:
        stop = (self.feeder.done - 1 & self.space.mask) + 1
        start = stop - min(samples, self.window, self.feeder.done)
        parts = [slice(start, None)] * (start < 0) + [slice(max(start, 0), stop)]
        download = self.space.backend.download
        return np.block([[download(ring[part]) for ring in rings] for part in parts])

    def decode(self, blocks: Iterable[NDArray[Any]]) -> NDArray[np.float32]:
        """(hops, outputs) for one continuous signal. The first rows are of windows that aren't yet full."""
        self.restart()
        rows = [self.answers[:count].copy() for b in blocks for _, count in self.feeder.run(b)]
        return np.concatenate([self.answers[:0], *rows])

    def windows(self, hops: int, origin: int, safe_label: str) -> Iterable[Window]:
        """Wait for a launch of so many hops, and read its full windows. The first sample was `origin`.

        A live decoder's hold until the next launch. Any other's are copies.
        """
        model, feeder = self.model, self.feeder
        if (age := feeder.done) < self._least_age:
            feeder.wait()
            return ()
        if not self.is_live:
            feeder.wait()
            copies = self._copied_windows(hops, origin, safe_label)
            if self.finder is None:
                return copies
            whole = list(copies)
            for index, window in enumerate(whole, hops - len(whole)):
                self.finder.tell(window, index)
            return whole
        # All that doesn't need the results comes first, while the GPU is still at work.
        sample, outputs = origin + age - 1, self._first_answers
        decision = Decision(
            "active", safe_label, sample, None, None, {}, model.id, (), {**model.safe_controls}
        )
        window = Window(
            decision, sample, age, None, True, outputs, self._first_efforts, (), self._first_likeness
        )
        probabilities = decision.probabilities
        feeder.wait()

        # One plain loop: with cold caches, each further built-in function would cost more than all of it.
        prediction, confidence, place = None, 0.0, 0
        for name in model.classes:
            probability = probabilities[name] = outputs[place]
            if probability > confidence:
                prediction, confidence = name, probability
            place += 1
        if prediction is None:
            probabilities.clear()
            window.has_answer = not place and isfinite(sum(outputs))
        else:
            window.candidate = decision.prediction = prediction
            decision.confidence = confidence
        window.faults = self.quality.faults(feeder, 0, age)
        if self.finder is not None:
            self.finder.tell(window, 0)
        return (window,)

    def _copied_windows(self, hops: int, origin: int, safe_label: str) -> Iterator[Window]:
        """The same as a live decoder reads, with each step done for all hops at once."""
        model, feeder = self.model, self.feeder
        ages = range(feeder.done, self._least_age - 1, -self.hop)[:hops][::-1]
        samples = range(origin + ages[0] - 1, origin + feeder.done, self.hop)
        first = hops - len(ages)
        answers = self.answers[first:hops]
        outputs = answers.tolist()
        answered = np.isfinite(answers).all(axis=1)
        predictions: list[Any] = [None] * len(ages)
        confidences: list[Any] = predictions
        probabilities = map(dict, map(zip, repeat(model.classes), outputs))
        if model.classes:
            likely = np.fmax(answers, 0)
            best = likely.argmax(axis=1)
            peaks = likely[np.arange(len(best)), best]
            predictions, confidences = np.array(model.classes, object)[best].tolist(), peaks.tolist()
            if not (answered := peaks > 0).all():
                for index in np.flatnonzero(~answered):
                    predictions[index], confidences[index], outputs[index] = None, None, []
        faults: Iterable[Sequence[Fault]] = repeat(())
        if not self.quality.is_clear(feeder, hops, ages[0]):
            faults = [self.quality.faults(feeder, index, age) for index, age in enumerate(ages, first)]
        efforts = repeat(()) if self._efforts is None else self._efforts[first:hops].tolist()
        likeness: Iterable[Any] = repeat(())
        if self._likeness is not None:
            likeness = (row.data for row in self._likeness[first:hops].copy())
        answer = (samples, predictions, confidences, probabilities)
        controls = map(dict.copy, repeat(model.safe_controls))
        decisions = map(
            Decision, repeat("active"), repeat(safe_label), *answer, repeat(model.id), repeat(()), controls
        )
        measures = (answered.tolist(), outputs, efforts, faults, likeness)
        return map(Window, decisions, samples, ages, predictions, *measures)

    def _build(self, raw: Array) -> Step:
        model, space, backend = self.model, self.space, self.space.backend
        shared_steps, cleaned = self._bind_signal(recipes.trunk(model.recipe), space, model.layout, raw)
        self._cleaned, branches, column = cleaned, [], 0
        for path in recipes.paths(model.recipe):
            tap = path.tap(model.layout)
            taking, own, signal = tap.bind(space, cleaned)
            steps, signal = self._bind_signal(path.signal, own, tap.layout, signal)
            for key, stage in path.features:
                given = (own, tap.layout, model.learned[key], signal, self.features, column)
                if isinstance(stage, MotorUnits):
                    self.finder = UnitFinder(stage, *given, self.settle)
                    steps.append(self.finder.step)
                elif isinstance(stage, Beats):
                    self.finder = BeatFinder(stage, *given)
                    steps.append(self.finder.step)
                else:
                    steps.append(stage.bind(*given))
                column += stage.width(tap.layout)
            branches.append(in_order([*taking, *steps, *self.networks.on_windows(path, own, signal)]))
        if speed := model.recipe.speed:
            rows = len(model.learned[recipes.SPEED_KEY]["bias"])
            self._efforts, pinned = backend.shared((space.max_hops, rows), np.float32)
            self._first_efforts = self._efforts[0].data
            branches.append(
                speed.bind(space, model.layout, model.learned[recipes.SPEED_KEY], cleaned, pinned)
            )
        if gate := model.gate:
            classes, width = gate["means"].shape
            self._likeness, pinned = backend.shared((space.max_hops, width + 2 * classes), np.float32)
            self._first_likeness = self._likeness[0].data
            branches.append(RestGate().bind(space, gate, cleaned, pinned))
        watching = []
        if (baseline := recipes.baseline_of(model.recipe)) and baseline.artifacts:
            learned = model.learned[recipes.members(model.recipe)[0][0]]
            step, self._likeness = baseline.watch(backend, learned, self.features)
            self._first_likeness, watching = self._likeness[0].data, [step]
        decode = in_order(
            [
                *shared_steps,
                backend.together(branches),
                *self.networks.on_features(),
                *watching,
                self._bind_members(self._pinned_answers),
            ]
        )
        return backend.together([decode, self.quality.bind(raw)])

    def _bind_members(self, voted: Array) -> Step:
        model, backend = self.model, self.space.backend
        members = recipes.members(model.recipe)
        is_watched = any(
            isinstance(stage, PluggedSignal | PluggedFeatures) for _, stage in recipes.stages(model.recipe)
        )
        count = len(members) + is_watched
        scores = backend.zeros((count, *voted.shape), np.float32) if count > 1 else [voted]
        steps = [
            member.bind(backend, model.learned[key], self.networks.rows_of(member), scores[index])
            for index, (key, member) in enumerate(members)
        ]
        weights = [member.weight for _, member in members]
        if is_watched:
            # A plug-in may give NaN, on which trees still answer. 0 times its features then spoils the vote.
            nothing = np.zeros((model.outputs, model.width)), np.zeros(model.outputs)
            steps.append(linear.bind(backend, *nothing, self.features, scores[-1], softmax=False))
            weights.append(0)
        return in_order([*steps, vote.bind(backend, weights, scores, voted)]) if count > 1 else steps[0]

    def _bind_signal(
        self, stages: list[tuple[str, SignalStage]], space: Workspace, layout: Layout, signal: Array
    ) -> tuple[list[Step], Array]:
        steps, model = [], self.model
        for key, stage in stages:
            source, signal, learned = signal, space.ring(len(layout.channels)), model.learned[key]
            if isinstance(stage, Ica) and (key, stage) == live_ica(model.recipe):
                self.fader = stage.fader(space, learned, source, signal)
                steps.append(self.fader.step)
            elif isinstance(stage, Repair):
                self.repairer = stage.repairer(space, learned, source, signal)
                steps.append(self.repairer.patch.step)
            else:
                steps.append(stage.bind(space, layout, learned, source, signal))
            if stage.cleans and (key, stage) in recipes.trunk(model.recipe):
                self.before_and_after = ((self.before_and_after or [source])[0], signal)
        return steps, signal
