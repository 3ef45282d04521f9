"""The analyses as commands and as jobs."""

import json

import pytest
from typer.testing import CliRunner

from nervelane.pipelines import NervelaneError, load_model
from nervelane.service.cli.app import app
from tests.service.jobs.test_jobs import when
from tests.support.models import emg, save_npz
from tests.support.outlet import Amplifier
from tests.support.planted import GROUPS, planted


def command(*arguments):
    """In this process, since a new one would spend longer on imports than on the work."""
    return CliRunner().invoke(app, [*map(str, arguments), "--backend", "cpu"], catch_exceptions=False).stdout


def test_the_commands_write_what_train_reads(tmp_path):
    file, model = save_npz(tmp_path / "arm.npz", planted()), tmp_path / "model.safetensors"
    printed = command("analyze", "channels", file, "--budget", 2, "-o", tmp_path / "two.yaml", "--json")
    command("train", tmp_path / "two.yaml", file, "-o", model)
    assert list(load_model(model).channels) == json.loads(printed)["channels"]
    assert (
        json.loads(command("evaluate", model, file, "--include-learned", "--json"))["balanced_accuracy"]
        > 0.99
    )

    command("analyze", "states", file, "-o", tmp_path / "states.csv", "--report", tmp_path / "states.html")
    command("train", "emg-classic", file, "--events", tmp_path / "states.csv", "-o", model)
    assert load_model(model).classes == ("state1", "state2", "state3", "state4")

    assert ", ".join(GROUPS["pinch"]) in command("analyze", "synergies", file, "--min-channels", 3)
    assert "E4, E9" in command("analyze", "rules", file, "--csv", tmp_path / "rules.csv")
    assert ",'@grip," in (tmp_path / "rules.csv").read_text()


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        (["-o", "arm.npz"], "one of the inputs"),
        (["-o", "arm_events.tsv"], "one of the inputs"),
        (["--report", "same", "--csv", "same"], "the same name"),
        (["-o", "events.tsv", "--reps", "1-"], "times would not be the file's"),
    ],
)
def test_an_output_that_would_do_harm_is_refused(tmp_path, monkeypatch, flags, words):
    monkeypatch.chdir(tmp_path)
    save_npz(tmp_path / "arm.npz", planted())
    (tmp_path / "arm_events.tsv").write_text("onset\tduration\ttrial_type\n0\t1\tmine\n")
    with pytest.raises(NervelaneError, match=words):
        command("analyze", "states", "arm.npz", *flags)


@pytest.mark.slow
def test_jobs_give_results_and_files_and_the_chosen_channels_run_on_the_whole_stream(
    service, follow, stream, tmp_path
):
    service.call("PUT", "/v1/recordings/arm.npz", content=save_npz(tmp_path / "arm.npz", emg()).read_bytes())

    def done(kind, **settings):
        job = service.call("POST", "/v1/jobs", json={"kind": kind, "recordings": ["arm.npz"], **settings})
        job = when(service, job["id"], "done", "failed")
        assert job["problem"] is None
        return job

    states, choice = done("analyze_states", states=5), done("analyze_channels", budget=4, generations=5)
    assert (states["files"], len(states["result"]["states"])) == (
        ["events.tsv", "report.html", "table.csv"],
        5,
    )
    assert done("analyze_synergies")["result"]["synergies"] and done("analyze_rules")["result"]["rules"]
    report = service.http.get(f"/v1/jobs/{choice['id']}/files/report.html")
    assert "<svg" in report.text and report.headers["content-security-policy"] == "sandbox"
    assert "It has recipe.yaml" in service.refused(404, "GET", f"/v1/jobs/{choice['id']}/files/events.tsv")

    model = done("train", recipe=choice["result"]["recipe"], model="few")["result"]
    assert model["channels"] == choice["result"]["channels"] and len(model["channels"]) <= 4
    with Amplifier(stream):
        follow(model="few").wait(label="fist")
