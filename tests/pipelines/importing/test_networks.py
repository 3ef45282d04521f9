"""ONNX networks, from the export to live decisions. NumPy and scikit-learn give the expected values."""

import io
import tracemalloc

import numpy as np
import onnx
import pytest
from scipy.signal import butter, sosfilt
from scipy.special import expit, softmax
from sklearn.linear_model import LogisticRegression

from nervelane.kernels.backends import get_backend
from nervelane.kernels.ops.inference import runtime, trial
from nervelane.pipelines import (
    MismatchError,
    ModelError,
    Pipeline,
    RecipeError,
    TrainingError,
    adapt,
    change_gestures,
    evaluate,
    export_features,
    import_model,
    load_features,
    predict,
    train,
)
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.journal.recorder import Recorder
from nervelane.pipelines.journal.replay import replay
from nervelane.pipelines.models.file import from_bytes, to_bytes
from tests.support import networks
from tests.support.kernels import chunks, windows
from tests.support.models import CHANNELS, altered, at_once, emg, grip, held, recipe, signal_of
from tests.support.networks import (
    convolution,
    convolving,
    exported,
    graph,
    last_layer,
    levels_of,
    remembering,
)

SIGNAL = signal_of(emg(1))[1500:3000]
NEW = altered(emg(1), SIGNAL, labels=["fist"] * len(SIGNAL))


def filtered_windows(signal=SIGNAL):
    passed = sosfilt(butter(4, 20, "highpass", fs=1000, output="sos"), signal - signal[0], axis=0)
    return windows(passed, 200, 50).transpose(0, 2, 1)


def live(model, backend, signal=SIGNAL):
    return np.array(
        [list(d.probabilities.values()) for d in Pipeline(model, backend=backend.name).push(signal)]
    )


def test_exported_windows_are_the_filtered_signal_and_stay_on_the_disk(tmp_path):
    table = export_features(grip(), [NEW, NEW], windows=True, backend="cpu")
    expected = np.tile(filtered_windows(), (2, 1, 1))
    table.save(tmp_path / "train.npz")
    content = (tmp_path / "train.npz").read_bytes()
    np.savez_compressed(packed := io.BytesIO(), **np.load(tmp_path / "train.npz"))
    stored = [load_features(each) for each in (tmp_path / "train.npz", content, packed.getvalue())]
    for found in (np.load(tmp_path / "train.npz")["windows"], *(each.windows for each in (table, *stored))):
        np.testing.assert_allclose(found, expected, atol=1e-3)
    for key in (3, np.s_[2:9:3, 1], np.s_[[5, 0], :, -50:], np.s_[..., 7], table.runs == 1):
        np.testing.assert_array_equal(table.windows[key], stored[0].windows[key])
    assert isinstance(stored[0].windows, np.memmap)
    assert stored[0].samples.tolist() == [*range(199, 1500, 50)] * 2
    assert stored[0].stretches.tolist() == [0] * 27 + [1] * 27
    with pytest.raises(ModelError, match="damaged"):
        load_features(content.replace(b"(54, 8, 200)", b"(55, 8, 200)"))


def test_a_large_export_is_never_whole_in_memory(tmp_path):
    plan = recipe(window_ms=1000, hop_ms=8, features=[{"stage": "window"}], rest_gate=False)
    table = export_features(plan, [emg()], backend="cpu")
    tracemalloc.start()
    table.save(tmp_path / "large.npz")
    last = load_features(tmp_path / "large.npz").windows[-1]
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    np.testing.assert_array_equal(last, table.windows[-1])
    assert peak < (tmp_path / "large.npz").stat().st_size / 2 > 30e6
    with pytest.raises(TrainingError, match="Add features"):
        train(plan, [emg()], backend="cpu")


def test_live_is_the_networks_arithmetic_and_offline_has_the_same_bits(backend):
    model = from_bytes(to_bytes(import_model(convolution(), exported(), backend=backend.name)))
    found = live(model, backend)
    np.testing.assert_allclose(found, last_layer().predict_proba(levels_of(filtered_windows())), atol=1e-4)
    for is_live in (True, False):
        decoder = Decoder(model, backend, live=is_live)
        np.testing.assert_array_equal(decoder.decode(chunks(SIGNAL, (7, 420, 421)))[3:], found)
        assert decoder.networks.running[0].is_captured == (backend.name == "cuda")
    about = model.describe()
    assert (about["features"], about["warnings"], about["fits"][0]["embedding"]) == (0, [], 8)
    assert model.id != networks.forged(convolution(bias=np.ones(5)), model).id


