"""Small ONNX networks for the simulated arm, each with the same arithmetic in NumPy."""

import functools

import numpy as np
import onnx.parser
from onnx import numpy_helper
from scipy.special import expit
from sklearn.linear_model import LogisticRegression, Ridge

from nervelane.pipelines import Recording, export_features, import_model
from nervelane.pipelines.models.model import Model
from tests.support.models import CHANNELS, emg, recipe, signal_of

TAPS = np.random.default_rng(0).normal(0, 0.1, (8, 1, 3)).astype(np.float32)
POWERS = """
    filtered = Conv<group = 8>(x, taps)
    squares = Mul(filtered, filtered)
    power = ReduceMean<keepdims = 0>(squares, last)
    floored = Add(power, floor)
    levels = Log(floored)
"""
SCORES = "logits = Gemm<transB = 1>(levels, weights, bias)"


def graph(ports, nodes, opset=18, **arrays):
    """The file of a network in ONNX's text form. Of `arrays`, it gets those that it names."""
    model = onnx.parser.parse_model(
        f'<ir_version: 10, opset_import: ["": {opset}]> net {ports} {{ {nodes} }}'
    )
    usual = {"taps": TAPS, "last": np.array([-1]), "floor": 1e-6}
    for name, array in (usual | arrays).items():
        if name in nodes:
            array = np.asarray(array)
            narrow = array.astype(np.float32) if array.dtype.kind == "f" else array
            model.graph.initializer.append(numpy_helper.from_array(narrow, name))
    return model.SerializeToString()


def levels_of(windows):
    """(windows, channels), of (windows, channels, samples)."""
    spans = np.lib.stride_tricks.sliding_window_view(np.asarray(windows, np.float64), 3, axis=2)
    return np.log(np.mean(np.einsum("wcst,ct->wcs", spans, TAPS[:, 0]) ** 2, axis=2) + 1e-6)


@functools.cache
def exported():
    return export_features(recipe(), [emg()], windows=True, backend="cpu")


@functools.cache
def last_layer():
    """The oracle of `convolution`, on `levels_of`."""
    return LogisticRegression(max_iter=500).fit(levels_of(exported().windows), exported().labels)


def convolution(shape="batch, 8, 200", before="x = Identity(given)", after="y = Identity(logits)", **arrays):
    """A classifier of windows. `before` makes x, (batch, 8, 200), and `after` makes its output y."""
    weights = {"weights": last_layer().coef_, "bias": last_layer().intercept_}
    return graph(
        f"(float[{shape}] given) => (float[] y)", f"{before} {POWERS} {SCORES} {after}", **weights | arrays
    )


@functools.cache
def convolving():
    return import_model(convolution(), exported(), backend="cpu")


def forged(content, model=None):
    """A model with another graph in place of its own, as only a file from elsewhere could have."""
    model = model or convolving()
    return Model(model.blueprint, model.learned | {"networks.0": {"graph": np.frombuffer(content, np.uint8)}})


def in_place_of_convolution(after, **arrays):
    """A graph with the ports of `convolving`'s own. `after` makes y of `logits`."""
    weights = {"weights": last_layer().coef_, "bias": last_layer().intercept_}
    ports = "(float[1, 8, 200] x) => (float[1, 5] y, float[1, 8] levels)"
    return graph(ports, f"{POWERS} {SCORES} {after}", **weights | arrays)


def looping(rounds, side=1):
    """The arguments for a network that multiplies matrices for so many rounds, and then adds 0."""
    after = """
        seed = ReduceMax<keepdims = 0>(logits)
        first = Mul(square, seed)
        final = Loop(rounds, yes, first) <body = round
            (int64 turn, bool goes, float[] old) => (bool on, float[] new) {
            on = Identity(goes)
            product = MatMul(old, old)
            new = Tanh(product)
        }>
        nothing = ReduceMax<keepdims = 0>(final)
        y = Add(logits, nothing)
    """
    return {"after": after, "rounds": np.int64(rounds), "yes": True, "square": np.zeros((side, side))}


HUNGRY = {
    "after": "wide = Expand(logits, sizes) sines = Sin(wide) y = ReduceMax<keepdims = 0>(sines, first)",
    "sizes": np.array([1 << 31, 1, 5]),
    "first": np.array([0]),
}
BRITTLE = {
    "after": "peak = ReduceMax<keepdims = 0>(levels) room = Sub(most, peak) "
    "odd = Log(room) y = Add(logits, odd)",
    "most": 10.0,
}
"""It gives NaN for a signal much larger than the simulated arm's."""


@functools.cache
def pressing(seed=0):
    """A recording with a force, which follows the level of the first channel."""
    signal = signal_of(emg(seed, 1))
    force = np.convolve(np.abs(np.diff(signal[:, 0], prepend=signal[0, 0])), np.ones(400) / 400)[
        : len(signal)
    ]
    return Recording.from_array(signal, 1000, channels=CHANNELS, targets={"force": force})


@functools.cache
def exported_force():
    plan = recipe(classifiers=[], regressors=[{"stage": "ridge"}])
    return export_features(plan, [pressing()], windows=True, backend="cpu")


_GRU = [np.random.default_rng(1).normal(0, 0.15, (1, 48, size)).astype(np.float32) for size in (8, 16)]


def hidden_of(windows):
    """(windows, 16): a GRU's states over consecutive windows, from 0."""
    state, states = np.zeros(16), []
    for levels in levels_of(windows):
        (update, reset, new), (by_update, by_reset, by_new) = (
            np.split(_GRU[0][0] @ levels, 3),
            np.split(_GRU[1][0] @ state, 3),
        )
        keep = expit(update + by_update)
        states.append(state := (1 - keep) * np.tanh(new + expit(reset + by_reset) * by_new) + keep * state)
    return np.array(states)


@functools.cache
def force_layer():
    """The oracle of `recurrent`, on `hidden_of`."""
    return Ridge(0.01).fit(hidden_of(exported_force().windows), exported_force().targets[:, 0])


def recurrent():
    """A regression with one state."""
    nodes = """
        step = Unsqueeze(levels, first)
        every, next = GRU<hidden_size = 16, linear_before_reset = 1>(step, entering, looping, "", "", state)
        hidden = Squeeze(next, first)
        y = Gemm<transB = 1>(hidden, weights, bias)
    """
    ports = "(float[batch, 8, 200] x, float[1, batch, 16] state) => (float[] y, float[] next)"
    weights = {"weights": force_layer().coef_[None], "bias": [force_layer().intercept_]}
    return graph(ports, POWERS + nodes, first=np.array([0]), entering=_GRU[0], looping=_GRU[1], **weights)


@functools.cache
def remembering():
    return import_model(recurrent(), exported_force(), backend="cpu")
