"""The rest gate: it keeps the hand at rest unless a movement looks like one that was taught."""

from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import likeness
from nervelane.pipelines.common.arrays import Learned, Shapes, check_sizes
from nervelane.pipelines.common.limits import MOST_CLASSES
from nervelane.pipelines.stages import signatures
from nervelane.pipelines.stages.base import ChannelStage
from nervelane.pipelines.stages.layout import AFTER_PEAK_S, Layout
from nervelane.pipelines.stages.signal import TrainingSignal
from nervelane.pipelines.stages.signatures import Gaussians, Labels, Rows

_STRETCH_S = 0.25
_MOST_SAMPLES = 512
_LEAST_SAMPLES = 4
_MOST_KEPT_OF_A_CLASS = 200
_MOST_OTHERS = 3000
_QUIETEST_SHARE = 0.1
_CASCADE_KEYS = ("history_ms", "rounds", "recall")


class Taught(NamedTuple):
    """What a gate learns from."""

    rows: Rows
    labels: Labels
    """From 0, with none left out."""
    trials: Labels
    rest: int | None


class RestGate(ChannelStage):
    """It measures how like each taught class a window is. The policy's rules draw the line."""

    stage: Literal["likeness"] = "likeness"

    @model_validator(mode="before")
    @classmethod
    def _from_stored(cls, given: Any) -> Any:
        """`true` asks for the gate. A recipe of format 1 may have the settings of a cascade here."""
        if not isinstance(given, dict):
            return {} if given is True else given
        return {k: v for k, v in given.items() if k not in _CASCADE_KEYS and (k, v) != ("stage", "cascade")}

    def shapes(self, layout: Layout) -> Shapes:
        return {
            "stretch": (np.int32, (3,)),
            "pairs": (np.int32, ("channels", 2)),
            "means": (np.float64, ("classes", "signature")),
            "covariances": (np.float64, ("classes", "shape", "shape")),
            "margins": (np.float64, ("classes", "plane")),
            "quiet": (np.float64, ("signature",)),
            "quietest": (np.float64, ("channels",)),
            "calm": (np.float64, (1,)),
            "taught": (np.float32, ("taught", "signature")),
            "labels": (np.int32, ("taught",)),
            "others": (np.float32, ("others", "signature")),
            "background_s": (np.float64, (1,)),
        }

    def check_learned(self, learned: Learned, layout: Layout) -> None:
        pairs, (classes, width) = learned["pairs"], learned["means"].shape
        samples, lag, _ = learned["stretch"]
        outside = (pairs < 0) | (pairs >= len(layout.channels))
        if not 1 <= len(pairs) <= likeness.MOST_CHANNELS or outside.any():
            raise ValueError("it reads channels that aren't there, or too many")
        if not _LEAST_SAMPLES <= samples <= layout.window - int(lag) <= layout.window:
            raise ValueError("it reads outside the window")
        sizes = {width - 1, learned["covariances"].shape[1], learned["margins"].shape[1] - 2}
        if sizes != {likeness.KINDS * len(pairs)} or not 2 <= classes <= MOST_CLASSES:
            raise ValueError("its arrays don't fit each other")
        if len(learned["labels"]) and set(learned["labels"].tolist()) != set(range(classes)):
            raise ValueError("it must remember windows of every class, and of no other")
        check_sizes(learned, 1e12)
        if np.abs(learned["means"]).max() > 1e3 or np.linalg.eigvalsh(learned["covariances"]).min() < 1e-6:
            raise ValueError("a class's mean or spread is implausible")

    def view(self, layout: Layout, used: NDArray[np.bool_], *, has_offset: bool) -> Learned:
        """The arrays that say what the gate reads: a few of the `used` channels, evenly spread."""
        channels = np.flatnonzero(used)
        count = min(len(channels), likeness.MOST_CHANNELS)
        places = np.arange(count) * len(channels) // count
        samples = min(max(round(_STRETCH_S * layout.rate_hz), _LEAST_SAMPLES), _MOST_SAMPLES, layout.window)
        lag = round(AFTER_PEAK_S * layout.rate_hz) - samples // 2 if layout.is_brief else 0
        return {
            "stretch": np.array([samples, min(max(lag, 0), layout.window - samples), has_offset], np.int32),
            "pairs": np.c_[channels[places], np.roll(channels, -1)[places]].astype(np.int32),
        }

    def signatures(self, view: Learned, signal: TrainingSignal) -> Rows:
        """(wanted windows, signature). Those that aren't finite, as after a plug-in's NaN, are 0."""
        width = 1 + likeness.KINDS * len(view["pairs"])
        idle = np.zeros((1, width + 1, width))
        rows = signal.per_window(lambda *buffers: _bind(view, idle, *buffers), (width + 2,))[:, :width]
        return np.nan_to_num(rows.astype(np.float64), posinf=0, neginf=0)

    def learn(self, view: Learned, taught: Taught) -> Learned:
        """A gate that knows no everyday activity yet."""
        rows, labels, trials, rest = taught
        quiet = signatures.quiet_of(rows, labels, rest)
        resting = rows[labels == rest] if rest is not None else quiet[None] - 2 * signatures.TWICE
        made = signatures.made(rows, labels, quiet, rest)
        rows, labels, trials = rows[made], labels[made], trials[made]
        means, covariances = gaussians = signatures.fit_gaussians(rows, labels, trials, quiet, rest)
        weakest = np.delete(means[:, 0], [] if rest is None else rest).min()
        calm = signatures.calm_between(quiet[0] if rest is None else means[rest, 0], weakest)
        own = [np.flatnonzero(labels == label) for label in range(len(means))]
        kept = np.concatenate([each[:: -(-len(each) // _MOST_KEPT_OF_A_CLASS)] for each in own])
        return {
            **view,
            "means": means,
            "covariances": covariances,
            "margins": signatures.fit_margins(gaussians, rows, labels, rows[:0], rest),
            "quiet": quiet,
            "quietest": np.quantile(signatures.powers_of(resting), _QUIETEST_SHARE, axis=0),
            "calm": np.array([calm]),
            "taught": rows[kept].astype(np.float32),
            "labels": labels[kept].astype(np.int32),
            "others": rows[:0].astype(np.float32),
            "background_s": np.zeros(1),
        }

    def with_background(self, learned: Learned, rows: Rows, seconds: float, rest: int | None) -> Learned:
        """The gate once it knows these signatures of everyday activity too."""
        gaussians = Gaussians(learned["means"], learned["covariances"])
        others = np.r_[learned["others"], rows[rows[:, 0] > learned["calm"][0]]]
        if len(others) > _MOST_OTHERS:  # Each gesture keeps those that are most like it.
            ranks = gaussians.distances(others).argsort(axis=0).argsort(axis=0).min(axis=1)
            others = others[np.sort(np.argsort(ranks)[:_MOST_OTHERS])]
        taught, labels = learned["taught"].astype(np.float64), learned["labels"].astype(np.int64)
        return {
            **learned,
            "margins": signatures.fit_margins(gaussians, taught, labels, others, rest),
            "others": others.astype(np.float32),
            "background_s": learned["background_s"] + seconds,
        }

    def reordered(self, learned: Learned, order: list[int]) -> Learned:
        """With only these classes, in this order."""
        labels = learned["labels"]
        kept, places = np.isin(labels, order), np.zeros(len(learned["means"]), np.int32)
        places[order] = range(len(order))
        own = {name: learned[name][order] for name in ("means", "covariances", "margins")}
        return {**learned, **own, "taught": learned["taught"][kept], "labels": places[labels[kept]]}

    def without_signal(self, learned: Learned) -> Learned:
        return {**learned, **{name: learned[name][:0] for name in ("taught", "labels", "others")}}

    def bind(self, space: Workspace, learned: Learned, source: Array, rows: Array) -> Step:
        """A step from the ring `source` to `rows`: the signature, each class's distance, and its margin."""
        means = learned["means"]
        whiteners = Gaussians(means, learned["covariances"]).whiteners()
        maps = np.zeros((len(means), means.shape[1] + 1, means.shape[1]))
        maps[:, :, 0], maps[:, 1:-1, 1:] = learned["margins"], whiteners
        maps[:, -1:, 1:] = -means[:, None, 1:] @ whiteners
        return _bind(learned, maps, space, source, rows)

    def describe(self, learned: Learned, layout: Layout) -> dict[str, Any]:
        return {"background_s": round(float(learned["background_s"][0]), 1)}


def _bind(view: Learned, maps: Rows, space: Workspace, source: Array, rows: Array) -> Step:
    samples, lag, is_differenced = view["stretch"].tolist()
    stretch = likeness.Stretch(samples, lag, bool(is_differenced))
    return likeness.bind(space, stretch, view["pairs"], maps, source, rows)
