"""The base of what the routes answer."""

from pydantic import BaseModel, ConfigDict


class Reply(BaseModel):
    """Its docstrings describe it in the OpenAPI document. It always has every field, and may gain more."""

    model_config = ConfigDict(
        extra="ignore",
        allow_inf_nan=True,
        use_attribute_docstrings=True,
        json_schema_serialization_defaults_required=True,
    )
