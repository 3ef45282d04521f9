"""What a model says of each of its continuous outputs."""

from typing import Annotated, Literal, Self, TypeAlias

from pydantic import Field, model_validator

from nervelane.pipelines.common.settings import Settings, Text

Kind: TypeAlias = Literal["velocity", "position", "measure"]
Values: TypeAlias = dict[str, float | None]

_Edge = Annotated[float, Field(ge=-1e15, le=1e15)]


class Control(Settings):
    """When no command stands, a velocity is 0, and a position is None, which means hold.

    A measure, such as the heart rate, moves nothing, and is None while it isn't known.
    """

    name: Text
    kind: Kind
    range: tuple[_Edge, _Edge]

    @model_validator(mode="after")
    def _coherent(self) -> Self:
        low, high = self.range
        if low >= high or (self.kind == "velocity" and not low <= 0 <= high):
            raise ValueError("a range must rise, and a velocity's must hold 0")
        return self


SPEED = Control(name="speed", kind="velocity", range=(0, 1))


def safe_value(kind: str) -> float | None:
    """A control's value in every state but `active`."""
    return 0.0 if kind == "velocity" else None
