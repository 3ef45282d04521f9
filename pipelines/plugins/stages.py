"""Plug-ins as stages, and their place in a recipe."""

import contextlib
import math
import re
from collections.abc import Iterator, Mapping
from types import MappingProxyType
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Array, Backend, Step, in_order
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import custom, linear
from nervelane.kernels.ops.custom import PluginError
from nervelane.pipelines.common.arrays import ANY_NAME, Learned, Shapes, check_shapes
from nervelane.pipelines.plugins import base
from nervelane.pipelines.stages.base import (
    ChannelStage,
    Classifier,
    Examples,
    FeatureStage,
    SignalStage,
    Stage,
)
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal

_SHAPES: Shapes = {
    "parameters": (np.float64, ("parameters",)),
    "revision": (np.int64, (1,)),
    ANY_NAME: (np.generic, ()),
}
_IDENTIFIER = re.compile("[A-Za-z][A-Za-z0-9_]{0,63}")


def _read_only(array: NDArray[Any]) -> NDArray[Any]:
    view = array.view()
    view.flags.writeable = False
    return view


def _named(learned: Learned) -> dict[str, NDArray[Any]]:
    names = sorted(name for name in learned if name.startswith(ANY_NAME))
    return {name.removeprefix(ANY_NAME): _read_only(learned[name]) for name in names}


class _Plugged(Stage):
    kind: ClassVar[type[base.Plugin]]
    plugin: Any

    @contextlib.contextmanager
    def _blamed(self, method: str) -> Iterator[None]:
        try:
            yield
        except Exception as error:
            raise PluginError(f'The plug-in "{self.stage}" failed in {method}: {error!r}.') from error

    def _learn(self, training: base.TrainingWindows | base.TrainingRows) -> Learned:
        with self._blamed("fit"):
            fitted = self.plugin.fit(training)
            named = fitted if isinstance(fitted, Mapping) else {}
            learned = {
                "parameters": np.array(() if named is fitted else fitted, np.float64).ravel(),
                "revision": np.array([self.plugin.revision], np.int64),
                **{ANY_NAME + name: np.array(array, order="C") for name, array in named.items()},
            }
            check_shapes(learned, _SHAPES)
            self._check(learned)
            return learned

    def _check(self, learned: Learned) -> None:
        # A name becomes part of the CUDA source, and a model file can't be trusted.
        if not all(map(_IDENTIFIER.fullmatch, _named(learned))):
            raise ValueError("an array's name must be a letter, and then letters, digits or underscores")
        if (revision := learned["revision"][0]) != self.plugin.revision:
            raise ValueError(
                f"it was trained with revision {revision} of the plug-in, and {self.plugin.revision} is "
                "installed. Train it again, or install the plug-in's other version"
            )

    def _code(self, learned: Learned) -> custom.Code:
        parameters = MappingProxyType(_named(learned)) or _read_only(learned["parameters"])
        return custom.Code(self.stage, self.plugin.compute, self.plugin.cuda, parameters)


class _PluggedChannels(_Plugged, ChannelStage):
    def shapes(self, layout: Layout) -> Shapes:
        return _SHAPES

    def fit(self, signal: TrainingSignal) -> Learned:
        layout, labels = signal.layout, None if signal.labels is None else np.concatenate(signal.labels)
        windows = [_read_only(window) for window in signal.windows()]
        learned = self._learn(
            base.TrainingWindows(
                windows=windows,
                labels=labels,
                channels=layout.channels,
                rate_hz=layout.rate_hz,
                seed=signal.seed,
            )
        )
        tried = [np.zeros_like(windows[0]), *windows[:: len(windows) // 16 + 1]]
        self._try(self._code(learned), layout, tried)
        return learned

    def _try(self, code: custom.Code, layout: Layout, windows: list[NDArray[np.float32]]) -> None:
        """Trees would turn a NaN into a confident class, so a plug-in that gives one is stopped here."""
        for window in windows:
            if not np.isfinite(self._result(code, layout, window.astype(np.float64))).all():
                signal = "the training signal" if window.any() else "a flat signal"
                raise PluginError(
                    f'The plug-in "{self.stage}" gives NaN or inf for {signal}. It must stay finite.'
                )

    def _result(self, code: custom.Code, layout: Layout, window: base.Numbers) -> base.Numbers:
        raise NotImplementedError

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        self._check(learned)


class PluggedSignal(_PluggedChannels, SignalStage):
    """A `SignalPlugin`."""

    kind = base.SignalPlugin

    def _result(self, code: custom.Code, layout: Layout, window: base.Numbers) -> base.Numbers:
        return code.call(window.shape, window, np.zeros((window.shape[1], self.plugin.states)))

    def check(self, layout: Layout) -> None:
        self.reach_samples(layout)

    def reach_samples(self, layout: Layout) -> int:
        with self._blamed("settle_ms"):
            return max(math.ceil(float(self.plugin.settle_ms()) * layout.rate_hz / 1000), 0)

    def bind(self, space: Workspace, layout: Layout, learned: Learned, source: Array, target: Array) -> Step:
        return custom.bind_signal(space, self._code(learned), self.plugin.states, source, target)


class PluggedFeatures(_PluggedChannels, FeatureStage):
    """A `FeaturePlugin`."""

    kind = base.FeaturePlugin

    def _result(self, code: custom.Code, layout: Layout, window: base.Numbers) -> base.Numbers:
        return code.call((self.width(layout),), window)

    def check(self, layout: Layout) -> None:
        if not self.names(layout):
            raise ValueError("it gives no feature for these channels")

    def names(self, layout: Layout) -> list[str]:
        with self._blamed("names"):
            return [str(name) for name in self.plugin.names(layout.channels)]

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        return custom.bind_features(space, self._code(learned), self.width(layout), source, features, column)


class PluggedClassifier(_Plugged, Classifier):
    """A `ClassifierPlugin`."""

    kind = base.ClassifierPlugin

    def shapes(self, width: int, classes: int) -> Shapes:
        return _SHAPES

    def fit(self, examples: Examples) -> Learned:
        features, labels = _read_only(examples.features), _read_only(examples.labels)
        learned = self._learn(
            base.TrainingRows(features=features, labels=labels, classes=examples.classes, seed=examples.seed)
        )
        self._code(learned).call((examples.classes,), features[0].astype(np.float64))
        return learned

    def check_learned(self, learned: Learned, width: int) -> None:
        self._check(learned)

    def bind(self, backend: Backend, learned: Learned, features: Array, scores: Array) -> Step:
        margins, classes = backend.zeros(scores.shape, np.float32), scores.shape[1]
        softmax = linear.bind(backend, np.eye(classes), np.zeros(classes), margins, scores)
        return in_order([custom.bind_margins(backend, self._code(learned), features, margins), softmax])
