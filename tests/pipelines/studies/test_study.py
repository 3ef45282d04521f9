import csv
import functools
import os
import shutil

import numpy as np
import pytest
import scipy.stats
import yaml

from nervelane.pipelines import NervelaneError, cross_validate, evaluate, read_recording, run_study, train
from nervelane.pipelines.simulation.emg import SimulatedEmg
from nervelane.pipelines.studies import run
from nervelane.pipelines.workers.guarded import guarded
from nervelane.pipelines.workers.local import InPlace, LocalWorkers
from tests.support.models import emg, everyday, recipe, save_npz, signal_of
from tests.support.planted import planted
from tests.support.selecting import CENTRED, imaginer

PEOPLE = ("=a", "b", "c")
PLAIN = recipe().model_dump(mode="json")
FITTED = recipe(features=[{"stage": "tangent_space"}]).model_dump(mode="json")


@pytest.fixture
def study(tmp_path, monkeypatch):
    monkeypatch.setattr(run.LocalWorkers, "filling", lambda *_: InPlace())
    for seed, person in enumerate(PEOPLE):
        save_npz(tmp_path / f"{person}_day1.npz", planted(3, seed, gain=1.1 + 0.03 * seed))

    def start(progress=None, backend="cpu", **changes):
        entries = [{"name": "plain", "recipe": PLAIN}, {"name": "fitted", "recipe": FITTED}]
        content = {
            "folds": 3,
            "commands": False,
            "people": "{person}_day*.npz",
            "recipes": entries,
            "settings": {"classifiers.0.shrinkage": [0.1, 0.9]},
        }
        (tmp_path / "study.yaml").write_text(yaml.safe_dump(content | changes))
        return run_study(
            tmp_path / "study.yaml", tmp_path / "out", backend=backend, progress=progress
        ).describe()

    return start


def test_the_table_matches_cross_validation_and_students_interval(study, backend, tmp_path):
    facts = study(backend=backend.name)
    assert facts["computed"] == {"features": 3 * 2, "scores": 3 * 4, "commands": 0}
    recordings = [read_recording(tmp_path / f"{person}_day1.npz") for person in PEOPLE]
    expected = {}
    for name, content in (("plain", PLAIN), ("fitted", FITTED)):
        wanted = recipe(**content | {"classifiers": [{"stage": "lda", "shrinkage": 0.9}]})
        scores = [
            cross_validate(wanted, [one], folds=3, backend=backend.name).balanced_accuracy
            for one in recordings
        ]
        row = next(row for row in facts["table"] if (row["recipe"], row["settings"][-3:]) == (name, "0.9"))
        interval = scipy.stats.ttest_1samp(scores, 0).confidence_interval()
        assert (row["balanced_accuracy"], row["low"], row["high"]) == pytest.approx(
            (np.mean(scores), *np.clip(interval, 0, 1))
        )
        expected[name] = row, scores
    best = [
        row["balanced_accuracy"]
        for row in facts["people"]
        if row.items() >= dict(list(facts["table"][0].items())[:2]).items()
    ]
    row, scores = min(expected.values(), key=lambda pair: pair[0]["balanced_accuracy"])
    assert (row["behind_low"], row["behind_high"]) == pytest.approx(
        scipy.stats.ttest_rel(best, scores).confidence_interval()
    )

    with (tmp_path / "out/folds.csv").open(newline="") as file:
        folds = list(csv.DictReader(file))
    assert {row["person"] for row in folds} == {"'=a", "b", "c"} and len(folds) == 4 * 3 * 3
    assert "<svg" in (tmp_path / "out/report.html").read_text()


