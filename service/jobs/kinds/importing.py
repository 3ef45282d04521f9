"""The job `export_features`, and the job behind `POST /v1/models/{name}/import`."""

import email
import email.policy
from typing import Literal, Self

from pydantic import model_validator

from nervelane.pipelines import export_features, import_model
from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.importing.networks import Options
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.service.common.errors import RefusalError
from nervelane.service.jobs.kinds.base import MakesModel, Needs, Outcome, PresetOrRecipe, Stores, Work
from nervelane.service.jobs.kinds.train import Learning
from nervelane.service.store.folder import Name


class ExportFeaturesJob(Learning):
    """Writes `features.npz`, to train on elsewhere."""

    kind: Literal["export_features"]
    recipe: PresetOrRecipe | None = None
    """A preset's name or a recipe, which is fitted to the recordings."""
    model: Name | None = None
    """Or a stored model, whose features stay as they are."""
    windows: bool = False
    """Also write the filtered windows, for a network."""

    @model_validator(mode="after")
    def _has_one_source(self) -> Self:
        if (self.recipe is None) == (self.model is None):
            raise ValueError("give either recipe or model")
        return self

    async def prepare(self, stores: Stores) -> Needs:
        return (await super().prepare(stores))._replace(model=self.model)

    def run(self, work: Work) -> Outcome:
        source = self.recipe or from_bytes(work.blobs["model"])
        table = export_features(source, self.open(work), windows=self.windows, **self.options(work))
        table.save(work.file("features.npz"))
        return Outcome(table.describe())


class ImportJob(MakesModel, Options):
    """Joins an uploaded model and its features. Even the form is taken apart here, away from the service."""

    kind: Literal["import"]
    content_type: str
    classes: list[str] | None = None
    check: bool = True
    beside: Name | None = None
    weight: float = 1.0

    async def prepare(self, stores: Stores) -> Needs:
        return Needs(model=self.beside)

    def run(self, work: Work) -> Outcome:
        header = f"Content-Type: {self.content_type}\r\n\r\n".encode()
        form = email.message_from_bytes(header + work.blobs["upload"], policy=email.policy.HTTP)
        names = [part.get_param("name", header="content-disposition") for part in form.iter_parts()]
        bodies = [part.get_payload(decode=True) for part in form.iter_parts()]
        files = [(name, body) for name, body in zip(names, bodies, strict=True) if isinstance(body, bytes)]
        sources = [body for name, body in files if name in ("network", "trees")]
        features = [body for name, body in files if name == "features"]
        if not sources or len(features) != 1 or len(names) != len(sources) + 1:
            raise RefusalError(
                f"The form must have the files trees and features, or network and features, "
                f"but has {listed(names) or 'none'}."
            )
        options = self.model_dump(include={"classes", "check", "weight", *Options.model_fields})
        beside = from_bytes(work.blobs["model"]) if self.beside else None
        model = import_model(sources, features[0], beside=beside, backend=work.backend, **options)
        return Outcome(model=to_bytes(model))
