"""A recipe: which stages a model has, and their settings."""

from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Annotated, Literal, NamedTuple, Self

from pydantic import Field, model_validator

from nervelane.pipelines.channels.montage import looks_like_eeg
from nervelane.pipelines.channels.names import key as channel_key
from nervelane.pipelines.common import limits
from nervelane.pipelines.common.settings import Settings, Text
from nervelane.pipelines.plugins.recipes import OrPlugin
from nervelane.pipelines.plugins.stages import PluggedClassifier
from nervelane.pipelines.recipes.branch import Branch, Feature, Signal, tap_of
from nervelane.pipelines.recipes.joints import AND, Combinations, Joints, check_joints
from nervelane.pipelines.stages import AnyClassifier, AnyRegressor
from nervelane.pipelines.stages.band_power import BandPower
from nervelane.pipelines.stages.base import Classifier, FeatureStage, Member, SignalStage, Stage
from nervelane.pipelines.stages.baseline import Baseline
from nervelane.pipelines.stages.beats import Beats
from nervelane.pipelines.stages.csp import Csp, FilterBankCsp
from nervelane.pipelines.stages.filter import Filter, has_highpass
from nervelane.pipelines.stages.ica import Ica
from nervelane.pipelines.stages.imported import Imported, ImportedRegressor
from nervelane.pipelines.stages.imported_layers import ImportedLayers, ImportedLayersRegressor, ImportedSvm
from nervelane.pipelines.stages.layout import Layout, Tap
from nervelane.pipelines.stages.motor_units import FiringRates, MotorUnits
from nervelane.pipelines.stages.onnx import NetworkClassifier, NetworkRegressor, Onnx, check_parts
from nervelane.pipelines.stages.rest_gate import RestGate
from nervelane.pipelines.stages.speed import Speed
from nervelane.pipelines.stages.ssvep import Stimuli
from nervelane.pipelines.stages.tangent_space import TangentSpace
from nervelane.pipelines.stages.xdawn import Xdawn

GATE_KEY, SPEED_KEY = "rest_gate", "speed"

_FOR_EEG = (BandPower, Csp, FilterBankCsp, Stimuli, Xdawn)
_EMG_FROM_HZ = 60
_Member = Annotated[
    AnyClassifier | Imported | ImportedLayers | ImportedSvm | NetworkClassifier,
    Field(discriminator="stage"),
    OrPlugin(PluggedClassifier),
]
_Regressor = Annotated[
    AnyRegressor | ImportedRegressor | ImportedLayersRegressor | NetworkRegressor,
    Field(discriminator="stage"),
]


class Smote(Settings):
    """Before the classifiers learn, fill every class up to the largest with points between its windows."""

    neighbors: int = Field(5, ge=1, le=64)
    """A new point lies between a window and one of this many nearest ones of its class."""


class Path(NamedTuple):
    """Stages that follow the recipe's own signal stages. Each has its key, such as `branches.0.signal.1`."""

    signal: list[tuple[str, SignalStage]]
    features: list[tuple[str, FeatureStage]]
    branch: Branch

    def tap(self, layout: Layout) -> Tap:
        """Its part of the signal, for a layout from `lay_out`."""
        return tap_of(self.branch, layout)


class FeaturePart(NamedTuple):
    """A feature stage, and its place in the row."""

    path: Path
    key: str
    stage: FeatureStage
    columns: slice

    @property
    def is_recentred(self) -> bool:
        """Whether each recording has a reference of its own."""
        return _is_recentred(self.stage)


