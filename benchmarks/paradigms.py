"""SSVEP, P300 and proportional control. Run it with `python -m benchmarks.paradigms DATA_FOLDER`."""

import argparse
from pathlib import Path

import numpy as np

from nervelane.kernels.backends import get_backend
from nervelane.pipelines import evaluate, load_recipe, predict, read_recording, train
from nervelane.pipelines.simulation.amplifier import record
from nervelane.pipelines.simulation.emg import SimulatedEmg
from nervelane.pipelines.simulation.presets import simulated_for


def runs(data, folder):
    return [read_recording(file) for file in sorted((data / folder).glob("*.npz"))]


def ssvep_accuracy(data, backend):
    """The share of both runs' trials that are right, each with the frequencies found in the other."""
    first, second = runs(data, "eeg_ssvep")
    models = [train("ssvep", [run], backend=backend) for run in (second, first)]
    scores = [
        evaluate(model, [run], backend=backend) for model, run in zip(models, (first, second), strict=True)
    ]
    accuracy = np.average(
        [score.trial_accuracy for score in scores], weights=[score.trials for score in scores]
    )
    return accuracy, [model.describe()["fits"][0]["frequencies_hz"] for model in models]


def p300_auc(data, backend, order=1):
    """From the first run to the second, or with an `order` of -1 the other way."""
    training, test = runs(data, "eeg_p300")[::order]
    return evaluate(train("p300", [training], backend=backend), [test], backend=backend).auc


def reaction_ms(preset, backend):
    """On the simulated armband: the times from each onset to its label, and from each release to rest."""
    arm = SimulatedEmg(1)
    arm.trial_s = 1.207  # So that the changes fall all over the hops' grid.
    model, played = train(preset, [simulated_for(preset, 0)], backend=backend), record(arm, 6)
    decisions, times = list(predict(model, played, backend=backend)), ([], [])
    for trial in played.trials[1:]:
        end = next(d.sample + 1 for d in decisions if d.sample >= trial.start and d.label == trial.label)
        times[trial.label == "rest"].append(1000 * (end - trial.start) / played.rate_hz)
    return times


def commanded_share(file, recipe, backend):
    """The share of held-out gesture windows whose label is the gesture."""
    model = train(recipe, [read_recording(file, reps="0-3")], settle_s=1, backend=backend)
    test = read_recording(file, reps="4-")
    truth = np.full(test.samples, "", "U32")
    for trial in test.trials:
        truth[trial.start + round(1.2 * test.rate_hz) : trial.stop] = trial.label * (trial.label != "rest")
    return np.mean(
        [d.label == truth[d.sample] for d in predict(model, test, backend=backend) if truth[d.sample]]
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, backend = parser.parse_args().data, get_backend("auto").name
    accuracy, frequencies = ssvep_accuracy(data, backend)
    print(f"Back end {backend}.\nssvep: {accuracy:.1%} of the trials, at {frequencies} Hz")
    print(f"p300: AUC {p300_auc(data, backend):.3f}, and the other way {p300_auc(data, backend, -1):.3f}")
    forces = [[simulated_for("emg-proportional", seed)] for seed in (0, 1)]
    print("Simulated forces:", *evaluate(train("emg-proportional", forces[0]), forces[1]).summary())
    for preset in ("emg", "emg-classic"):
        onsets, releases = (np.percentile(times, [50, 100]) for times in reaction_ms(preset, backend))
        print(f"{preset}, simulated, median and longest: onset {onsets} ms, release {releases} ms")
    preset, files = load_recipe("emg-classic"), sorted(data.glob("emg_myo/*session1.npz"))
    for name, recipe in (("with", preset), ("without", preset.model_copy(update={"speed": None}))):
        share = np.mean([commanded_share(file, recipe, backend) for file in files])
        print(f"emg_myo, emg-classic {name} speed: {share:.1%} of the gestures' windows are commanded")


if __name__ == "__main__":
    main()