ONE = np.array([1])
FORMS = {
    "samples first, in a fixed batch, with probabilities": {
        "shape": "4, 200, 8",
        "before": "x = Transpose<perm = [0, 2, 1]>(given)",
        "after": "y = Softmax(logits)",
    },
    "an image of free sizes, with logarithms": {
        "shape": "batch, 1, height, width",
        "before": "x = Squeeze(given, one)",
        "after": "y = LogSoftmax(logits)",
        "one": ONE,
    },
    "free sizes, of which only samples first runs": {
        "shape": "a, b, c",
        "before": "x = Transpose<perm = [0, 2, 1]>(given)",
    },
    "an operator that only the CPU has": {
        "before": "x = Identity(given) flat = Reshape(given, one_by_one) each = Det(flat) "
        "most = ReduceMax<keepdims = 0>(each) shift = Tanh(most)",
        "after": "y = Add(logits, shift)",
        "one_by_one": np.array([-1, 1, 1]),
    },
}


@pytest.mark.parametrize("form", FORMS)
def test_shapes_and_scores_are_told_apart(backend, form):
    model = import_model(convolution(**FORMS[form]), exported(), backend=backend.name)
    expected = last_layer().predict_proba(levels_of(filtered_windows()))
    np.testing.assert_allclose(live(model, backend), expected, atol=1e-4)


def test_a_network_of_features_with_one_score_for_two_classes(backend):
    table, names = exported(), exported().class_names
    two = (table.labels == names.index("fist")) | (table.labels == names.index("rest"))
    theirs = LogisticRegression(max_iter=50, tol=0.1).fit(
        table.features[two], table.labels[two] == names.index("rest")
    )
    nodes = "margin = Gemm<transB = 1>(x, weights, bias) y = Sigmoid(margin)"
    content = graph("(float[1, 32] x) => (float[] y)", nodes, weights=theirs.coef_, bias=theirs.intercept_)
    with pytest.raises(MismatchError, match="has 2 classes, but there are extension, fist"):
        import_model(content, table, backend="cpu")
    with pytest.raises(MismatchError, match='--classes "fist,rest"'):
        import_model(content, table, classes=["rest", "fist"], backend="cpu")
    model = import_model(content, table, classes=["fist", "rest"], backend=backend.name)
    rows = export_features(table, [NEW], backend="cpu").features
    np.testing.assert_allclose(live(model, backend), theirs.predict_proba(rows), atol=1e-4)
    stated = import_model(
        content, table, classes=["fist", "rest"], outputs="logits", backend="cpu", check=False
    )
    np.testing.assert_allclose(
        live(stated, backend)[:, 1], expit(theirs.predict_proba(rows)[:, 1]), atol=1e-4
    )
    assert "look like probabilities" in stated.describe()["warnings"][0]
    assert adapt(model, [emg(1)], backend=backend.name).new_accuracy > 0.95


def controls(decoder, signal):
    low, high = decoder.model.controls[0].range
    return low + (high - low) * decoder.decode(chunks(signal, (333, 700)))[3:, 0].astype(float)


def test_a_state_is_carried_from_hop_to_hop_and_cleared_by_a_reset(backend):
    expected = networks.force_layer().predict(networks.hidden_of(filtered_windows()))
    found = []
    for is_live in (True, False):
        decoder = Decoder(from_bytes(to_bytes(remembering())), backend, live=is_live)
        controls(decoder, 5 * SIGNAL[::-1])
        found.append(controls(decoder, SIGNAL))
    np.testing.assert_allclose(found[0], expected, atol=1e-4 * np.ptp(expected))
    np.testing.assert_array_equal(*found)
    score = evaluate(remembering(), [networks.pressing(1)], backend=backend.name)
    assert score.r2 > 0.7
    assert adapt(remembering(), [networks.pressing(1)], backend=backend.name).model.id != remembering().id


