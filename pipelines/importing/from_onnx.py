"""Finds out how an ONNX network takes the exported input, and what its outputs are."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

import onnx
import onnx.inliner

from nervelane.kernels.ops.inference import trial, vetting
from nervelane.pipelines.common.errors import MismatchError, ModelError
from nervelane.pipelines.common.limits import MOST_CLASSES
from nervelane.pipelines.common.settings import validating
from nervelane.pipelines.stages.onnx import MOST_EMBEDDING, Onnx

EMBEDDING = "embedding"
"""An output of this name is the embedding. Without one, that is what the last layer with weights gets."""

_FOUND_EMBEDDING = "nervelane.embedding"
_LAYERS = ("Gemm", "MatMul", "Conv")
_MOST_AXES = 6
_MOST_TRIES = 4
_MOST_FUNCTION_DEPTH = 32


class Offer(NamedTuple):
    """What an export has for a network."""

    width: int
    window: tuple[int, int] | None
    """Channels and samples."""
    hop: int


class _Fit(NamedTuple):
    shape: list[int]
    channel_axis: int
    sample_axis: int | None

    @property
    def batch(self) -> int:
        return 1 if 0 in (self.channel_axis, self.sample_axis) else self.shape[0]


def prepare(content: bytes, offer: Offer, *, samples_first: bool) -> tuple[Onnx, bytes]:
    """The stage, which takes the scores for values, and its graph, which is tried and has fixed sizes."""
    model = _inlined(vetting.parse(content))
    vetting.vet(model)
    inputs = vetting.inputs_of(model)
    if not inputs or any(each.type.tensor_type.elem_type != onnx.TensorProto.FLOAT for each in inputs):
        raise ModelError(
            "The network's inputs must be of float32: the window or the features, and then any state. "
            "In PyTorch, call its float() before the export."
        )
    declared = [[max(dim.dim_value, 0) for dim in each.type.tensor_type.shape.dim] for each in inputs]
    fits = _fits(declared[0], offer, is_recurrent=len(inputs) > 1, samples_first=samples_first)
    if not fits:
        raise MismatchError(_misfit(declared[0], offer, samples_first=samples_first))
    own = [each.name for each in model.graph.output]
    _expose_embedding(model, own)
    del model.graph.value_info[:]
    for part in (model, *vetting.parts_of(model)):  # PyTorch notes the paths and lines of its author's code.
        for field in ("doc_string", "metadata_props"):
            if hasattr(part, field):
                part.ClearField(field)
    for output in model.graph.output:
        if output.type.HasField("tensor_type"):
            output.type.tensor_type.ClearField("shape")
    problems = []
    for fit in fits[:_MOST_TRIES]:
        states = ([size or fit.batch for size in shape] for shape in declared[1:])
        for each, shape in zip(inputs, (fit.shape, *states), strict=True):
            each.type.CopyFrom(onnx.helper.make_tensor_type_proto(onnx.TensorProto.FLOAT, shape))
        graph = model.SerializeToString(deterministic=True)
        try:
            return _stage(trial.passed(graph), own, fit), graph
        except trial.RunError as error:
            problems.append(f"{error} Its input had the shape {tuple(fit.shape)}.")
    raise MismatchError(f"{problems[0]} Export it with an example of the exported shape, and a usual opset.")


def _inlined(model: onnx.ModelProto) -> onnx.ModelProto:
    """Functions that call each other twice would grow without bounds, so they are counted first."""
    if not model.functions:
        return model
    calls = {(each.domain, each.name): vetting.nodes_of(each) for each in model.functions}
    sizes = dict.fromkeys(calls, math.inf)
    for _ in range(_MOST_FUNCTION_DEPTH):
        sizes = {key: sum(sizes.get((n.domain, n.op_type), 1) for n in nodes) for key, nodes in calls.items()}
    size = sum(sizes.get((node.domain, node.op_type), 1) for node in vetting.nodes_of(model.graph))
    if size > vetting.MOST_NODES or size * max(each.ByteSize() for each in model.functions) > 1 << 30:
        raise ModelError(
            "The network's functions are too large, or call themselves. Export it without functions."
        )
    try:
        return onnx.inliner.inline_local_functions(model)
    except (RuntimeError, onnx.checker.ValidationError) as error:
        raise ModelError(
            f"The network's functions can't be read ({error}). Export it without functions."
        ) from None


def _fits(declared: list[int], offer: Offer, *, is_recurrent: bool, samples_first: bool) -> list[_Fit]:
    """The ways to fill an input whose free sizes are 0, from the likeliest down."""

    def ways() -> Iterator[dict[int, int]]:
        axes = range(len(declared) if len(declared) <= _MOST_AXES else 0)
        for channel, sample in itertools.permutations(axes, 2) if offer.window else ():
            if offer.window and (sample < channel or not samples_first):
                takes_hop = is_recurrent and declared[sample] == offer.hop
                yield {channel: offer.window[0], sample: offer.hop if takes_hop else offer.window[1]}
        if offer.width and not samples_first:
            yield from ({axis: offer.width} for axis in axes)

    def rank(way: dict[int, int]) -> tuple[int, bool, bool, int]:
        agreeing = sum(declared[axis] == size for axis, size in way.items())
        return -agreeing, 0 in way, list(way) != sorted(way), -sum(way)

    fits = []
    for way in sorted(ways(), key=rank):
        shape = [way.get(axis, 1 if axis else size or 1) for axis, size in enumerate(declared)]
        if all(size in (0, wanted) for size, wanted in zip(declared, shape, strict=True)):
            channel, *sample = way
            fits.append(_Fit(shape, channel, next(iter(sample), None)))
    return fits


def _misfit(declared: list[int], offer: Offer, *, samples_first: bool) -> str:
    shape = ", ".join(str(size or "any") for size in declared)
    held = [f"{offer.width} features"] * bool(offer.width)
    held += ["windows of {} channels and {} samples".format(*offer.window)] if offer.window else []
    remedy = "" if offer.window else " For a network of windows, export them with --windows."
    remedy += " Or leave out --samples-first." * samples_first
    return (
        f"The network takes the shape ({shape}), but the file has {' and '.join(held)}. "
        "Give the features file that was used in training, and export the network with an example of that "
        f"shape.{remedy}"
    )


def _expose_embedding(model: onnx.ModelProto, own: list[str]) -> None:
    if EMBEDDING in own:
        return
    makers = {name: node for node in model.graph.node for name in node.output}
    varying = {each.name for each in vetting.inputs_of(model)}
    for node in model.graph.node:
        if varying.intersection(node.input) and node.op_type not in vetting.OF_SIZES_ALONE:
            varying.update(filter(None, node.output))
    name = own[0]
    while (maker := makers.get(name)) and len(sources := varying.intersection(maker.input)) == 1:
        (name,) = sources
        if maker.op_type in _LAYERS:
            if name in own or name not in makers:  # A value can be only one of a graph's ports.
                model.graph.node.append(onnx.helper.make_node("Identity", [name], [_FOUND_EMBEDDING]))
                name = _FOUND_EMBEDDING
            model.graph.output.append(onnx.helper.make_empty_tensor_value_info(name))
            return


def _stage(shapes: trial.Shapes, own: list[str], fit: _Fit) -> Onnx:
    free = [name for name in own if name in shapes.outputs and name != EMBEDDING]
    states = []
    for name, shape in list(shapes.inputs.items())[1:]:
        follower = next((each for each in (*free[1:], *free[:1]) if shapes.outputs[each] == shape), None)
        if follower is None or len(free) < 2:
            raise MismatchError(
                f'The network\'s input "{name[:80]}" of shape {tuple(shape)} has no output of that shape. '
                "An input after the first is a state. "
                "Return the scores, and then each state in the order of the inputs."
            )
        states.append(follower)
        free.remove(follower)
    shape = shapes.outputs[free[0]] if free else []
    count, left_over = divmod(math.prod(shape), fit.batch)
    is_batched = fit.batch == 1 or shape[:1] == [fit.batch]
    if not free or left_over or not is_batched or count not in (*shape, 1) or not 0 < count <= MOST_CLASSES:
        raise MismatchError(
            f"The network's scores have the shape {tuple(shape)}, and must be one row for each window. "
            "If it scores every sample, return those of the last, or their mean."
        )
    embedding = None
    for name, shape in shapes.outputs.items():
        if (name == EMBEDDING or name not in own) and (fit.batch == 1 or shape[:1] == [fit.batch]):
            size = math.prod(shape) // fit.batch
            embedding = (name, size) if 0 < size <= MOST_EMBEDDING else None
    with validating(ModelError, "The network's outputs can't be used."):
        return Onnx(
            channel_axis=fit.channel_axis,
            sample_axis=fit.sample_axis,
            gives="values",
            scores=(free[0], count),
            embedding=embedding,
            states=tuple(states),
        )
