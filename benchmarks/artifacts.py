"""Artifact removal on real EEG, beside MNE's. Run it with `python -m benchmarks.artifacts DATA_FOLDER`."""

import argparse
import dataclasses
import warnings
from pathlib import Path

import numpy as np
from scipy.signal import sosfilt

from benchmarks import mixtures
from benchmarks.mixtures import passed, rrmse
from nervelane.kernels.backends import get_backend
from nervelane.pipelines import (
    Pipeline,
    Policy,
    Recording,
    TrainingError,
    clean,
    evaluate,
    load_recipe,
    predict,
    read_recording,
    train,
)
from nervelane.pipelines.artifacts.components import Components, cleaning_matrix
from nervelane.pipelines.cleaning.refit import refit

SUBJECTS = ("S001", "S007", "S012")


def whole(recording):
    return recording.read(0, recording.samples).astype(np.float64)


def with_signal(recording, signal):
    return dataclasses.replace(recording, read=lambda start, stop: signal[start:stop])


def both_ways(recording, backend):
    """The signal as `clean` writes it, and as the same components' matrix leaves it in a pipeline."""
    cleaning, signal = clean(recording, backend=backend), whole(recording)
    matrix, mean = cleaning_matrix(*cleaning.components.taken), signal.mean(axis=0)
    return {"file": whole(cleaning.recording), "matrix": (signal - mean) @ matrix.T + mean}


def blink_figures(data, with_eog, backend):
    """For each way: the fall of the mean blink and the variance kept on FPz, and alpha's largest change."""
    file = data / "eeg_blinks/eeglab_data.set"
    channels = [name for name in read_recording(file).channels if with_eog or "EOG" not in name]
    recording = read_recording(file, channels=channels)
    rate_hz, back = recording.rate_hz, [channels.index(name) for name in ("O1", "Oz", "O2")]
    around = np.round(np.array(mixtures.BLINKS_S) * rate_hz).astype(int)[:, None] + np.arange(-32, 33)
    far = mixtures.far_from_blinks(recording.samples, rate_hz)

    def measures(signal):
        front = passed(signal[:, channels.index("FPz")], 1, 10, rate_hz)
        alpha = passed(signal[:, back], 8, 13, rate_hz).var(axis=0)
        return np.array([np.abs(front[around].mean(axis=0)).max(), front[far].var(), *alpha])

    ratios = {
        way: measures(after) / measures(whole(recording))
        for way, after in both_ways(recording, backend).items()
    }
    return {way: (1 - r[0], r[1], np.abs(r[2:] - 1).max()) for way, r in ratios.items()}


def by_mne(signal, channels, rate_hz):
    """With each combination of its own detectors that applies, so that the best can be counted."""
    import mne

    kinds = [name.lower() if name in ("EOG", "ECG") else "eeg" for name in channels]
    with warnings.catch_warnings(action="ignore"), mne.use_log_level("error"):
        raw = mne.io.RawArray(1e-6 * signal.T, mne.create_info(channels, rate_hz, kinds))
        montage = next(
            m for m in ("colin27_1005", "standard_1005") if m in mne.channels.get_builtin_montages()
        )
        raw.set_montage(montage, match_case=False)
        ica = mne.preprocessing.ICA(method="fastica", random_state=0).fit(raw)
        found = ica.find_bads_eog(raw, ch_name="EOG" if "EOG" in channels else "FPz")[0]
        heart = ica.find_bads_ecg(raw, method="correlation")[0] if "ECG" in channels else []
        muscle = ica.find_bads_muscle(raw)[0]
        choices = {tuple(bad) for bad in (found + heart, found + heart + muscle, heart + muscle, heart)}
        return [1e6 * ica.apply(raw.copy(), exclude=list(bad)).get_data().T for bad in choices]


def mixture_errors(data, kinds, with_leads, seed, backend, seconds=120):
    """The RRMSE of real EEG with these artifacts: as it is, after each of our ways, and after MNE's ICA."""
    truth, channels, rate_hz = mixtures.real_background(data)
    truth = truth[: round(seconds * rate_hz)]
    parts = mixtures.artifacts(kinds, channels, len(truth), rate_hz, seed, data)
    signal, noise = mixtures.mixed(truth, parts), np.random.default_rng(seed).standard_normal((2, len(truth)))
    if with_leads:
        signal = np.column_stack(
            [signal, parts["eye"][0] + 10 * noise[0], 20 * parts["heart"][0] + 10 * noise[1]]
        )
        channels = [*channels, "EOG", "ECG"]

    def error(found):
        # An offset is no error. Blinks leave one after MNE's ICA, which would count against it.
        return rrmse((found - found.mean(axis=0))[:, : truth.shape[1]], truth - truth.mean(axis=0))

    ours = both_ways(Recording.from_array(signal, rate_hz, channels=channels), backend)
    theirs = min(map(error, by_mne(signal, channels, rate_hz)))
    return {"none": error(signal), **{way: error(found) for way, found in ours.items()}, "MNE": theirs}


