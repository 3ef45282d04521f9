import dataclasses
import re
import sys
import tracemalloc
from pathlib import Path

import numpy as np
import pytest

from nervelane.pipelines import TrainingError, cross_validate, evaluate, train
from nervelane.pipelines.recordings import recording as recordings
from nervelane.pipelines.stages import spool
from nervelane.pipelines.training import thinning
from nervelane.pipelines.training.training_set import gather
from tests.support.models import altered, emg, everyday, grip, recipe, signal_of

WIDTH = 4 * 8
"""Of the small recipe's features."""


@pytest.fixture
def on_disk(monkeypatch, tmp_path):
    monkeypatch.setenv("TMPDIR", str(tmp_path))
    monkeypatch.setattr("tempfile.tempdir", None)

    def switch():
        monkeypatch.setattr(spool, "MOST_VALUES_IN_MEMORY", 0)
        monkeypatch.setattr(spool, "_BLOCK_VALUES", 8 * 1001)

    return switch


@pytest.fixture
def budget(monkeypatch):
    monkeypatch.setattr(thinning, "LEAST_OF_A_CLASS", 10)
    return lambda windows: monkeypatch.setattr(thinning, "MOST_FEATURE_VALUES", windows * WIDTH)


def test_a_signal_on_the_disk_gives_the_same_model_and_leaves_no_file(on_disk, tmp_path):
    signal = signal_of(emg()).copy()
    signal[:, 3] = 0
    plan = recipe(speed={}, branches=[{"resample_hz": 500, "features": [{"stage": "tangent_space"}]}])
    given = [dataclasses.replace(altered(emg(), signal), breaks=(8000,))]
    in_memory = train(plan, given, background=[everyday(1, 5)], backend="cpu")
    on_disk()
    spooled = train(plan, given, background=[everyday(1, 5)], backend="cpu")
    assert not spooled.used[3] and spooled.id == in_memory.id
    assert not list(tmp_path.iterdir())


def test_training_allocates_less_than_one_copy_of_a_long_signal(on_disk, monkeypatch):
    short, times = emg(), 16
    signal = signal_of(short).astype(np.float32)
    long = dataclasses.replace(
        short,
        samples=times * short.samples,
        read=lambda start, stop: signal[np.arange(start, stop) % len(signal)],
    )
    train(plan := recipe(hop_ms=200), [short], backend="cpu")  # Loads the kernels.
    on_disk()
    monkeypatch.setattr(recordings, "BLOCK_VALUES", 1 << 15)
    monkeypatch.setattr("nervelane.kernels.backends.workspace._BATCH_VALUES", 1 << 15)
    tracemalloc.start()
    try:
        train(plan, [long], backend="cpu")
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < times * signal.nbytes / 2


@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_no_pass_leaves_a_signal_on_the_disk_resident(on_disk, tmp_path):
    on_disk()
    signal = gather(recipe(), [emg()], backend="cpu").signal
    picked = signal.picked([0, 1])
    filtering = recipe().signal[0]
    filtered = picked.after(filtering, filtering.fit(picked))
    mappings = Path("/proc/self/smaps").read_text()
    resident = re.findall(rf"{re.escape(str(tmp_path))}.*?\nRss: +(\d+) kB", mappings, re.DOTALL)
    assert resident == ["0"] * 3 and filtered.segments[0].any()


def test_a_disk_without_room_is_named(on_disk, tmp_path, monkeypatch):
    def full(**options):
        raise OSError(28, "No space left on device")

    on_disk()
    monkeypatch.setattr("tempfile.TemporaryFile", full)
    with pytest.raises(TrainingError, match=f"{re.escape(str(tmp_path))} can't take .*No space left.*TMPDIR"):
        train(recipe(), [emg()], backend="cpu")


def test_the_commonest_class_gives_up_its_windows_first(budget):
    data = gather(recipe(), [emg()], backend="cpu")
    every, counts = np.ones(len(data.labels), bool), np.bincount(data.labels)
    is_rest = data.labels == data.signal.rest
    budget(len(every))
    assert thinning.within_budget(data, every) is None
    budget(len(every) - counts.max() // 2)
    kept = thinning.within_budget(data, every)
    assert kept[~is_rest].all()
    assert 0 <= kept[is_rest].sum() - counts.max() / 2 <= len(data.origins)


def test_thinning_keeps_one_window_of_each_held_out_trial(budget):
    data = gather(recipe(), [emg()], backend="cpu")
    held_out = data.repetitions == 1
    budget(100)
    kept = thinning.within_budget(data, data.clear_of(held_out))
    assert data.trials[kept & held_out].tolist() == np.unique(data.trials[held_out]).tolist()


def test_a_thinned_model_learns_from_few_windows_and_still_decodes(budget):
    plan = recipe(classifiers=[{"stage": "knn"}])
    budget(100)
    model = train(plan, [emg()], backend="cpu")
    assert 100 <= len(model.learned["classifiers.0"]["labels"]) <= 100 + len(emg().trials)
    np.testing.assert_equal(model.learned["memory"], grip().learned["memory"])
    assert evaluate(model, [emg(1)], backend="cpu").balanced_accuracy > 0.95
    assert cross_validate(recipe(), [emg()], backend="cpu").balanced_accuracy > 0.95
