import asyncio
import contextlib
import dataclasses
import signal

import pytest

from nervelane.kernels.errors import NervelaneError
from nervelane.service.client import Message, async_decisions, decisions
from nervelane.service.client.inbox import Inbox
from nervelane.service.client.message import parse
from tests.support.models import grip
from tests.support.outlet import Amplifier, holding
from tests.support.processes import Service

FIST = Message(state="active", label="fist")


def begun():
    inbox = Inbox("rest")
    inbox.put(FIST, expires_at=9.0)
    assert inbox.take(-1.0) == Message(state="no_link", label="rest")
    return inbox


def test_a_message_expires_and_the_safe_label_repeats():
    inbox = begun()
    inbox.put(Message(state="warming_up", label="stop"), expires_at=1.0)
    inbox.put(FIST, expires_at=1.25)
    assert inbox.take(1.0) is FIST
    assert inbox.take(1.0) == 0.25
    assert inbox.take(1.25) == Message(state="no_link", label="stop")
    assert inbox.take(1.25) == pytest.approx(0.1)
    assert inbox.take(1.36).state == "no_link"


def test_a_command_that_arrives_or_is_read_too_late_is_never_given():
    inbox = begun()
    inbox.put(FIST, expires_at=1.0)
    assert inbox.take(1.1).label == "rest"


def test_a_failure_is_raised_only_after_a_safe_message():
    inbox = begun()
    inbox.put(FIST, expires_at=9.0)
    inbox.take(0.0)
    inbox.lose(RuntimeError())
    assert inbox.take(0.0).label == "rest"
    with pytest.raises(RuntimeError):
        inbox.take(0.0)


def flash(number):
    event = {"marker": f"row {number}", "sample": number}
    return Message(
        state="active", label="target", prediction="target", fresh=True, event=event, events=number
    )


def everything(inbox, now):
    taken = []
    while isinstance(message := inbox.take(now), Message) and message.state != "no_link":
        taken.append(message)
    return taken


def test_a_slow_loop_gets_each_event_once_and_none_as_a_stale_command():
    inbox = begun()
    for number in (1, 2, 3):
        inbox.put(flash(number), expires_at=number)
        inbox.put(dataclasses.replace(flash(number), fresh=False), expires_at=number)
        inbox.put(Message(state="idle", label="rest", events=number), expires_at=number)
    taken = everything(inbox, 2.5)
    assert [(m.state, m.label, m.prediction, m.event and m.event["sample"]) for m in taken] == [
        ("late", "rest", "target", 1),
        ("late", "rest", "target", 2),
        ("active", "target", "target", 3),
        ("idle", "rest", None, None),
    ]
    assert {message.lost_events for message in taken} == {0}


def test_an_event_that_waits_is_no_command_after_a_disarm():
    inbox = begun()
    inbox.put(flash(1), expires_at=9.0)
    inbox.put(Message(state="disarmed", label="rest", events=1), expires_at=9.0)
    assert [message.state for message in everything(inbox, 0.0)] == ["late", "disarmed"]


def test_events_that_never_came_are_reported_once():
    inbox, lost = Inbox("rest"), []
    inbox.take(0.0)
    idle = Message(state="idle", label="rest", events=50)
    for message in (flash(41), flash(44), idle, idle, flash(3)):  # The last is from a restarted service.
        inbox.put(message, expires_at=9.0)
        lost += [each.lost_events for each in everything(inbox, 0.0)]
        inbox.lose()
    assert lost == [0, 2, 6, 0, 2]


def test_unknown_fields_are_ignored_and_an_unknown_state_is_not_active():
    assert not parse({"state": "dozing", "label": "rest", "novelty": 1}).active


def test_an_address_that_is_none_is_refused():
    with pytest.raises(NervelaneError, match="Write it like"):
        next(decisions("hand", "localhost:8750"))


def test_both_clients_go_safe_on_a_silent_link_and_reconnect(stream, tmp_path):
    with Service(tmp_path) as service, Amplifier(stream), asyncio.Runner() as runner:
        service.upload("grip", grip())
        service.call(
            "PUT",
            "/v1/pipelines/hand",
            json=holding(stream, safe_label="stop"),
        )
        blocking, awaited = decisions("hand", service.url), async_decisions("hand", service.url)

        async def next_awaited():
            return await anext(awaited)

        clients = [lambda: next(blocking), lambda: runner.run(next_awaited())]

        def wait(state):
            return [next(m for m in iter(client, None) if m.state == state) for client in clients]

        with contextlib.closing(blocking):
            assert [client().state for client in clients] == ["no_link"] * 2
            service.call("POST", "/v1/pipelines/hand/disarm")
            wait("disarmed")
            service.call("POST", "/v1/pipelines/hand/arm")
            assert [message.label for message in wait("active")] == ["fist"] * 2

            service.process.send_signal(signal.SIGSTOP)
            assert [message.label for message in wait("no_link")] == ["stop"] * 2
            assert {client().label for client in clients for _ in range(3)} == {"stop"}

            service.process.kill()
            service.process.wait()
            service.start()
            assert [message.label for message in wait("active")] == ["fist"] * 2
