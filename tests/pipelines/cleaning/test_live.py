"""Cleaning inside a pipeline: changes of the matrix, refits, bursts and dead channels."""

import functools

import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from benchmarks.artifacts import commands, imagery_folds, whole, with_signal
from nervelane.kernels.backends import get_backend
from nervelane.pipelines import (
    MismatchError,
    Model,
    Pipeline,
    Policy,
    RecipeError,
    TrainingError,
    predict,
    train,
)
from nervelane.pipelines.artifacts import overrules
from nervelane.pipelines.artifacts.components import Components, cleaning_matrix
from nervelane.pipelines.artifacts.excerpt import Excerpt
from nervelane.pipelines.artifacts.fit import Fit
from nervelane.pipelines.channels.matching import Route
from nervelane.pipelines.cleaning import checks
from nervelane.pipelines.cleaning.refit import refit
from nervelane.pipelines.decoding.decoder import Decoder
from nervelane.pipelines.engine.history import History
from nervelane.pipelines.journal.recorder import Recorder
from nervelane.pipelines.journal.replay import replay
from tests.support.kernels import chunks, cuts
from tests.support.models import altered, eeg, imagery, imagining, labels_of, recipe, signal_of

ROUTE = Route(np.arange(14), np.ones(14), 14)
NOTHING = (np.zeros((14, 0)), np.zeros((0, 14)))
ESTIMATING = Policy(max_estimated_channels=2)
FZ, CZ = 3, 7


def trained():
    return Components(**imagery().learned["signal.2"])


def refitted(signal, backend="cpu", model=None, **options):
    return refit(model or imagery(), trained(), signal, ROUTE, get_backend(backend), least_s=10, **options)


def with_dead(signal, *spans):
    signal = signal.copy()
    for column, start, stop in spans:
        signal[start:stop, column] = 0
    return signal


def runs(decisions):
    """Each stretch of one state and one set of estimates, where a command or a rejection is `running`."""
    states = [("running" if d.state in ("active", "rejected") else d.state, *d.estimated) for d in decisions]
    return [state for index, state in enumerate(states) if index == 0 or state != states[index - 1]]


@settings(max_examples=6)
@given(cut_at=cuts(1200))
def test_a_change_of_matrix_and_an_estimate_are_the_same_for_any_chunking_and_lose_no_hop(backend, cut_at):
    signal = with_dead(imagining(5)[:1200], (FZ, 500, None))

    def decisions(cut_at):
        pipeline, found = Pipeline(imagery(), ESTIMATING, backend=backend.name), []
        for chunk in chunks(signal, sorted({*cut_at, 310})):
            found += pipeline.push(chunk)
            if pipeline.received == 310 and len(chunk):
                pipeline.clean(imagery().id, *NOTHING, 125)
        return found

    found = decisions(cut_at)
    assert found == decisions([])
    assert [decision.sample for decision in found] == list(range(124, 1200, 25))


def test_after_a_fade_the_new_matrix_holds_even_across_a_restart(backend):
    pipeline = Pipeline(imagery(), backend=backend.name)
    for after_the_change in (lambda: pipeline.push(imagining(5)[:250]), pipeline.reset):
        pipeline.clean(imagery().id, *trained().taken, 0)
        pipeline.push(imagining(5)[:250])
        assert not np.array_equal(*np.hsplit(pipeline.decoder.latest_cleaned(125), 2))
        pipeline.clean(imagery().id, *NOTHING, 125)
        after_the_change()
        pipeline.push(imagining(5)[:125])
        np.testing.assert_array_equal(*np.hsplit(pipeline.decoder.latest_cleaned(125), 2))
    with pytest.raises(MismatchError, match="doesn't run"):
        pipeline.clean("another", *NOTHING, 0)


ACTIONS = {
    "nothing": lambda pipeline, backend: None,
    "keep": lambda pipeline, backend: pipeline.clean(pipeline.decoder.model.id, *NOTHING, 300),
    "remove": lambda pipeline, backend: pipeline.clean(pipeline.decoder.model.id, *trained().taken, 300),
    "swap": lambda pipeline, backend: pipeline.swap(Decoder(imagery(asr=True), backend, live=True)),
    "forbid": lambda pipeline, backend: pipeline.configure(Policy(), "rest", armed=True),
    "drop": lambda pipeline, backend: pipeline.skip(0),
}
steps = st.lists(st.tuples(st.sampled_from(list(ACTIONS)), st.integers(1, 250)), max_size=3)


