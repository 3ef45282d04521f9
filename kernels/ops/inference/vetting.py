"""Refuses a graph that is more than data, or whose work could depend on the signal.

Where the signal decides no size and no branch, every hop takes the time and the memory that the trial took.
That is why a hop needs no timer around its network, which a CUDA graph couldn't have.
"""

from collections.abc import Iterator
from typing import Any

import onnx
from google.protobuf.message import DecodeError, Message

from nervelane.kernels.ops.inference.runtime import MOST_GRAPH_BYTES, NetworkError

MOST_NODES = 20_000
NEWEST_OPSET = 26
"""`_STEERING` knows the operators up to this one."""

_FIRST, _SECOND, _LATER, _ALL = slice(0, 1), slice(1, 2), slice(1, None), slice(None)
_STEERING = {
    name: inputs
    for inputs, names in (
        (_FIRST, "If"),
        (slice(0, 2), "Loop"),
        (_SECOND, "Compress GatherElements GatherND Mod OneHot Scatter ScatterElements ScatterND"),
        (
            _LATER,
            "AffineGrid CenterCropPad Col2Im CumProd CumSum DFT Expand MaxRoiPool MaxUnpool Reshape Resize",
        ),
        (_LATER, "RoiAlign Slice Split Squeeze STFT Tile TopK Unsqueeze Upsample"),
        (_LATER, "ReduceL1 ReduceL2 ReduceLogSum ReduceLogSumExp ReduceMax ReduceMean ReduceMin ReduceProd"),
        (_LATER, "ReduceSum ReduceSumSquare ReverseSequence SequenceAt SequenceErase SplitToSequence"),
        (slice(1, None, 2), "Pad"),
        (slice(2, None), "SequenceInsert TensorScatter"),
        (slice(4, 5), "GRU LSTM RNN"),
        (_LATER, "Dropout GridSample"),
        (slice(2, 3), "DeformConv"),
        (slice(6, 7), "Attention"),
        (slice(3, 4), "RotaryEmbedding"),
        (_ALL, "BlackmanWindow ConstantOfShape HammingWindow HannWindow MelWeightMatrix NonMaxSuppression"),
        (_ALL, "NonZero Range Unique ImageDecoder RegexFullMatch StringNormalizer StringSplit"),
    )
    for name in names.split()
}
"""The inputs whose values decide a size, a branch or an address that the GPU doesn't check."""
_INTEGERS = {number for name, number in onnx.TensorProto.DataType.items() if "INT" in name}
OF_SIZES_ALONE = ("Shape", "Size")
_RANDOM = (
    "Bernoulli",
    "Multinomial",
    "RandomNormal",
    "RandomNormalLike",
    "RandomUniform",
    "RandomUniformLike",
)
IN_TRAINING = (
    "The network is random, or was exported as it trains, so a recording couldn't be replayed. "
    "Call its eval() before the export."
)


def parse(content: bytes) -> onnx.ModelProto:
    """Nothing but these bytes is read."""
    if len(content) > MOST_GRAPH_BYTES:
        raise NetworkError(
            f"The network is over the limit of {MOST_GRAPH_BYTES >> 20} MiB. Use a smaller one."
        )
    try:
        model = onnx.ModelProto.FromString(content)
    except DecodeError:
        model = onnx.ModelProto()
    if not (model.graph.input and model.graph.output and model.opset_import):
        raise NetworkError("The ONNX file is damaged or cut short. Export or copy it again.")
    return model


