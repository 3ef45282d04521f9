"""What the wearer feels, as evaluation counts it."""

import numpy as np
import pytest

from nervelane.pipelines import Policy, cross_validate, evaluate, predict, train
from nervelane.pipelines.evaluation.commands import Commands
from nervelane.pipelines.evaluation.playing import REJECTED, WARMING_UP
from nervelane.pipelines.simulation.emg import SimulatedEmg
from tests.support.models import at_once, commands_in, emg, everyday, grip, recipe

BOLD = Policy(caution=0)


def test_a_worked_example():
    """Hops of 50 ms, and rest is class 0."""
    commands, n, w = Commands(grip().layout, 0, [0.5, 1.0]), REJECTED, WARMING_UP
    commands.add_idle("background", np.array([[w, 0, 1, 1, 2, n, 2], [w, 0, n, n, n, n, 2]]), np.arange(7))
    commands.add_idle("untaught", np.array([[n, n, n, 1], [n, n, n, n]]), np.arange(4))
    commands.add_gesture(1, np.array([[0, n, 2, 1, 1], [0, n, n, n, n]]), np.arange(1, 5), 1.0)
    found = commands.figures()
    assert (found["false_starts"], found["background_command_share"]) == (3, 4 / 6)
    assert found["false_starts_per_hour"] == pytest.approx(3 * 3600 / 0.3)
    assert (found["untaught_share"], found["commanded_share"], found["wrong_share"]) == (0.25, 0.5, 0.25)
    assert found["time_to_command_ms"] == pytest.approx(150)
    assert [list(point.values()) for point in found["trade"]] == [
        pytest.approx([0.5, 36_000, 0]),
        pytest.approx([1.0, 12_000, 1]),
    ]


def test_false_starts_are_those_that_a_controller_would_get_at_each_caution(backend):
    found = evaluate(grip(), [emg(1)], background=[everyday(9)], policy=BOLD, backend=backend.name)
    counts = [
        len(
            commands_in(predict(grip(), everyday(9), at_once(caution=point["caution"]), backend=backend.name))
        )
        for point in found.trade
    ]
    assert found.false_starts == counts[0] > 0
    rates = [point["false_starts_per_hour"] for point in found.trade]
    np.testing.assert_allclose(rates, 60 * np.array(counts) / found.background_minutes)
    assert found.background_minutes == pytest.approx(1, abs=0.01)


def test_untaught_gestures_are_counted_apart():
    model = grip(classes=("rest", "fist", "open"))
    gated, plain = (
        evaluate(model, [emg(1)], settle_s=0.3, policy=Policy(rest_gate=is_on), backend="cpu")
        for is_on in (True, False)
    )
    assert (gated.untaught_share, gated.wrong_share, gated.missed_gestures) == (0, 0, 0)
    assert plain.untaught_share > 0.9 and gated.commanded_share > 0.98
    assert 100 <= gated.time_to_command_ms <= plain.time_to_command_ms + 50


def test_background_that_was_learned_from_is_not_scored():
    model = train(recipe(), [emg()], background=[everyday(1, 20)], backend="cpu")
    found = evaluate(model, [emg(1)], background=[everyday(1, 20), everyday(2, 30)], backend="cpu")
    assert found.background_minutes == pytest.approx(0.5, abs=0.03)


def test_cross_validation_scores_each_part_of_the_background_with_a_fold_that_never_saw_it():
    found = cross_validate(recipe(), [emg()], background=[everyday(1)], policy=BOLD, backend="cpu")
    assert found.background_minutes == pytest.approx(1, abs=0.03)
    assert (
        0
        < found.false_starts
        < evaluate(grip(), [emg(1)], background=[everyday(1)], policy=BOLD, backend="cpu").false_starts
    )


def test_a_regression_has_false_starts_too():
    first, second = (SimulatedEmg(seed).record_forces(40) for seed in (0, 1))
    plain, taught = (
        evaluate(model, [second], background=[everyday(9)], backend="cpu")
        for background in ([], [everyday(1)])
        for model in [train("emg-proportional", [first], background=background, backend="cpu")]
    )
    assert taught.background_command_share < plain.background_command_share < 0.5
