"""A recipe: which stages a model has, and their settings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from nervelane.pipelines import limits
from nervelane.pipelines.channels.names import key as channel_key
from nervelane.pipelines.errors import RecipeError
from nervelane.pipelines.settings import Settings, Text, listed
from nervelane.pipelines.stages import AnyClassifier, AnyFeatureStage, AnySignalStage
from nervelane.pipelines.stages.base import Classifier, FeatureStage, Layout, SignalStage, Stage
from nervelane.pipelines.stages.filter import Filter
from nervelane.pipelines.stages.imported import Imported
from nervelane.pipelines.stages.rest_gate import RestGate

GATE_KEY = "rest_gate"

_LEAST_WINDOW = 4

_Member = Annotated[AnyClassifier | Imported, Field(discriminator="stage")]


class Branch(Settings):
    """Features of a further processed copy of the signal, such as one frequency band."""

    signal: tuple[AnySignalStage, ...] = Field((), max_length=limits.MOST_STAGES)
    features: tuple[AnyFeatureStage, ...] = Field(min_length=1, max_length=limits.MOST_STAGES)
    most_channels: int | None = Field(None, ge=1)
    """An adaptive recipe leaves the branch out for a signal with more channels than this."""


class Smote(Settings):
    """Before the classifiers learn, fill every class up to the largest with points between its windows."""

    neighbors: int = Field(5, ge=1, le=64)
    """A new point lies between a window and one of this many nearest ones of its class."""


class Path(NamedTuple):
    """Stages that follow the recipe's own signal stages. Each has its key, such as `branches.0.signal.1`."""

    signal: list[tuple[str, SignalStage]]
    features: list[tuple[str, FeatureStage]]


class Recipe(Settings):
    """Stages and their settings. Public: the keys in docs/recipes.md, and pydantic's methods."""

    format_version: Literal[1] = 1
    description: str = Field("", max_length=1000)
    channels: tuple[Text, ...] | None = Field(None, min_length=1, max_length=limits.MOST_CHANNELS)
    """The channels to use, by name. By default, all that the recording has."""
    window_ms: float = Field(gt=0, le=limits.MOST_WINDOW_MS)
    """How much signal one decision looks at."""
    hop_ms: float = Field(gt=0, le=limits.MOST_WINDOW_MS)
    """The time between decisions."""
    adaptive: bool = False
    """Leave out the filter edges, notches and branches that the recording can't carry, and don't fail."""
    signal: tuple[AnySignalStage, ...] = Field((), max_length=limits.MOST_STAGES)
    features: tuple[AnyFeatureStage, ...] = Field((), max_length=limits.MOST_STAGES)
    branches: tuple[Branch, ...] = Field((), max_length=limits.MOST_STAGES)
    classifiers: tuple[_Member, ...] = Field(min_length=1, max_length=limits.MOST_STAGES)
    """The members of the soft vote. Each sees all features."""
    smote: Smote | None = None
    rest_gate: RestGate | None = None
    """It reads the signal after `signal`."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if not self.features and not self.branches:
            raise ValueError("a recipe needs features or branches")
        if self.channels and len(set(map(channel_key, self.channels))) < len(self.channels):
            raise ValueError("two channels have the same name")
        if self.hop_ms > self.window_ms:
            raise ValueError("hop_ms must not exceed window_ms, or signal would go unseen")
        if len(self.classifiers) == 1 and self.classifiers[0].weight != 1:
            raise ValueError("weight has no effect with a single classifier")
        if not self.adaptive and any(branch.most_channels for branch in self.branches):
            raise ValueError("most_channels has no effect without `adaptive: true`")
        return self


def trunk(recipe: Recipe) -> list[tuple[str, SignalStage]]:
    """The signal stages that all features share, with their keys."""
    return [(f"signal.{index}", stage) for index, stage in enumerate(recipe.signal)]


def paths(recipe: Recipe) -> list[Path]:
    """The recipe's own features, then each branch. This is the order of the feature row."""
    parts = [("", (), recipe.features)] if recipe.features else []
    branches = [(f"branches.{index}.", b.signal, b.features) for index, b in enumerate(recipe.branches)]
    return [
        Path(
            [(f"{prefix}signal.{index}", stage) for index, stage in enumerate(signal)],
            [(f"{prefix}features.{index}", stage) for index, stage in enumerate(features)],
        )
        for prefix, signal, features in (*parts, *branches)
    ]


def members(recipe: Recipe) -> list[tuple[str, Classifier]]:
    """The classifiers, with their keys."""
    return [(f"classifiers.{index}", stage) for index, stage in enumerate(recipe.classifiers)]


