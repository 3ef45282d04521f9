"""The recipes whose features the analyses read."""

from collections.abc import Callable, Sequence

from nervelane.pipelines.channels.montage import looks_like_eeg
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.recipes import recipe as recipes
from nervelane.pipelines.recipes.branch import Branch
from nervelane.pipelines.recipes.loading import load_recipe
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.recording import Recording, check_several
from nervelane.pipelines.stages.base import FeatureStage, SignalStage
from nervelane.pipelines.stages.emg_features import EmgFeatures
from nervelane.pipelines.stages.hudgins import Hudgins
from nervelane.pipelines.stages.linear import Lda
from nervelane.pipelines.stages.pick import Pick, Pickable

_AMPLITUDES = Hudgins(log=True)
_HIGH_DENSITY_CHANNELS = 64


def chosen(recipe: Recipe | str | None, recordings: Sequence[Recording]) -> Recipe:
    """The user's recipe, or else the plain preset for this kind of signal."""
    check_several(recordings)
    if recipe is None:
        recipe = "motor-imagery" if looks_like_eeg(recordings[0].channels) else "emg-classic"
    recipe = recipe if isinstance(recipe, Recipe) else load_recipe(recipe)
    if not recipes.is_plain(recipe):
        raise TrainingError(
            "An analysis takes no recipe with regressors or epochs, or with branches that have their own "
            "channels, rate or window."
        )
    return recipe


def best_preset(channels: Sequence[str]) -> Recipe:
    """The one that decodes these channels of EMG best."""
    return load_recipe("emg-hd" if len(channels) >= _HIGH_DENSITY_CHANNELS else "emg")


def unmixed(recipe: Recipe) -> tuple[Recipe, list[str]]:
    """The recipe without the signal stages that need the other channels, and their names."""

    def kept(signal: Sequence[SignalStage]) -> tuple[SignalStage, ...]:
        return tuple(stage for stage in signal if not stage.mixes_channels)

    stages = (stage for _, stage in recipes.stages(recipe) if isinstance(stage, SignalStage))
    branches = tuple(branch.model_copy(update={"signal": kept(branch.signal)}) for branch in recipe.branches)
    plain = recipe.model_copy(update={"signal": kept(recipe.signal), "branches": branches})
    return plain, list(dict.fromkeys(stage.stage for stage in stages if stage.mixes_channels))


def per_channel(recipe: Recipe) -> Recipe:
    """A recipe whose features each belong to one channel. Log amplitudes stand in for any others."""

    def stand_in(stage: FeatureStage) -> FeatureStage:
        whole = stage.of if isinstance(stage, Pick) else stage
        has_pairs = isinstance(whole, EmgFeatures) and any(name.endswith("PHASOR") for name in whole.use)
        return whole if isinstance(whole, Pickable) and not has_pairs else _AMPLITUDES

    return _with_features(recipe, stand_in)


def amplitudes(recipe: Recipe) -> Recipe:
    """A recipe that gives Hudgins' features, the log amplitudes first, for each band of this one."""
    return _with_features(recipe, lambda stage: _AMPLITUDES)


def _with_features(recipe: Recipe, replace: Callable[[FeatureStage], FeatureStage]) -> Recipe:
    by_signal: dict[tuple[SignalStage, ...], dict[FeatureStage, None]] = {(): {}}
    for path in recipes.paths(recipe):
        features = by_signal.setdefault(tuple(stage for _, stage in path.signal), {})
        features.update(dict.fromkeys(replace(stage) for _, stage in path.features))
    own = tuple(by_signal.pop(()))
    branches = tuple(
        Branch.model_validate({"signal": signal, "features": tuple(features)})
        for signal, features in by_signal.items()
    )
    ending = {"classifiers": (Lda(),), "smote": None, "rest_gate": False, "speed": None}
    return recipe.model_copy(update={"features": own, "branches": branches, **ending})
