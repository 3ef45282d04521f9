"""What programs may rely on. An entry may be added here, and never removed or changed."""

import inspect
import re
from pathlib import Path

import pytest

from nervelane import pipelines
from nervelane.pipelines import estimators
from nervelane.service import client
from nervelane.service.store.pipelines import StoredPipeline

MANUAL = (Path(__file__).parent.parent / "docs/python.md").read_text()
TABLES = "\n".join(line for line in MANUAL.splitlines() if line.startswith("|"))

NAMES = {
    pipelines: "Adaptation BackendError ChannelChoice Cleaning CrossValidation Decision Evaluation Features "
    "ImportedTrees MismatchError Model ModelError NervelaneError Pipeline Policy Recipe RecipeError "
    "Recording RecordingError RegressionScore Rules States Study Synergies TrainingError adapt "
    "analyze_channels analyze_rules analyze_states analyze_synergies clean cross_validate evaluate "
    "export_features import_model load_features load_model load_recipe load_trees "
    "predict read_recording run_study "
    "save_model train GestureChange change_gestures learn BeatScore Decomposition decompose",
    estimators: "AdaBoostClassifier CascadeClassifier DecisionTreeClassifier DecisionTreeRegressor "
    "ELMClassifier ELMRegressor ExtraTreesClassifier ExtraTreesRegressor FastICA GradientBoostingClassifier "
    "GradientBoostingRegressor KNeighborsClassifier MLPClassifier MLPRegressor RandomForestClassifier "
    "RandomForestRegressor SMOTE SVC",
    client: "AccessError Message async_decisions decisions",
}
PARAMETERS = {
    pipelines.load_recipe: "source",
    pipelines.load_model: "path",
    pipelines.save_model: "model path",
    pipelines.train: "recipe recordings classes rest settle_s seed backend progress background "
    "joints combinations",
    pipelines.change_gestures: "model recordings add redo drop settle_s backend progress",
    pipelines.learn: "model recordings wrong meant backend progress",
    pipelines.adapt: "model recordings labels settle_s backend progress background",
    pipelines.evaluate: "model recordings settle_s backend progress policy report include_learned background",
    pipelines.cross_validate: (
        "recipe recordings by folds classes rest settle_s seed policy report backend progress background "
        "joints combinations"
    ),
    pipelines.export_features: "source recordings classes rest settle_s seed backend progress background",
    pipelines.import_model: "trees features classes check backend",
    pipelines.load_trees: "source",
    pipelines.analyze_channels: "recordings budget",
    pipelines.analyze_states: "recording",
    pipelines.analyze_synergies: "recording",
    pipelines.analyze_rules: "recordings",
    pipelines.run_study: "path output scheduler workers backend progress",
    pipelines.predict: "model recording policy safe_label backend",
    pipelines.Pipeline: "model policy safe_label backend",
    pipelines.Policy: "threshold vote max_bad_channels max_estimated_channels hysteresis dwell_ms dead_band "
    "ramp_ms speed_map caution rest_gate await_rest check_fit switch",
    pipelines.clean: "recording eog ecg keep remove seed backend progress",
    pipelines.Decision: "state label sample prediction confidence probabilities model_id estimated "
    "controls event reason mode",
    pipelines.Recording.from_array: "signal rate_hz labels channels unit name targets",
    client.decisions: "pipeline url token safe_label tls",
    client.async_decisions: "pipeline url token safe_label tls",
}


def test_functions_keep_their_parameters():
    for function, names in PARAMETERS.items():
        assert list(inspect.signature(function).parameters)[: len(names.split())] == names.split(), function


@pytest.mark.parametrize("module", NAMES)
def test_the_public_names_are_these_and_each_has_a_row_in_the_manual(module):
    assert sorted(module.__all__) == sorted(NAMES[module].split())
    assert [getattr(module, name).__name__ for name in module.__all__] == module.__all__
    assert set(module.__all__) <= set(re.findall(r"`(\w+)[`(]", TABLES))


def test_the_manual_gives_each_call_the_parameters_that_it_has():
    calls = re.findall(r"`(\w+)\((.*?)\)`", "".join(re.findall(r"^\|.*?\|", TABLES, re.MULTILINE)))
    assert len(calls) > 15
    for name, listed in calls:
        taken = inspect.signature(getattr(client if name in client.__all__ else pipelines, name)).parameters
        ordered, _, named = (re.findall(r"(?<!=)\b\w+", part) for part in listed.partition("*"))
        assert set(ordered + named) <= set(taken), name
        assert "..." in listed or list(taken)[: len(ordered)] == ordered, name


def test_a_stored_pipeline_of_format_1_opens_whole():
    stored = StoredPipeline.model_validate_json(
        (Path(__file__).parent / "fixtures/pipeline-v1.json").read_bytes()
    )
    settings = stored.settings
    assert (settings.source.name, settings.source.channels, settings.source.unit) == (
        "amp",
        ("C3", "C4"),
        "mV",
    )
    assert (settings.model, stored.previous.name, settings.rearm, settings.safe_label) == (
        "new",
        "old",
        "manual",
        "stop",
    )
    assert (settings.policy.vote, settings.markers.cues, settings.deadline_ms) == (5, ("go",), 150)
    assert [output.kind for output in settings.outputs] == ["lsl", "udp", "osc"]
    assert (settings.policy.speed_map, settings.refit.window_s, stored.overrules[0].map) == (
        "fuzzy",
        45,
        (1, -0.5),
    )
