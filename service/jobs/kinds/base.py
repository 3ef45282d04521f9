"""What a kind of job is. `prepare` runs in the service, and `run` in a worker, perhaps on another machine."""

import dataclasses
import re
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any, ClassVar, NamedTuple

from pydantic import AfterValidator, Discriminator, Field, Tag

from nervelane.pipelines.common.notices import collected
from nervelane.pipelines.common.settings import Settings, listed
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.recipes.loading import PRESETS
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.reader import open_recording
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.workers.guarded import guarded
from nervelane.pipelines.workers.process import problem_of
from nervelane.service.runtime.manager import Manager
from nervelane.service.store.folder import FileName, Name
from nervelane.service.store.models import Models
from nervelane.service.store.recordings import Recordings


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


class Needs(NamedTuple):
    """What a job reads from the store."""

    paths: Sequence[Path] = ()
    """Of recordings."""
    model: str | None = None
    """A model's name."""


class Stores(NamedTuple):
    """Where a job's inputs come from."""

    models: Models
    recordings: Recordings
    pipelines: Manager


@dataclass(frozen=True)
class Work:
    """A job's surroundings in the worker."""

    paths: list[Path]
    """Stored recordings."""
    blobs: dict[str, bytes]
    """The file of the `model` that the job needs, and a route's `upload`."""
    folder: Path
    backend: str
    progress: Callable[[float, str], None]
    scheduler: str | None = None
    """Of the cluster, for a kind that `spreads`."""

    def file(self, name: str) -> Path:
        """Where to write what `/v1/jobs/{id}/files/{name}` will give."""
        return self.folder / name


@dataclass(frozen=True)
class Outcome:
    """What a job gives, beside its files."""

    result: dict[str, Any] = field(default_factory=dict)
    """JSON values."""
    model: bytes = b""
    """A model file to store as `MakesModel.model`. Its description joins the result."""
    warnings: Sequence[str] = ()
    problem: str | None = None


class Kind(Settings):
    """A job's settings, and its work."""

    spreads: ClassVar[bool] = False
    """Whether it sends its own tasks to a cluster, and so isn't sent there whole."""

    kind: str

    async def prepare(self, stores: Stores) -> Needs:
        """Check what can be checked at once, and name the inputs. Nothing here may be CPU-bound."""
        return Needs()

    @abstractmethod
    def run(self, work: Work) -> Outcome:
        """Do the job. A `NervelaneError` becomes its `problem`."""

    def attempt(self, work: Work) -> Outcome:
        """`run`, with its warnings and any problem in the terms of a request."""
        with collected() as warnings:
            try:
                with guarded(work.backend):
                    outcome = self.run(work)
            except Exception as error:
                outcome = Outcome(problem=self._reworded(problem_of(error), work))
        return dataclasses.replace(outcome, warnings=[self._reworded(text, work) for text in warnings])

    def _reworded(self, text: str, work: Work) -> str:
        """Messages name the command line's flags and whole paths. A request has fields, and stored names."""
        for folder in {work.folder, *(path.parent for path in work.paths)}:
            text = text.replace(str(folder / "_")[:-1], "")
        return re.sub(r"(?<![\w\"-])--(no-)?([a-z][a-z-]*)", self._field_for, text)

    def _field_for(self, flag: re.Match[str]) -> str:
        name, own = flag[2].replace("-", "_"), type(self).model_fields
        if flag[1] and name in own:
            return f"{name}: false"
        for prefix, fields in (("read.", ReadOptions.model_fields if "read" in own else {}), ("", own)):
            for found in (name, f"{name}_s", f"{name}_hz", f"{name}s"):
                if found in fields:
                    return prefix + found
        return f"policy.{name}" if name in Policy.model_fields else flag[0]

    async def conclude(self, stores: Stores, result: dict[str, Any]) -> dict[str, Any]:
        """Act on the result in the service, once any model is stored. Returns the result to show."""
        return result


class MakesModel(Kind):
    """A job whose outcome has a model."""

    model: Name
    """The name to store it under."""


class OnRecordings(Kind):
    """A job that reads stored recordings."""

    recordings: tuple[FileName, ...] = Field(min_length=1, max_length=256)
    """Names under /v1/recordings."""
    read: ReadOptions = Field(default_factory=ReadOptions)

    async def prepare(self, stores: Stores) -> Needs:
        return Needs([await stores.recordings.find(name) for name in self.recordings])

    def open(self, work: Work) -> list[Recording]:
        """The recordings, in the worker."""
        return [open_recording(path, self.read) for path in work.paths[: len(self.recordings)]]


class WithBackground(OnRecordings):
    """A job that may read everyday activity too."""

    background: tuple[FileName, ...] = Field((), max_length=256)
    """Recordings that must command nothing, whatever their labels."""

    async def prepare(self, stores: Stores) -> Needs:
        return Needs([await stores.recordings.find(name) for name in (*self.recordings, *self.background)])

    def open_background(self, work: Work) -> list[Recording]:
        """In the worker."""
        paths = work.paths[len(self.recordings) :]
        return [open_recording(path, self.read.for_background()) for path in paths]
