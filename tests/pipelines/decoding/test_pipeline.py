from types import SimpleNamespace

import numpy as np
import pytest
from hypothesis import given

from nervelane.kernels.backends import get_backend
from nervelane.pipelines import MismatchError, Pipeline, Policy, RecordingError, predict, train
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.decoding.predict import played
from tests.support.kernels import chunks, cuts
from tests.support.models import after_rest, altered, at_once, emg, grip, held, recipe, signal_of

TIME_S = np.arange(4000) / 1000


def states(decisions):
    return [decision.state for decision in decisions]


def test_warm_up_then_the_vote_then_commands(backend):
    decisions = Pipeline(grip(), at_once(vote=3), safe_label="stop", backend=backend.name).push(
        held("fist")[:449]
    )
    assert [decision.sample for decision in decisions] == [199, 249, 299, 349, 399]
    assert states(decisions) == ["warming_up", "warming_up", "rejected", "active", "active"]
    assert [decision.label for decision in decisions] == ["stop", "stop", "stop", "fist", "fist"]


@given(cut_at=cuts(3000))
def test_any_chunking_gives_the_decisions_of_predict(backend, cut_at):
    signal = signal_of(emg(1))[1000:4000].copy()
    signal[1500:1560, 2] = np.nan
    pipeline = Pipeline(grip(), backend=backend.name)
    live = [decision for chunk in chunks(signal, cut_at) for decision in pipeline.push(chunk)]
    assert live == list(predict(grip(), altered(emg(), signal, labels=None), backend=backend.name))
    assert {"active", "bad_signal", "warming_up"} <= set(states(live))


def played_in_blocks(backend, signal, policy):
    """Through a batch decoder, with blocks so short that the signal takes many launches."""
    pipeline = Pipeline.around(Decoder(grip(), backend, live=False), policy, "rest")
    return [
        *(each for block in np.array_split(signal, 23) for each in pipeline.push(block)),
        *pipeline.flush(),
    ]


@pytest.mark.parametrize("policy", [Policy(), Policy(vote=5, dwell_ms=120, hysteresis=0.2)])
def test_launches_that_overlap_their_decisions_change_none(backend, policy):
    signal = signal_of(emg(1))[:9000].copy()
    signal[3000:3100, 2], signal[6500:6900, 5] = np.nan, 0
    expected = Pipeline(grip(), policy, backend=backend.name).push(signal)
    assert list(played_in_blocks(backend, signal, policy)) == expected
    assert {"warming_up", "bad_signal", "rejected", "active"} <= set(states(expected))


def test_a_block_that_fails_loses_no_decision_before_it(backend):
    def read(start, stop):
        if stop > 3000:
            raise RecordingError("It is damaged from here on.")
        return held("fist")[start:stop]

    damaged = SimpleNamespace(block_samples=500, read=read)
    pipeline, found = Pipeline.around(Decoder(grip(), backend, live=False), Policy(), "rest"), []
    with pytest.raises(RecordingError):
        found.extend(played(pipeline, damaged, 0, 4000))
    assert found == Pipeline(grip(), backend=backend.name).push(held("fist")[:3000])


@pytest.mark.parametrize("offset_uv", [20_000, -2e9])
def test_an_offset_from_the_first_sample_commands_nothing(backend, offset_uv):
    decisions = Pipeline(grip(), backend=backend.name).push(held("rest").astype(np.float64) + offset_uv)
    assert {decision.prediction for decision in decisions} == {"rest"}
    assert "bad_signal" not in states(decisions)


@pytest.mark.parametrize(("unit", "factor"), [("V", 1e-6), ("mV", 1e-3)])
def test_other_units_give_the_same_decisions(unit, factor):
    scaled = altered(emg(1), signal_of(emg(1)).astype(np.float64) * factor, unit=unit)
    first, second = (predict(grip(), recording, backend="cpu") for recording in (emg(1), scaled))
    assert [(d.state, d.label) for d in first] == [(d.state, d.label) for d in second]


@pytest.mark.parametrize("dtype", [np.int8, np.int16, np.int32])
def test_integers_at_full_scale_decide_as_their_values_do(backend, dtype):
    signal, most = signal_of(emg()).astype(np.float64), np.iinfo(dtype).max
    counts = np.clip((signal - signal[0]) * most / 300, -most - 1, most).round()
    model = train(recipe(), [altered(emg(), counts.astype(dtype), unit="counts")], backend=backend.name)
    as_integers, as_floats = (
        Pipeline(model, backend=backend.name).push(counts[:4000].astype(t)) for t in (dtype, float)
    )
    assert as_integers == as_floats
    assert as_integers[-1].label == "fist"


@pytest.mark.parametrize("value", [np.nan, np.inf, 3e38])
def test_one_invalid_value_changes_no_command(backend, value):
    signal = after_rest("fist")
    signal[2000, 3] = value
    assert {d.label for d in Pipeline(grip(), backend=backend.name).push(signal)[25:]} == {"fist"}


FAULTS = {
    "flat": lambda x: 0 * x,
    "too_small": lambda x: x / 1000,
    "too_large": lambda x: x * 10,
    "clipped": lambda x: np.clip(x, -40, 40),
    "mains": lambda x: x + 900 * np.sin(2 * np.pi * 60 * TIME_S),
    "invalid": lambda x: np.where(np.arange(len(x)) % 3, x, np.nan),
}


