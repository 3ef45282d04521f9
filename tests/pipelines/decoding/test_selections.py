import dataclasses
import json
import random

import numpy as np
import pytest

from nervelane.pipelines import NervelaneError, Pipeline, Policy, Recording, evaluate, predict, train
from nervelane.pipelines.common.stimulus_markers import told
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.decoding.speller import Speller
from nervelane.pipelines.evaluation.selections import SelectionCount, bits_of
from nervelane.pipelines.evaluation.spelling import simulated
from nervelane.pipelines.journal.recorder import Recorder
from nervelane.pipelines.journal.replay import replay
from nervelane.pipelines.models.weighing import Response, Weighing
from nervelane.pipelines.recordings.recording import Trial, number_repetitions
from nervelane.pipelines.simulation.amplifier import record
from nervelane.pipelines.simulation.eeg import SimulatedEeg
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.training.marked import with_stimulus_labels
from nervelane.pipelines.training.weighing import fit_weighing
from tests.support.models import eeg, recipe, signal_of
from tests.support.selecting import RATE, lights, looking, selected, speller, spelling

GAZE = (("rest", 5), ("7 Hz", 7), ("20 Hz", 4), ("rest", 4), ("20 Hz", 4))
ONE_LOOK = (("rest", 5), ("15 Hz", 7))


def played(model, signal, markers=(), policy=None, backend="cpu", at=None, then=None):
    """`then` is done to the pipeline before sample `at`."""
    pipeline = Pipeline(model, policy, backend=backend)
    for sample, text in markers:
        pipeline.mark(sample, text)
    decisions = pipeline.push(signal[:at])
    if then:
        then(pipeline)
        decisions += pipeline.push(signal[pipeline.received :])
    return decisions


def markers_of(recording):
    return [(trial.start, trial.label) for trial in recording.trials]


def first_selection(decisions):
    return next(each.sample for each in decisions if each.event)


