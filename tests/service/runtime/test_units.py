"""Motor units and heartbeats in the service, over LSL."""

import dataclasses

import numpy as np

from nervelane.pipelines import Recording, load_recipe, predict, train
from nervelane.pipelines.journal.replay import replay
from nervelane.pipelines.lsl.player import Player
from nervelane.pipelines.simulation.heart import record_beats
from tests.support.grids import contraction, decomposed, playing, small_grid, small_recipe
from tests.support.jobs import when
from tests.support.processes import wait_for

UNITS = "/v1/pipelines/live/units"


def start(service, stream, name, **settings):
    # A shared machine may stall for longer than the default deadline, and the skip would be right.
    body = {"source": {"name": stream}, "model": name, "deadline_ms": 5000, **settings}
    return service.call("PUT", "/v1/pipelines/live", json=body)


def heard(service, played, stream, last, speed):
    with service.subscribe("live") as subscriber:
        player = Player(played, stream, speed=speed)
        player.wait_for_consumer()
        player.play()
        subscriber.wait(sample=last, since=0)
        subscriber.wait(fresh=False)
    return subscriber


def test_a_jobs_model_sends_each_firing_once_as_predict_does(service, backend, stream, tmp_path):
    recording = decomposed()[0].recording
    force = recording.read_targets(0, recording.samples)[:, 0]
    np.savez(tmp_path / "grid.npz", x=recording.read(0, recording.samples), fs=2048, unit="uV", force=force)
    service.call("PUT", "/v1/recordings/grid.npz", content=(tmp_path / "grid.npz").read_bytes())
    body = {
        "kind": "decompose",
        "recordings": ["grid.npz"],
        "model": "units",
        "recipe": small_recipe().model_dump(),
    }
    job = when(service, service.call("POST", "/v1/jobs", json=body)["id"], "done")
    found = decomposed(backend.name)[0]
    assert (job["result"]["model_id"], job["result"]["units"]) == (found.model.id, found.describe()["units"])
    assert "beside the force" in service.http.get(f"/v1/jobs/{job['id']}/files/report.html").text
    service.call("DELETE", "/v1/recordings/grid.npz")

    assert start(service, stream, "units")["motor_units"] == len(found.firings)
    played = Recording.from_array(contraction()[: 4 * 2048], 2048)
    expected = list(predict(found.model, played, backend=backend.name))
    subscriber = heard(service, played, stream, expected[-1].sample, 4)
    fields = ("sample", "state", "controls", "firings")
    assert [[hop[name] for name in fields] for hop in subscriber.hops()] == [
        [getattr(each, name) for name in fields] for each in expected
    ]
    assert not any(message.get("firings") for message in subscriber.messages if not message["fresh"])


def test_a_refit_says_which_units_are_lost_and_replays_and_outlasts_a_new_start(service, stream):
    service.upload("units", decomposed()[0].model)
    start(service, stream, "units", refit={"every_s": None, "window_s": 12})
    assert {unit["state"] for unit in service.call("GET", UNITS)["units"]} == {"followed"}
    # Another muscle, on which the trained filters fire wrongly.
    with (
        playing(stream, small_grid(4, person=4).contract(np.full(13 * 2048, 0.3)), speed=6),
        service.subscribe("live") as subscriber,
    ):
        subscriber.wait(lambda message: message.get("firings") and message["sample"] > 12 * 2048)
        service.call("POST", "/v1/recordings", json={"pipeline": "live", "name": "units"})
        after = service.call("POST", f"{UNITS}/refit")
        assert (after["refit"]["outcome"], {unit["state"] for unit in after["units"]}) == (
            "changed",
            {"lost"},
        )
        assert any("lost, and no longer sent: MU1" in text for text in service.status("live")["warnings"])
        hops = service.status("live")["counts"]["hops"]
        wait_for(lambda: service.status("live")["counts"]["hops"] > hops + 50)
        service.call("POST", "/v1/recordings/units.xdf/stop")
        run = subscriber.messages[-1]["run"]
        service.call("PATCH", "/v1/pipelines/live", json={"deadline_ms": 4999})
        subscriber.wait(lambda message: message["run"] != run and (message["sample"] or 0) > 2 * 2048)
    assert not any(hop["firings"] for hop in subscriber.hops() if hop["run"] != run)
    file = service.data_dir / "recordings/units.xdf"
    assert (replay(file).different, b'"method":"track"' in file.read_bytes()) == (0, True)
    service.call("DELETE", "/v1/recordings/units.xdf")
    start(service, stream, None)
    assert "has no motor units" in service.refused(404, "GET", UNITS)


def test_heartbeats_need_no_markers_and_are_those_of_predict(service, backend, stream):
    recipe = load_recipe(dict(load_recipe("heartbeats"), classifiers=[{"stage": "extra_trees", "trees": 10}]))
    service.upload("heart", model := train(recipe, [record_beats(0, 120)], backend=backend.name))
    marked = {"source": {"name": stream}, "model": "heart", "markers": {"channel": "x"}}
    assert "finds its own beats" in service.refused(422, "PUT", "/v1/pipelines/live", json=marked)
    assert start(service, stream, "heart")["controls"]["heart_rate"]["kind"] == "measure"
    played = dataclasses.replace(record_beats(1, 20), trials=())
    expected = list(predict(model, played, backend=backend.name))
    subscriber = heard(service, played, stream, expected[-1].sample, 16)
    fields = ("sample", "state", "label", "controls", "event")
    assert [[hop[name] for name in fields] for hop in subscriber.hops()] == [
        [getattr(each, name) for name in fields] for each in expected
    ]
    assert subscriber.hops()[-1]["controls"]["heart_rate"] > 50
