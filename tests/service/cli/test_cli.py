import json
import re
import socket
import subprocess
import sys
from importlib.util import find_spec
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pylsl
import pytest

from nervelane.kernels import backends
from nervelane.pipelines import load_model, save_model
from nervelane.service.cli import common, doctor
from tests.support.models import CHANNELS, altered, emg, everyday, grip, labels_of, save_npz, signal_of
from tests.support.processes import PATIENCE_S, run, running


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("files")
    save_npz(folder / "arm.npz", emg())
    save_npz(folder / "slow.npz", altered(emg(), rate_hz=500))
    save_model(grip(), folder / "grip.safetensors")
    return folder


@pytest.fixture(autouse=True)
def _among_the_files(folder, monkeypatch):
    monkeypatch.chdir(folder)


def test_help_imports_nothing_heavy():
    code = "import sys, nervelane.service.cli.app; print(*sys.modules)"
    loaded = subprocess.run(
        [sys.executable, "-c", code], capture_output=True, text=True, check=True
    ).stdout.split()
    assert not {"numpy", "pydantic", "fastapi", "numba", "pylsl"}.intersection(loaded)
    assert "train" in run("--help").stdout


def test_inspect_train_evaluate_and_predict():
    facts = json.loads(run("inspect", "arm.npz", "--json").stdout)
    assert [facts[key] for key in ("channels", "rate", "samples", "unit")] == [
        list(CHANNELS),
        1000,
        32_000,
        "uV",
    ]
    assert facts["labels"] == {"rest": 8, "fist": 2, "open": 2, "flexion": 2, "extension": 2}
    assert "32000 samples, 32.0 s" in run("inspect", "arm.npz").stdout

    run(
        "train",
        "emg-classic",
        "arm.npz",
        "--reps",
        "0",
        "--classes",
        "fist,open",
        "--rest",
        "rest",
        "-o",
        "m.safetensors",
    )
    score = json.loads(
        run("evaluate", "m.safetensors", "arm.npz", "--reps", "1", "--settle", "0.5", "--json").stdout
    )
    assert (score["classes"], score["trial_accuracy"]) == (["rest", "fist", "open"], 1)
    assert score["confusion"] == (27 * np.eye(3)).tolist()
    said = run("evaluate", "m.safetensors", "arm.npz").stdout
    assert "Balanced accuracy" in said and "since the model learned from them" in said

    lines = [
        json.loads(line)
        for line in run("predict", "grip.safetensors", "arm.npz", "--vote", 1).stdout.splitlines()
    ]
    assert [line["sample"] for line in lines] == list(range(199, 32_000, 50))
    assert (lines[2]["state"], lines[60]["label"], lines[60]["model_id"]) == ("active", "fist", grip().id)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ("inspect absent.npz --json", "absent.npz"),
        ("train emgg arm.npz -o out", 'did you mean "emg"'),
        ("train emg arm.npz -o arm.npz", "one of the inputs"),
        ("train emg arm.npz -o absent/out", "folder that exists"),
        ("train emg arm.npz -o out --backend cuda", "CUDA is not available"),
        ("evaluate arm.npz arm.npz --json", "not a model file"),
        ("predict grip.safetensors slow.npz", "slow.npz has 8 at 500 Hz"),
        ("predict grip.safetensors arm.npz --threshold 2", "threshold"),
        ("play arm.npz --speed 0", "speed must be"),
        ("demo arm.npz", "--from"),
    ],
)
def test_a_mistake_gets_one_message_and_no_output(arguments, words):
    done = run(*arguments.split(), check=False, env={"CUDA_VISIBLE_DEVICES": ""})
    assert words in done.stderr
    assert done.stdout == ""


def test_a_port_in_use(tmp_path):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = run("serve", "--port", taken.getsockname()[1], "--data-dir", tmp_path, check=False)
    assert "Choose another --port" in done.stderr


def test_play_sends_the_samples_and_markers_and_streams_lists_it(stream):
    with running("play", "arm.npz", "--name", stream, "--wait", "--speed", 20, "--loop"):
        markers, signal = (
            pylsl.StreamInlet(pylsl.resolve_byprop("name", name, timeout=PATIENCE_S)[0], recover=False)
            for name in (f"{stream}-markers", stream)
        )
        (listed,) = [each for each in json.loads(run("streams", "--json").stdout) if each["name"] == stream]
        markers.open_stream(PATIENCE_S)
        samples, stamps = signal.pull_chunk(PATIENCE_S, max_samples=33_000, as_numpy=True)
        texts, marked = markers.pull_chunk(PATIENCE_S, max_samples=3)
        assert signal.info().get_channel_labels() == list(CHANNELS)
    assert (listed["channels"], listed["rate"], listed["type"]) == (8, 1000, "EMG")
    np.testing.assert_array_equal(samples, np.tile(signal_of(emg()), (2, 1))[:33_000])
    assert texts == [["rest"], ["fist"], ["rest"]]
    np.testing.assert_allclose(marked, stamps[[0, 2000, 4000]], atol=1e-6, rtol=0)


