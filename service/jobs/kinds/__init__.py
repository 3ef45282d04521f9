"""Every kind of job: the bodies of `POST /v1/jobs`. A new one is a module here and an entry below."""

from typing import Annotated

from pydantic import Field

from nervelane.service.jobs.kinds.adapt import AdaptJob
from nervelane.service.jobs.kinds.analyze import ChannelsJob, RulesJob, StatesJob, SynergiesJob
from nervelane.service.jobs.kinds.decompose import DecomposeJob
from nervelane.service.jobs.kinds.evaluate import CrossValidateJob, EvaluateJob
from nervelane.service.jobs.kinds.gestures import GesturesJob
from nervelane.service.jobs.kinds.importing import ExportFeaturesJob, ImportJob
from nervelane.service.jobs.kinds.learn import LearnJob
from nervelane.service.jobs.kinds.study import StudyJob
from nervelane.service.jobs.kinds.train import TrainJob

_Posted = (
    TrainJob
    | AdaptJob
    | GesturesJob
    | LearnJob
    | DecomposeJob
    | EvaluateJob
    | CrossValidateJob
    | StudyJob
    | ExportFeaturesJob
    | ChannelsJob
    | StatesJob
    | SynergiesJob
    | RulesJob
)

AnyJob = Annotated[_Posted, Field(discriminator="kind")]
AnyWork = Annotated[_Posted | ImportJob, Field(discriminator="kind")]
"""With the kinds that have a route of their own."""
