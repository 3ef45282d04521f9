"""A recipe on one signal: its times in samples, and what the signal's channels and rate can carry."""

from collections.abc import Sequence

from nervelane.pipelines.channels.names import key as channel_key
from nervelane.pipelines.common import limits
from nervelane.pipelines.common.errors import RecipeError
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.recipes.branch import LEAST_WINDOW, Branch, tap_of
from nervelane.pipelines.recipes.recipe import Recipe, feature_width, laid_out, paths, stages, trunk
from nervelane.pipelines.stages.base import Member, SignalStage
from nervelane.pipelines.stages.layout import Layout, Tap
from nervelane.pipelines.stages.reference import Reference


def lay_out(recipe: Recipe, channels: Sequence[str], rate_hz: float) -> Layout:
    """The recipe's times in samples. Raises `RecipeError` if it doesn't fit this signal."""
    layout = _in_samples(recipe, channels, rate_hz)
    window = layout.window
    if recipe.channels and list(map(channel_key, recipe.channels)) != list(map(channel_key, channels)):
        raise RecipeError(
            f"channels: the recipe is for {listed(recipe.channels)}, and not {listed(channels)}."
        )
    if window < LEAST_WINDOW:
        raise RecipeError(
            f"window_ms: {recipe.window_ms:g} ms at {rate_hz:g} Hz is under {LEAST_WINDOW} samples. "
            "Lengthen it."
        )
    values = window * len(channels)
    rings = sum(isinstance(stage, SignalStage) for _, stage in stages(recipe))
    if values > limits.MOST_WINDOW_VALUES or values * rings > limits.MOST_RING_VALUES:
        raise RecipeError(
            f"window_ms: {window} samples of {len(channels)} channels are too many. Shorten it."
        )
    for index, branch in enumerate(recipe.branches):
        _tap(index, branch, layout)
    chains = [trunk(recipe) + path.signal for path in paths(recipe)]
    earlier = {key: [s for _, s in chain[:place]] for chain in chains for place, (key, _) in enumerate(chain)}
    for key, stage, own in laid_out(recipe, layout):
        try:
            stage.check(own)
            if isinstance(stage, Member):
                stage.check_features([stage for path in paths(recipe) for _, stage in path.features])
            if isinstance(stage, SignalStage):
                stage.check_place(earlier[key], in_branch=len(earlier[key]) >= len(recipe.signal))
        except ValueError as error:
            raise RecipeError(f"{key} ({stage.stage}): {error}.") from None
    if (width := feature_width(recipe, layout)) > limits.MOST_FEATURES:
        raise RecipeError(f"The recipe makes {width} features, and the limit is {limits.MOST_FEATURES}.")
    return layout


def _in_samples(recipe: Recipe, channels: Sequence[str], rate_hz: float) -> Layout:
    window, hop = (max(round(time_ms * rate_hz / 1000), 1) for time_ms in (recipe.window_ms, recipe.hop_ms))
    trial = round((recipe.trial_ms or 0) * rate_hz / 1000)
    return Layout(
        tuple(channels),
        rate_hz,
        window,
        hop,
        bool(recipe.epochs),
        trial,
        recipe.brief,
        recipe.epochs == "beats",
    )


def _tap(index: int, branch: Branch, layout: Layout) -> Tap:
    try:
        return tap_of(branch, layout)
    except ValueError as error:
        raise RecipeError(f"branches.{index}: {error}.") from None


def adapted(recipe: Recipe, channels: Sequence[str], rate_hz: float) -> Recipe:
    """An adaptive recipe without what this signal can't carry. Any other is returned as it is."""
    if not recipe.adaptive:
        return recipe

    def fitted(signal: Sequence[SignalStage], rate_hz: float) -> tuple[SignalStage, ...]:
        kept = (stage for stage in signal if len(channels) > 1 or not isinstance(stage, Reference))
        return tuple(filter(None, (stage.fitted_to(rate_hz) for stage in kept)))

    branches = []
    for index, branch in enumerate(recipe.branches):
        if (branch.resample_hz or 0) >= rate_hz:
            branch = branch.model_copy(update={"resample_hz": None})
        own = _tap(index, branch, _in_samples(recipe, channels, rate_hz)).layout
        try:
            if len(own.channels) <= (branch.most_channels or len(channels)):
                signal = fitted(branch.signal, own.rate_hz)
                branches.append(branch.model_copy(update={"signal": signal, "most_channels": None}))
        except ValueError:
            continue
    if not branches and not recipe.features:
        raise RecipeError(f"No branch of the recipe fits {len(channels)} channels at {rate_hz:g} Hz.")
    try:
        signal = fitted(recipe.signal, rate_hz)
    except ValueError as error:
        raise RecipeError(f"The recipe doesn't fit this recording: {error}.") from None
    return recipe.model_copy(update={"signal": signal, "branches": tuple(branches), "adaptive": False})
