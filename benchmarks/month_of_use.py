"""The part of `benchmarks.month` in which a model of day 1 is only used, and learns without labels.

A day of `emg_30days` is 48 s of single movements. Each half of it is played with rest between, in a random
order, and is one update. Every window is scored before it is learned from.
"""

import numpy as np

from nervelane import pipelines as nl
from nervelane.kernels.backends import get_backend
from nervelane.pipelines.decoding.decoder import Decoder

RATE_HZ, SINGLES, REPETITIONS = 200, 8, 4
UPDATES_AN_HOUR = 6


def day_of(folder, person, day):
    """(repetitions, classes, samples, channels), and the classes' names."""
    with np.load(folder / f"{person}_day{day:02}.npz") as file:
        x, label, rep, names = file["x"].astype(np.float32), file["label"], file["rep"], file["class_names"]
    rows = [[x[(label == n) & (rep == r)] for n in range(SINGLES)] for r in range(REPETITIONS)]
    return np.array(rows), names[:SINGLES].tolist()


def stream(pieces):
    return nl.Recording.from_array(np.concatenate(pieces), RATE_HZ, unit="counts")


def played(trials, random, gestures=range(1, SINGLES)):
    order = random.permutation([(r, n) for r in range(len(trials)) for n in gestures])
    return [piece for r, n in order for piece in (trials[r, 0], trials[r, n])]


def accuracy(model, trials, backend):
    decoder = Decoder(model, get_backend(backend), live=False)
    first = decoder.window // decoder.hop - 1
    right = [decoder.decode([x])[first:].argmax(axis=1) == n for own in trials for n, x in enumerate(own)]
    return 100 * np.mean(right)


def updated(model, pieces, backend):
    """The model that a pipeline would run afterwards."""
    try:
        result = nl.learn(model, [stream(pieces)], backend=backend)
    except nl.TrainingError:
        return model
    return result.model if result.is_better else model


def hours(folder, trials, random):
    """For each kind of simulated hour, a function that gives ten minutes of it."""
    count = 600 * RATE_HZ // trials[0, 0].shape[0]

    def again(pieces):
        return [x * np.exp(0.1 * random.standard_normal()) for x in (pieces * count)[:count]]

    def everyday():
        """Other people's real activity, at the size of this wearer's signal."""
        with np.load(random.choice(sorted((folder.parent / "emg_everyday").glob("*_adl.npz")))) as file:
            x = file["x"][file["segment_names"][file["segment"]] != "calibration"].astype(np.float32)
        return [x * trials[:, 1:].std() / np.quantile(np.abs(x), 0.95)]

    def loose():
        """One electrode hears a fifth of its muscles, and noise that comes and goes."""
        pieces, channel = again(played(trials, random)), random.integers(trials.shape[-1])
        for x in pieces:
            noise = random.uniform(0, 0.5) * trials[:, 1:].std() * random.standard_normal(len(x))
            x[:, channel] = 0.2 * x[:, channel] + noise
        return pieces

    return {
        "rest": lambda: again(list(trials[:, 0])),
        "one gesture": lambda: again(played(trials, random, [SINGLES - 1])),
        "everyday activity": everyday,
        "a loose electrode": loose,
    }


def month_of_use(folder, person, backend):
    days, random = [day_of(folder, person, day)[0] for day in range(1, 31)], np.random.default_rng(0)
    classes = day_of(folder, person, 1)[1]
    model = first = nl.train(
        "emg", [nl.read_recording(folder / f"{person}_day01.npz")], classes=classes, backend=backend
    )
    scores = []
    for trials in days[1:]:
        morning, halves = accuracy(model, trials, backend), []
        for half in np.split(trials, 2):
            halves.append(accuracy(model, half, backend))
            model = updated(model, played(half, random), backend)
        scores.append([accuracy(first, trials, backend), np.mean(halves), morning])
    never, learning, mornings = np.transpose(scores)
    rows = {
        "% right on days 11 to 30, never learning": never[9:].mean(),
        "Learning": learning[9:].mean(),
        "Learning, with each morning's model for the whole day": mornings[9:].mean(),
        "Points under never learning, on the worst day": (never - learning).max(),
        "Days more than 2 points under": np.sum(never - learning > 2),
        "Updates swapped in, of 58": model.describe()["updates_from_use"],
    }
    before = np.mean([accuracy(first, trials, backend) for trials in days[2::3]])
    for name, minutes in hours(folder, days[1], random).items():
        model = first
        for _ in range(UPDATES_AN_HOUR):
            model = updated(model, minutes(), backend)
        after = before if model is first else np.mean([accuracy(model, each, backend) for each in days[2::3]])
        rows[f"Points gained by an hour of {name}"] = after - before
        rows[f"Updates swapped in during the hour of {name}"] = model.describe()["updates_from_use"]
    return rows