def vet(model: onnx.ModelProto) -> None:
    """Raises `NetworkError`."""
    nodes = nodes_of(model)
    if len(nodes) > MOST_NODES:
        raise NetworkError(
            f"The network has {len(nodes):,} nodes, and the limit is {MOST_NODES:,}. "
            "If a Python loop over the samples was unrolled, use a recurrent layer in its place."
        )
    tensors = (part for part in parts_of(model) if isinstance(part, onnx.TensorProto))
    if any(each.data_location == each.EXTERNAL or each.external_data for each in tensors):
        raise NetworkError(
            "The network keeps weights in another file, which is never opened. "
            "Export it as one file. In PyTorch: torch.onnx.export(..., external_data=False)."
        )
    opset = max((each.version for each in model.opset_import if each.domain in ("", "ai.onnx")), default=0)
    if opset > NEWEST_OPSET:
        raise NetworkError(f"The network has opset {opset}. Export it with {NEWEST_OPSET} or a lower one.")
    custom = {
        f"{node.domain}::{node.op_type}".removeprefix("::")
        for node in nodes
        if node.domain not in ("", "ai.onnx") or not onnx.defs.has(node.op_type)
    }
    if custom := custom | {function.name for function in model.functions}:
        raise NetworkError(
            f"The network has the custom operator {min(custom)[:80]}, and only ONNX's standard ones are run. "
            "Export it without custom operators, and without another tool's optimisations."
        )
    trains = (each.name == "training_mode" and each.i for node in nodes for each in node.attribute)
    if any(node.op_type in _RANDOM for node in nodes) or any(trains):
        raise NetworkError(IN_TRAINING)
    _follow(model.graph, {each.name for each in inputs_of(model)}, _whole_divisions(model, nodes))


def inputs_of(model: onnx.ModelProto) -> list[onnx.ValueInfoProto]:
    """Without the weights, which older files list among them."""
    weights = {each.name for each in model.graph.initializer}
    return [each for each in model.graph.input if each.name not in weights]


def nodes_of(message: Message) -> list[onnx.NodeProto]:
    """With those of branches and loops."""
    return [part for part in parts_of(message) if isinstance(part, onnx.NodeProto)]


def parts_of(message: Any) -> Iterator[Message]:
    """Every message within it, at any depth."""
    for field, value in message.ListFields():
        if field.message_type is not None:
            for part in [value] if isinstance(value, Message) else value:
                yield part
                yield from parts_of(part)


def _whole_divisions(model: onnx.ModelProto, nodes: list[onnx.NodeProto]) -> set[str]:
    """The results of divisions of integers. By 0, one ends the process in older runtimes."""
    if not (results := {name for node in nodes if node.op_type == "Div" for name in node.output}):
        return results
    try:
        typed = onnx.shape_inference.infer_shapes(model)
    except (onnx.shape_inference.InferenceError, onnx.checker.ValidationError):
        return results
    values = (part for part in parts_of(typed) if isinstance(part, onnx.ValueInfoProto))
    return results & {each.name for each in values if each.type.tensor_type.elem_type in _INTEGERS}


def _follow(graph: onnx.GraphProto, varying: set[str], divisions: set[str]) -> None:
    """Add to `varying` each value that depends on one in it."""
    # The runtime sorts nodes itself, so a value could otherwise be used before it is known to vary.
    unmade = {name for node in graph.node for name in node.output if name}
    for node in graph.node:
        if any(unmade.intersection(each.input) for each in (node, *nodes_of(node))):
            raise NetworkError("The network's nodes are out of order. Export it again.")
        unmade.difference_update(node.output)
        steering = _SECOND if divisions.intersection(node.output) else _STEERING.get(node.op_type, slice(0))
        if varying.intersection(node.input[steering]):
            _steered(node)
        bodies = [each.g for each in node.attribute if each.HasField("g")]
        for body in bodies:
            own = 2 * (node.op_type == "Loop")  # Its count of rounds, and whether to go on.
            _follow(body, inner := varying | {each.name for each in body.input[own:]}, divisions)
            if own and inner.intersection(each.name for each in body.output[:1]):
                _steered(node)
        if bodies or (varying.intersection(node.input) and node.op_type not in OF_SIZES_ALONE):
            varying.update(filter(None, node.output))


def _steered(node: onnx.NodeProto) -> None:
    raise NetworkError(
        f"The signal decides how much work the network's {node.op_type} does, or where, so a hop could hang "
        "or run out of memory. Use no loop, branch, mask or index that depends on the input. "
        "torch.where can take a branch's place."
    )
