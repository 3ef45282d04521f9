"""Components, overrules, refits and estimates by REST, on a real stream; and the command `clean`."""

import asyncio
import contextlib
import json
from concurrent.futures import ThreadPoolExecutor
from types import SimpleNamespace

import mne
import numpy as np
import psutil
import pytest
from typer.testing import CliRunner

from nervelane.pipelines.journal.replay import replay
from nervelane.service.cli.app import app
from nervelane.service.runtime import refits
from nervelane.service.store.folder import Folder
from nervelane.service.store.pipelines import StoredPipeline
from tests.support.models import eeg, imagery, imagining, save_npz
from tests.support.outlet import Amplifier
from tests.support.processes import wait_for

HAND, COMPONENTS = "/v1/pipelines/hand", "/v1/pipelines/hand/components"


def cap(stream, blinks="as_trained", dead=None):
    """The simulated cap at twenty times its speed. The channels in the list `dead` are flat."""

    def change(chunk, first):
        chunk = imagining(60, blinks).take(first + np.arange(len(chunk)), axis=0, mode="wrap")
        chunk[:, dead or []] = 0
        return chunk

    channels = imagery().channels
    return Amplifier(
        stream, declared_hz=250, sent_hz=5000, chunks=(100,), labels=channels, kind="EEG", change=change
    )


@pytest.fixture
def imagine(service, stream):
    """Makes the pipeline `hand`. Its deadline is so long that a busy machine skips no sample."""
    service.upload("imagery", imagery())
    service.upload("imagery2", imagery(asr=True))
    body = {"source": {"name": stream}, "model": "imagery", "deadline_ms": 5000}
    return lambda **settings: service.call("PUT", HAND, json=body | settings)


def removed(listing):
    return [(each["component"], each["reason"]) for each in listing["components"] if each["removed"]]


def is_unchanged(frame):
    return frame["before"] == frame["after"]


def test_an_overrule_shows_in_the_signal_and_lasts_through_restarts_and_a_rollback(service, imagine, stream):
    imagine()
    listing = service.call("GET", COMPONENTS)
    ((blink, reason),) = removed(listing)
    strongest = np.argmax(listing["components"][blink]["map"])
    assert (reason, listing["channels"][strongest][:2], len(listing["components"])) == ("eye", "Fp", 14)
    assert listing["places"][strongest][1] == pytest.approx(1, abs=0.1)

    with cap(stream), service.subscribe("hand", "cleaned") as viewer:
        viewer.wait(lambda frame: max(frame["before"]["high"][0]) > max(frame["after"]["high"][0]) + 100)
        choice = {"removed": False, "revision": listing["revision"]}
        assert service.call("PATCH", f"{COMPONENTS}/{blink}", json=choice)["components"][blink]["overruled"]
        viewer.wait(is_unchanged)
        assert service.call("PATCH", HAND, json={"model": "imagery2"})["cleaning"]["delay_ms"] == 100
        assert len(removed(service.call("GET", COMPONENTS))) == 1
        viewer.wait(delay_samples=25)
        assert service.call("POST", f"{HAND}/rollback")["cleaning"]["removed"] == []
        viewer.wait(is_unchanged)
        service.call("PATCH", HAND, json={"deadline_ms": 4000})  # A new runner, as after any restart.
        wait_for(lambda: service.status("hand")["counts"]["hops"] > 50)
        assert is_unchanged(viewer.messages[viewer.wait()])
        stored = StoredPipeline.model_validate_json((service.data_dir / "pipelines/hand.json").read_bytes())
        assert [(each.model_id, each.removed) for each in stored.overrules] == [(imagery().id, False)]
        assert service.call("POST", f"{COMPONENTS}/reset") == listing
        viewer.wait(lambda frame: not is_unchanged(frame))


def test_refusals(service, imagine):
    imagine()
    assert "no component 14" in service.refused(404, "PATCH", f"{COMPONENTS}/14", json={"removed": True})
    assert "List them again" in service.refused(
        409, "PATCH", f"{COMPONENTS}/1", json={"removed": True, "revision": "0"}
    )
    assert "keeps no recent signal" in service.refused(409, "POST", f"{COMPONENTS}/refit")
    for number in range(8, 14):
        service.call("PATCH", f"{COMPONENTS}/{number}", json={"removed": True})
    assert "8 of 14" in service.refused(422, "PATCH", f"{COMPONENTS}/7", json={"removed": True})
    listing = service.call("PATCH", f"{COMPONENTS}/8", json={"removed": None})
    assert removed(listing)[1:] == [(number, "user") for number in range(9, 14)]

    service.call("PATCH", HAND, json={"refit": {"every_s": 1}})
    service.wait_for_status("hand", "The last refit was not used. There is no recent signal.", "warnings")
    service.call("POST", f"{HAND}/disarm")
    (warning,) = service.call("PATCH", HAND, json={"model": "grip"})["warnings"]
    assert "no ica stage" in warning
    assert "no components" in service.refused(404, "GET", COMPONENTS)


