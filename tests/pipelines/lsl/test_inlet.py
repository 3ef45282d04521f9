"""Inlets, on a real outlet."""

import gc
import weakref

import pytest

from nervelane.pipelines.common.errors import StreamError
from nervelane.pipelines.lsl.discovery import Selector, find_streams, pick
from nervelane.pipelines.lsl.inlet import MarkerInlet, SignalInlet
from tests.support.outlet import make_outlet, unique_name
from tests.support.processes import wait_for


@pytest.fixture
def no_collections():
    gc.disable()
    yield
    gc.enable()


@pytest.mark.parametrize(("kind", "rate_hz"), [(SignalInlet, 100), (MarkerInlet, 0)])
def test_a_lost_inlet_is_freed_without_a_collection(no_collections, kind, rate_hz):
    name = unique_name()
    outlet = make_outlet(name, 1, rate_hz, "float32", "EMG")
    streams = wait_for(lambda: [each for each in find_streams(0.3) if each.summary["name"] == name])
    inlet = kind(pick(streams, Selector(name=name), signal=rate_hz > 0))
    inlet.open()
    alive = weakref.ref(inlet)
    del outlet

    def is_lost(inlet):
        try:
            inlet.pull(0.01)
        except StreamError as error:
            return str(error)

    while not (problem := is_lost(inlet)):
        pass
    assert problem == f'Stream "{name}" was lost.'
    del inlet
    assert alive() is None
