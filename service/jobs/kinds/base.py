"""What a kind of job is. `prepare` runs in the service, and `run` in a worker, perhaps on another machine."""

import dataclasses
from abc import abstractmethod
from collections.abc import Callable
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, NamedTuple

from pydantic import AfterValidator, Discriminator, Field, Tag

from nervelane.pipelines.recipes.loading import PRESETS
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.reader import open_recording
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.settings import Settings, listed
from nervelane.service.store.models import Models
from nervelane.service.store.recordings import Recordings
from nervelane.service.store.settings import Name

if TYPE_CHECKING:
    from nervelane.service.runtime.manager import Manager


def _is_preset(name: str) -> str:
    # Any other string would be taken for a path.
    if name not in PRESETS:
        raise ValueError(f'there is no preset "{name}". The presets are {listed(PRESETS)}')
    return name


PresetOrRecipe = Annotated[
    Annotated[Name, AfterValidator(_is_preset), Tag("preset")] | Annotated[Recipe, Tag("recipe")],
    Discriminator(lambda value: "preset" if isinstance(value, str) else "recipe"),
]
SettleSeconds = Annotated[
    float,
    Field(ge=0, le=3600, description="Leave out windows that start less than this long after a change."),
]
Seed = Annotated[int, Field(ge=0, lt=2**32)]


@dataclass(frozen=True)
class Inputs:
    """What a worker gets beside the job's settings."""

    paths: list[Path] = field(default_factory=list)
    """Stored recordings."""
    blobs: dict[str, bytes] = field(default_factory=dict)
    """Such as a model file. What a route gives to `Board.submit` is under `upload`."""

    def and_blobs(self, **blobs: bytes) -> "Inputs":
        """The same with more blobs."""
        return dataclasses.replace(self, blobs=self.blobs | blobs)


class Stores(NamedTuple):
    """Where a job's inputs come from."""

    models: Models
    recordings: Recordings
    pipelines: "Manager"

    async def model_file(self, name: str) -> bytes:
        """A stored model as it is now. Raises `NotFoundError`."""
        return await self.models.folder.read(self.models.get(name).name)


@dataclass(frozen=True)
class Work:
    """A job's surroundings in the worker."""

    inputs: Inputs
    folder: Path
    backend: str
    progress: Callable[[float, str], None]

    def file(self, name: str) -> Path:
        """Where to write what `/v1/jobs/{id}/files/{name}` will give."""
        self.folder.mkdir(parents=True, exist_ok=True)
        return self.folder / name


@dataclass(frozen=True)
class Outcome:
    """What a job gives, beside its files."""

    result: dict[str, Any] = field(default_factory=dict)
    """JSON values."""
    model: bytes = b""
    """A model file to store as `Kind.stores_model`. Its description joins the result."""


class Kind(Settings):
    """A job's settings, and its work."""

    kind: str

    @property
    def stores_model(self) -> str | None:
        """The name under which the outcome's model is stored."""
        return None

    async def prepare(self, stores: Stores) -> Inputs:
        """Check what can be checked at once, and gather the inputs. Nothing here may be CPU-bound."""
        return Inputs()

    @abstractmethod
    def run(self, work: Work) -> Outcome:
        """Do the job. A `NervelaneError` becomes its `problem`."""

    async def conclude(self, stores: Stores, result: dict[str, Any]) -> dict[str, Any]:
        """Act on the result in the service, once any model is stored. Returns the result to show."""
        return result


class OnRecordings(Kind):
    """A job that reads stored recordings."""

    recordings: tuple[Name, ...] = Field(min_length=1, max_length=256)
    """Names under /v1/recordings."""
    read: ReadOptions = Field(default_factory=ReadOptions)

    async def prepare(self, stores: Stores) -> Inputs:
        return Inputs([await stores.recordings.find(name) for name in self.recordings])

    def open(self, work: Work) -> list[Recording]:
        """The recordings, in the worker."""
        return [open_recording(path, self.read) for path in work.inputs.paths]
