"""The job `study`: compares recipes within people, or across people or sessions."""

import contextlib
import tempfile
from pathlib import Path
from typing import Annotated, Literal

from pydantic import Field

from nervelane.pipelines.common.settings import Text
from nervelane.pipelines.studies.plan import StudySettings, make_plan
from nervelane.pipelines.studies.run import carry_out
from nervelane.pipelines.workers.cluster import Cluster
from nervelane.pipelines.workers.local import InPlace
from nervelane.service.jobs.kinds.base import Kind, Needs, Outcome, Stores, Work
from nervelane.service.store.folder import FileName

_Files = Annotated[tuple[FileName, ...], Field(min_length=1, max_length=256)]


class StudyJob(Kind, StudySettings):
    """A recipe is a preset's name, or is written out. With a scheduler, the tasks spread over its cluster."""

    spreads = True

    kind: Literal["study"]
    people: dict[Text, _Files] = Field(min_length=1, max_length=256)
    """Each name with its recordings under /v1/recordings."""
    background: dict[Text, _Files] = Field(default_factory=dict, max_length=256)
    """Each person's everyday activity."""

    def _names(self) -> list[str]:
        every = (*self.people.values(), *self.background.values())
        return list(dict.fromkeys(name for names in every for name in names))

    async def prepare(self, stores: Stores) -> Needs:
        return Needs([await stores.recordings.find(name) for name in self._names()])

    def run(self, work: Work) -> Outcome:
        paths = dict(zip(self._names(), work.paths, strict=True))
        people, background = (
            {person: [paths[name] for name in dict.fromkeys(names)] for person, names in group.items()}
            for group in (self.people, self.background)
        )
        settings = StudySettings(**{name: getattr(self, name) for name in StudySettings.model_fields})
        plan = make_plan("of stored recordings", settings, people, background, None)
        crew = InPlace() if work.scheduler is None else Cluster(work.scheduler)
        with contextlib.closing(crew), tempfile.TemporaryDirectory(dir=work.folder) as cache:
            study = carry_out(plan, Path(cache), crew, work.backend, work.progress)
        study.save_all(work.folder)
        return Outcome(study.describe())