def test_regressions_are_ranked_by_the_r2_of_cross_validation(study, tmp_path):
    for seed, person in enumerate("bc"):
        arm = SimulatedEmg(seed).record_forces(40)
        grip = arm.read_targets(0, arm.samples)[:, 0]
        np.savez(tmp_path / f"{person}.arm.npz", x=signal_of(arm), grip=grip, fs=1000)
    plan = recipe(classifiers=[], regressors=[{"stage": "ridge"}], features=[{"stage": "hudgins"}])
    changes = {"people": "{person}.arm.npz", "read": {"targets": ["grip"]}}
    entries = [{"name": "ridge", "recipe": plan.model_dump(mode="json")}]
    best, worst = study(**changes, recipes=entries, settings={"regressors.0.penalty": [1e6, 0.01]})["table"]
    arms = [read_recording(tmp_path / f"{person}.arm.npz", targets=["grip"]) for person in "bc"]
    expected = [cross_validate(plan, [arm], folds=3, backend="cpu").r2 for arm in arms]
    assert best["r2"] == pytest.approx(np.mean(expected))
    assert worst["r2"] < 0 < 0.3 < best["r2"]
    assert "R² of each person" in (tmp_path / "out/report.html").read_text()


def test_it_resumes_and_redoes_only_what_changed(study, tmp_path):
    def interrupt(share, step):
        if share >= 0.5:
            raise KeyboardInterrupt

    only = {"recipes": [{"name": "plain", "recipe": PLAIN}]}
    with pytest.raises(KeyboardInterrupt):
        study(interrupt, **only)
    resumed = study(**only)
    assert resumed["computed"]["scores"] == 3
    assert study(**only, settings={"classifiers.0.shrinkage": [0.1, 0.5]})["computed"] == {
        "features": 0,
        "scores": 3,
        "commands": 0,
    }
    for file in (tmp_path / "out/cache").glob("*.*"):
        file.write_bytes(file.read_bytes()[:20])
    assert study(**only) == resumed | {"computed": {"features": 3, "scores": 6, "commands": 0}}
    shutil.rmtree(tmp_path / "out/cache")
    assert study(**only)["table"] == resumed["table"]
    save_npz(tmp_path / "b_day1.npz", planted(3, seed=7))
    assert study(**only)["computed"] == {"features": 1, "scores": 2, "commands": 0}


def test_a_bad_person_is_named_and_the_rest_is_kept(study, tmp_path):
    (tmp_path / "d_day1.npz").write_bytes(b"not an archive")
    save_npz(tmp_path / "e_day1.npz", planted(1))
    only = {"recipes": ["emg-classic"], "settings": {}}
    with pytest.raises(
        NervelaneError, match=r"(?s)2 of the study's 5.*\nd: .*\ne, emg-classic: .*too little"
    ):
        study(**only)
    assert not (tmp_path / "out/table.csv").exists()
    assert study(**only, people={7: "b_day1.npz", "c": ["c_*.npz"]})["computed"] == {
        "features": 0,
        "scores": 0,
        "commands": 0,
    }


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"people": "absent/{person}.npz"}, "no file matches"),
        ({"people": ["b_day1.npz"]}, "give each name with its files"),
        ({"recipes": ["emg-clasic"]}, 'did you mean "emg-classic"'),
        ({"recipes": ["emg", "emg"]}, "twice"),
        ({"settings": {"classifiers.3.trees": [1]}}, 'has no "classifiers.3.trees"'),
        ({"settings": {"window_ms": [100, -1]}}, "plain window_ms=-1 is not valid"),
        ({"settings": {"window_ms": list(range(60, 600))}}, "1,080 candidates"),
        ({"recipes": ["emg", "emg-proportional"], "settings": {}}, "both classifiers and regressions"),
        ({"fold": 3}, 'did you mean "folds"'),
    ],
)
def test_a_mistake_is_found_before_any_work(study, tmp_path, changes, words):
    with pytest.raises(NervelaneError, match=words):
        study(**changes)
    assert not (tmp_path / "out").exists()


def test_files_that_no_study_made_are_not_replaced(study, tmp_path):
    (tmp_path / "out").mkdir()
    (tmp_path / "out/people.csv").write_text("mine")
    with pytest.raises(NervelaneError, match=r"people.csv, which no study made"):
        study()


def test_a_lack_of_memory_is_a_clear_error(backend):
    with pytest.raises(NervelaneError, match="memory"), guarded(backend.name):
        backend.zeros((1 << 50,), np.uint8)
    assert backend.works()


def test_a_task_that_ends_its_process_fails_alone():
    workers = LocalWorkers.filling("cpu", 1, 3)
    try:
        crash, after = workers.submit(os._exit, 9), workers.submit(os.getpid)
        assert "process ended" in str(crash.exception())
        assert after.result() != os.getpid()
    finally:
        workers.close()