def test_a_recording_that_begins_in_mid_state_replays_exactly(backend, tmp_path):
    pipeline, made = Pipeline(remembering(), at_once(), backend=backend.name), []
    pipeline.push(SIGNAL[:777])
    recorder = Recorder(tmp_path / "take.xdf", backend.name, lambda stopped: None, pytest.fail)
    summary = {"name": "simulated", "type": "EMG", "source_id": "1", "rate": 1000.0, "format": "float32"}
    recorder.add_stream(summary, [(name, "EMG", "uV") for name in CHANNELS], 777)
    recorder.follow(pipeline)
    decisions = pipeline.push(SIGNAL[777:])
    recorder.add_chunk(
        SIGNAL[777:], np.arange(777, 1500) / 1000, 0.0, [(d, d.sample / 1000) for d in decisions]
    )
    recorder.close().result()
    replay(tmp_path / "take.xdf", on_hop=lambda decision, time_s: made.append(decision))
    assert made == decisions
    assert len({decision.controls["force"] for decision in made}) > 10


def test_a_state_that_is_not_finite_is_cleared_and_a_network_may_take_only_the_hop(backend):
    nodes = """
        sizes = Abs(x)
        peak = ReduceMax<keepdims = 0>(sizes, inner)
        room = Sub(most, peak)
        odd = Log(room)
        none = Sub(odd, odd)
        counted = Add(count, one)
        next = Add(counted, none)
        y = Add(count, peak)
    """
    ports = "(float[1, 8, 50] x, float[1] count) => (float[] y, float[] next)"
    content = graph(ports, nodes, inner=np.array([1, 2]), most=1e5, one=1.0)
    model = import_model(content, networks.exported_force(), check=False, backend="cpu")
    signal = SIGNAL.copy()
    signal[500] = 2e5
    peaks = np.abs(filtered_windows(signal)[:, :, -50:]).max(axis=(1, 2))
    counts = [*range(7), np.nan, *range(19)]
    np.testing.assert_allclose(
        controls(Decoder(model, backend, live=True), signal), peaks + counts, 1e-5, 1e-2
    )


def test_it_votes_beside_our_learners_and_is_recalibrated_with_them(backend):
    table = export_features(grip(), [emg()], windows=True, backend="cpu")
    model = from_bytes(to_bytes(import_model(convolution(), table, beside=grip(), weight=3, backend="cpu")))
    theirs = last_layer().predict_proba(levels_of(filtered_windows()))
    np.testing.assert_allclose(live(model, backend), (live(grip(), backend) + 3 * theirs) / 4, atol=1e-4)
    turned = altered(emg(1), np.roll(signal_of(emg(1)), 3, axis=1))
    found = adapt(model, [turned], backend=backend.name)
    assert found.old_accuracy < 0.6 < 0.95 < found.new_accuracy
    other = train(recipe(features=[{"stage": "hudgins"}]), [emg()], backend="cpu")
    with pytest.raises(MismatchError, match="Give that model to export-features"):
        import_model(convolution(), table, beside=other, backend="cpu")


def test_it_is_evaluated_rejects_an_untaught_movement_and_gets_a_new_last_layer():
    model, turned = convolving(), [altered(emg(n), np.roll(signal_of(emg(n)), 3, axis=1)) for n in (1, 2)]
    assert evaluate(model, [emg(1)], settle_s=0.3, backend="cpu").balanced_accuracy > 0.95
    for made, label in (("open", "open"), ("pinch", "rest")):
        assert {d.label for d in Pipeline(model, at_once(), backend="cpu").push(held(made))[5:]} == {label}
    adapted = adapt(model, turned[:1], backend="cpu").model
    table = export_features(
        recipe(), turned[:1], classes=["open", "rest", "fist"], windows=True, backend="cpu"
    )
    refitted = import_model(convolution(), table, new_last_layer=True, backend="cpu")
    old, *new = (evaluate(m, turned[1:], settle_s=0.3, backend="cpu") for m in (model, adapted, refitted))
    assert old.balanced_accuracy < 0.6 < 0.95 < min(each.balanced_accuracy for each in new)
    np.testing.assert_array_equal(adapted.arrays["networks.0.graph"], model.arrays["networks.0.graph"])
    assert [d.label for d in predict(model.shareable(), NEW, backend="cpu")] == [
        d.label for d in predict(model, NEW, backend="cpu")
    ]
    with pytest.raises(RecipeError, match="import-model"):
        train(model.recipe, [emg()], backend="cpu")


