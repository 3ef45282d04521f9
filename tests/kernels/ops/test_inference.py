"""What a graph may not be. These checks run in the trial's process, and here without one."""

import os
import subprocess
import sys

import numpy as np
import onnx
import pytest

from nervelane.kernels.backends import get_backend
from nervelane.kernels.ops import inference
from nervelane.kernels.ops.inference import runtime, vetting
from nervelane.kernels.ops.inference.ports import Network
from tests.support.networks import graph

PORTS = "(float[1, 4] x) => (float[] y)"
SIGN = "top = ReduceMax<keepdims = 0>(x) rises = Greater(top, floor) count = Cast<to = 7>(top)"
BRANCHES = (
    "<then_branch = a () => (float[] b) { b = Abs(x) }, else_branch = c () => (float[] d) { d = Neg(x) }>"
)
BODY = "<body = b (int64 n, bool goes, float[] old) => (bool on, float[] new) {{ {} new = Abs(old) }}>"


def vet(nodes, **arrays):
    vetting.vet(vetting.parse(graph(PORTS, nodes, **arrays)))


@pytest.mark.parametrize(
    ("nodes", "words"),
    [
        (f"{SIGN} y = If(rises) {BRANCHES}", "network's If"),
        (f"{SIGN} y = Loop(count, yes, x) {BODY.format('on = Identity(goes)')}", "network's Loop"),
        (f"{SIGN} y = Loop(nine, yes, x) {BODY.format('on = Identity(rises)')}", "network's Loop"),
        (
            f"y = Loop(nine, yes, x) {BODY.format('on = Identity(goes) z = NonZero(old)')}",
            "network's NonZero",
        ),
        (f"{SIGN} y = Expand(x, count)", "network's Expand"),
        (f"y = Expand(x, count) {SIGN}", "out of order"),
        (f"{SIGN} y = ScatterND(x, count, x)", "network's ScatterND"),
        (f"{SIGN} part = Div(nine, count) y = Abs(x)", "network's Div"),
        ("y = mylab.Spike(x)", "custom operator mylab::Spike"),
        ("y = SimplifiedLayerNormalization(x)", "custom operator Simplified"),
        (f"y = If(yes) {BRANCHES.replace('Neg', 'com.microsoft.Gelu')}", "custom operator com.microsoft"),
        ("y = RandomNormalLike(x)", r"eval\(\)"),
        ("y = BatchNormalization<training_mode = 1>(x, x, x, x, x)", r"eval\(\)"),
    ],
)
def test_a_graph_whose_work_is_not_fixed_or_not_standard_is_refused(nodes, words):
    with pytest.raises(runtime.NetworkError, match=words):
        vet(nodes, yes=True, nine=9)


def test_sizes_and_branches_may_follow_from_shapes():
    nodes = "shape = Shape(x) z = Expand(x, shape) size = Size(z) odd = Cast<to = 9>(size)"
    nodes += f" share = Div(z, x) half = Div(size, size) y = If(odd) {BRANCHES}"
    vet(nodes)
    with pytest.raises(runtime.NetworkError, match="Expand"):
        vet(nodes.replace("Shape(x)", "Cast<to = 7>(x)"))


def test_weights_in_another_file_are_refused_wherever_they_hide():
    constant = "z = Constant<value = float[1] {1}>() b = Add(x, z)"
    for nodes in ("y = Add(x, floor)", f"y = If(x) {BRANCHES.replace('b = Abs(x)', constant)}"):
        model = vetting.parse(graph(PORTS, nodes))
        (tensor,) = model.graph.initializer or [model.graph.node[0].attribute[0].g.node[0].attribute[0].t]
        tensor.data_location = onnx.TensorProto.EXTERNAL
        tensor.external_data.add(key="location", value="net.onnx.data")
        with pytest.raises(runtime.NetworkError, match="external_data=False"):
            vetting.vet(model)


def test_the_limits_of_size():
    with pytest.raises(runtime.NetworkError, match="limit of 64 MiB"):
        vetting.parse(bytes((64 << 20) + 1))
    with pytest.raises(runtime.NetworkError, match="20,001 nodes"):
        vet("y = Abs(x) " * 20_001)
    with pytest.raises(runtime.NetworkError, match="opset 99"):
        vet("y = Abs(x)", opset=99)


def test_an_error_of_the_runtime_spoils_only_its_own_row():
    nodes = "places = Cast<to = 7>(x) y = Gather(table, places)"
    network = Network(graph(PORTS, nodes, table=[5.0, 6.0, 7.0]), 1, None, ("y", 4), None, ())
    run = inference.runner(get_backend("cpu"), network, inference.Form.KEPT, (4,))
    rows = run(np.float32([[0, 1, 2, 1], [0, 1, 9, 1], [2, 2, 0, 0]]))
    np.testing.assert_array_equal(rows, [[5, 6, 7, 6], [np.nan] * 4, [7, 7, 5, 5]])


def test_a_probability_outside_its_range_becomes_nan(backend):
    network = Network(graph(PORTS, "y = Neg(x)"), 1, None, ("y", 4), None, ())
    run = inference.runner(backend, network, inference.Form.LOGARITHM, (4,))
    np.testing.assert_allclose(
        run(-np.float32([[0.5, 0, 1.5, -0.2]])), np.log([[0.5, 1e-30, np.nan, np.nan]]), 1e-6
    )


def test_the_runtime_keeps_no_telemetry(tmp_path):
    script = "from nervelane.kernels.ops.inference import runtime; runtime.load()"
    own = {name: value for name, value in os.environ.items() if name not in ("ORT_DISABLE_TELEMETRY", "CI")}
    homes = dict.fromkeys(("HOME", "XDG_CACHE_HOME"), str(tmp_path))
    subprocess.run([sys.executable, "-P", "-c", script], env=own | homes, check=True)
    assert not list(tmp_path.rglob("*onnxruntime*"))
