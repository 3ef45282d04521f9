"""A pipeline's settings: the body of its PUT."""

from typing import Any, Literal, Self

from pydantic import Field, model_validator

from nervelane.pipelines.common.errors import MismatchError
from nervelane.pipelines.common.settings import validating
from nervelane.pipelines.decoding.rules.switch import check_switch
from nervelane.pipelines.engine.settings import LiveSettings
from nervelane.service.common.errors import RefusalError
from nervelane.service.outputs import AnyOutput, engine_outlets
from nervelane.service.store.folder import Name
from nervelane.service.store.models import StoredModel


class PipelineSettings(LiveSettings):
    """A source, a model, a decision policy and outputs."""

    model: Name | None = None
    """Without one, the pipeline only watches the signal."""
    switch_model: Name | None = None
    """A model of brief gestures that listens beside `model`, and only works `policy.switch`."""
    allow_no_rest: bool = False
    """Run a model that has no rest class, though it commands motion at rest."""
    rearm: Literal["auto", "manual"] = "auto"
    """With `manual`, a fault or a restart disarms the pipeline."""
    history: bool = True
    """Keep a history of use, which holds no signal."""
    device: int = Field(0, ge=0, le=63)
    """The GPU."""
    outputs: tuple[AnyOutput, ...] = Field((), max_length=8)
    """Beside the websocket. They are unauthenticated."""

    @model_validator(mode="after")
    def _has_effect(self) -> Self:
        if self.markers is not None and self.model is None:
            raise ValueError("markers have no effect without a model")
        if self.refit is not None and self.model is None:
            raise ValueError("refit has no effect without a model")
        if self.learning is not None and self.model is None:
            raise ValueError("learning has no effect without a model")
        if self.model is None and (outlets := engine_outlets(self.outputs, "")):
            raise ValueError(f"an output with the content {outlets[0][0]} needs a model")
        if self.switch_model is not None and (self.model is None or self.policy.switch is None):
            raise ValueError("switch_model has no effect without a model and policy.switch")
        return self

    def needs_restart(self, before: "PipelineSettings") -> bool:
        """Whether the stream must be opened anew for this change."""
        names = ("source", "markers", "deadline_ms", "device", "switch_model")
        changed = (getattr(self, name) != getattr(before, name) for name in names)
        return any(changed) or (self.model is None) != (before.model is None)

    def check_model(self, model: StoredModel) -> None:
        """Refuse settings under which this model would move someone who is at rest."""
        if model.description["recipe"]["epochs"] == "beats":
            if self.markers is not None:
                raise RefusalError(f'markers have no effect, since model "{model.name}" finds its own beats.')
        elif model.description["recipe"]["epochs"] and self.markers is None:
            raise RefusalError(
                f'Model "{model.name}" decides on markers. Give the pipeline the setting markers.'
            )
        elif model.classes and model.rest is None and self.markers is None and not self.allow_no_rest:
            raise RefusalError(
                f'Model "{model.name}" has no rest class, so it would command motion at rest. '
                "Train it with --rest, gate the pipeline with markers, or set allow_no_rest."
            )
        if self.safe_label in model.classes and self.safe_label != model.rest:
            raise RefusalError(
                f'safe_label: "{self.safe_label}" is a command of model "{model.name}". '
                "The safe label must mean stop, so choose another."
            )

    def check_switch(self, model: StoredModel, listener: StoredModel | None) -> None:
        """Refuse a switch that these models can't work. `listener` is the `switch_model`."""
        if listener is not None and not listener.description["recipe"]["brief"]:
            raise RefusalError(
                f'switch_model: "{listener.name}" must be of brief gestures, as from emg-brief.'
            )
        try:
            check_switch(self.policy.switch, model.description, listener.description if listener else None)
        except MismatchError as error:
            raise RefusalError(f"policy.switch: {error}") from None
        for mode in self.policy.switch.modes if self.policy.switch and model.classes else ():
            if self.safe_label in mode.labels.values():
                raise RefusalError(f'safe_label: "{self.safe_label}" is a command of the mode "{mode.name}".')

    def warnings_for(self, model: StoredModel) -> list[str]:
        """Settings that this model can't follow. They aren't refused, which could hold up a rollback."""
        recipe = model.description["recipe"]
        stages = {stage["stage"] for stage in (*recipe["signal"], *recipe["features"])}
        needs = (
            ("refit", self.refit and "motor_units" not in stages, "ica"),
            ("max_estimated_channels", self.policy.max_estimated_channels, "repair"),
        )
        return [
            f'{name} has no effect, since model "{model.name}" has no {stage} stage. Train one that has.'
            for name, value, stage in needs
            if value and stage not in stages
        ]

    def patched(self, patch: dict[str, Any]) -> "PipelineSettings":
        """These settings after a JSON merge patch, in which null restores a default."""
        with validating(RefusalError):
            return PipelineSettings.model_validate(_merge(self.model_dump(mode="json"), patch))


def _merge(base: Any, patch: Any) -> Any:
    if not isinstance(patch, dict) or not isinstance(base, dict):
        return patch
    # A null for a key that doesn't exist is kept, so that the misspelling is refused.
    merged = {
        key: _merge(base.get(key), value)
        for key, value in patch.items()
        if value is not None or key not in base
    }
    return {key: value for key, value in base.items() if key not in patch} | merged