@settings(max_examples=10)
@given(before=steps, during=steps)
def test_a_recording_begun_in_a_fade_or_an_estimate_replays_exactly(
    backend, tmp_path_factory, before, during
):
    path, signal = tmp_path_factory.mktemp("take") / "take.xdf", with_dead(imagining(10), (FZ, 200, None))
    pipeline, made, replayed = Pipeline(imagery(), ESTIMATING, backend=backend.name), [], []

    def step(action, count):
        ACTIONS[action](pipeline, backend)
        chunk = signal[pipeline.received :][:count]
        return chunk, pipeline.push(chunk)

    for action in [("nothing", 300), *before, ("keep", 40)]:
        step(*action)
    recorder = Recorder(path, backend.name, lambda stopped: None, pytest.fail)
    summary = {"name": "cap", "type": "EEG", "source_id": "1", "rate": 250.0, "format": "float32"}
    recorder.add_stream(summary, [(name, "EEG", "uV") for name in imagery().channels], pipeline.received)
    recorder.follow(pipeline)
    for action in [("nothing", 60), *during, ("remove", 200)]:
        chunk, decisions = step(*action)
        recorder.add_chunk(
            chunk, np.arange(-len(chunk), 0.0) + pipeline.received, 0.0, [(d, 0.0) for d in decisions]
        )
        made += decisions
    recorder.close().result()
    replay(path, on_hop=lambda decision, time_s: replayed.append(decision))
    assert replayed == made


def test_a_refit_follows_moved_blinks_under_the_same_number(backend):
    new = refitted(imagining(30, "moved"), backend.name)
    assert new.removed_numbers == trained().removed_numbers
    blinks = imagining(30, "moved") - imagining(30, "absent")
    assert np.abs(blinks @ cleaning_matrix(*new.taken).T).max() < 0.1 * blinks.max()
    assert np.abs(blinks @ cleaning_matrix(*trained().taken).T).max() > 0.3 * blinks.max()


@pytest.mark.parametrize("blinks", ["as_trained", "absent"])
def test_a_refit_changes_nothing_without_cause(blinks):
    assert refitted(imagining(30, blinks)) is None


def test_a_new_artifact_in_a_minute_without_blinks_does_not_bring_the_blinks_back():
    pulse = (np.arange(7500) % 210 < 6) * 60.0
    new = refitted(imagining(30, "absent") + np.outer(pulse, np.linspace(-1, 1, 14)))
    assert sorted(map(new.reason, new.removed_numbers)) == ["eye", "heart"]
    np.testing.assert_allclose(cleaning_matrix(*new.taken) @ trained().taken[0], 0, atol=1e-6)


def test_a_refit_leaves_out_bad_signal_and_refuses_too_much_of_it():
    assert refitted(with_dead(imagining(30, "moved"), (CZ, 2000, 2500))).removed.sum() == 1
    with pytest.raises(
        TrainingError, match=r"4 s of good recent signal, and a refit needs 10. Mend Cz \(flat\)"
    ):
        refitted(with_dead(imagining(30, "moved"), (CZ, 1100, None)))


def test_a_refit_that_does_not_converge_is_refused():
    settings = imagery().blueprint.model_dump()
    settings["recipe"]["signal"][2]["max_iterations"] = 1
    hasty = Model(type(imagery().blueprint).model_validate(settings), imagery().learned)
    with pytest.raises(TrainingError, match="did not converge in 1 iterations"):
        refitted(imagining(30, "moved"), model=hasty)


def test_a_wandering_fit_counts_once_its_artifacts_stay_put_through_a_run(monkeypatch):
    wandering = trained().but(converged=np.array([False]))
    astray = wandering.but(removed=wandering.removed | (np.arange(len(wandering)) == 10))

    def refit_with(*runs):
        ahead = iter(runs)
        monkeypatch.setattr(Fit, "components", lambda *_, **__: next(ahead))
        return refitted(imagining(30))

    assert refit_with(wandering, astray, wandering, wandering) is None
    with pytest.raises(TrainingError, match="did not converge"):
        refit_with(wandering, astray, wandering, astray, wandering)


