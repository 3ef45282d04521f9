"""What the rest gate saves and costs on emg_myo. Run it with `python -m benchmarks.rest_gate DATA_FOLDER`."""

import argparse
import dataclasses
import time
from collections import Counter
from pathlib import Path

import numpy as np

from nervelane.kernels.backends import get_backend
from nervelane.pipelines import Model, evaluate, load_recipe, predict, read_recording, train

SETTLE_S = 1.0


def with_and_without_gate(preset, recording, backend, **gate):
    """One model, and the same with its gate taken off."""
    recipe = load_recipe({**dict(load_recipe(preset)), "rest_gate": gate})
    gated = train(recipe, [recording], settle_s=SETTLE_S, backend=backend)
    blueprint = gated.blueprint.model_copy(
        update={"recipe": gated.recipe.model_copy(update={"rest_gate": None})}
    )
    return gated, Model(blueprint, {key: part for key, part in gated.learned.items() if key != "rest_gate"})


def command_times(model, recording, backend):
    """For each gesture, the ms from its label's start to the first and the last command of it, or NaN."""
    times = []
    for start, stop in recording.segments:
        piece = dataclasses.replace(
            recording,
            samples=stop - start,
            read=lambda a, b, at=start: recording.read(at + a, at + b),
            breaks=(),
        )
        decisions = list(predict(model, piece, backend=backend))
        samples, labels = (
            np.array([start + d.sample for d in decisions]),
            np.array([d.label for d in decisions]),
        )
        margin = SETTLE_S * recording.rate_hz  # People move before and after the timer that sets the labels.
        for trial in recording.trials_between(start, stop):
            if trial.label != model.rest:
                near = (samples >= trial.start - margin) & (samples < trial.stop + margin)
                right = samples[near & (labels == trial.label)] - trial.start
                times.append(1000 * right[[0, -1]] / recording.rate_hz if len(right) else [np.nan] * 2)
    return np.array(times)


def compare(pairs, preset, backend, **gate):
    """Totals over (training, test) recordings, and the delay that the gate adds to each start and end."""
    totals, delays = Counter(), []
    for learned, tested in pairs:
        models = with_and_without_gate(preset, learned, backend, **gate)
        for name, model in zip(("gated", "plain"), models, strict=True):
            score = evaluate(model, [tested], settle_s=SETTLE_S, backend=backend)
            totals.update(
                {f"{name} entries": score.false_activations, f"{name} missed": score.missed_gestures}
            )
            totals.update({f"{name} accuracy": score.balanced_accuracy / len(pairs)})
        totals.update(minutes=score.rest_minutes, gestures=score.gestures)
        delays.append(np.subtract(*(command_times(model, tested, backend) for model in models)))
    return totals, np.concatenate(delays)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--presets", nargs="+", default=["emg", "emg-classic"])
    parser.add_argument(
        "--splits", nargs="+", default=["0-3:4-5", "0-1,4-5:2-3", "2-5:0-1"], help="learned:tested"
    )
    parser.add_argument("--files", default="*.npz")
    options, backend = parser.parse_args(), get_backend("auto")
    files = sorted((options.data / "emg_myo").glob(options.files))
    print(f"{backend.hardware()}, {len(files)} recordings, settle {SETTLE_S:g} s, the default policy")
    for preset in options.presets:
        for split in options.splits:
            began = time.perf_counter()
            pairs = [[read_recording(file, reps=reps) for reps in split.split(":")] for file in files]
            totals, delays = compare(pairs, preset, backend.name)
            plain, gated = (totals[f"{name} entries"] for name in ("plain", "gated"))
            starts, ends = delays[~np.isnan(delays[:, 0])].T
            print(
                f"{preset}, repetitions {split} ({time.perf_counter() - began:.0f} s)\n"
                f"  entries per minute of rest: {plain / totals['minutes']:.2f} without the gate, "
                f"{gated / totals['minutes']:.2f} with it "
                f"({plain} and {gated}: {gated / max(plain, 1):.0%})\n"
                f"  gestures missed of {totals['gestures']}: {totals['plain missed']} without, "
                f"{totals['gated missed']} with\n"
                f"  balanced accuracy: {totals['plain accuracy']:.1%} without, "
                f"{totals['gated accuracy']:.1%} with\n"
                f"  delay added to a start: median {np.median(starts):.0f} ms, mean {starts.mean():.0f}, "
                f"90th percentile {np.percentile(starts, 90):.0f}. To a stop: at most {ends.max():.0f} ms",
                flush=True,
            )


if __name__ == "__main__":
    main()
