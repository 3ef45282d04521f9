"""Makes a member of an ONNX network, by running it on the exported rows."""

import logging
import time
from collections.abc import Iterable, Sequence
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.backends import Backend, get_backend
from nervelane.kernels.ops import inference
from nervelane.kernels.ops.growth import TrainingRows
from nervelane.kernels.ops.inference import ROUNDING, runtime
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.errors import MismatchError, ModelError
from nervelane.pipelines.common.settings import Settings, listed
from nervelane.pipelines.importing import checks, naming, windows
from nervelane.pipelines.importing.assembling import Part, in_shares
from nervelane.pipelines.importing.features import Features
from nervelane.pipelines.models.memory import evenly
from nervelane.pipelines.recipes.networks import window_path
from nervelane.pipelines.stages.base import Examples
from nervelane.pipelines.stages.onnx import NetworkClassifier, NetworkRegressor, Onnx, Outputs, as_model_error
from nervelane.pipelines.training.remembering import kept_rows
from nervelane.pipelines.training.targets import as_shares

log = logging.getLogger(__name__)

_MOST_ROWS = 10_000
_UNCHECKED_ROWS = 200
"""Even without a check, some rows must show what the scores are."""
_NETWORK = checks.Subject(
    "network",
    "Any scaling of the input or the targets must be a layer of the network. "
    "If a window has as many channels as samples, see --samples-first. ",
)


class Options(Settings):
    """What an import can be told about a network."""

    outputs: Literal["logits", "probabilities"] | None = None
    """What a classifier's scores are. By default, the exported rows show it."""
    samples_first: bool = False
    """It takes (samples, channels). By default, its shapes show that."""
    new_last_layer: bool = False
    """Fit a new last layer to the exported rows, whose classes or targets may then be new ones."""


def part_of(
    content: bytes,
    table: Features,
    classes: Sequence[str] | None,
    options: Options,
    *,
    check: bool,
    backend: str,
) -> Part:
    """Raises `ModelError` for a network that must not be run, whatever `check` is."""
    front, device = table.front, get_backend(backend)
    if options.outputs and (options.new_last_layer or not front.classes):
        raise MismatchError(
            "--outputs has no effect on a regression, or with a new last layer. Leave it out."
        )
    hop = path.tap(front.layout).layout.hop if (path := window_path(front.recipe)) else 0
    with as_model_error():
        runtime.require()
        from nervelane.pipelines.importing import from_onnx

        shape = None if table.windows is None else (table.windows.shape[1], table.windows.shape[2])
        offer = from_onnx.Offer(front.width, shape, hop)
        stage, graph = from_onnx.prepare(content, offer, samples_first=options.samples_first)
        learned = {"graph": np.frombuffer(graph, np.uint8)}
        count = stage.scores[1]
        if options.new_last_layer:
            names = naming.classes_of(_NETWORK, len(classes or ()) or front.outputs, (), table, classes)
        else:
            names = naming.classes_of(_NETWORK, max(count, 2) if front.classes else count, (), table, classes)
        rows = _chosen(table, stage, _MOST_ROWS if check or options.new_last_layer else _UNCHECKED_ROWS)
        found = _run(stage, learned, table, rows, device)

    notes: list[str] = []
    if options.new_last_layer:
        last = _fitted(found, table, rows, names, device)
    else:
        gives = _told_apart(found[:, :count], options.outputs, notes) if names else "values"
        stage, outputs = stage.model_copy(update={"gives": gives}), len(names) or count
        last = {"weights": np.eye(outputs, stage.width, count - outputs), "bias": np.zeros(outputs)}
    answers = found @ last["weights"].T + last["bias"]
    if stage.form == inference.Form.LOG_ODDS:
        answers[:, 0] = 1 - answers[:, 1]
    record = checks.record(_NETWORK, table, names, answers if check else None, notes, rows)
    if names:
        return Part(NetworkClassifier(library="ONNX", **record), last, names, (stage, learned))
    controls = front.blueprint.controls
    member, last = NetworkRegressor(library="ONNX", **record), in_shares(last, controls)
    examples = kept_rows(np.c_[table.features[rows], found], as_shares(table.targets[rows], controls))
    return Part(member, last, names, (stage, learned), examples)


