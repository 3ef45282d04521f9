"""Every stage that a recipe can name. A new one is a module in this folder and an entry here."""

from typing import Annotated

from pydantic import Field

from nervelane.pipelines.stages.asr import Asr
from nervelane.pipelines.stages.band_power import BandPower
from nervelane.pipelines.stages.boosting import AdaBoost, GradientBoosting
from nervelane.pipelines.stages.filter import Filter
from nervelane.pipelines.stages.forest import DecisionTree, ExtraTrees, RandomForest
from nervelane.pipelines.stages.hudgins import Hudgins
from nervelane.pipelines.stages.ica import Ica
from nervelane.pipelines.stages.linear import Lda, Logistic
from nervelane.pipelines.stages.neighbors import Knn
from nervelane.pipelines.stages.pick import Pick
from nervelane.pipelines.stages.reference import Reference
from nervelane.pipelines.stages.repair import Repair
from nervelane.pipelines.stages.tangent_space import TangentSpace

AnySignalStage = Annotated[Filter | Reference | Repair | Asr | Ica, Field(discriminator="stage")]
AnyFeatureStage = Annotated[Hudgins | BandPower | TangentSpace | Pick, Field(discriminator="stage")]
AnyClassifier = Annotated[
    Lda | Logistic | DecisionTree | RandomForest | ExtraTrees | GradientBoosting | AdaBoost | Knn,
    Field(discriminator="stage"),
]