@pytest.mark.parametrize(
    ("flags", "introduction", "command"),
    [
        ("--seconds 4", "simulated: its EMG", "fist"),
        pytest.param(
            "--seconds 7 --preset motor-imagery", "simulated: its EEG", "left", marks=pytest.mark.slow
        ),
        ("--seconds 4 --preset emg-classic --from arm.npz arm.npz", "Training on arm.npz", "fist"),
    ],
)
def test_demo(backend, flags, introduction, command):
    output = run("demo", "--port", 0, "--backend", backend.name, *flags.split()).stdout
    assert introduction in output
    assert re.search(r"The console is at http://127.0.0.1:\d+/", output)
    assert f"back end {backend.name}" in output
    assert re.search(rf"{command} +{command} +active", output)


@pytest.mark.slow
def test_the_demo_spells_a_word():
    assert re.search(r"flashes: HAND\n", run("demo", "--port", 0, "--preset", "p300").stdout)


def test_compile_fills_the_cache_for_the_usual_presets_or_for_all(monkeypatch):
    imported = []
    monkeypatch.setattr(backends, "importlib", SimpleNamespace(import_module=imported.append))
    monkeypatch.setattr(backends.compiling, "expect", lambda modules: None)
    doctor.compile()
    usual = {module.removeprefix("nervelane.kernels.") for module in imported}
    doctor.compile(every=True)
    rare = {module.removeprefix("nervelane.kernels.") for module in imported} - usual
    assert {"ops.intake.host", "ops.tangent.cpu"} <= usual
    assert {"ops.beats.cpu", "ops.growth.cpu_histograms", "backends.graph.native"} <= rare
    assert all(map(find_spec, imported))


def test_a_bar_tells_of_a_kernel_that_is_being_compiled(monkeypatch, capsys, caplog):
    monkeypatch.setattr(sys.stderr, "isatty", lambda: True)
    monkeypatch.setenv("TERM", "xterm")
    monkeypatch.setenv("TTY_INTERACTIVE", "1")
    with caplog.at_level("INFO", common.COMPILING.name), common.progress_bar("Training"):
        backends.compiling.log.info("Compiling the kernel iir")
    out, err = capsys.readouterr()
    assert "Compiling the kernel iir" in err
    assert not out and not caplog.records


def test_doctor(tmp_path):
    environment = {"NERVELANE_DATA_DIR": str(tmp_path / "new"), "CUDA_VISIBLE_DEVICES": ""}
    found = {each["check"]: each for each in json.loads(run("doctor", "--json", env=environment).stdout)}
    assert [found[name]["status"] for name in ("cuda", "cpu", "lsl round trip", "data folder")] == [
        "warning",
        "ok",
        "ok",
        "ok",
    ]
    broken = run("doctor", check=False, env=environment | {"LSLAPICFG": "absent.cfg"}).stdout
    assert re.search(r"failed +liblsl +LSLAPICFG names absent.cfg", broken)


def test_export():
    run("export", "arm.npz", "--reps", "0", "-o", "arm.edf")
    facts = json.loads(run("inspect", "arm.edf", "--json").stdout)
    assert (facts["channels"], facts["samples"], facts["labels"]["fist"]) == (list(CHANNELS), 10_000, 1)
    run("export", "arm.edf", "--bids", "study", "-o", "sub-1_task-grip_emg.edf")
    assert Path("study/sub-1/emg/sub-1_task-grip_events.tsv").is_file()


def test_no_name_steers_the_terminal():
    evil = "\x1b[2J\x9b\nforged"
    labels = [label + evil if label == "fist" else label for label in labels_of(emg())]
    save_npz(Path("evil.npz"), altered(emg(), labels=labels, channels=[*CHANNELS[:-1], f"EMG8{evil}"]))
    for done in (
        run("inspect", "evil.npz"),
        run("train", "emg-classic", "evil.npz", "-o", "evil.safetensors"),
        run("evaluate", "evil.safetensors", "arm.npz", check=False),
    ):
        said = done.stdout + done.stderr
        assert r"\x1b[2J\x9b\nforged" in said and not re.search("[\x1b\x9b]|\nforged", said)


def test_background_takes_every_file_up_to_the_next_flag(tmp_path):
    arm, *chores = (
        save_npz(tmp_path / f"{number}.npz", each)
        for number, each in enumerate([emg(), everyday(1, 5), everyday(2, 6), everyday(3, 7)])
    )
    first, second = tmp_path / "first.safetensors", tmp_path / "second.safetensors"
    run("train", "emg-classic", arm, "--background", *chores[:2], "--reps", 0, "-o", first)
    run("adapt", first, "--background", chores[2], "-o", second)
    assert [load_model(path).gate["background_s"][0] for path in (first, second)] == [11, 18]


def test_joints_gestures_and_learn():
    joints = ["--joint", "wrist=flexion,extension", "--joint", "hand=fist", "--combinations", "fist+flexion"]
    about = json.loads(
        run("train", "emg-classic", "arm.npz", *joints, "-o", "joints.safetensors", "--json").stdout
    )
    assert about["classes"] == ["rest", "flexion", "extension", "fist", "flexion+fist"]
    assert [own["range"] for own in about["controls"].values()] == [[-1, 1], [0, 1]]
    said = run(
        "gestures", "grip.safetensors", "arm.npz", "--redo", "fist", "--drop", "open", "-o", "b.safetensors"
    )
    assert "fist stands apart" in said.stdout and "open" not in said.stdout
    assert "passes its check" in run("learn", "grip.safetensors", "arm.npz", "-o", "c.safetensors").stdout
