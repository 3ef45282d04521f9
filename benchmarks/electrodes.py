"""Electrodes chosen on one recording of emg_hd, and scored on the other.

Run it with `python -m benchmarks.electrodes DATA_FOLDER`.
"""

import argparse
import itertools
from pathlib import Path

import numpy as np
import scipy.io

from nervelane.kernels.backends import get_backend
from nervelane.pipelines import Recording, analyze_channels, evaluate, load_recipe, train

_GESTURES = ("rest", "fist", "raise", "lower", "open")


def read_hd(data, trial):
    """5 s of rest, four gestures of 5 s, and 3 s of rest."""
    variables = scipy.io.loadmat(data / f"emg_hd/001-Session1{trial}-001.mat", simplify_cells=True)
    labels = np.repeat([_GESTURES[n] for n in (0, *variables["p"]["sequence"], 0)], [5000] * 5 + [3000])
    return Recording.from_array(
        variables["raw"][:, :64] * variables["p"]["lsbmV"], 1000, labels=labels, unit="mV"
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data = parser.parse_args().data
    first, second, preset = read_hd(data, "Train"), read_hd(data, "Test"), load_recipe("emg-classic")

    def accuracy(channels):
        model = train(preset.model_copy(update={"channels": channels}), [first], settle_s=1)
        return evaluate(model, [second], settle_s=1).balanced_accuracy

    def chosen(budget, **options):
        return accuracy(analyze_channels([first], budget, settle_s=1, **options).recipe.channels)

    print(f"{get_backend('auto').hardware()}\nall 64: {accuracy(None):.1%}")
    for budget in (8, 2):
        scores = [chosen(budget, seed=seed) for seed in range(10)]
        print(f"genetic, {budget}: mean of 10 seeds {np.mean(scores):.1%}, least {min(scores):.1%}")
        print(f"rough, at most {budget}: {chosen(budget, method='rough'):.1%}")
    pairs = list(itertools.combinations(first.channels, 2))
    sample = np.random.default_rng(0).choice(len(pairs), 300, replace=False)
    print(f"median of 300 random pairs: {np.median([accuracy(pairs[index]) for index in sample]):.1%}")


if __name__ == "__main__":
    main()