@pytest.mark.parametrize("problem", FAULTS)
def test_a_faulty_channel_stops_commands_unless_the_policy_allows_one(backend, problem):
    good = held("fist") - held("fist").mean(axis=0)
    bad = good.copy()
    bad[:, 1] = FAULTS[problem](good[:, 1])
    pipeline = Pipeline(grip(), at_once(), backend=backend.name)
    assert pipeline.push(good)[-1].label == "fist"
    assert set(states(pipeline.push(bad))[4:]) == {"bad_signal"}
    assert [(fault.channel, fault.problem) for fault in pipeline.faults] == [(1, problem)]
    assert pipeline.push(good)[-1].label == "fist"
    assert "bad_signal" not in states(
        Pipeline(grip(), Policy(max_bad_channels=1), backend=backend.name).push(bad)
    )


@pytest.mark.parametrize("gesture", ["rest", "fist"])
def test_a_channel_that_freezes_is_caught_within_a_hop(backend, gesture):
    signal = held(gesture).copy()
    signal[2010:, 4] = signal[2010, 4]
    decisions = Pipeline(grip(), backend=backend.name).push(signal)
    assert {decision.state for decision in decisions if decision.sample > 2010} == {"bad_signal"}


def test_mains_that_the_model_filters_out_is_named_but_does_not_stop_it():
    model = train(
        recipe(signal=[{"stage": "filter", "highpass_hz": 120, "order": 8}]), [emg()], backend="cpu"
    )
    pipeline = Pipeline(model, backend="cpu")
    decisions = pipeline.push(held("rest") + 200 * np.sin(2 * np.pi * 50 * TIME_S)[:, None])
    assert decisions[-1].state == "active"
    assert {(fault.problem, fault.matters) for fault in pipeline.faults} == {("mains", False)}


def test_a_channel_that_was_flat_in_training_may_be_flat():
    signal = signal_of(emg()) * (np.arange(8) != 5)
    model = train(recipe(), [altered(emg(), signal)], backend="cpu")
    assert "bad_signal" not in states(Pipeline(model, backend="cpu").push(signal))


def test_a_fault_counts_until_it_has_left_a_long_window():
    signal = held("fist").copy()
    signal[2000:2010, 0] += 1e5
    decisions = Pipeline(train(recipe(window_ms=1000), [emg()], backend="cpu"), backend="cpu").push(signal)
    assert {decision.state for decision in decisions if 2000 <= decision.sample < 3010} == {"bad_signal"}


def test_a_skip_keeps_the_count_and_warms_up_again():
    pipeline = Pipeline(grip(), backend="cpu")
    pipeline.push(held("fist")[:1010])
    pipeline.skip(7)
    first = pipeline.push(held("open"))[0]
    assert (first.sample, first.state, first.prediction) == (1017 + 199, "warming_up", "open")
    pipeline.reset()
    assert pipeline.push(held("open"))[0].sample == 199


@given(cut_at=cuts(2000))
def test_the_old_model_answers_until_the_new_one_is_warm(backend, cut_at):
    pipeline = Pipeline(grip(), at_once(vote=3), backend=backend.name)
    pipeline.push(held("fist")[:1010])
    pipeline.swap(Decoder(grip(seed=1), backend, live=True))
    decisions = [
        decision for chunk in chunks(held("fist")[1010:3010], cut_at) for decision in pipeline.push(chunk)
    ]
    assert [decision.sample for decision in decisions] == list(range(1049, 3010, 50))
    assert [decision.model_id for decision in decisions] == [grip().id] * 6 + [grip(seed=1).id] * 34
    assert states(decisions) == ["active"] * 6 + ["rejected"] + ["active"] * 33
    alone = Pipeline(grip(seed=1), backend=backend.name).push(held("fist")[1050:3010])
    assert decisions[-1].probabilities == alone[-1].probabilities


def test_a_swap_to_another_hop():
    pipeline = Pipeline(grip(), backend="cpu")
    pipeline.push(held("fist")[:1000])
    pipeline.swap(Decoder(train(recipe(hop_ms=30), [emg()], backend="cpu"), get_backend("cpu"), live=True))
    samples = [decision.sample for decision in pipeline.push(held("fist")[1000:1340])]
    assert samples == [1049, 1099, 1149, 1199, 1249, 1269, 1299, 1329]


def test_only_windows_wholly_within_a_cue_are_commands():
    pipeline = Pipeline(grip(), at_once(vote=1), backend="cpu")
    pipeline.set_gate(["go"], duration=500)
    for sample, text in [(2300, "stop"), (1000, "go"), (2000, "go"), (2000, "stop")]:
        pipeline.mark(sample, text)
    decisions = pipeline.push(held("fist"))
    assert [d.sample for d in decisions if d.state == "active"] == [*range(1199, 1500, 50), 2199, 2249, 2299]
    assert set(states(decisions)) == {"warming_up", "idle", "active"}


@pytest.mark.parametrize("samples", [np.zeros((8, 50)), np.zeros(8), np.zeros((50, 7)), [["a"] * 8]])
def test_samples_of_the_wrong_shape_are_refused(samples):
    with pytest.raises(MismatchError, match=r"shape \(samples, 8\)"):
        Pipeline(grip(), backend="cpu").push(samples)


def test_nothing_drifts_over_a_long_signal(backend):
    signal, pipeline = signal_of(emg(1)), Pipeline(grip(), backend=backend.name)
    fresh = pipeline.push(np.vstack([signal, signal]))[-1]
    pipeline.decoder.feeder.done += pipeline.decoder.space.capacity * 50 * 2**20  # Past 2³² samples.
    for _ in range(10):
        last = pipeline.push(signal)[-1]
    assert last.sample > 2**32
    assert last.probabilities == fresh.probabilities