def _chosen(table: Features, stage: Onnx, most: int) -> NDArray[np.intp]:
    """Spread evenly over each class. A state needs its rows in a row, so that network gets the first."""
    if stage.states:
        return np.arange(len(table.runs))[: None if most == _MOST_ROWS else most]
    labels = table.labels if table.class_names else np.zeros(len(table.runs), np.int64)
    return np.flatnonzero(evenly(labels, max(most // (len(table.class_names) or 1), 1)))


def _run(
    stage: Onnx, learned: Learned, table: Features, rows: NDArray[np.intp], backend: Backend
) -> NDArray[np.float32]:
    exported = table.windows if stage.reads_windows else None

    def inputs(own: NDArray[np.intp]) -> Iterable[NDArray[np.float32]]:
        if exported is None:
            return (table.features[row] for row in own)
        return (window.T for piece in windows.pieces(exported, own) for window in piece)

    run = inference.runner(backend, stage.network(learned), stage.form, next(iter(inputs(rows[:1]))).shape)
    starts = np.flatnonzero(np.diff(table.stretches[rows])) + 1 if stage.states else rows[:0]
    began = time.perf_counter()
    found = np.concatenate([run(inputs(own)) for own in np.split(rows, starts)])
    taken_ms, layout = 1000 * (time.perf_counter() - began) / len(rows), table.front.layout
    if taken_ms > (hop_ms := 1000 * layout.hop / layout.rate_hz):
        log.warning(
            "The network takes %.3g ms for a window here, and its hop is %.3g ms. A pipeline will refuse it, "
            "unless that runs on a faster machine or back end.",
            taken_ms,
            hop_ms,
        )
    if spoiled := np.count_nonzero(~np.isfinite(found).all(axis=1)):
        raise ModelError(
            f"The network gives NaN, inf or an error for {spoiled} of {len(found)} exported rows. Check that "
            "its training didn't diverge, and add a small number before each logarithm, root and division."
        )
    return found


def _told_apart(scores: NDArray[np.float32], stated: Outputs | None, notes: list[str]) -> Outputs:
    """Logarithms of probabilities are logits too. One score is that of the second of two classes."""
    within = bool(np.all((scores >= -ROUNDING) & (scores <= 1 + ROUNDING)))
    add_up = within and (scores.shape[1] == 1 or np.allclose(scores.sum(axis=1), 1, atol=ROUNDING))
    if stated == "probabilities" and not within:
        raise MismatchError(
            f"The network's scores run from {scores.min():.3g} to {scores.max():.3g}, so they are no "
            "probabilities. Leave out --outputs."
        )
    if stated == "logits" and add_up:
        notes.append("The network's scores look like probabilities. As logits, they give little confidence.")
    if stated is None and within and not add_up:
        raise MismatchError(
            "The network's scores lie between 0 and 1, but don't add up to 1. Say what they are, with "
            "--outputs probabilities or --outputs logits."
        )
    return stated or ("probabilities" if add_up else "logits")


def _fitted(
    found: NDArray[np.float32], table: Features, rows: NDArray[np.intp], names: list[str], backend: Backend
) -> Learned:
    """A regression's layer gives the targets in their own units."""
    if not names:
        return NetworkRegressor().fit(
            backend, TrainingRows(found, table.targets[rows], np.ones(len(rows))), 0
        )
    labels = checks.renumbered(table.labels[rows], table.class_names, names)
    if scarce := [name for number, name in enumerate(names) if np.count_nonzero(labels == number) < 2]:
        raise MismatchError(
            f"The features have too few rows of {listed(scarce)}. Leave those out with --classes."
        )
    return NetworkClassifier().fit(Examples(found[labels >= 0], labels[labels >= 0], len(names), backend, 0))