def test_a_look_is_selected_once_and_again_only_after_it_was_let_go(backend):
    decisions = played(lights(), looking(*GAZE), backend=backend.name)
    assert selected(decisions) == ["7 Hz", "20 Hz", "20 Hz"]
    first = first_selection(decisions)
    rising = [each.evidence["7 Hz"] for each in decisions if first - RATE // 2 < each.sample <= first]
    assert rising == sorted(rising) and rising[0] < rising[-1] == 1
    assert {each.reason for each in decisions if first < each.sample < 12 * RATE} == {"repeat"}
    recording = Recording.from_array(looking(*GAZE), RATE, channels=lights().channels)
    assert decisions == list(predict(lights(), recording, backend=backend.name))


def test_two_minutes_of_looking_away_select_nothing():
    away = Recording.from_array(looking(("rest", 120)), RATE, channels=lights().channels)
    assert selected(list(predict(lights(), away, backend="cpu"))) == []


def test_a_lower_error_rate_takes_longer_and_without_selections_a_command_stands():
    times = [
        first_selection(played(lights(), looking(*ONE_LOOK), policy=Policy(error_rate=rate)))
        for rate in (0.2, 1e-4)
    ]
    assert times[0] + RATE // 2 < times[1]
    held = played(lights(), looking(*ONE_LOOK), policy=Policy(select=False))
    assert [(each.label, each.event, each.evidence) for each in held[-30:]] == [("15 Hz", None, None)] * 30


def test_imagined_movements_are_selected():
    bands = [{"stage": "band_power", "bands_hz": [[8, 14]]}]
    plain = recipe(window_ms=1000, hop_ms=100, signal=[{"stage": "filter", "highpass_hz": 4}], features=bands)
    model = train(plain.model_copy(update={"selects": True}), [eeg()], backend="cpu")
    found = evaluate(model, [record(SimulatedEeg(1), 4)], backend="cpu").selections
    assert (found.trials, found.wrong, found.false_selections) == (8, 0, 0) and found.right >= 7
    assert found.bits_per_minute == pytest.approx(found.selections_per_minute)


STRICT = Policy(error_rate=0.001, await_rest=False)
UPSETS = {
    "disarmed": lambda pipeline: [pipeline.configure(STRICT, "rest", armed) for armed in (False, True)],
    "late": lambda pipeline: pipeline.expire(pipeline.received + 30),
    "silent": Pipeline.clear_vote,
    "away": Pipeline.interrupt,
    "gap": lambda pipeline: pipeline.skip(3),
    "asleep": lambda pipeline: [pipeline.set_switch(True), pipeline.set_switch(False)],
    "faulty": lambda pipeline: pipeline.push(np.full((60, 14), np.nan)),
}


@pytest.mark.parametrize("upset", UPSETS)
@pytest.mark.parametrize("kind", ["lights", "speller"])
def test_any_upset_clears_the_evidence(kind, upset):
    model, signal, markers = lights(), looking(*ONE_LOOK)[: 9 * RATE], ()
    if kind == "speller":
        model, signal, markers = speller(), signal_of(spelling("B"))[: 10 * RATE], markers_of(spelling("B"))
    due = first_selection(played(model, signal, markers, STRICT))
    decisions = played(model, signal[: due + RATE // 3], markers, STRICT, at=due - 10, then=UPSETS[upset])
    assert selected(decisions) == []


def test_a_disarmed_pipeline_gathers_nothing_and_an_armed_one_waits_for_rest():
    pipeline, signal = Pipeline(lights(), backend="cpu"), looking(*GAZE)
    pipeline.configure(Policy(), "rest", armed=False)
    before = pipeline.push(signal[: 9 * RATE])
    assert {(each.state, *each.evidence) for each in before} == {("disarmed",)}
    pipeline.configure(Policy(), "rest", armed=True)
    after = pipeline.push(signal[9 * RATE :])
    assert selected(after) == ["20 Hz"] and first_selection(after) > 20 * RATE
    assert {(each.reason, *each.evidence) for each in after[:20]} == {("awaiting_rest",)}


@pytest.mark.parametrize(
    ("markers", "expected", "last"),
    [
        ({5: "trial"}, ["7 Hz"], "repeat"),
        ({5: "trial 20 Hz", 9: "trial"}, ["7 Hz", "7 Hz"], "repeat"),
        ({5: "trial", 6: "end"}, [], "no_cue"),
        ({5: "trial", 6.5: "spoil"}, [], "spoiled"),
        ({5: "trial", 5.001: "spoil"}, [], "spoiled"),
        ({5: "trial", 6.5: "spoil dropped frames", 12: "trial"}, ["20 Hz"], "repeat"),
    ],
)
def test_a_trial_has_one_selection_unless_it_is_spoiled(markers, expected, last):
    decisions = played(
        lights(), looking(*GAZE)[: 16 * RATE], [(int(s * RATE), t) for s, t in markers.items()]
    )
    assert (selected(decisions), decisions[-1].reason) == (expected, last)


def test_a_selection_works_the_switch_and_commands_nothing():
    decisions = played(lights(), looking(*GAZE), policy=Policy(switch={"sleep": "7 Hz"}))
    assert selected(decisions) == [] and decisions[-1].state == "asleep"


def test_a_word_is_spelled_with_a_decision_for_each_flash(backend):
    word = spelling("BB-G")
    decisions = list(predict(speller(), word, backend=backend.name))
    assert selected(decisions) == ["B", "B", "G"]
    assert len(decisions) == sum(trial.label.startswith("flash") for trial in word.trials)
    assert {each.reason for each in decisions} == {None, "gathering", "repeat"}
    assert set(decisions[5].evidence) <= set("ABCDEFGHI")
    assert decisions == played(speller(), signal_of(word), markers_of(word), backend=backend.name)
    found = evaluate(speller(), [word], backend=backend.name).selections
    assert (found.simulated, found.choices, found.right, found.wrong, found.false_selections) == (
        False,
        9,
        3,
        0,
        0,
    )


def test_a_speller_without_trials_pauses_after_each_selection():
    word = spelling("B", rounds=16)
    decisions = played(speller(), signal_of(word), [m for m in markers_of(word) if m[1].startswith("flash")])
    assert set(selected(decisions)) == {"B"}
    assert np.diff([each.sample for each in decisions if each.event]).min() > 1.8 * RATE


def test_a_spoiled_trial_spells_nothing_even_by_a_flash_from_before():
    word = spelling("BG")
    due = first_selection(played(speller(), signal_of(word), markers_of(word)))
    decisions = played(speller(), signal_of(word), [*markers_of(word), (due - 20, "spoil")])
    assert selected(decisions) == ["G"]
    assert next(each.reason for each in decisions if each.sample == due) == "spoiled"


def test_other_markers_command_nothing_in_a_speller():
    word = spelling("B")
    strays = [(at, "row 1") for at, text in markers_of(word) if "B" in text]
    assert selected(played(speller(), signal_of(word), markers_of(word) + strays)) == ["B"]


@pytest.mark.parametrize(
    ("text", "expected"),
    [
        (" Flash  A\tB A ", ["A", "B"]),
        ("flash " + "x" * 65, []),
        ("flash", None),
        ("flashes A", None),
        ("", None),
    ],
)
def test_the_symbols_of_a_marker(text, expected):
    assert (told(text) and told(text).symbols) == expected


def test_a_speller_keeps_to_its_bounds():
    rule = Speller()
    for at in range(3):
        assert rule.flash(9, 9, [f"{at}.{n}" for n in range(900)], Response(1e9, 3), 0.05) == (
            None,
            "gathering",
        )
    assert len(rule.progress(0.05)) == 1024


@pytest.mark.parametrize("kind", ["lights", "speller"])
def test_a_recording_that_begins_amid_the_evidence_replays_exactly(tmp_path, backend, kind):
    model, signal, markers = (
        lights(),
        looking(*GAZE)[: 16 * RATE],
        [(5 * RATE, "trial"), (12 * RATE, "trial")],
    )
    if kind == "speller":
        model, signal, markers = speller(), signal_of(spelling("BG")), markers_of(spelling("BG"))
    start = first_selection(played(model, signal, markers)) - 30
    pipeline = Pipeline.around(Decoder(model, backend, live=True), Policy(), "rest")
    for sample, text in (marker for marker in markers if marker[0] < start):
        pipeline.mark(sample, text)
    pipeline.push(signal[:start])
    json.dumps(pipeline.snapshot()["rules"])
    recorder = Recorder(tmp_path / "live.xdf", backend.name, lambda stopped: None, pytest.fail)
    summary = {"name": "cap", "type": "EEG", "source_id": "1", "rate": float(RATE), "format": "float32"}
    recorder.add_stream(summary, [(name, "EEG", "uV") for name in model.channels], start)
    recorder.follow(pipeline)
    for sample, text in (marker for marker in markers if marker[0] >= start):
        pipeline.mark(sample, text)
    made, again = pipeline.push(signal[start:]), []
    times = np.arange(start, len(signal)) / RATE
    recorder.add_chunk(signal[start:], times, 0.0, [(each, each.sample / RATE) for each in made])
    recorder.close().result()
    assert replay(tmp_path / "live.xdf", "auto", lambda decision, _: again.append(decision)).different == 0
    assert again == made and len(selected(made)) == 2


@pytest.mark.parametrize(
    ("strength", "baseline"), [pytest.param(1.0, 0.0, marks=pytest.mark.slow), (0.7, 0.5)]
)
def test_a_speller_errs_no_more_than_it_says_even_after_the_responses_have_moved(strength, baseline):
    chance = random.Random(0)
    others, targets = (
        [Response(chance.gauss(baseline + mean, 1), 2.0) for _ in range(2000)] for mean in (0, 2 * strength)
    )
    found = simulated(others, targets, 0.2, 0.8, error_rate=0.1, trials=150)
    assert found.accuracy >= 0.9 and found.missed == 0 and found.false_selections <= 1


def test_the_evidence_of_normal_margins_is_their_log_likelihood_ratio():
    layout, labels = Layout(("a",), 100, 100, 25), np.repeat([0, 1], 20_000)
    margins = np.random.default_rng(0).normal(np.where(labels, 1, -1), 2)
    chances = 1 / (1 + np.exp(-margins))
    learned = fit_weighing(np.c_[1 - chances, chances], labels, np.arange(len(labels)), 0, layout)
    weighing = Weighing(learned, ("rest", "go"), 0, layout)
    for margin in (-2, 1, 4):
        chance = 1 / (1 + np.exp(-margin))
        expected = ((margin + 1) ** 2 - (margin - 1) ** 2) / 8 * 25 / 100
        assert weighing.evidence([1 - chance, chance]) == pytest.approx([expected], abs=0.02)


def test_a_clear_responder_at_rest_selects_less_than_once_in_ten_minutes():
    layout, random = Layout(("a",), 10, 10, 1), np.random.default_rng(0)
    learned = {"means": np.zeros((2, 3)), "deviations": np.ones((2, 3)), "separations": np.full((2, 3), 3.0)}
    margins = np.convolve(random.normal(size=18_000), np.ones(10) / np.sqrt(10), "valid")
    weighing, total, highest = Weighing(learned, ("rest", "go"), 0, layout), 0.0, []
    for chance in 1 / (1 + np.exp(-margins)):
        highest.append(total := max(total + weighing.evidence([1 - chance, chance])[0], 0))
    assert np.count_nonzero(np.diff(np.array(highest) > np.log(1 / 0.05))) / 2 < 3


def test_the_figures_of_selections():
    assert (bits_of(1, 32), bits_of(0.9, 2), bits_of(0.01, 36)) == pytest.approx((5, 0.531, 0), abs=1e-3)
    # Trials of 10 s at a hop a second. One is right, one late, one wrong and then right, and one is missed.
    labels, outcomes = ["a", "b", "rest", "a", "b", "rest"], np.zeros(60, np.int64)
    outcomes[[3, 20, 25, 31, 35]] = [1, 2, 1, 2, 1]
    trials = [Trial(10 * n, 10 * n + 10, label, 0) for n, label in enumerate(labels)]
    count = SelectionCount(2, 0.05)
    count.add_hops(
        outcomes, 0, trials, {t: {"a": 1, "b": 2}.get(t.label) for t in trials}, Layout(("a",), 1, 2, 1), 0
    )
    found = count.figures()
    assert (found.right, found.wrong, found.missed, found.accuracy, found.trial_accuracy) == (
        2,
        2,
        1,
        0.5,
        0.5,
    )
    assert found.selections_per_minute == pytest.approx(60 * 3 / (4 + 11 + 2 + 10 + 4))
    assert found.false_selections_per_minute == pytest.approx(3)


@pytest.mark.parametrize(
    ("markers", "expected"),
    [
        ("trial a|end|trial b|spoil|end|trial|end|trial a", [(0, 1, "a"), (7, 2500, "a")]),
        ("trial 1|a|end|trial 2|b|end", [(1, 1, "a"), (4, 4, "b")]),
        ("a|spoil|b", [(2, 2, "b")]),
    ],
)
def test_markers_become_labels_and_what_was_spoiled_has_none(markers, expected):
    trials = number_repetitions([(at, at, text) for at, text in enumerate(markers.split("|"))])
    recording = dataclasses.replace(Recording.from_array(np.zeros((2500, 1)), RATE), trials=trials)
    assert [trial[:3] for trial in with_stimulus_labels(lights().recipe, recording).trials] == expected


def test_what_cant_select_is_refused_and_an_unmeasured_error_rate_is_told():
    with pytest.raises(NervelaneError, match="selects needs classifiers"):
        recipe(selects=True, speed={})
    once = train(recipe(selects=True, rest_gate=False), [record(SimulatedEeg(), 1)], backend="cpu")
    assert "error rate" in once.describe()["warnings"][0]
    assert not lights().describe()["warnings"]