def _is_recentred(stage: Stage) -> bool:
    return isinstance(stage, TangentSpace) and stage.recentre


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
    epochs: bool | Literal["beats"] = False
    """Decide only on the window that starts at each marker. With `beats`, decide on each heartbeat."""
    brief: bool = False
    """Each gesture is made once, somewhere in its trial, and is commanded once, as an event."""
    selects: bool = False
    """By default, evidence adds up until one choice is selected, and that is commanded once, as an event."""
    trial_ms: float | None = Field(None, gt=0, le=3_600_000)
    """How long a label without a duration lasts, in training and evaluation."""
    adaptive: bool = False
    """Leave out the filter edges, notches and branches that the recording can't carry, and don't fail."""
    signal: tuple[Signal, ...] = Field((), max_length=limits.MOST_STAGES)
    features: tuple[Feature, ...] = Field((), max_length=limits.MOST_STAGES)
    branches: tuple[Branch, ...] = Field((), max_length=limits.MOST_STAGES)
    networks: tuple[Onnx, ...] = Field((), max_length=limits.MOST_STAGES)
    """Imported graphs. A member `network` answers for each."""
    classifiers: tuple[_Member, ...] = Field((), max_length=limits.MOST_STAGES)
    """The members of the soft vote. Each sees all features."""
    regressors: tuple[_Regressor, ...] = Field((), max_length=limits.MOST_STAGES)
    """In place of classifiers. Their mean is a control for each of the recording's targets."""
    control_kind: Literal["auto", "velocity", "position"] = "auto"
    """Of a regression's controls. With `auto`, a target that rests at 0 is a velocity."""
    speed: Speed | None = None
    """Gives each command a speed. It reads the signal after `signal`."""
    joints: Joints | None = None
    """A velocity control for each. Its first movement drives it up, and any second one down."""
    combinations: Combinations | None = None
    """The movements that can be made at once, such as `flexion+fist`. By default any two, and any taught."""
    forces: bool = False
    """Give each gesture a value for each of the recording's targets, beside its speed."""
    smote: Smote | None = None
    rest_gate: RestGate | Literal[False] | None = None
    """Refuses movements that weren't taught. By default, a model of EMG has it, and no other."""

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        if not self.features and not self.branches:
            raise ValueError("a recipe needs features or branches")
        if self.channels and len(set(map(channel_key, self.channels))) < len(self.channels):
            raise ValueError("two channels have the same name")
        if self.hop_ms > self.window_ms:
            raise ValueError("hop_ms must not exceed window_ms, or signal would go unseen")
        if bool(self.classifiers) == bool(self.regressors):
            raise ValueError("a recipe needs either classifiers or regressors")
        if len(everyone := members(self)) == 1 and everyone[0][1].weight != 1:
            kind = "classifier" if self.classifiers else "regressor"
            raise ValueError(f"weight has no effect with a single {kind}")
        readers = [stage for path in paths(self) for _, stage in path.features]
        check_parts(self.networks, [member for _, member in everyone], readers)
        if self.control_kind != "auto" and not (self.regressors or self.forces):
            raise ValueError("control_kind has no effect without regressors")
        if self.rest_gate and self.epochs:
            raise ValueError("rest_gate has no effect with epochs")
        if self.selects and not can_select(self):
            raise ValueError("selects needs classifiers, and has no effect with brief, speed or beats")
        if (self.regressors or self.epochs) and any(_is_recentred(stage) for stage in readers):
            raise ValueError("recentre has no effect with regressors or epochs")
        if self.speed and self.brief:
            raise ValueError("speed has no effect on brief gestures")
        for name in ("speed", "brief", "trial_ms", *(("smote", "epochs") if self.regressors else ())):
            if getattr(self, name) and (self.regressors or self.epochs):
                raise ValueError(f"{name} has no effect with {'regressors' if self.regressors else 'epochs'}")
        if (self.joints is not None or self.forces) and not self.speed:
            raise ValueError("joints and forces need classifiers of held gestures, and `speed: {}`")
        if self.joints is not None and self.forces:
            raise ValueError("a recipe has either joints or forces")
        if self.combinations is not None and self.joints is None:
            raise ValueError("combinations have no effect without joints")
        if self.joints:
            check_joints(self.joints, self.combinations or ())
        if self.speed and keeps_offset(self):
            raise ValueError("speed needs a filter with highpass_hz in signal")
        _check_finders(self)
        if not self.adaptive and any(branch.most_channels for branch in self.branches):
            raise ValueError("most_channels has no effect without `adaptive: true`")
        return self


