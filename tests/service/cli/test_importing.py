"""Exporting features, importing trees and scoring, by the command line and by REST."""

import io
import json
import pickle

import lightgbm
import numpy as np
import xgboost

from nervelane.pipelines import load_model, save_model
from tests.support.models import emg, grip, save_npz
from tests.support.networks import convolution
from tests.support.outlet import Amplifier
from tests.support.processes import run, wait_for


def test_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_npz("arm.npz", emg())
    run("export-features", "emg-classic", "arm.npz", "-o", "train.npz", "--csv", "train.csv", "--rest-gate")
    table = np.loadtxt("train.csv", delimiter=",", skiprows=1)
    trees = lightgbm.LGBMClassifier(n_estimators=9, n_jobs=1, verbose=-1).fit(table[:, 4:], table[:, 0])
    trees.booster_.save_model("trees.txt")
    said = run("import-model", "trees.txt", "--features", "train.npz", "-o", "grip.safetensors").stdout
    assert "LightGBM's 45 trees get 100.0%" in said
    assert load_model("grip.safetensors").recipe.rest_gate
    said = run("evaluate", "grip.safetensors", "arm.npz", "--settle", "1", "--report", "report.html").stdout
    assert "False activations: 0.0 per minute" in said
    assert "Timeline of decisions" in (tmp_path / "report.html").read_text()
    score = json.loads(
        run("cross-validate", "emg-classic", "arm.npz", "--by", "trial", "--folds", "2", "--json").stdout
    )
    assert (score["by"], len(score["folds"]), score["chance"], score["trial_accuracy"]) == (
        "trial",
        2,
        0.2,
        1,
    )


def test_a_network_on_the_command_line(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_npz("arm.npz", emg(0, 1))
    save_model(grip(), "grip.safetensors")
    (tmp_path / "net.onnx").write_bytes(convolution())
    said = run("export-features", "grip.safetensors", "arm.npz", "--windows", "-o", "train.npz").stdout
    assert "windows of 8 channels × 200 samples, and of 32 features" in said
    flags = ["--beside", "grip.safetensors", "--weight", "2", "--outputs", "logits", "-o", "both.safetensors"]
    assert (
        "an embedding of 8 numbers"
        in run("import-model", "net.onnx", "--features", "train.npz", *flags).stdout
    )
    assert [member.weight for member in load_model("both.safetensors").recipe.classifiers] == [1, 2]


def test_rest(service, follow, stream, tmp_path):
    def done(**body):
        path = f"/v1/jobs/{service.call('POST', '/v1/jobs', json={'recordings': ['arm.npz'], **body})['id']}"
        job = wait_for(
            lambda: (job := service.call("GET", path))["state"] in ("done", "failed") and job, str, 120
        )
        assert job["problem"] is None
        return job["result"], service.http.get(f"{path}/files/{job['files'][0]}").content

    service.call("PUT", "/v1/recordings/arm.npz", content=save_npz(tmp_path / "arm.npz", emg()).read_bytes())
    _, features = done(kind="export_features", model="grip")
    with np.load(io.BytesIO(features)) as table:
        trees = xgboost.XGBClassifier(n_estimators=9, n_jobs=1).fit(table["features"], table["labels"])
    form = {"trees": bytes(trees.get_booster().save_raw("ubj")), "features": features}
    model = service.call("POST", "/v1/models/boosted/import", files=form, expect=[201])
    with Amplifier(stream):
        follow(model="boosted").wait(label="fist", model_id=model["model_id"])
    score, report = done(kind="evaluate", model="boosted", settle_s=1)
    assert (score["false_activations_per_minute"], report[:15]) == (0, b"<!DOCTYPE html>")
    score, report = done(kind="cross_validate", recipe="emg-classic", folds=2)
    assert (score["by"], b"Cross-validation by repetition" in report) == ("repetition", True)

    assert "in use" in service.refused(409, "POST", "/v1/models/boosted/import", files=form)
    assert "curl -F" in service.refused(415, "POST", "/v1/models/other/import", content=form["trees"])
    assert "/import" in service.refused(422, "PUT", "/v1/models/other", content=form["trees"])
    assert "save_model" in service.refused(
        422, "POST", "/v1/models/other/import", files=form | {"trees": pickle.dumps(trees)}
    )
    service.refused(404, "GET", "/v1/models/other")