def stages(recipe: Recipe) -> Iterator[tuple[str, Stage]]:
    """Every stage, with its key."""
    yield from trunk(recipe)
    for path in paths(recipe):
        yield from path.signal
        yield from path.features
    yield from members(recipe)
    if recipe.rest_gate:
        yield GATE_KEY, recipe.rest_gate


def feature_width(recipe: Recipe, layout: Layout) -> int:
    """The length of the feature row."""
    return sum(stage.width(layout) for path in paths(recipe) for _, stage in path.features)


def feature_names(recipe: Recipe, layout: Layout) -> list[str]:
    """A name of its own for each column of the feature row, such as `C3 x C4 tangent (8-14 Hz)`."""
    names, seen = [], Counter[str]()
    for path in paths(recipe):
        band = "".join(_band(stage) for _, stage in path.signal if isinstance(stage, Filter))
        for _, stage in path.features:
            for name in stage.names(layout):
                seen[name + band] += 1
                names.append(name + band + (f" #{seen[name + band]}" if seen[name + band] > 1 else ""))
    return names


def _band(stage: Filter) -> str:
    low_hz, high_hz = stage.highpass_hz, stage.lowpass_hz
    if low_hz and high_hz:
        return f" ({low_hz:g}-{high_hz:g} Hz)"
    return f" (over {low_hz:g} Hz)" if low_hz else f" (under {high_hz:g} Hz)" if high_hz else ""


def blocks_offset(recipe: Recipe) -> bool:
    """Whether a high-pass comes before every feature, so that a channel's offset doesn't matter."""
    return all(
        any(isinstance(stage, Filter) and stage.highpass_hz for _, stage in trunk(recipe) + path.signal)
        for path in paths(recipe)
    )


def lay_out(recipe: Recipe, channels: Sequence[str], rate_hz: float) -> Layout:
    """The recipe's times in samples. Raises `RecipeError` if it doesn't fit this signal."""
    window, hop = (max(round(time_ms * rate_hz / 1000), 1) for time_ms in (recipe.window_ms, recipe.hop_ms))
    layout = Layout(tuple(channels), rate_hz, window, hop)
    if recipe.channels and list(map(channel_key, recipe.channels)) != list(map(channel_key, channels)):
        raise RecipeError(
            f"channels: the recipe is for {listed(recipe.channels)}, and not {listed(channels)}."
        )
    if window < _LEAST_WINDOW:
        raise RecipeError(
            f"window_ms: {recipe.window_ms:g} ms at {rate_hz:g} Hz is under {_LEAST_WINDOW} samples. "
            "Lengthen it."
        )
    values = window * len(channels)
    rings = sum(isinstance(stage, SignalStage) for _, stage in stages(recipe))
    if values > limits.MOST_WINDOW_VALUES or values * rings > limits.MOST_RING_VALUES:
        raise RecipeError(
            f"window_ms: {window} samples of {len(channels)} channels are too many. Shorten it."
        )
    chains = [trunk(recipe) + path.signal for path in paths(recipe)]
    earlier = {key: [s for _, s in chain[:place]] for chain in chains for place, (key, _) in enumerate(chain)}
    for key, stage in stages(recipe):
        try:
            stage.check(layout)
            if isinstance(stage, SignalStage):
                stage.check_place(earlier[key], in_branch=len(earlier[key]) >= len(recipe.signal))
        except ValueError as error:
            raise RecipeError(f"{key} ({stage.stage}): {error}.") from None
    if (width := feature_width(recipe, layout)) > limits.MOST_FEATURES:
        raise RecipeError(f"The recipe makes {width} features, and the limit is {limits.MOST_FEATURES}.")
    return layout


def adapted(recipe: Recipe, channels: int, rate_hz: float) -> Recipe:
    """An adaptive recipe without what this signal can't carry. Any other is returned as it is."""
    if not recipe.adaptive:
        return recipe

    def fitted(signal: Sequence[SignalStage]) -> tuple[SignalStage, ...]:
        return tuple(filter(None, (stage.fitted_to(rate_hz) for stage in signal)))

    branches = []
    for branch in recipe.branches:
        try:
            if channels <= (branch.most_channels or channels):
                branches.append(
                    branch.model_copy(update={"signal": fitted(branch.signal), "most_channels": None})
                )
        except ValueError:
            continue
    if not branches and not recipe.features:
        raise RecipeError(f"No branch of the recipe fits {channels} channels at {rate_hz:g} Hz.")
    try:
        signal = fitted(recipe.signal)
    except ValueError as error:
        raise RecipeError(f"The recipe doesn't fit this recording: {error}.") from None
    return recipe.model_copy(update={"signal": signal, "branches": tuple(branches), "adaptive": False})
