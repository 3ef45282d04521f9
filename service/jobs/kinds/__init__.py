"""Every kind of job: the bodies of `POST /v1/jobs`. A new one is a module here and an entry below."""

from typing import Annotated

from pydantic import Field

from nervelane.service.jobs.kinds.evaluate import CrossValidateJob, EvaluateJob
from nervelane.service.jobs.kinds.importing import ExportFeaturesJob
from nervelane.service.jobs.kinds.train import TrainJob

AnyJob = Annotated[TrainJob | EvaluateJob | CrossValidateJob | ExportFeaturesJob, Field(discriminator="kind")]