@contextlib.contextmanager
def stalled_refit(service):
    """A refit whose worker stands still until the block ends. Gives a future of its `refit`."""
    workers = [p for p in psutil.Process(service.process.pid).children() if p.pid != service.engine().pid]
    with ThreadPoolExecutor(1) as pool:
        try:
            for worker in workers:
                worker.suspend()
            asked = pool.submit(lambda: service.call("POST", f"{COMPONENTS}/refit")["refit"])
            wait_for(lambda: list((service.data_dir / "refits").iterdir()))
            yield asked
        finally:
            for worker in workers:
                worker.resume()


def test_a_refit_loses_no_hop_and_replays_and_a_stale_one_is_not_used(service, imagine, stream):
    imagine(refit={"every_s": None, "window_s": 30})

    def has_signal(since=0):
        return service.status("hand")["counts"].get("hops", 0) > since + 300

    with cap(stream, "moved") as amplifier:
        wait_for(has_signal)
        service.call("POST", "/v1/recordings", json={"pipeline": "hand", "name": "refit"})
        before, after = service.call("GET", COMPONENTS), service.call("POST", f"{COMPONENTS}/refit")
        assert after["refit"]["problem"] is None
        assert (after["refit"]["outcome"], after["origin"], removed(after)) == (
            "changed",
            "refit",
            removed(before),
        )
        assert after["revision"] != before["revision"]
        hops = service.status("hand")["counts"]["hops"]
        wait_for(lambda: has_signal(hops - 280))
        service.call("POST", "/v1/recordings/refit.xdf/stop")

        service.call("POST", f"{COMPONENTS}/reset")
        with stalled_refit(service) as asked:
            amplifier.close()
            service.wait_for_status("hand", "no_signal", "state")
            wait_for(lambda: service.status("hand")["stream"] is None)
        assert asked.result()["problem"] == "The stream was lost during the fit."
    hops = service.status("hand")["counts"]["hops"]
    with cap(stream, "moved"):
        wait_for(lambda: has_signal(hops))
        with stalled_refit(service) as asked:
            service.call("PATCH", HAND, json={"model": "imagery2"})
        assert asked.result()["problem"] == "The model was swapped during the fit."
    assert service.call("GET", COMPONENTS)["origin"] == "training"
    assert list((service.data_dir / "refits").iterdir()) == []

    file = service.data_dir / "recordings/refit.xdf"
    samples = []
    assert replay(file, on_hop=lambda decision, _: samples.append(decision.sample)).different == 0
    assert (b'"method":"clean"' in file.read_bytes(), set(np.diff(samples))) == (True, {25})
    service.call("DELETE", "/v1/recordings/refit.xdf")


def test_a_late_refit_is_given_up(tmp_path, monkeypatch):
    async def never(*_):
        await asyncio.Event().wait()

    async def recent(_):
        return SimpleNamespace(model_id="1")

    async def outcome():
        settings = SimpleNamespace(refit=SimpleNamespace(window_s=0.01))
        pipeline = SimpleNamespace(
            name="hand",
            model=SimpleNamespace(name="imagery", id="1"),
            components=SimpleNamespace(current=SimpleNamespace(arrays={})),
            stored=SimpleNamespace(settings=settings, overrules=()),
            running=lambda: SimpleNamespace(ask=recent),
        )
        tools = refits.RefitTools(
            SimpleNamespace(run=never, backend="cpu"), Folder(tmp_path), Folder(tmp_path)
        )
        late = refits.Refits(pipeline, tools, asyncio.Lock())
        await late.run_now()
        return late.describe()

    monkeypatch.setattr(refits, "LEAST_PATIENCE_S", 0)
    assert "would have been out of date" in asyncio.run(outcome()).problem


def test_an_estimated_channel_is_named_in_the_status_and_in_each_decision(service, imagine, stream):
    imagine(policy={"max_estimated_channels": 1})
    dead = []
    with cap(stream, dead=dead), service.subscribe("hand") as subscriber:
        assert "estimated" not in subscriber.messages[subscriber.wait(label="left")]
        dead.append(3)
        subscriber.wait(label="left", estimated=["Fz"])
        assert service.wait_for_status("hand", "Estimated from", "warnings")["cleaning"]["estimated"] == [
            "Fz"
        ]


def test_the_command(tmp_path):
    def run(*arguments):
        return CliRunner().invoke(app, list(map(str, arguments)))

    file, output, report = save_npz(tmp_path / "cap.npz", eeg()), tmp_path / "out.fif", tmp_path / "out.html"
    flags = ["--eog", "Fp1,Fp2", "--report", report, "--channels", "0-9", "--backend", "cpu", "--json"]
    facts = json.loads(run("clean", file, "-o", output, *flags).stdout)
    raw = mne.io.read_raw(output, verbose="error")
    assert ([each["reason"] for each in facts["removed"]], raw.ch_names) == (
        ["eye"],
        list(eeg().channels[:10]),
    )
    assert 1e6 * np.abs(raw.get_data("Fp1")).max() < 0.4 * eeg().read(0, eeg().samples)[:, 0].max()
    assert (len(raw.annotations), "Component 0: eye" in report.read_text()) == (len(eeg().trials), True)
    assert "one of the inputs" in run("clean", output, "-o", output).exception.args[0]
    assert "must end in .html" in run("clean", file, "-o", output, "--report", file).exception.args[0]
