"""The public names, which `nervelane.pipelines` hands on. `estimators` and `plugins` are public too."""

from nervelane.kernels.errors import BackendError, NervelaneError
from nervelane.pipelines.adaptation.adapt import adapt
from nervelane.pipelines.adaptation.gestures import GestureChange, change_gestures
from nervelane.pipelines.adaptation.result import Adaptation
from nervelane.pipelines.adaptation.use import learn
from nervelane.pipelines.analysis.channels import ChannelChoice, analyze_channels
from nervelane.pipelines.analysis.rules import Rules, analyze_rules
from nervelane.pipelines.analysis.states import States, analyze_states
from nervelane.pipelines.analysis.synergies import Synergies, analyze_synergies
from nervelane.pipelines.cleaning.clean import Cleaning, clean
from nervelane.pipelines.common.errors import (
    MismatchError,
    ModelError,
    RecipeError,
    RecordingError,
    TrainingError,
)
from nervelane.pipelines.decoding.decision import Decision
from nervelane.pipelines.decoding.pipeline import Pipeline
from nervelane.pipelines.decoding.policy import Policy
from nervelane.pipelines.decoding.predict import predict
from nervelane.pipelines.evaluation.beats import BeatScore
from nervelane.pipelines.evaluation.cross_validate import CrossValidation, cross_validate
from nervelane.pipelines.evaluation.evaluate import evaluate
from nervelane.pipelines.evaluation.regression import RegressionScore
from nervelane.pipelines.evaluation.tally import Evaluation
from nervelane.pipelines.importing.features import Features, export_features, load_features
from nervelane.pipelines.importing.foreign import ImportedTrees
from nervelane.pipelines.importing.joining import import_model
from nervelane.pipelines.importing.sources import load_trees
from nervelane.pipelines.models.file import load_model, save_model
from nervelane.pipelines.models.model import Model
from nervelane.pipelines.recipes.loading import load_recipe
from nervelane.pipelines.recipes.recipe import Recipe
from nervelane.pipelines.recordings.reader import read_recording
from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.studies.results import Study
from nervelane.pipelines.studies.run import run_study
from nervelane.pipelines.training.train import train
from nervelane.pipelines.units.decompose import Decomposition, decompose

__all__ = [
    "Adaptation",
    "BackendError",
    "BeatScore",
    "ChannelChoice",
    "Cleaning",
    "CrossValidation",
    "Decision",
    "Decomposition",
    "Evaluation",
    "Features",
    "GestureChange",
    "ImportedTrees",
    "MismatchError",
    "Model",
    "ModelError",
    "NervelaneError",
    "Pipeline",
    "Policy",
    "Recipe",
    "RecipeError",
    "Recording",
    "RecordingError",
    "RegressionScore",
    "Rules",
    "States",
    "Study",
    "Synergies",
    "TrainingError",
    "adapt",
    "analyze_channels",
    "analyze_rules",
    "analyze_states",
    "analyze_synergies",
    "change_gestures",
    "clean",
    "cross_validate",
    "decompose",
    "evaluate",
    "export_features",
    "import_model",
    "learn",
    "load_features",
    "load_model",
    "load_recipe",
    "load_trees",
    "predict",
    "read_recording",
    "run_study",
    "save_model",
    "train",
]
