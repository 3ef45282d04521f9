"""Control over a month, on real recordings. Run `python -m benchmarks.month DATA_FOLDER`.

The settings were tuned on every other person or recording, which is p1 alone in `emg_30days`.
`benchmarks.history` measures the history of use.
"""

import argparse
import dataclasses
import logging
from pathlib import Path

import numpy as np

from benchmarks.intent import EARLY, LATE, MYO_SETTLE_S, commanded, per_hour
from benchmarks.intent_streams import FOUR, Day, Heard, activities
from benchmarks.month_of_use import month_of_use, updated
from nervelane import pipelines as nl
from nervelane.kernels.backends import get_backend
from nervelane.pipelines.decoding.delay import pipeline_budget

JOINTS = {
    "wrist": ("flexion", "extension"),
    "deviation": ("radial", "ulnar"),
    "forearm": ("pronation", "supination"),
    "hand": ("fist",),
}
RESTING_SHARE = 0.05
"""Of the largest force, as in training. One of the sensors gives nearly that at rest."""
SETTLE_S = 0.25


def joints(folder, person, backend):
    """Days 1 to 10, from repetitions 0 and 1 to the others."""
    rows = {}
    for day in range(1, 11):
        early, late = (
            nl.read_recording(folder / f"{person}_day{day:02}.npz", reps=r) for r in ("0-1", "2-3")
        )
        made = [name for name in early.classes if "+" in name]
        for name, taught, combinations in (
            ("8 taught", (), None),
            ("8 taught, the 14 combinations named", (), made),
            ("15 taught", made[::2], None),
            ("22 taught", made, None),
        ):
            trials = tuple(each for each in early.trials if "+" not in each.label or each.label in taught)
            own = dataclasses.replace(early, trials=trials)
            model = nl.train("emg-joints", [own], joints=JOINTS, combinations=combinations, backend=backend)
            score = nl.evaluate(model, [late], backend=backend)
            found = {
                "right": score.balanced_accuracy,
                "crosstalk": np.mean([each["crosstalk"] for each in score.joints.values()]),
                "commanded": score.commanded_share,
                "commanded wrongly": score.wrong_share,
            }
            for kind, share in found.items():
                rows.setdefault(f"{name}: % {kind}", []).append(100 * share)
    return {name: np.mean(days) for name, days in rows.items()}


def force(folder, person, backend):
    """From the first half to the second. The wearer is taken to have rested before that."""
    whole = nl.read_recording(folder / f"{person}.csv", rate_hz=200, targets="force")
    signals, forces = (np.array_split(read(0, whole.samples), 2) for read in (whole.read, whole.read_targets))
    early, late = (
        nl.Recording.from_array(signal, 200, unit="counts", targets={"force": own[:, 0]})
        for signal, own in zip(signals, forces, strict=True)
    )
    model = nl.train("emg-proportional", [early], backend=backend)
    decisions = list(nl.predict(model, late, nl.Policy(await_rest=False), backend=backend))
    shares, samples = forces[1][:, 0] / forces[0].max(), [each.sample for each in decisions]
    moves = np.array([each.controls["force"] != 0 for each in decisions])
    is_resting = np.abs(shares) < RESTING_SHARE
    is_settled = np.convolve(~is_resting, np.ones(round(2 * SETTLE_S * 200) + 1), "same") == 0
    return {
        "R² in %": 100 * nl.evaluate(model, [late], backend=backend).r2,
        "% exactly 0, of windows with no force": 100 * np.mean(~moves[is_resting[samples]]),
        f"The same, {SETTLE_S} s or more from any force": 100 * np.mean(~moves[is_settled[samples]]),
        "% of firm grips with a control": 100 * np.mean(moves[shares[samples] > 0.25]),
    }


def added(folder, person, backend):
    """Three gestures in turn are left out of repetitions 0 to 3, and then added from them."""
    early, late = (nl.read_recording(folder / f"{person}_session1.npz", reps=r) for r in ("0-3", "4-"))
    options = {"settle_s": MYO_SETTLE_S, "backend": backend}
    whole, later = nl.evaluate(nl.train("emg", [early], **options), [late], **options), []
    for name in np.random.default_rng(int(person[1:])).permutation(early.classes[1:])[:3].tolist():
        model = nl.train("emg", [early], classes=[each for each in early.classes if each != name], **options)
        score = nl.evaluate(
            nl.change_gestures(model, [early], add=[name], **options).model, [late], **options
        )
        later.append([score.balanced_accuracy, score.class_accuracy[name], whole.class_accuracy[name]])
    every, own, own_at_once = 100 * np.mean(later, axis=0)
    return {
        "% right, trained at once": 100 * whole.balanced_accuracy,
        "% right, with one added afterwards": every,
        "% of that gesture right, trained at once": own_at_once,
        "% of that gesture right, added afterwards": own,
    }