def test_a_matrix_that_takes_the_rhythms_or_misleads_the_model_is_refused():
    signal, before = imagining(10, "absent"), cleaning_matrix(*trained().taken)
    with pytest.raises(TrainingError, match="take 75% of the signal"):
        checks.check_rhythms(before, before / 2, Excerpt(signal, 250))
    decoder, mirrored = (
        Decoder(imagery(), get_backend("cpu"), live=False),
        np.eye(14)[[*range(5), 9, 8, 7, 6, 5, *range(10, 14)]],
    )
    with pytest.raises(TrainingError, match="move the model's probabilities"):
        checks.check_answers(before, mirrored @ before, decoder, signal, signal)


@functools.cache
def of_another_kind(kind):
    """A regression on which hand is imagined, or a model of the first half second of each trial."""
    signal = [*imagery().recipe.signal]
    if kind == "epochs":
        plan = recipe(
            window_ms=500, hop_ms=100, signal=signal, features=imagery().recipe.features, epochs=True
        )
        return train(plan, [eeg()], backend="cpu")
    labels = labels_of(eeg())
    recording = altered(eeg(), labels=None, targets={"side": 1.0 * (labels == "right") - (labels == "left")})
    plan = {**dict(imagery().recipe), "classifiers": [], "regressors": [{"stage": "ridge"}]}
    return train(recipe(**plan), [recording], backend="cpu")


@pytest.mark.parametrize(
    ("kind", "words"), [("regression", r"side by \d+% of its range"), ("epochs", "probabilities")]
)
def test_a_regression_and_a_model_of_epochs_take_a_good_refit_and_refuse_a_misleading_one(kind, words):
    model, cpu = of_another_kind(kind), get_backend("cpu")
    own = Components(**model.learned["signal.2"])
    assert refit(model, own, imagining(30, "moved"), ROUTE, cpu, least_s=10).removed.sum() == 1
    signal, before = imagining(10, "absent"), cleaning_matrix(*own.taken)
    mirrored = np.eye(14)[[*range(5), 9, 8, 7, 6, 5, *range(10, 14)]]
    with pytest.raises(TrainingError, match=words):
        checks.check_answers(before, mirrored @ before, Decoder(model, cpu, live=False), signal, signal)


def test_an_overrule_follows_its_map_and_its_model():
    (blink,) = trained().removed_numbers
    keep = [overrules.Overrule(model_id=imagery().id, removed=False, map=trained().mixing[:, blink].tolist())]
    shuffled = trained().reordered(np.roll(np.arange(14), 3), -np.ones(14))
    assert list(overrules.bind(keep, imagery().id, shuffled)) == [blink + 3]
    assert overrules.chosen(shuffled, keep, imagery().id).removed_numbers == []
    assert overrules.chosen(shuffled, keep, "another").removed_numbers == [blink + 3]
    assert refitted(imagining(30), overrules=keep) is None


@settings(max_examples=15)
@given(cut_at=cuts(300), cleared_at=st.integers(0, 12))
def test_the_history_saves_the_latest_continuous_samples(tmp_path_factory, cut_at, cleared_at):
    signal, history, start, path = (
        np.arange(600.0).reshape(300, 2),
        History(4, 20, 2),
        0,
        tmp_path_factory.mktemp("h") / "f",
    )
    for number, chunk in enumerate(chunks(signal, cut_at)):
        if number == cleared_at and len(chunk):
            history.clear()
            start = int(chunk[0, 0]) // 2
        history.add(chunk)
    history.save(path, None).result()
    saved = np.fromfile(path, history.dtype).reshape(-1, 2)
    np.testing.assert_array_equal(saved, signal[max(start, 220) :])


def test_asr_takes_a_burst_out_and_reports_its_delay(backend):
    signal, random = imagining(5, "absent").copy(), np.random.default_rng(0)
    burst = np.outer(150 * np.hanning(100) * random.standard_normal(100), random.standard_normal(14))
    after = []
    for size in (0, 1):
        signal[610:710] += size * burst
        pipeline = Pipeline(imagery(asr=True), backend=backend.name)
        pipeline.push(signal[:750])
        after.append(pipeline.decoder.latest_cleaned(125)[:, 14:])
    assert np.linalg.norm(after[1] - after[0]) < 0.1 * np.linalg.norm(burst)
    (fit,) = (fit for fit in imagery(asr=True).describe()["fits"] if fit["stage"] == "asr")
    assert (fit["delay_ms"], pipeline.decoder.delay) == (100, 25)


