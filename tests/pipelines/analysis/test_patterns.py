"""States, synergies and rules."""

import csv
import dataclasses

import numpy as np
import pytest

from nervelane.pipelines import (
    NervelaneError,
    Recording,
    analyze_channels,
    analyze_rules,
    analyze_states,
    analyze_synergies,
    evaluate,
    load_recipe,
    read_recording,
    train,
)
from nervelane.pipelines.reports.tables import as_csv
from tests.support.models import altered, signal_of
from tests.support.planted import GROUPS, HOSTILE, RATE_HZ, TRIAL, planted


def unlabelled():
    return altered(planted(), labels=None)


def test_planted_states_become_events_that_train(backend, tmp_path):
    found = analyze_states(unlabelled(), states=4, backend=backend.name)
    found.save_events(tmp_path / "events.tsv")
    np.savez(tmp_path / "plain.npz", x=signal_of(planted()), fs=RATE_HZ)
    recording = read_recording(tmp_path / "plain.npz", events=tmp_path / "events.tsv")
    pairs = {(mine.label, true.label) for mine, true in zip(recording.trials, planted().trials, strict=True)}
    assert len(pairs) == 4 and ("state1", "rest") in pairs
    edges = [[trial[:2] for trial in one.trials] for one in (recording, planted())]
    np.testing.assert_allclose(*edges, atol=0.1 * RATE_HZ)
    strongest = {state["name"]: set(state["strongest"]) for state in found.table()}
    assert all(strongest[mine] >= set(GROUPS[true]) for mine, true in pairs if true != "rest")
    model = train("emg-classic", [recording], backend="cpu")
    assert (model.rest, evaluate(model, [recording], backend="cpu", include_learned=True).trial_accuracy) == (
        None,
        1,
    )


def test_the_number_of_states_is_found_and_no_event_spans_a_break():
    broken = dataclasses.replace(planted(), breaks=(TRIAL // 2, 7 * TRIAL))
    facts = analyze_states(broken, backend="cpu").describe()
    assert [max(state["labels"].values()) > 0.9 for state in facts["states"]] == [True] * 4
    assert [event["onset"] * RATE_HZ for event in facts["events"][:2]] == [0, TRIAL // 2]


def test_planted_synergies_are_found_with_their_times(backend):
    synergies = analyze_synergies(unlabelled(), backend=backend.name).describe()["synergies"]
    by_channels = {tuple(synergy["channels"]): synergy for synergy in synergies}
    assert set(by_channels) == set(GROUPS.values())
    for name, group in GROUPS.items():
        times = [(t.start / RATE_HZ, t.stop / RATE_HZ) for t in planted().trials if t.label == name]
        np.testing.assert_allclose(by_channels[group]["spans"], times, atol=0.1)
        assert by_channels[group]["support"] == pytest.approx(1 / 6, abs=0.01)


def test_planted_rules_are_found_with_their_measures(backend):
    facts = analyze_rules([planted()], backend=backend.name).describe()
    expected = {
        ("E7",): "pinch",
        ("E1", "E4"): "pinch",
        ("E4", "E9"): "point",
        (HOSTILE,): "@grip",
        ("E1", "E9"): "@grip",
    }
    assert {tuple(rule["channels"]): rule["class"] for rule in facts["rules"]} == expected
    for rule in facts["rules"]:  # Each gesture is a sixth of the windows.
        assert (rule["support"], rule["confidence"], rule["lift"]) == pytest.approx((1 / 6, 1, 6))
    loose = analyze_rules([planted()], min_confidence=0.4, max_channels=1, backend=backend.name).table()
    shared = [(rule["confidence"], rule["lift"]) for rule in loose if rule["channels"] == ["E4"]]
    assert shared == [pytest.approx((0.5, 3))] * 2


def test_a_search_that_would_explode_stops_and_names_the_threshold():
    random = np.random.default_rng(0)
    gains = np.repeat(np.where(random.random((1700, 200)) < 0.6, 10, 1), 8, axis=0)
    signal = gains * np.where(np.arange(len(gains)) % 2, 1, -1)[:, None]
    chaos = Recording.from_array(signal, 100, labels=np.repeat(["a", "b"], len(signal) // 2))
    raw = {
        "window_ms": 80,
        "hop_ms": 80,
        "features": [{"stage": "hudgins"}],
        "classifiers": [{"stage": "lda"}],
    }
    options = {"recipe": load_recipe(raw), "min_support": 0.001, "backend": "cpu"}
    with pytest.raises(
        NervelaneError, match=r"more than 1,000,000 frequent sets. Raise --min-support from 0.001"
    ):
        analyze_rules([chaos], **options)
    with pytest.raises(
        NervelaneError, match=r"more than 1,000,000 biclusters. Raise --min-support from 0.001"
    ):
        analyze_synergies(chaos, **options)


def test_noise_and_flat_signal_give_nothing_and_say_so(tmp_path):
    noise = planted(gain=1.0)
    for found in (analyze_synergies(noise, backend="cpu"), analyze_rules([noise], backend="cpu")):
        assert found.table() == [] and "Lower --min-" in found.describe()["warnings"][0]
        found.save_table(tmp_path / "table.csv")
        found.save_report(tmp_path / "report.html")
        assert len((tmp_path / "table.csv").read_text().splitlines()) == 1
    with pytest.raises(NervelaneError, match="is flat"):
        analyze_states(altered(noise, np.zeros((noise.samples, 12))), backend="cpu")
    with pytest.raises(NervelaneError, match="fewer than 4 windows"):
        analyze_synergies(altered(noise, signal_of(noise)[:130], labels=None), backend="cpu")


@pytest.mark.parametrize(
    "analyze",
    [
        lambda: analyze_channels([planted()], 12, generations=2, backend="cpu"),
        lambda: analyze_states(planted(), states=4, backend="cpu"),
        lambda: analyze_synergies(planted(), backend="cpu"),
        lambda: analyze_rules([planted()], backend="cpu"),
    ],
)
def test_names_stay_text_in_reports_and_tables(tmp_path, analyze):
    found = analyze()
    found.save_report(tmp_path / "report.html")
    found.save_table(tmp_path / "table.csv")
    page = (tmp_path / "report.html").read_text()
    assert "<svg" in page and "=SUM(1)&lt;b&gt;" in page and HOSTILE not in page
    with (tmp_path / "table.csv").open(newline="") as file:
        cells = [cell for row in csv.reader(file) for cell in row]
    assert any(HOSTILE in cell for cell in cells) and not any(
        cell.startswith(tuple("=@+-")) for cell in cells
    )


@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("=1+1", "'=1+1"),
        (" -2", "' -2"),
        ("a;@b", "a;'@b"),
        ("\t+1", "'\t'+1"),
        ("C3-C4", "C3-C4"),
        (-0.5, "-0.5"),
    ],
)
def test_only_what_could_be_a_formula_is_changed(value, written):
    assert as_csv(["name"], [{"name": value}]).decode().split("\r\n")[1] == written
