"""A user's ONNX network, in three stages: the window that it may read, the graph, and a last layer.

The graph never changes. It gives its own scores and its embedding, and the last layer makes those a member's
answer. At first that layer only hands the scores on, and recalibration fits a new one.
"""

import contextlib
from collections.abc import Iterator, Sequence
from typing import Annotated, Any, Literal, NoReturn

import numpy as np
from pydantic import Field

from nervelane.kernels.backends import Array, Backend, Step, in_order
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import inference
from nervelane.kernels.ops.growth import TrainingRows
from nervelane.kernels.ops.inference import ports
from nervelane.kernels.ops.inference.runtime import MOST_GRAPH_BYTES, NetworkError
from nervelane.pipelines.common.arrays import Learned, Shapes, check_shapes
from nervelane.pipelines.common.errors import ModelError, RecipeError
from nervelane.pipelines.common.limits import MOST_CLASSES
from nervelane.pipelines.stages.base import Classifier, Examples, FeatureStage, Member, Regressor, Stage
from nervelane.pipelines.stages.imported import CheckedClassifier, CheckedRegressor
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.linear import LinearMember, Logistic
from nervelane.pipelines.stages.regressors import Ridge

MOST_EMBEDDING = 4096
MOST_STATES = 64

Outputs = Literal["logits", "probabilities", "values"]
_Name = Annotated[str, Field(min_length=1, max_length=1024)]


@contextlib.contextmanager
def as_model_error() -> Iterator[None]:
    """Around whatever loads a network."""
    try:
        yield
    except NetworkError as error:
        raise ModelError(str(error)) from None


class Window(FeatureStage):
    """Marks the signal whose windows are exported for a network. It adds nothing to the row of features."""

    stage: Literal["window"] = "window"

    def names(self, layout: Layout) -> list[str]:
        return []

    def bind(
        self, space: Workspace, layout: Layout, learned: Learned, source: Array, features: Array, column: int
    ) -> Step:
        return in_order([])


class Onnx(Stage):
    """Only `import-model` makes this stage. Its keys say what the graph's inputs and outputs are."""

    stage: Literal["onnx"] = "onnx"
    channel_axis: int = Field(ge=0)
    """Of the first input. The features lie along it, if the network reads those."""
    sample_axis: int | None = Field(None, ge=0)
    """None if it reads the features."""
    gives: Outputs
    scores: tuple[_Name, Annotated[int, Field(ge=1, le=MOST_CLASSES)]]
    """An output, and its number of values."""
    embedding: tuple[_Name, Annotated[int, Field(ge=1, le=MOST_EMBEDDING)]] | None = None
    states: tuple[_Name, ...] = Field((), max_length=MOST_STATES)
    """The output that each further input gets at the next hop."""

    @property
    def reads_windows(self) -> bool:
        """Or else the row of features."""
        return self.sample_axis is not None

    @property
    def width(self) -> int:
        """Of what it gives: the scores, and then the embedding."""
        return self.scores[1] + (self.embedding[1] if self.embedding else 0)

    @property
    def form(self) -> inference.Form:
        """Probabilities become logits, so that one last layer serves for both."""
        if self.gives != "probabilities":
            return inference.Form.KEPT
        return inference.Form.LOGARITHM if self.scores[1] > 1 else inference.Form.LOG_ODDS

    def network(self, learned: Learned) -> ports.Network:
        """As the kernels take it."""
        axes = self.channel_axis, self.sample_axis
        return ports.Network(learned["graph"].tobytes(), *axes, self.scores, self.embedding, self.states)

    def check_arrays(self, learned: Learned) -> None:
        """Raises `ValueError`. The graph itself is tried when it is bound, which takes ONNX Runtime."""
        shapes: Shapes = {"graph": (np.uint8, ("bytes",))}
        check_shapes(learned, shapes)
        if len(learned["graph"]) > MOST_GRAPH_BYTES:
            raise ValueError(f"its graph is over the limit of {MOST_GRAPH_BYTES >> 20} MiB")

    def describe(self, learned: Learned, layout: Layout) -> dict[str, Any]:
        return {
            "reads": "windows" if self.reads_windows else "features",
            "gives": self.gives,
            "recurrent": bool(self.states),
            "embedding": self.width - self.scores[1],
            "bytes": len(learned["graph"]),
        }

    def bind(
        self, space: Workspace, learned: Learned, source: inference.Source, rows: Array
    ) -> inference.Running:
        """From `source` to `rows`, (windows, width). Raises `ModelError`."""
        with as_model_error():
            return inference.bind(space, self.network(learned), self.form, source, rows)

    def refuse_training(self) -> NoReturn:
        """For a recipe that was taken out of a model."""
        raise RecipeError(
            "A network can't be trained here. Train it in its own library on the output of `nervelane "
            "export-features`, and bring it back with `nervelane import-model`."
        )


class LastLayer(LinearMember):
    """The member that answers for a network. Its row is what that network gives, and not the features."""

    stage: Literal["network"] = "network"
    network: int = Field(0, ge=0)
    """Its place in the recipe's `networks`."""


class NetworkClassifier(LastLayer, CheckedClassifier, Classifier):
    """A network that classifies."""

    def fit(self, examples: Examples) -> Learned:
        return Logistic().fit(examples)


class NetworkRegressor(LastLayer, CheckedRegressor, Regressor):
    """A network that gives continuous controls."""

    def fit(self, backend: Backend, data: TrainingRows, seed: int) -> Learned:
        return Ridge().fit(backend, data, seed)


def check_parts(networks: Sequence[Onnx], members: Sequence[Member], features: Sequence[Stage]) -> None:
    """Raise `ValueError` unless a recipe's windows, networks and last layers belong together."""
    if [each.network for each in members if isinstance(each, LastLayer)] != list(range(len(networks))):
        raise ValueError("each of networks needs one member `network`, in their order")
    windows = sum(isinstance(stage, Window) for stage in features)
    if windows > 1 or (not windows and any(each.reads_windows for each in networks)):
        raise ValueError("a recipe may have one stage `window`, and a network of windows needs it")
