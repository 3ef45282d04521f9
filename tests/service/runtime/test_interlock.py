"""No way round the arming: detours, other wiring, calibrations and slow requests."""

import socket

import pytest

from nervelane.pipelines import Recording, train
from tests.support.models import CHANNELS, emg, grip, labels_of, recipe, signal_of
from tests.support.outlet import Amplifier
from tests.support.processes import Service, wait_for

HAND = "/v1/pipelines/hand"


@pytest.fixture
def fewer():
    return grip(classes=("rest", "fist"))


def test_no_detour_leads_an_armed_pipeline_to_other_classes(stream, fewer, tmp_path):
    with Service(tmp_path) as service:
        for name, model in (("grip", grip()), ("fewer", fewer), ("doomed", grip(1))):
            service.upload(name, model)
        for name, model in (("hand", "grip"), ("foot", "doomed")):
            service.call("PUT", f"/v1/pipelines/{name}", json={"source": {"name": stream}, "model": model})
        service.call("PATCH", HAND, json={"model": None})
        service.call("POST", f"{HAND}/arm")
        assert "Disarm" in service.refused(409, "PATCH", HAND, json={"model": "fewer"})
    (service.data_dir / "models/doomed.safetensors").write_bytes(b"damaged")

    with service, Amplifier(stream):
        assert "Disarm" in service.refused(409, "PATCH", HAND, json={"model": "fewer"})
        assert service.call("PATCH", HAND, json={"model": "grip"})["armed"] is True
        service.upload("doomed", fewer)
        assert service.wait_for_status("foot", "other classes")["state"] == "no_signal"
        service.call("POST", "/v1/pipelines/foot/disarm")
        service.wait_for_status("foot", "fist", "classes")


def test_an_armed_pipeline_keeps_its_wiring_once_it_has_had_the_signal(service, follow, stream):
    seven = Recording.from_array(
        signal_of(emg())[:, :7], 1000, labels=labels_of(emg()), channels=CHANNELS[:7]
    )
    service.upload("seven", train(recipe(), [seven], backend="cpu"))
    with Amplifier(stream):
        subscriber = follow(model="seven", source={"channels": ["absent"]})
        service.wait_for_status("hand", 'no channel "absent"')
        service.call("PATCH", HAND, json={"source": {"channels": CHANNELS[:7]}})
        subscriber.wait(label="fist")
        for change in ({"channels": CHANNELS[1:]}, {"labels": CHANNELS[::-1]}, {"unit": "mV"}):
            assert "Disarm" in service.refused(409, "PATCH", HAND, json={"source": change})
        service.call("POST", f"{HAND}/disarm")
        assert service.call("PATCH", HAND, json={"source": {"channels": CHANNELS[1:]}})["armed"] is False


def test_a_calibration_disarms_all_that_its_wearer_could_move(service, follow, stream):
    def armed():
        return {each["name"] for each in service.call("GET", "/v1/pipelines") if each["armed"]}

    with Amplifier(stream):
        follow().wait(label="fist")
        follow("wrist", source={"type": "EMG"})
        follow("other", source={"name": "another-wearer"})
        service.call("POST", f"{HAND}/calibration", json={"gestures": ["fist"]})
        follow("latecomer")
        assert armed() == {"other"}
        assert "calibration" in service.refused(409, "POST", "/v1/pipelines/wrist/arm")
        service.call("POST", f"{HAND}/calibration/finish")
        service.call("POST", "/v1/pipelines/wrist/arm")
    assert armed() == {"other", "wrist"}


def test_one_request_disarms_all_and_beats_an_arm_that_was_sent_before_it(service, follow):
    follow(), follow("foot")
    ticket = service.call("POST", f"{HAND}/disarm")["arm_ticket"]
    assert service.call("POST", "/v1/disarm") == {"disarmed": ["foot", "hand"]}
    assert "stays disarmed" in service.refused(409, "POST", f"{HAND}/arm", params={"ticket": ticket})
    assert [each["armed"] for each in service.call("GET", "/v1/pipelines")] == [False, False]
    assert not list(service.data_dir.glob("pipelines/*.armed"))
    ticket = service.status("hand")["arm_ticket"]
    assert service.call("POST", f"{HAND}/arm", params={"ticket": ticket})["armed"] is True


def test_a_disarm_counts_even_if_its_sender_leaves_at_once(service, follow):
    follow()
    with socket.create_connection(("127.0.0.1", service.port)) as connection:
        connection.sendall(f"POST {HAND}/disarm HTTP/1.1\r\nHost: localhost\r\n\r\n".encode())
    wait_for(lambda: service.status("hand")["armed"] is False)


def test_a_refused_pipeline_leaves_no_arming_behind(service):
    (service.data_dir / "pipelines/blocked.json").mkdir()
    service.refused(507, "PUT", "/v1/pipelines/blocked", json={"source": {"name": "absent"}})
    (service.data_dir / "pipelines/blocked.json").rmdir()
    assert not list(service.data_dir.glob("pipelines/blocked*"))