def test_behind_a_delay_a_window_is_a_command_only_when_its_signal_is_from_after_the_cue():
    firsts = []
    for asr in (False, True):
        pipeline = Pipeline(imagery(asr=asr), backend="cpu")
        pipeline.set_gate(["go"], 1000)
        pipeline.mark(750, "go")
        firsts.append(
            next(d.sample for d in pipeline.push(imagining(5)) if d.state not in ("warming_up", "idle"))
        )
    assert firsts == [750 + 124, 750 + 124 + 25]


@pytest.mark.parametrize(
    ("stages", "words"),
    [
        (["asr"], "after a filter with highpass_hz"),
        (["repair"], "after a filter with highpass_hz"),
        (["filter", "reference", "repair"], "before reference"),
    ],
)
def test_a_stage_in_a_place_where_it_cannot_work_is_refused(stages, words):
    signal = [{"stage": name, **({"highpass_hz": 1} if name == "filter" else {})} for name in stages]
    with pytest.raises(RecipeError, match=words):
        train(recipe(signal=signal), [eeg()], backend="cpu")


@pytest.mark.parametrize(
    ("policy", "spans", "expected"),
    [
        (Policy(), [(FZ, 700, None)], [("bad_signal",)]),
        (
            ESTIMATING,
            [(FZ, 700, 1300)],
            [("bad_signal",), ("bad_signal", "Fz"), ("running", "Fz"), ("running",)],
        ),
        (ESTIMATING, [(column, 700, None) for column in (2, FZ, 4)], [("bad_signal",)]),
        (
            Policy(max_estimated_channels=1),
            [(FZ, 700, None), (CZ, 1500, None)],
            [("bad_signal",), ("bad_signal", "Fz"), ("running", "Fz"), ("bad_signal", "Fz"), ("bad_signal",)],
        ),
    ],
    ids=["not allowed", "and mended", "too many", "and then one too many"],
)
def test_a_channel_that_dies(backend, policy, spans, expected):
    policy = policy.model_copy(update={"await_rest": False})  # The hand is imagined throughout.
    decisions = Pipeline(imagery(), policy, backend=backend.name).push(with_dead(imagining(10), *spans))
    assert runs(decisions) == [("warming_up",), ("running",), *expected]
    assert all(
        d.confidence >= 0.8 and d.label == "left" for d in decisions if d.state == "active" and d.estimated
    )


def test_a_model_that_warmed_up_on_a_dead_channel_gives_no_command_from_it():
    pipeline, signal = (
        Pipeline(imagery(), ESTIMATING, backend="cpu"),
        with_dead(imagining(10), (FZ, 500, 1200)),
    )
    assert runs(pipeline.push(signal[:1000]))[-1] == ("running", "Fz")
    pipeline.swap(Decoder(imagery(), get_backend("cpu"), live=True))
    assert runs(pipeline.push(signal[1000:])) == [("running", "Fz"), ("bad_signal",), ("running",)]


def test_a_channel_that_the_others_know_nothing_of_is_not_estimated():
    signal = signal_of(eeg()).copy()
    signal[:, CZ] = np.random.default_rng(0).normal(0, 10, len(signal))
    model = train(imagery().recipe, [altered(eeg(), signal)], backend="cpu")
    assert "Cz" in model.describe()["fits"][0]["not_estimable"]
    dying = altered(eeg(), with_dead(signal, (CZ, 700, None)))
    assert runs(list(predict(model, dying, ESTIMATING, backend="cpu")))[2:] == [("bad_signal",)]


def test_on_real_eeg_an_estimated_channel_keeps_commands_coming_and_no_more_of_them_are_wrong(data):
    run, model = next(imagery_folds(data, "S007", "cpu"))
    dying = with_signal(run, with_dead(whole(run), (run.channels.index("C3.."), 320, None)))
    (right, wrong), (still_right, now_wrong) = (
        commands(model, each, ESTIMATING, "cpu") for each in (run, dying)
    )
    assert still_right > right / 2
    assert now_wrong <= wrong
