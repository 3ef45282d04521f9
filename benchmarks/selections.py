"""Selections by SSVEP, P300 and motor imagery. Run it with `python -m benchmarks.selections DATA_FOLDER`."""

import argparse
import dataclasses
import random
from collections import deque
from pathlib import Path

import numpy as np
from scipy.signal import butter, sosfiltfilt

from nervelane.kernels.backends import get_backend
from nervelane.pipelines import Policy, evaluate, load_recipe, predict, read_recording, train
from nervelane.pipelines.common.stimulus_markers import Told
from nervelane.pipelines.decoding.speller import PAUSE_S, Speller
from nervelane.pipelines.evaluation.selections import SelectionCount, bits_of
from nervelane.pipelines.evaluation.spelling import GROUPS, SIDE, simulated

PEOPLE = {"tuned on": ("p1", "p2"), "the others": ("p3", "p4")}
STIMULI = ["13Hz", "17Hz", "21Hz"]
PLAIN_CCA = {
    "selects": False,
    "branches": [{"resample_hz": 256, "features": [{"stage": "fbcca"}]}],
    "classifiers": [{"stage": "largest"}],
}


def sessions(data, person):
    return [read_recording(data / f"eeg_ssvep_rest/{person}_session{number}.npz") for number in (1, 2)]


def ssvep_score(data, person, backend, recipe="ssvep"):
    """From the first session to the second."""
    first, second = sessions(data, person)
    return evaluate(
        train(recipe, [first], settle_s=1, backend=backend), [second], settle_s=1, backend=backend
    )


def uncalibrated_score(data, person, backend):
    first, second = sessions(data, person)
    model = train("ssvep", [dataclasses.replace(first, trials=())], classes=STIMULI, backend=backend)
    return evaluate(model, [second], settle_s=1, backend=backend)


def pyriemann_accuracies(data, person):
    """One covariance of the stacked narrow bands for each whole trial, with filters that look ahead."""
    from pyriemann.classification import MDM
    from pyriemann.estimation import BlockCovariances
    from pyriemann.tangentspace import TangentSpace
    from sklearn.linear_model import LogisticRegression
    from sklearn.pipeline import make_pipeline

    def epochs(recording, harmonics):
        signal, second = recording.read(0, recording.samples).astype(float), round(recording.rate_hz)
        edges = [(n * hz - 0.5, n * hz + 0.5) for hz in (13, 17, 21) for n in range(1, harmonics + 1)]
        filters = [butter(2, band, "bandpass", fs=recording.rate_hz, output="sos") for band in edges]
        bands = np.hstack([sosfiltfilt(sos, signal, axis=0) for sos in filters])
        bands = np.pad(bands, ((0, second), (0, 0)))  # A last trial may be cut short.
        cuts = [bands[trial.start + second : trial.start + 5 * second].T for trial in recording.trials]
        return np.array(cuts), np.array([trial.label for trial in recording.trials])

    found = {}
    for harmonics in (1, 2):
        training, test = (epochs(recording, harmonics) for recording in sessions(data, person))
        for name, steps in (("MDM", [MDM()]), ("tangent space", [TangentSpace(), LogisticRegression()])):
            peer = make_pipeline(BlockCovariances(block_size=8, estimator="lwf"), *steps)
            found[f"pyRiemann, {name}, {harmonics} harmonics"] = peer.fit(*training).score(*test)
    return found


def in_words(scores):
    found = [score.selections for score in scores]
    right, wrong, trials, false, minutes = (
        sum(getattr(each, name) for each in found)
        for name in ("right", "wrong", "trials", "false_selections", "rest_minutes")
    )
    return (
        f"{right} right and {wrong} wrong selections in {trials} trials, "
        f"{np.mean([each.selections_per_minute for each in found]):.1f} a minute, "
        f"{np.mean([each.bits_per_minute for each in found]):.1f} bits a minute, "
        f"{np.mean([each.trial_accuracy for each in found]):.1%} of all trials right, "
        f"{false} false in {minutes:.1f} minutes of rest"
    )


def ssvep(data, backend):
    def accuracy(scores):
        shares = [score.trial_accuracy for score in scores]
        return f"{np.mean(shares):.1%} of the trials ({', '.join(f'{share:.1%}' for share in shares)})"

    for group, people in PEOPLE.items():
        print(f"SSVEP, {group}: {', '.join(people)}")
        scores = [ssvep_score(data, person, backend) for person in people]
        print(f"  ssvep: {accuracy(scores)}; {in_words(scores)}")
        plain = load_recipe({**dict(load_recipe("ssvep")), **PLAIN_CCA})
        scores = [ssvep_score(data, person, backend, plain) for person in people]
        false = np.mean([score.false_activations_per_minute for score in scores])
        print(f"  fbcca with held commands: {accuracy(scores)}; {false:.1f} false starts a minute")
        scores = [uncalibrated_score(data, person, backend) for person in people]
        untaught = np.mean([score.untaught_share for score in scores])
        print(f"  uncalibrated: {accuracy(scores)}; {in_words(scores)}; {untaught:.0%} of rest selects")
        peers = [pyriemann_accuracies(data, person) for person in people]
        for name in peers[0]:
            print(f"  {name}: {np.mean([peer[name] for peer in peers]):.1%}")


