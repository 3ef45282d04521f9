"""The job `decompose`."""

from typing import Annotated, Literal

from pydantic import Field

from nervelane.pipelines.models.file import to_bytes
from nervelane.pipelines.recordings.reader import open_recording
from nervelane.pipelines.units.decompose import PRESET, decompose, with_force
from nervelane.service.jobs.kinds.base import MakesModel, OnRecordings, Outcome, PresetOrRecipe, Seed, Work
from nervelane.service.store.folder import FileName


class DecomposeJob(MakesModel, OnRecordings):
    """Finds one recording's motor units, stores their model, and writes `report.html` and `firings.csv`."""

    kind: Literal["decompose"]
    recordings: tuple[FileName, ...] = Field(min_length=1, max_length=1)
    recipe: PresetOrRecipe = PRESET
    grids: Annotated[tuple[int, ...], Field(max_length=64)] | None = None
    """How many channels each grid has."""
    starts: int | None = None
    rounds: int | None = None
    least_silhouette: float | None = None
    seed: Seed = 0
    openhdemg: bool = False
    """Also write `openhdemg.json`, which holds the whole signal."""

    def run(self, work: Work) -> Outcome:
        recording = with_force(
            lambda **more: open_recording(work.paths[0], self.read.model_copy(update=more))
        )
        own = self.model_dump(include={"grids", "starts", "rounds", "least_silhouette", "seed"})
        found = decompose(recording, recipe=self.recipe, **own, backend=work.backend, progress=work.progress)
        found.save_report(work.file("report.html"))
        found.save_firings(work.file("firings.csv"))
        if self.openhdemg:
            found.save_firings(work.file("openhdemg.json"))
        return Outcome({"units": found.describe()["units"]}, to_bytes(found.model))
