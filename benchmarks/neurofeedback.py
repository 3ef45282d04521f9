"""How the preset `neurofeedback` holds during real blinks.

Run it with `python -m benchmarks.neurofeedback DATA_FOLDER`.
"""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.mixtures import BLINKS_S
from nervelane import pipelines as nl

MONTAGES = {"30 channels": None, "Fz, Cz, Pz and Oz": ["Fz", "Cz", "Pz", "Oz"], "FPz": ["FPz"]}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    file = parser.parse_args().data / "eeg_blinks/eeglab_data.set"
    every = [name for name in nl.read_recording(file).channels if "EOG" not in name]
    for name, channels in MONTAGES.items():
        whole = nl.read_recording(file, channels=channels or every)
        rate_hz, minute = whole.rate_hz, round(60 * whole.rate_hz)
        baseline = nl.Recording.from_array(whole.read(0, minute), rate_hz, channels=whole.channels)
        later = [
            each for each in nl.predict(nl.train("neurofeedback", [baseline]), whole) if each.sample > minute
        ]
        middles_s = np.array([each.sample / rate_hz - 0.5 for each in later])
        gaps_s = np.abs(np.subtract.outer(middles_s, BLINKS_S)).min(axis=1)
        theta = np.array([each.controls["theta"] for each in later], float)
        is_held, near = np.isnan(theta), gaps_s < 0.25
        print(
            f"{name}: held in {is_held[near].mean():.0%} of the windows around a blink, and in "
            f"{is_held[gaps_s > 1].mean():.0%} of those far from one. Theta as sent is "
            f"{np.nanmean(theta[gaps_s < 0.5]):+.1f} dB near a blink, "
            f"and {np.nanmean(theta[gaps_s > 1]):+.1f} far off."
        )


if __name__ == "__main__":
    main()