def test_a_network_of_epochs_answers_once_for_each_marker(backend):
    table = export_features(recipe(epochs=True), [emg()], windows=True, backend="cpu")
    model = import_model(convolution(), table, check=False, backend="cpu")
    found = [list(d.probabilities.values()) for d in predict(model, emg(), backend=backend.name)]
    assert len(found) == len(emg().trials) == len(table.windows)
    np.testing.assert_allclose(found, last_layer().predict_proba(levels_of(table.windows)), atol=1e-4)


def test_a_gesture_can_be_dropped_and_no_note_of_the_exporter_is_kept():
    noted = onnx.load_from_string(convolution())
    noted.graph.node[0].metadata_props.add(key="stack_trace", value="/home/wearer/train.py")
    model = import_model(noted, exported(), backend="cpu")
    assert model.id == convolving().id
    fewer = change_gestures(model, [], drop=["open"], backend="cpu").model
    assert ("open" in fewer.classes, live(fewer, get_backend("cpu"), held("fist"))[-1].argmax()) == (False, 1)


def test_the_windows_may_be_those_of_a_branch(backend):
    branch = {
        "window_ms": 100,
        "signal": [{"stage": "filter", "lowpass_hz": 300}],
        "features": [{"stage": "window"}],
    }
    table = export_features(
        recipe(branches=[{"features": [{"stage": "hudgins"}]}, branch]), [emg()], backend="cpu"
    )
    model = import_model(convolution("batch, 8, 100"), table, backend="cpu")
    logits = last_layer().decision_function(levels_of(export_features(table, [NEW], backend="cpu").windows))
    np.testing.assert_allclose(live(model, backend), softmax(logits, axis=1), atol=1e-4)
    assert (model.width, len(model.recipe.branches)) == (0, 1)


@pytest.mark.parametrize(
    ("make", "options", "words"),
    [
        (lambda: convolution("batch, 8, 250"), {}, r"\(any, 8, 250\), but .* 8 channels and 200 samples"),
        (lambda: convolution(), {"samples_first": True}, "leave out --samples-first"),
        (lambda: convolution(), {"outputs": "probabilities"}, "no probabilities"),
        (lambda: convolution(), {"weight": 2}, "without --beside"),
        (
            lambda: convolution(),
            {"classes": ["rest", "open", "fist", "flexion", "extension"]},
            "another order",
        ),
        (lambda: convolution(before="x = Mul(given, floor)"), {}, "scaling .* must be a layer"),
        (lambda: convolution(after="y = Sigmoid(logits)"), {}, "--outputs probabilities"),
        (lambda: convolution(after="y = Identity(filtered)"), {}, "one row for each window"),
        (lambda: convolution(weights=np.ones((5, 9))), {}, r"can't run the network: .*\(1, 8, 200\)"),
        (lambda: graph("(double[1, 32] x) => (double[] y)", "y = Abs(x)"), {}, r"float\(\)"),
        (lambda: graph("(float[1, 32] x, float[3] z) => (float[] y)", "y = Abs(x)"), {}, '"z" .* is a state'),
        (lambda: convolution()[:300], {}, "cut short"),
        (lambda: b"PK\x03\x04 of torch.save", {}, "torch.onnx.export"),
    ],
)
def test_a_network_that_does_not_belong_to_the_export_is_refused_with_the_remedy(make, options, words):
    with pytest.raises((MismatchError, ModelError), match=words):
        import_model(make(), exported(), backend="cpu", **options)


def test_an_export_without_windows_and_a_network_given_as_a_model_name_the_remedy():
    with pytest.raises(MismatchError, match="--windows"):
        import_model(convolution(), export_features(grip(), [NEW], backend="cpu"), backend="cpu")
    with pytest.raises(ModelError, match="import-model"):
        from_bytes(convolution())


def test_without_the_extra_a_model_opens_and_says_what_to_install(monkeypatch):
    content = to_bytes(convolving())
    monkeypatch.setattr(runtime, "is_installed", lambda: False)
    monkeypatch.setattr(trial, "_passed", {})
    model = from_bytes(content)
    for use in (lambda: Pipeline(model, backend="cpu"), lambda: import_model(convolution(), exported())):
        with pytest.raises(ModelError, match="the extra onnx"):
            use()
