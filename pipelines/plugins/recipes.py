"""Lets a recipe name a plug-in wherever it may name a built-in stage of the same kind."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from pydantic import GetCoreSchemaHandler, ValidationError
from pydantic_core import core_schema

from nervelane.kernels.ops.custom import PluginError
from nervelane.pipelines.common.settings import did_you_mean
from nervelane.pipelines.plugins import registry
from nervelane.pipelines.plugins.base import Plugin
from nervelane.pipelines.plugins.stages import PluggedClassifier, PluggedFeatures, PluggedSignal


@dataclass(frozen=True)
class OrPlugin:
    """Annotates a union of built-in stages. In a recipe, a plug-in's settings stand beside its `stage`."""

    plugged: type[PluggedSignal | PluggedFeatures | PluggedClassifier]

    def __get_pydantic_core_schema__(
        self, source: Any, handler: GetCoreSchemaHandler
    ) -> core_schema.CoreSchema:
        built_in = handler(source)
        dump = core_schema.wrap_serializer_function_ser_schema(self._dump, schema=built_in, info_arg=True)
        return core_schema.no_info_wrap_validator_function(self._validate, built_in, serialization=dump)

    def _validate(self, value: Any, built_in: core_schema.ValidatorFunctionWrapHandler) -> Any:
        if isinstance(value, self.plugged):
            return value
        registry.installed()  # It reports a plug-in that a built-in stage hides.
        try:
            return built_in(value)
        except ValidationError as error:
            first = error.errors()[0]
            if first["type"] != "union_tag_invalid" or first["loc"] or not isinstance(value, Mapping):
                raise
            choices = first["ctx"]["expected_tags"].replace("'", "").split(", ")
        settings = dict(value)
        name = str(settings.pop("stage"))
        kind = self._find(name, choices)
        own = {"weight": settings.pop("weight")} if "weight" in settings else {}
        try:
            plugin = kind.model_validate(settings)
        except ValidationError:
            raise
        except Exception as error:
            raise ValueError(f'The plug-in "{name}" failed to check its settings: {error!r}') from error
        return self.plugged.model_validate({"stage": name, "plugin": plugin, **own})

    def _find(self, name: str, choices: list[str]) -> type[Plugin]:
        try:
            kind = registry.find(name)
        except PluginError as error:
            raise ValueError(str(error)) from None
        others = f"The built-in ones for this place are {', '.join(choices)}"
        if kind is None and name not in registry.built_in_names():
            hint = did_you_mean(name, [*choices, *registry.installed()])
            raise ValueError(
                f'there is no stage "{name}"{hint}. '
                f"If it is a plug-in, install its package beside Nervelane. {others}"
            )
        if kind is None or not issubclass(kind, self.plugged.kind):
            raise ValueError(f'"{name}" is another kind of stage. {others}')
        return kind

    def _dump(
        self,
        value: Any,
        built_in: core_schema.SerializerFunctionWrapHandler,
        info: core_schema.SerializationInfo[Any],
    ) -> Any:
        if not isinstance(value, self.plugged):
            return built_in(value)
        own = value.model_dump(exclude={"plugin"}, exclude_defaults=info.exclude_defaults)
        return own | value.plugin.model_dump(
            mode=info.mode, exclude_defaults=info.exclude_defaults, by_alias=True, round_trip=True
        )
