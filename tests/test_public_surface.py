"""What programs may rely on. An entry may be added here, and never removed or changed."""

import inspect
from pathlib import Path

from nervelane import pipelines
from nervelane.pipelines import estimators
from nervelane.service import client
from nervelane.service.store.pipelines import StoredPipeline

PARAMETERS = {
    pipelines.load_recipe: "source",
    pipelines.load_model: "path",
    pipelines.save_model: "model path",
    pipelines.train: "recipe recordings classes rest settle_s seed backend progress",
    pipelines.adapt: "model recordings labels settle_s backend progress",
    pipelines.evaluate: "model recordings settle_s backend progress policy report",
    pipelines.cross_validate: (
        "recipe recordings by folds classes rest settle_s seed policy report backend progress"
    ),
    pipelines.export_features: "source recordings classes rest settle_s seed backend progress",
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
    "ramp_ms speed_map",
    pipelines.clean: "recording eog ecg keep remove seed backend progress",
    pipelines.Decision: "state label sample prediction confidence probabilities model_id estimated "
    "controls event",
    pipelines.Recording.from_array: "signal rate_hz labels channels unit name targets",
    client.decisions: "pipeline url token safe_label tls",
    client.async_decisions: "pipeline url token safe_label tls",
}


def test_functions_keep_their_parameters():
    for function, names in PARAMETERS.items():
        assert list(inspect.signature(function).parameters)[: len(names.split())] == names.split(), function


def test_every_public_name_is_in_the_manual():
    manual = (Path(__file__).parent.parent / "docs/python.md").read_text()
    names = (*pipelines.__all__, *estimators.__all__, *client.__all__)
    assert [name for name in names if f"`{name}" not in manual] == []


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
