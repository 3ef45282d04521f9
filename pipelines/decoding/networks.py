"""A model's networks within a decoder."""

from nervelane.kernels.backends import Array, Step
from nervelane.kernels.backends.workspace import Workspace
from nervelane.kernels.ops import inference
from nervelane.kernels.ops.inference import ports
from nervelane.pipelines.common.errors import ModelError
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.networks import window_path
from nervelane.pipelines.stages.base import Member
from nervelane.pipelines.stages.onnx import LastLayer, as_model_error

_MOST_TIMINGS = 5


class Networks:
    """Their rows, and how long they take."""

    def __init__(self, model: Model, space: Workspace, features: Array) -> None:
        self._model, self._space, self._features = model, space, features
        self._rows = [space.rows(network.width) for network in model.recipe.networks]
        self.running: list[inference.Running] = []

    def on_windows(self, path: recipes.Path, space: Workspace, ring: Array) -> list[Step]:
        """The steps of those that read this path's signal."""
        is_theirs = self._rows and path == window_path(self._model.recipe)
        return self._bind(inference.Source.of_ring(space, ring), on_windows=True) if is_theirs else []

    def on_features(self) -> list[Step]:
        """The steps of the others."""
        if all(network.reads_windows for network in self._model.recipe.networks):
            return []
        return self._bind(inference.Source.of_rows(self._space.backend, self._features), on_windows=False)

    def rows_of(self, member: Member) -> Array:
        """What a member answers from."""
        return self._rows[member.network] if isinstance(member, LastLayer) else self._features

    def check_pace(self) -> None:
        """Raise `ModelError` if they can't keep up with a stream. The best of a few runs counts."""
        layout, best_ms = self._model.layout, float("inf")
        hop_ms = 1000 * layout.hop / layout.rate_hz
        for _ in range(_MOST_TIMINGS):
            best_ms = min(best_ms, 1000 * sum(each.seconds() for each in self.running))
            if best_ms < hop_ms:
                return
        raise ModelError(
            f"The network takes {best_ms:.3g} ms on the back end {self._space.backend.name}, and its hop is "
            f"{hop_ms:.3g} ms. Use a smaller network or a faster machine, or export with a longer hop_ms."
        )

    def _bind(self, source: inference.Source, *, on_windows: bool) -> list[Step]:
        bound = [
            stage.bind(self._space, self._model.learned[key], source, rows)
            for (key, stage), rows in zip(recipes.networks(self._model.recipe), self._rows, strict=True)
            if stage.reads_windows == on_windows
        ]
        self.running += bound
        return [each.step for each in bound]


def vetted(model: Model) -> Model:
    """Raise `ModelError` now for a network that a decoder would refuse on any back end."""
    for key, stage in recipes.networks(model.recipe):
        sizes = (model.width, 1)
        if stage.reads_windows and (path := window_path(model.recipe)):
            own = path.tap(model.layout).layout
            sizes = (len(own.channels), own.window)
        with as_model_error():
            ports.check(stage.network(model.learned[key]), *sizes)
    return model