def guarded(folder, person, backend):
    """A model of the first recording lacks two gestures, and is used on the second, which has all of them.

    Repetitions 0 to 2 are an update each, and the others are counted.
    """
    first, second = (folder / f"{person}_session{number}.npz" for number in (1, 2))
    early, later = nl.read_recording(first), nl.read_recording(second, reps="3-")
    gestures = np.random.default_rng(int(person[1:])).permutation(early.classes[1:]).tolist()
    model = old = nl.train(
        "emg", [early], classes=["rest", *gestures[2:]], settle_s=MYO_SETTLE_S, backend=backend
    )
    for repetition in "012":
        used = nl.read_recording(second, reps=repetition)
        model = updated(model, [used.read(0, used.samples)], backend)
    rows = {"Updates swapped in, of 3": model.describe()["updates_from_use"]}
    for name, each in (("before", old), ("after", model)):
        heard = Heard.of(each, later, nl.Policy(), backend)
        rows[f"% right commands, {name}"], rows[f"% wrong commands, {name}"] = heard.shares(
            gestures[2:], MYO_SETTLE_S
        )
        rows[f"% of untaught windows that move the hand, {name}"] = heard.shares(gestures[:2], MYO_SETTLE_S)[
            1
        ]
    return rows


def ways():
    """A vote of three hops of 50 ms, and the defaults."""
    recipe = nl.load_recipe("emg")
    return {
        "vote": (nl.load_recipe(dict(recipe, hop_ms=50)), nl.Policy(vote=3)),
        "default": (recipe, nl.Policy()),
    }


def delay(folder, person, backend):
    day = Day(folder / f"{person}_day1.npz")
    background, activity = activities(folder / f"{person}_adl.npz", day)
    rows, starts = {}, {}
    for way, (recipe, policy) in ways().items():
        plain = nl.train(recipe, [day.taught(FOUR, EARLY, whole=False)], backend=backend)
        rows[f"Delay budget in ms: {way}"] = pipeline_budget(plain.describe(), policy, None)["total"]
        taught = nl.adapt(plain, [], background=background, backend=backend).model
        for name, model in (("", plain), (", with background", taught)):
            rows[f"False starts an hour{name}: {way}"] = per_hour(Heard.of(model, activity, policy, backend))
            for words, effort in ((" at half effort", 0.5), ("", 1)):
                heard = Heard.of(model, day.played(FOUR, LATE, effort)[0], policy, backend)
                rows[f"Gestures commanded in %{words}{name}: {way}"] = commanded(heard)
            starts.setdefault(way, heard.commands()[:, 0])
    rows["Mean ms by which a start is sooner"] = (
        np.nanmean(starts["vote"] - starts["default"]) * 1000 / day.rate_hz
    )
    return dict(sorted(rows.items(), key=lambda row: row[0].partition(":")[0]))


PARTS = {
    "joints": (joints, "emg_30days"),
    "force": (force, "emg_grip"),
    "use": (month_of_use, "emg_30days"),
    "guarded": (guarded, "emg_myo"),
    "added": (added, "emg_myo"),
    "delay": (delay, "emg_everyday"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument("--tuning", action="store_true", help="Only those that the settings are tuned on.")
    parser.add_argument("--backend", default="auto")
    options = parser.parse_args()
    logging.disable(logging.WARNING)
    print(f"{get_backend(options.backend).hardware()}. Means over people.")
    for part in options.parts:
        work, folder = PARTS[part][0], options.data / PARTS[part][1]
        people = sorted(
            {file.stem.split("_")[0] for file in folder.iterdir() if file.suffix in (".npz", ".csv")}
        )
        groups = {"tuned on": people[::2]} | ({} if options.tuning else {"the others": people[1::2]})
        results = [[work(folder, person, options.backend) for person in group] for group in groups.values()]
        print(f"\n{part:72}" + "".join(f"{f'{name} ({len(group)})':>16}" for name, group in groups.items()))
        for name in results[0][0]:
            means = (np.mean([rows[name] for rows in group]) for group in results)
            print(f"{name:72}" + "".join(f"{mean:16.1f}" for mean in means), flush=True)


if __name__ == "__main__":
    main()
