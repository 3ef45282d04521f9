"""Whether the hand moves only when the wearer means it. Run `python -m benchmarks.intent DATA_FOLDER`.

Each figure is of `label`, on a recording played as one stream. "Unguarded" is the same model under a policy
with `rest_gate`, `await_rest` and `check_fit` off. The settings were tuned on every other person.
"""

import argparse
import functools
import multiprocessing
import zlib
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import get_args

import numpy as np

from benchmarks.intent_streams import FOUR, Day, Heard, activities, changed
from nervelane.kernels.backends import get_backend
from nervelane.pipelines import Policy, Recording, TrainingError, adapt, predict, read_recording, train
from nervelane.pipelines.decoding.reasons import Misfit

POLICIES = (Policy(rest_gate=False, await_rest=False, check_fit=False), Policy())
EARLY, LATE = range(10), range(10, 20)
MYO_SETTLE_S = 1.0


def both(model, recording, backend, measure):
    """The measure unguarded, and with the defaults."""
    return np.array([measure(Heard.of(model, recording, policy, backend)) for policy in POLICIES], float)


def per_hour(heard):
    return heard.starts() / heard.hours()


def commanded(heard):
    return 100 * np.isfinite(heard.commands()[:, 0]).mean()


def stopped(heard):
    return 100 * np.isin(heard.reasons, get_args(Misfit)).mean()


def everyday(folder, person, backend):
    day = Day(folder / f"{person}_day1.npz")
    background, activity = activities(folder / f"{person}_adl.npz", day)
    plain = train("emg", [day.taught(FOUR, EARLY, whole=False)], backend=backend)
    rows = {"% of activity stopped as a misfit": both(plain, activity, backend, stopped)}
    for name, model in (
        ("", plain),
        (", with background", adapt(plain, [], background=background, backend=backend).model),
    ):
        rows[f"false starts an hour{name}"] = both(model, activity, backend, per_hour)
        for words, effort in (("", 1), (" at half effort", 0.5), (" at twice the effort", 2)):
            rows[f"% commanded{words}{name}"] = both(
                model, day.played(FOUR, LATE, effort)[0], backend, commanded
            )
    return rows


def brief(folder, person, backend):
    first, second = (Day(folder / f"{person}_day{number}.npz") for number in (1, 2))
    background, activity = activities(folder / f"{person}_adl.npz", first)
    rows = {}
    for name, gestures in (("four", FOUR), ("snap", ("snap",))):

        def caught(model, day, repetitions, gestures=gestures):
            recording, peaks = day.played(gestures, repetitions)
            return both(
                model,
                recording,
                backend,
                lambda heard: 100 * np.mean(heard.commands(0.7)[:, 0] - peaks <= 0.7 * day.rate_hz),
            )

        model = train(
            "emg-brief", [first.taught(gestures, EARLY, whole=True)], background=background, backend=backend
        )
        adapted = adapt(model, [second.taught(gestures, range(2), whole=True)], backend=backend).model
        rows[f"{name}: false starts an hour"] = both(model, activity, backend, per_hour)
        rows[f"{name}: % caught within 700 ms"] = caught(model, first, LATE)
        rows[f"{name}: % caught on day 2"] = caught(model, second, range(2, 20))
        rows[f"{name}: % caught on day 2, adapted"] = caught(adapted, second, range(2, 20))
        rows[f"{name}: false starts an hour, adapted"] = both(adapted, activity, backend, per_hour)
    return rows


def untaught(path, settle_s, backend):
    early, late = (read_recording(path, reps=reps) for reps in ("0-3", "4-"))
    gestures = [name for name in early.classes if name != "rest"]
    shares = []
    for left_out in (
        np.random.default_rng(zlib.crc32(path.name.encode())).permutation(gestures)[:6].reshape(3, 2)
    ):
        taught = [name for name in gestures if name not in left_out]
        model = train("emg", [early], classes=["rest", *taught], settle_s=settle_s, backend=backend)
        shares.append(
            both(
                model,
                late,
                backend,
                lambda h, a=left_out, b=taught: (
                    h.shares(a, settle_s)[1],
                    h.shares(b, settle_s)[0],
                    stopped(h),
                ),
            )
        )
    names = (
        "% of untaught windows that move the hand",
        "% of taught windows commanded",
        "% stopped as a misfit",
    )
    return dict(zip(names, np.mean(shares, axis=0).T, strict=True))


def untaught_myo(folder, person, backend):
    return untaught(folder / f"{person}_session1.npz", MYO_SETTLE_S, backend)


def untaught_3dc(folder, person, backend):
    return untaught(folder / f"{person}.npz", 0.0, backend)