def _check_finders(recipe: Recipe) -> None:
    """A stage that finds events reads all channels, after stages that learn nothing from the signal."""
    every = [stage for path in paths(recipe) for _, stage in path.features]
    if (recipe.epochs == "beats") != any(isinstance(stage, Beats) for stage in every):
        raise ValueError("`epochs: beats` and the stage beats go together")
    finders = [stage for stage in every if isinstance(stage, Beats | MotorUnits)]
    if finders and (len(finders) > 1 or finders[0] not in recipe.features):
        raise ValueError(
            f"{finders[0].stage} must be among the recipe's own features, and its only such stage"
        )
    if finders and not all(isinstance(stage, Filter) for stage in recipe.signal):
        raise ValueError(f"only filters may come before {finders[0].stage}")
    if recipe.epochs == "beats" and len(every) > 1:
        raise ValueError("beats must be the only feature stage")
    if finders and recipe.epochs is True:
        raise ValueError("motor_units has no use with epochs")
    if is_unlabelled(recipe) and (len(recipe.regressors) > 1 or recipe.rest_gate is not False):
        name = "firing_rates" if gives_rates(recipe) else "baseline"
        raise ValueError(f"{name} must be the only regressor, with `rest_gate: false`")
    if baseline_of(recipe) and recipe.branches:
        raise ValueError("baseline reads the recipe's own features, and no branch")


def can_select(recipe: Recipe) -> bool:
    """Whether its answers are choices that evidence can add up for."""
    return bool(recipe.classifiers) and not (recipe.brief or recipe.speed or recipe.epochs == "beats")


def gives_rates(recipe: Recipe) -> bool:
    """Whether its controls are motor units' own firing rates."""
    return any(isinstance(stage, FiringRates) for stage in recipe.regressors)


def baseline_of(recipe: Recipe) -> Baseline | None:
    """The stage that makes it a recipe for neurofeedback."""
    return next((stage for stage in recipe.regressors if isinstance(stage, Baseline)), None)


def is_unlabelled(recipe: Recipe) -> bool:
    """Whether it learns from no labels, and its controls are measurements."""
    return gives_rates(recipe) or baseline_of(recipe) is not None


def trunk(recipe: Recipe) -> list[tuple[str, SignalStage]]:
    """The signal stages that all features share, with their keys."""
    return [(f"signal.{index}", stage) for index, stage in enumerate(recipe.signal)]


def paths(recipe: Recipe) -> list[Path]:
    """The recipe's own features, then each branch. This is the order of the feature row."""
    own = [("", Branch.model_construct(features=recipe.features))] if recipe.features else []
    branches = [(f"branches.{index}.", branch) for index, branch in enumerate(recipe.branches)]
    return [
        Path(
            [(f"{prefix}signal.{index}", stage) for index, stage in enumerate(branch.signal)],
            [(f"{prefix}features.{index}", stage) for index, stage in enumerate(branch.features)],
            branch,
        )
        for prefix, branch in (*own, *branches)
    ]


def networks(recipe: Recipe) -> list[tuple[str, Onnx]]:
    """With their keys."""
    return [(f"networks.{index}", stage) for index, stage in enumerate(recipe.networks)]


def classifiers(recipe: Recipe) -> list[tuple[str, Classifier]]:
    """With their keys."""
    return [(f"classifiers.{index}", stage) for index, stage in enumerate(recipe.classifiers)]


def members(recipe: Recipe) -> list[tuple[str, Member]]:
    """The classifiers or the regressors, with their keys."""
    return [*classifiers(recipe), *((f"regressors.{n}", stage) for n, stage in enumerate(recipe.regressors))]


def stages(recipe: Recipe) -> Iterator[tuple[str, Stage]]:
    """Every stage, with its key."""
    yield from trunk(recipe)
    for path in paths(recipe):
        yield from path.signal
        yield from path.features
    yield from networks(recipe)
    yield from members(recipe)
    if recipe.rest_gate:
        yield GATE_KEY, recipe.rest_gate
    if recipe.speed:
        yield SPEED_KEY, recipe.speed


def laid_out(recipe: Recipe, layout: Layout) -> Iterator[tuple[str, Stage, Layout]]:
    """Every stage, with its key and the signal that it gets."""
    own: dict[str, Layout] = {}
    for path in paths(recipe):
        own |= dict.fromkeys((key for key, _ in (*path.signal, *path.features)), path.tap(layout).layout)
    return ((key, stage, own.get(key, layout)) for key, stage in stages(recipe))