def p300_responses(data, backend):
    """Of the second run's other flashes and its targets, by a model of the first; and the flashes' pace."""
    first, second = (read_recording(file) for file in sorted(data.glob("eeg_p300/*.npz")))
    model, pools = train("p300", [first], backend=backend), ([], [])
    for decision in predict(model, second, backend=backend):
        if decision.state in ("active", "rejected"):
            is_target = decision.event["marker"] in model.weighing.choices
            pools[is_target].append(model.weighing.response(decision.probabilities.values()))
    flash_s = np.median(np.diff([trial.start for trial in second.trials])) / second.rate_hz
    return *pools, flash_s, model.layout.window / model.rate_hz


def fixed_counts(others, targets, flash_s, window_s, trials=20_000):
    """The rounds, the accuracy and the bits a minute of a speller that adds up so many rounds."""
    chance, sizes = np.random.default_rng(0), [[each.size for each in pool] for pool in (others, targets)]
    sums = np.zeros((trials, 2, SIDE))
    for rounds in range(1, 31):
        sums += np.dstack(
            [chance.choice(sizes[1], (trials, 2, 1)), chance.choice(sizes[0], (trials, 2, SIDE - 1))]
        )
        accuracy = (sums.argmax(axis=2) == 0).all(axis=1).mean()
        seconds = (len(GROUPS) * rounds - 1) * flash_s + window_s + PAUSE_S
        yield rounds, accuracy, 60 * bits_of(accuracy, SIDE**2) / seconds


def steered(others, targets, flash_s, window_s, error_rate, trials):
    """The program flashes a line the more often, the more evidence its best symbol has. No line comes twice
    in a row, and a flash's evidence is known only once its window is over."""
    count, chance, speller, now = (
        SelectionCount(SIDE**2, error_rate, simulated=True),
        random.Random(0),
        Speller(),
        0,
    )
    for number in range(trials):
        truth, selected, evidence, start = str(number % SIDE**2), [], {}, now
        speller.mark(now + 1, Told("trial", ""))
        shown = deque(chance.sample(GROUPS, len(GROUPS)))
        while not selected and now - start < 30 * len(GROUPS):
            now += 1
            group = shown.popleft()
            response = chance.choice(targets if truth in group else others)
            selected = [*filter(None, [speller.flash(now, now, group, response, error_rate).selection])]
            evidence = speller.progress(error_rate)
            while len(shown) < window_s / flash_s:
                free = [line for line in GROUPS if line != (shown[-1] if shown else group)]
                weights = [0.02 + max(evidence.get(symbol, 0) for symbol in line) for line in free]
                shown += chance.choices(free, weights)
        count.add(truth, selected, (now - start - 1) * flash_s + window_s)
    return count.figures()


def p300(data, backend):
    material = p300_responses(data, backend)
    fixed = list(fixed_counts(*material))
    rounds, accuracy, best = max(fixed, key=lambda row: row[2])
    print(
        f"P300, a simulated speller with {len(material[1])} real target epochs and {len(material[0])} others"
    )
    print(f"  The best fixed count, {rounds} rounds: {accuracy:.1%} right, {best:.2f} bits a minute")
    for error_rate in (Policy().error_rate, 0.2):
        for name, speller in (("Stopping on evidence", simulated), ("And flashing by evidence", steered)):
            found = speller(*material, error_rate, 1000)
            alike = max((bits for _, share, bits in fixed if share >= found.accuracy), default=np.nan)
            print(
                f"  {name}, at {error_rate}: {found.accuracy:.1%} right, "
                f"{found.selections_per_minute:.2f} a minute, {found.bits_per_minute:.2f} bits a minute. "
                f"That is {found.bits_per_minute / best:.2f} times the "
                f"best fixed count, and {found.bits_per_minute / alike:.2f} times one as accurate. "
                f"{found.false_selections} false in {found.rest_minutes:.0f} minutes"
            )


def imagery(data, backend):
    for person in ("S001", "S007", "S012"):
        runs = [read_recording(file) for file in sorted(data.glob(f"eeg_mi/{person}*_16ch.edf"))]
        models = (
            train("motor-imagery", [r for r in runs if r is not run], rest="T0", backend=backend)
            for run in runs
        )
        scores = [evaluate(model, [run], backend=backend) for model, run in zip(models, runs, strict=True)]
        print(f"Motor imagery, {person}, each run left out: {in_words(scores)}")


def main():
    parts = {"ssvep": ssvep, "p300": p300, "imagery": imagery}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=parts, default=list(parts))
    parser.add_argument("--backend", default="auto")
    arguments = parser.parse_args()
    for name in arguments.parts:
        parts[name](arguments.data, get_backend(arguments.backend).name)


if __name__ == "__main__":
    main()
