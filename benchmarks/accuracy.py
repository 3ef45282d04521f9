"""The presets' accuracy on real recordings. Run it with `python -m benchmarks.accuracy DATA_FOLDER`."""

import argparse
from pathlib import Path

import numpy as np

from benchmarks.electrodes import read_hd
from nervelane.kernels.backends import get_backend
from nervelane.pipelines import evaluate, predict, read_recording, train


def emg_accuracy(data, participant, preset, backend):
    """Balanced accuracy per window, from repetitions 0-3 to 4-7."""
    file = data / f"emg_3dc/participant{participant}.npz"
    model = train(preset, [read_recording(file, reps="0-3")], backend=backend)
    return evaluate(model, [read_recording(file, reps="4-7")], backend=backend).balanced_accuracy


def myo_accuracy(file, preset, backend):
    """Balanced accuracy per window within one recording, from repetitions 0-2 to 3-5."""
    model = train(preset, [read_recording(file, reps="0-2")], settle_s=1, backend=backend)
    return evaluate(model, [read_recording(file, reps="3-5")], settle_s=1, backend=backend).balanced_accuracy


def hd_accuracy(data, preset, backend):
    """Balanced accuracy per window, from the high-density array's training recording to its test one."""
    model = train(preset, [read_hd(data, "Train")], settle_s=1, backend=backend)
    return evaluate(model, [read_hd(data, "Test")], settle_s=1, backend=backend).balanced_accuracy


def imagery_accuracy(data, subject, backend):
    """The share of trials that are right, with each run left out in turn."""
    runs = [read_recording(file) for file in sorted(data.glob(f"eeg_mi/{subject}*_16ch.edf"))]
    right = trials = 0
    for left_out in runs:
        others = [run for run in runs if run is not left_out]
        score = evaluate(
            train("motor-imagery", others, classes=["T1", "T2"], backend=backend), [left_out], backend=backend
        )
        right, trials = right + score.trial_accuracy * score.trials, trials + score.trials
    return right / trials


def false_alarm_share(file, preset, backend):
    """The share of a whole recording's windows that are `bad_signal`, with a model of its repetitions 0-3."""
    model = train(preset, [read_recording(file, reps="0-3")], backend=backend)
    states = [decision.state for decision in predict(model, read_recording(file), backend=backend)]
    return states.count("bad_signal") / len(states)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    data, backend = parser.parse_args().data, get_backend("auto")
    print(backend.hardware())
    for preset in ("emg", "emg-classic"):
        for participant in ("03", "05"):
            print(
                f"{preset}, participant {participant}: "
                f"{emg_accuracy(data, participant, preset, backend.name):.1%}"
            )
        sessions = sorted(data.glob("emg_myo/*session2.npz"))
        mean = np.mean([myo_accuracy(file, preset, backend.name) for file in sessions])
        print(f"{preset}, within the second Myo recording of {len(sessions)} people: {mean:.1%}")
    for preset in ("emg-hd", "emg-classic"):
        print(f"{preset}, 64 channels: {hd_accuracy(data, preset, backend.name):.1%}")
    for subject in ("S001", "S007", "S012"):
        print(f"motor-imagery, {subject}: {imagery_accuracy(data, subject, backend.name):.1%}")
    files = sorted([*data.glob("emg_myo/*.npz"), *data.glob("emg_3dc/*.npz")])
    shares = {file.name: false_alarm_share(file, "emg", backend.name) for file in files}
    worst = max(shares, key=shares.get)
    alarmed = sum(share > 0 for share in shares.values())
    print(f"bad_signal in {alarmed} of {len(files)} EMG recordings, at most {shares[worst]:.2%} ({worst})")


if __name__ == "__main__":
    main()
