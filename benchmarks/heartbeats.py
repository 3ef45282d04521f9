"""The preset `heartbeats` on the MIT-BIH records of `ecg_beats`, each left out in turn.

The detector, the features and the classifier were chosen on the scores of every second record, so the others
are given apart. Run it with `python -m benchmarks.heartbeats DATA_FOLDER`.
"""

import argparse
from pathlib import Path

import numpy as np

from nervelane.pipelines import cross_validate, read_recording
from nervelane.pipelines.evaluation.beats import score_of


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--backend", default="auto")
    arguments = parser.parse_args()
    recordings = [read_recording(path) for path in sorted(arguments.data.glob("ecg_beats/*.hea"))]
    score = cross_validate("heartbeats", recordings, backend=arguments.backend)
    print("All records", *score.summary(), sep="\n  ")
    for name, folds in (("Tuned on", score.folds[::2]), ("The others", score.folds[1::2])):
        table = np.sum([fold["confusion"] for fold in folds], axis=0)
        print(name, *score_of(np.array([table, 0 * table]), []).summary()[:4], sep="\n  ")
    for fold in score.folds:
        print(fold["held_out"], f"{fold['beats_found']:.2%}", fold["confusion"])


if __name__ == "__main__":
    main()