def test_commands_are_counted_as_cross_validation_counts_them(study, tmp_path):
    for seed, person in enumerate("ab"):
        save_npz(tmp_path / f"{person}_arm.npz", emg(seed))
        save_npz(tmp_path / f"{person}_chores.npz", everyday(seed + 5, 20))
    plan = {"people": "{person}_arm.npz", "background": "{person}_chores.npz", "commands": True, "folds": 2}
    plan |= {"recipes": ["emg-classic"], "settings": {}, "classes": ["rest", "fist", "open"]}
    facts = study(**plan)
    gestures, chores = ([read_recording(tmp_path / f"b_{kind}.npz")] for kind in ("arm", "chores"))
    expected = cross_validate(
        "emg-classic", gestures, background=chores, classes=plan["classes"], backend="cpu"
    )
    for name in ("false_starts_per_hour", "untaught_share", "wrong_share", "time_to_command_ms"):
        a, b = (row[name] for row in facts["people"])
        assert (b, facts["table"][0][name]) == pytest.approx((getattr(expected, name), (a + b) / 2))
    assert "False starts an hour" in (tmp_path / "out/report.html").read_text()
    assert study(**plan)["computed"] == {"features": 0, "scores": 0, "commands": 0}
    with pytest.raises(NervelaneError, match="background: b has none"):
        study(**plan | {"background": {"a": "a_chores.npz"}})


@pytest.fixture
def across(study, tmp_path):
    for number, day in ((1, 0), (2, 0), (3, 0), (3, 1)):
        save_npz(tmp_path / f"p{number}_s{day}.npz", imaginer(number, day))
    entries = [{"name": "centred", "recipe": CENTRED.model_dump(mode="json")}]
    return functools.partial(
        study, people="{person}_s*.npz", recipes=entries, settings={}, folds=None, commands=True
    )


def test_each_person_is_scored_by_a_model_of_the_others_and_then_adapted(across, tmp_path):
    plain = across(by="person")
    model = train(CENTRED, [imaginer(1), imaginer(2)], backend="cpu")
    expected = evaluate(model, [imaginer(3), imaginer(3, 1)], backend="cpu").balanced_accuracy
    assert plain["people"][2]["balanced_accuracy"] == pytest.approx(expected)
    assert [row["low"] is None for row in plain["people"]] == [True, True, False]
    assert (plain["computed"]["scores"], across(by="person")["computed"]["scores"]) == (3, 0)

    adapted = across(by="person", adapt={"repetitions": 2})
    assert adapted["people"][2]["balanced_accuracy"] > expected + 0.2
    assert adapted["table"][0]["selection_accuracy"] == 1 and not adapted["warnings"]
    with (tmp_path / "out/folds.csv").open(newline="") as file:
        assert [row["trials"] for row in csv.DictReader(file)] == ["4", "4", "4", "12"]
    assert (
        "p1, p2, p3 are scored unadapted"
        in across(by="person", adapt={"repetitions": 1, "labels": False})["warnings"][0]
    )


def test_each_session_is_left_out(across):
    (found,) = across(by="session", people={"p3": "p3_s*.npz"})["people"]
    expected = cross_validate(CENTRED, [imaginer(3), imaginer(3, 1)], by="run", backend="cpu")
    assert found["balanced_accuracy"] == pytest.approx(expected.balanced_accuracy, abs=0.01)


@pytest.mark.parametrize(
    ("changes", "words"),
    [
        ({"by": "session"}, "p1, centred: Leaving a session out takes two files"),
        ({"by": "person", "people": {"a": "p1_s0.npz"}}, "takes two or more"),
        ({"by": "person", "people": {"a": "p1_s0.npz", "b": "p1_s0.npz"}}, "the same signal"),
        ({"by": "person", "folds": 2}, "folds has no effect"),
        ({"adapt": {"repetitions": 1}}, "adapt needs"),
        ({"by": "person", "adapt": {"repetitions": 3}}, "no trial left"),
    ],
)
def test_what_cant_be_left_out_is_named(across, changes, words):
    with pytest.raises(NervelaneError, match=words):
        across(**changes)
