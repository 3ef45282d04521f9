import numpy as np
import pytest

from nervelane import pipelines as nl
from nervelane.pipelines.models.file import from_bytes, to_bytes
from nervelane.pipelines.simulation.eeg import SimulatedEeg

RATE = 250


def tones(seconds, seed=0, **sizes):
    """Two channels of faint noise, with a sine in each band."""
    times = np.arange(seconds * RATE)[:, None] / RATE
    signal = np.random.default_rng(seed).normal(0, 0.05, (len(times), 2))
    for hz, size in ({"f2": 10, "f6": 10, "f10": 10, "f14": 3, "f22": 5, "f38": 2} | sizes).items():
        signal += np.multiply(size, np.sin(2 * np.pi * int(hz[1:]) * times))
    return signal


def trained(backend="cpu", signal=None, **stage):
    recipe = nl.load_recipe("neurofeedback").model_dump(exclude_unset=True)
    recipe["regressors"][0].update(stage)
    baseline = nl.Recording.from_array(tones(25) if signal is None else signal, RATE, channels=["O1", "O2"])
    return nl.train(nl.load_recipe(recipe), [baseline], backend=backend)


def last(model, signal, backend="cpu"):
    return nl.Pipeline(model, backend=backend).push(signal)[-1]


def test_a_control_is_the_bands_power_over_the_baselines_in_db(backend):
    model = from_bytes(to_bytes(trained(backend.name)))
    assert last(model, tones(3, 1), backend.name).controls == pytest.approx(
        dict.fromkeys(("theta", "alpha", "smr", "beta", "theta_beta", "alpha_theta"), 0), abs=0.1
    )
    decision = last(model, tones(3, 1, f10=20, f6=(10, 2.5)), backend.name)
    expected = {"theta": -6.02, "alpha": 6.02, "smr": 0, "beta": 0, "theta_beta": -6.02, "alpha_theta": 12.04}
    assert decision.state == "active" and decision.controls == pytest.approx(expected, abs=0.15)


def test_a_control_may_have_its_own_channels():
    model = trained(controls=[{"name": "right", "band_hz": [8, 13], "channels": ["o2"]}], artifacts=[])
    assert last(model, tones(3, f10=(30, 5))).controls == pytest.approx({"right": -6.02}, abs=0.1)


@pytest.mark.parametrize("artifact", [{"f2": (10, 40)}, {"f38": (6, 2)}])
def test_slow_or_fast_power_on_one_channel_holds_every_control(backend, artifact):
    decision = last(trained(backend.name), tones(3, **artifact), backend.name)
    assert (decision.state, decision.reason) == ("rejected", "artifact")
    assert set(decision.controls.values()) == {None}


def test_artifacts_in_the_baseline_are_no_part_of_it():
    model = trained(signal=np.vstack([tones(18), tones(12, f2=35, f38=8, f6=30)]))
    assert last(model, tones(3)).controls["theta"] == pytest.approx(0, abs=0.1)


def test_each_simulated_blink_is_held_and_offline_is_live():
    def recorded(head, seconds):
        return nl.Recording.from_array(head.render("rest", seconds * RATE), RATE, channels=head.channels)

    model = nl.train("neurofeedback", [recorded(SimulatedEeg(0), 40)], backend="cpu")
    later = recorded(head := SimulatedEeg(1), 30)
    decisions = list(nl.predict(model, later, backend="cpu"))
    assert decisions == nl.Pipeline(model, backend="cpu").push(later.read(0, later.samples))
    warm = [each for each in decisions if each.state != "warming_up"]
    gaps_s = (
        np.abs(np.subtract.outer([each.sample - RATE / 2 for each in warm], head.blink_samples)).min(axis=1)
        / RATE
    )
    held = np.array([each.reason == "artifact" for each in warm])
    assert held[gaps_s < 0.25].mean() == 1 and held[gaps_s > 1].mean() < 0.05


def test_mistakes_name_their_remedy():
    with pytest.raises(nl.TrainingError, match=r"under 20 s long\. Record about a minute"):
        trained(signal=tones(10))
    with pytest.raises(nl.RecipeError, match=r"add the band \[9, 11\]"):
        trained(controls=[{"name": "narrow", "band_hz": [9, 11]}])
    with pytest.raises(nl.TrainingError, match="needs Cz, but the channels are O1"):
        trained(controls=[{"name": "top", "band_hz": [8, 13], "channels": ["Cz"]}])
    model, recording = trained(), nl.Recording.from_array(tones(25), RATE, channels=["O1", "O2"])
    for use in (
        nl.evaluate,
        nl.adapt,
        nl.export_features,
        lambda _, own: nl.cross_validate("neurofeedback", own),
    ):
        with pytest.raises(nl.NervelaneError, match=r"neurofeedback|baseline"):
            use(model, [recording])