def feature_width(recipe: Recipe, layout: Layout) -> int:
    """The length of the feature row."""
    return sum(
        stage.width(own) for _, stage, own in laid_out(recipe, layout) if isinstance(stage, FeatureStage)
    )


def feature_parts(recipe: Recipe, layout: Layout) -> list[FeaturePart]:
    """In the order of the row."""
    parts, column = [], 0
    for path in paths(recipe):
        for key, stage in path.features:
            width = stage.width(path.tap(layout).layout)
            parts.append(FeaturePart(path, key, stage, slice(column, column := column + width)))
    return parts


def recentres(recipe: Recipe) -> bool:
    """Whether a classifier has a stage that gives each recording a reference of its own."""
    return bool(recipe.classifiers) and any(_is_recentred(stage) for _, stage in stages(recipe))


def keeps_rows(recipe: Recipe) -> bool:
    """Whether its model adapts from remembered rows of features, as those of the presets for EEG do."""
    is_kind = recipe.epochs is True or recipe.selects or recentres(recipe)
    return is_kind and can_select(recipe) and not (recipe.rest_gate or recipe.networks)


def feature_names(recipe: Recipe, layout: Layout) -> list[str]:
    """A name of its own for each column of the feature row, such as `C3 x C4 tangent (8-14 Hz)`."""
    names, seen = [], Counter[str]()
    for path in paths(recipe):
        band = "".join(_band(stage) for _, stage in path.signal if isinstance(stage, Filter))
        for _, stage in path.features:
            for name in stage.names(path.tap(layout).layout):
                seen[name + band] += 1
                names.append(name + band + (f" #{seen[name + band]}" if seen[name + band] > 1 else ""))
    return names


def _band(stage: Filter) -> str:
    low_hz, high_hz = stage.highpass_hz, stage.lowpass_hz
    if low_hz and high_hz:
        return f" ({low_hz:g}-{high_hz:g} Hz)"
    return f" (over {low_hz:g} Hz)" if low_hz else f" (under {high_hz:g} Hz)" if high_hz else ""


def is_plain(recipe: Recipe) -> bool:
    """Whether it classifies every hop, from all channels at their own rate, over one window."""
    own_parts = (branch.channels or branch.resample_hz or branch.window_ms for branch in recipe.branches)
    has_units = any(isinstance(stage, MotorUnits) for stage in recipe.features)
    return not (recipe.regressors or recipe.epochs or recipe.brief or has_units or any(own_parts))


def is_combination(recipe: Recipe, name: str) -> bool:
    """Whether this class is several movements at once, and so needn't be taught."""
    return bool(recipe.joints) and AND in name


def is_for_emg(recipe: Recipe, channels: Sequence[str]) -> bool:
    """Whether it decides every hop, and some of its features hear muscles."""
    return not (recipe.epochs or looks_like_eeg(channels)) and any(
        not all(isinstance(stage, _FOR_EEG) for _, stage in path.features)
        and not any(
            isinstance(stage, Filter) and (stage.lowpass_hz or _EMG_FROM_HZ) < _EMG_FROM_HZ
            for _, stage in trunk(recipe) + path.signal
        )
        for path in paths(recipe)
    )


def lacks_gate(recipe: Recipe, channels: Sequence[str]) -> bool:
    """Whether it is for EMG, and says nothing of the rest gate."""
    return recipe.rest_gate is None and is_for_emg(recipe, channels)


def keeps_offset(recipe: Recipe) -> bool:
    """Whether the signal after the recipe's own signal stages has been through no high-pass."""
    return not has_highpass(recipe.signal)


def blocks_offset(recipe: Recipe) -> bool:
    """Whether a high-pass comes before every feature, so that a channel's offset doesn't matter."""
    return all(has_highpass(recipe.signal + path.branch.signal) for path in paths(recipe))


def live_ica(recipe: Recipe) -> tuple[str, Ica] | None:
    """The stage whose components a pipeline lists and refits, with its key: the first of the recipe's own."""
    return next(((key, stage) for key, stage in trunk(recipe) if isinstance(stage, Ica)), None)