def watched_model(signal, channels, rate_hz, stage, backend):
    """A model with one cleaning stage. Its labels mean nothing, since only its signal is looked at."""
    recipe = {
        "window_ms": 1000,
        "hop_ms": 1000,
        "signal": [{"stage": "filter", "highpass_hz": 0.5, "order": 2}, stage],
        "features": [{"stage": "band_power", "bands_hz": [[8, 13]]}],
        "classifiers": [{"stage": "logistic", "penalty": 100}],
    }
    labels = np.array(["a", "b"])[np.arange(len(signal)) // round(4 * rate_hz) % 2]
    calibration = Recording.from_array(signal, rate_hz, channels=channels, labels=labels)
    return train(load_recipe(recipe), [calibration], backend=backend)


def seen(pipeline, chunk):
    """The chunk before cleaning, beside the chunk after it."""
    pipeline.push(chunk)
    return pipeline.decoder.latest_cleaned(len(chunk))


def changing_errors(data, seed, backend):
    """A pipeline's RRMSE before a cap turns halfway, and at the end with a fixed matrix and with refits."""
    truth, channels, rate_hz = mixtures.real_background(data)
    half, second = len(truth) // 2, round(rate_hz)
    first, last = (
        mixtures.mixed(
            truth, mixtures.artifacts(("eye", "heart"), channels, len(truth), rate_hz, seed, data, turn)
        )
        for turn in (0, 30)
    )
    signal = np.vstack([first[:half], last[half:]])
    model = watched_model(signal[:half], channels, rate_hz, {"stage": "ica"}, backend)
    expected, errors = sosfilt(model.learned["signal.0"]["sos"], truth, axis=0), {}
    for name in ("fixed", "refitted"):
        pipeline, current, cleaned = (
            Pipeline(model, backend=backend),
            Components(**model.learned["signal.1"]),
            [],
        )
        for stop in range(second, len(signal), second):
            cleaned.append(seen(pipeline, signal[stop - second : stop])[:, len(channels) :])
            if name == "refitted" and stop % (40 * second) == 0:
                recent = (signal[stop - 40 * second : stop], pipeline.decoder.routing, get_backend(backend))
                try:
                    current = refit(model, current, *recent, least_s=20) or current
                except TrainingError:
                    continue
                pipeline.clean(model.id, *current.taken, second // 2)
        cleaned = np.vstack(cleaned)
        end = slice(len(cleaned) - 40 * second, len(cleaned))
        errors["before"] = rrmse(cleaned[10 * second : half], expected[10 * second : half])
        errors[name] = rrmse(cleaned[end], expected[end])
    return errors


def imagery_folds(data, subject, backend, *, cleaned=True, **changes):
    """Each run, with a model of the preset that was trained on the other two."""
    recipe = load_recipe("motor-imagery").model_copy(update={"selects": False, **changes})
    if not cleaned:
        recipe = recipe.model_copy(update={"signal": tuple(s for s in recipe.signal if not s.cleans)})
    runs = [read_recording(file) for file in sorted(data.glob(f"eeg_mi/{subject}*_16ch.edf"))]
    for run in runs:
        yield (
            run,
            train(
                recipe, [other for other in runs if other is not run], classes=["T1", "T2"], backend=backend
            ),
        )


def imagery_trials(data, cleaned, backend, *, add_blinks=False, **changes):
    """How many of the 135 trials are right. Blinks are added to the test runs only."""
    right = 0
    for subject in SUBJECTS:
        for seed, (run, model) in enumerate(
            imagery_folds(data, subject, backend, cleaned=cleaned, **changes)
        ):
            blinks = mixtures.artifacts(["eye"] * add_blinks, run.channels, run.samples, run.rate_hz, seed)
            score = evaluate(model, [with_signal(run, mixtures.mixed(whole(run), blinks))], backend=backend)
            right += round(score.trial_accuracy * score.trials)
    return right


def commands(model, run, policy, backend):
    """The shares of the windows inside trials that are right commands and wrong ones."""
    window, right, wrong, count = model.layout.window, 0, 0, 0
    decisions = {decision.sample: decision for decision in predict(model, run, policy, backend=backend)}
    for trial in (trial for trial in run.trials if trial.label in model.classes):
        for decision in filter(None, map(decisions.get, range(trial.start + window - 1, trial.stop))):
            count += 1
            right += decision.state == "active" and decision.label == trial.label
            wrong += decision.state == "active" and decision.label != trial.label
    return right / count, wrong / count


def dead_channel_commands(data, subject, backend):
    """`commands` with every channel alive, and then with each dead in turn: tolerated, and estimated."""
    run, model = next(imagery_folds(data, subject, backend))
    found = {"alive": [commands(model, run, Policy(), backend)], "tolerated": [], "estimated": []}
    for column in range(len(run.channels)):
        signal = whole(run)
        signal[round(2 * run.rate_hz) :, column] = 0
        for name, setting in (("tolerated", "max_bad_channels"), ("estimated", "max_estimated_channels")):
            found[name].append(commands(model, with_signal(run, signal), Policy(**{setting: 1}), backend))
    return {name: np.array(shares) for name, shares in found.items()}


def burst_errors(data, backend, **settings):
    """The RRMSE of real EEG with bursts of ever new maps: before ASR, after it, and with no bursts."""
    truth, channels, rate_hz = mixtures.real_background(data)
    half, second, random = len(truth) // 2, round(rate_hz), np.random.default_rng(0)
    model = watched_model(truth[:half], channels, rate_hz, {"stage": "asr", **settings}, backend)
    quiet, loud = truth[half:], truth[half:].copy()
    for start in range(3 * second, len(loud) - second, 5 * second):
        course = passed(random.standard_normal((second, 2)), 1, 30, rate_hz) * np.hanning(second)[:, None]
        loud[start : start + second] += 300 * course @ random.standard_normal((2, len(channels)))
    found = []
    for signal in (loud, quiet):
        pipeline, stops = Pipeline(model, backend=backend), range(second, len(signal), second)
        both = np.vstack([seen(pipeline, signal[stop - second : stop]) for stop in stops])
        before, after = np.hsplit(both, 2)
        found += [before[: len(both) - pipeline.decoder.delay], after[pipeline.decoder.delay :]]
    return {
        name: rrmse(found[index], found[2]) for name, index in (("none", 0), ("ASR", 1), ("no bursts", 3))
    }


def _blinks(data, backend):
    for with_eog in (True, False):
        for way, (fall, kept, alpha) in blink_figures(data, with_eog, backend).items():
            print(f"blinks, EOG {with_eog}, {way}: falls {fall:.1%}, keeps {kept:.0%}, alpha {alpha:.1%}")


def _mixtures(data, backend):
    cases = [((kind,), False) for kind in mixtures.KINDS]
    cases += [((), False), (("eye", "heart", "muscle"), False), (("eye", "heart", "muscle"), True)]
    for kinds, with_leads in cases:
        found = [mixture_errors(data, kinds, with_leads, seed, backend) for seed in range(3)]
        means = ", ".join(f"{way} {np.mean([each[way] for each in found]):.3f}" for way in found[0])
        print(f"RRMSE, {'+'.join(kinds) or 'no artifact'}{', EOG and ECG' * with_leads}: {means}", flush=True)


def _changing(data, backend):
    found = [changing_errors(data, seed, backend) for seed in range(3)]
    print(
        "RRMSE, turned cap:", ", ".join(f"{way} {np.mean([e[way] for e in found]):.3f}" for way in found[0])
    )


def _bursts(data, backend):
    print(
        "RRMSE, bursts:",
        ", ".join(f"{way} {error:.3f}" for way, error in burst_errors(data, backend).items()),
    )


def _imagery(data, backend):
    for cleaned in (False, True):
        plain, blinking = (imagery_trials(data, cleaned, backend, add_blinks=add) for add in (False, True))
        print(f"motor imagery, cleaned {cleaned}: {plain} of 135 trials, and {blinking} with added blinks")


def _dead(data, backend):
    for subject in SUBJECTS:
        for name, shares in dead_channel_commands(data, subject, backend).items():
            (right, wrong), worst = shares.mean(axis=0), shares[:, 1].max()
            print(
                f"dead channel, {subject}, {name}: {right:.1%} right, {wrong:.1%} wrong, at worst {worst:.1%}"
            )


PARTS = {
    "blinks": _blinks,
    "mixtures": _mixtures,
    "changing": _changing,
    "bursts": _bursts,
    "imagery": _imagery,
    "dead": _dead,
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments, backend = parser.parse_args(), get_backend("auto")
    print(backend.hardware())
    for part in arguments.only:
        PARTS[part](arguments.data, backend.name)


if __name__ == "__main__":
    main()
