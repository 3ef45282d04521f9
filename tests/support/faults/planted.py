"""Mistakes put into the product on purpose. Each must break the promise that it is named after."""

from unittest import mock

from nervelane.pipelines.decoding.pipeline import Pipeline
from nervelane.pipelines.decoding.rules.rested import Rested
from nervelane.service.runtime.watchdog import Watchdog

_note = Pipeline._note
_never_disarmed = property(lambda _: True, lambda watchdog, _: setattr(watchdog, "_armed", True))


def _forgets_to_record_a_gap(pipeline, method, **arguments):
    if method != "interrupt":
        _note(pipeline, method, **arguments)


PLANTED = {
    "fresh": lambda: mock.patch.object(Watchdog, "_expires_at", lambda _: float("inf")),
    "armed": lambda: mock.patch.object(Watchdog, "armed", _never_disarmed),
    "rested": lambda: mock.patch.object(Rested, "judge", lambda *_: None),
    "replay": lambda: mock.patch.object(Pipeline, "_note", _forgets_to_record_a_gap),
}
