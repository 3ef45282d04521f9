"""Every stage that a recipe can name. A new one is a module in this folder and an entry here."""

from typing import Annotated

from pydantic import Field

from nervelane.pipelines.stages.asr import Asr
from nervelane.pipelines.stages.band_power import BandPower
from nervelane.pipelines.stages.baseline import Baseline
from nervelane.pipelines.stages.beats import Beats
from nervelane.pipelines.stages.boosting import AdaBoost, GradientBoosting
from nervelane.pipelines.stages.course import Course
from nervelane.pipelines.stages.csp import Csp, FilterBankCsp
from nervelane.pipelines.stages.emg_features import EmgFeatures
from nervelane.pipelines.stages.envelope import BayesianEnvelope
from nervelane.pipelines.stages.filter import Filter
from nervelane.pipelines.stages.flicker import Attended, Flicker, FlickerBands
from nervelane.pipelines.stages.forest import DecisionTree, ExtraTrees, RandomForest
from nervelane.pipelines.stages.hudgins import Hudgins
from nervelane.pipelines.stages.ica import Ica
from nervelane.pipelines.stages.linear import Lda, Logistic
from nervelane.pipelines.stages.mdm import Covariance, Mdm
from nervelane.pipelines.stages.motor_units import FiringRates, MotorUnits
from nervelane.pipelines.stages.neighbors import Knn
from nervelane.pipelines.stages.networks import Elm, ElmRegressor, Mlp, MlpRegressor, Svm
from nervelane.pipelines.stages.pick import Pick
from nervelane.pipelines.stages.reference import Reference
from nervelane.pipelines.stages.regressors import BoostingRegressor, ForestRegressor, Ridge
from nervelane.pipelines.stages.relative_amplitude import RelativeAmplitude
from nervelane.pipelines.stages.repair import Repair
from nervelane.pipelines.stages.ssvep import Fbcca, Largest
from nervelane.pipelines.stages.tangent_space import TangentSpace
from nervelane.pipelines.stages.xdawn import Xdawn

AnySignalStage = Annotated[Filter | Reference | Repair | Asr | Ica, Field(discriminator="stage")]
AnyFeatureStage = Annotated[
    Hudgins
    | EmgFeatures
    | BayesianEnvelope
    | BandPower
    | RelativeAmplitude
    | Course
    | TangentSpace
    | Covariance
    | Csp
    | FilterBankCsp
    | Pick
    | Fbcca
    | Flicker
    | FlickerBands
    | Xdawn
    | MotorUnits
    | Beats,
    Field(discriminator="stage"),
]
AnyClassifier = Annotated[
    Lda
    | Logistic
    | DecisionTree
    | RandomForest
    | ExtraTrees
    | GradientBoosting
    | AdaBoost
    | Knn
    | Mdm
    | Svm
    | Elm
    | Mlp
    | Largest
    | Attended,
    Field(discriminator="stage"),
]
AnyRegressor = Annotated[
    Ridge | ForestRegressor | BoostingRegressor | ElmRegressor | MlpRegressor | FiringRates | Baseline,
    Field(discriminator="stage"),
]