def next_session(folder, person, backend):
    first, second = (folder / f"{person}_session{number}.npz" for number in (1, 2))
    options = {"settle_s": MYO_SETTLE_S, "backend": backend}
    model = train("emg", [read_recording(first)], **options)
    new, later = (read_recording(second, reps=reps) for reps in ("0", "1-"))
    try:
        unlabelled = adapt(model, [new], labels=False, **options).model
    except TrainingError:  # The wearer is left with the old model.
        unlabelled = model
    cases = {
        "as it is": (model, later),
        "adapted without labels": (unlabelled, later),
        "turned by two places": (model, changed(later, lambda x: np.roll(x, 2, axis=1))),
        "adapted on a repetition": (adapt(model, [new], **options).model, later),
    }
    gestures, rows = set(model.classes) - {"rest"}, {}
    for name, case in cases.items():
        found = both(*case, backend, lambda heard: (*heard.shares(gestures, MYO_SETTLE_S), stopped(heard))).T
        rows |= {
            f"{name}: % {kind}": own
            for kind, own in zip(("right", "wrong", "stopped as a misfit"), found, strict=True)
        }
    return rows


def delay(folder, person, backend):
    early, late = (read_recording(folder / f"{person}_session1.npz", reps=reps) for reps in ("0-2", "3-"))
    model = train("emg", [early], settle_s=MYO_SETTLE_S, backend=backend)
    heard = [Heard.of(model, late, policy, backend) for policy in POLICIES]
    # People move before and after the timer that sets the labels.
    before, after = (1000 * each.commands(1.5, 1.0) / late.rate_hz for each in heard)
    return {
        "ms added to the median start": np.array([0, np.nanmedian((after - before)[:, 0])]),
        "ms added to the latest release": np.array([0, np.nanmax((after - before)[:, 1])]),
        "% stopped as a misfit": np.array([stopped(each) for each in heard]),
    }


def force(folder, person, backend):
    whole = read_recording(folder / f"{person}.csv", rate_hz=200, targets="force")
    signals, forces = (np.array_split(read(0, whole.samples), 2) for read in (whole.read, whole.read_targets))
    early, late = (
        Recording.from_array(signal, 200, unit="counts", targets={"force": own[:, 0]})
        for signal, own in zip(signals, forces, strict=True)
    )
    model, rows = train("emg-proportional", [early], backend=backend), []
    for policy in POLICIES:
        decisions = list(predict(model, late, policy, backend=backend))
        shares = forces[1][[each.sample for each in decisions], 0] / forces[0].max()
        moves = np.array([each.state == "active" and each.controls["force"] != 0 for each in decisions])
        rows.append([100 * moves[shares > 0.25].mean(), 100 * moves[shares < 0.02].sum() / len(moves)])
    names = ("% of firm grips with a control", "% of the time with a control and no force")
    return dict(zip(names, np.transpose(rows), strict=True))


PARTS = {
    "everyday": (everyday, "emg_everyday"),
    "brief": (brief, "emg_everyday"),
    "untaught-myo": (untaught_myo, "emg_myo"),
    "untaught-3dc": (untaught_3dc, "emg_3dc"),
    "next-session": (next_session, "emg_myo"),
    "delay": (delay, "emg_myo"),
    "force": (force, "emg_grip"),
}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=list(PARTS))
    parser.add_argument(
        "--tuning", action="store_true", help="Only the people that the settings are tuned on."
    )
    parser.add_argument("--backend", default="auto")
    parser.add_argument("--workers", type=int, default=1, help="People at once.")
    options = parser.parse_args()
    print(f"{get_backend(options.backend).hardware()}. Means over people: unguarded -> with the defaults.")
    with ProcessPoolExecutor(options.workers, multiprocessing.get_context("spawn")) as pool:
        for part in options.parts:
            work, folder = PARTS[part][0], options.data / PARTS[part][1]
            people = sorted(
                {file.stem.split("_")[0] for file in folder.iterdir() if file.suffix in (".npz", ".csv")}
            )
            groups = {"tuned on": people[::2]} | ({} if options.tuning else {"the others": people[1::2]})
            measure = functools.partial(work, folder, backend=options.backend)
            results = [list(pool.map(measure, group)) for group in groups.values()]
            print(
                f"\n{part:52}" + "".join(f"{f'{name} ({len(group)})':>20}" for name, group in groups.items())
            )
            for name in results[0][0]:
                means = (np.mean([rows[name] for rows in group], axis=0) for group in results)
                print(
                    f"{name:52}" + "".join(f"{f'{old:.1f} -> {new:.1f}':>20}" for old, new in means),
                    flush=True,
                )


if __name__ == "__main__":
    main()
