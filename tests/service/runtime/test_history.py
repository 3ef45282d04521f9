"""The history of use: its counts, its database, and its reports."""

import asyncio
import csv
import io
import json
import shutil
from pathlib import Path

import pytest

from nervelane.pipelines.engine.protocol import RunnerStatus
from nervelane.service.common.errors import StorageError
from nervelane.service.runtime import history_report
from nervelane.service.runtime.usage import Usage
from nervelane.service.store.history import HistoryStore, Sum

FIST = "=<b>fist"
MODEL = {"classes": ["rest", FIST], "controls": {"speed": {"kind": "velocity", "range": [0, 1]}}}


def worn(*steps, model=MODEL, is_on=True):
    """A step is (seconds, state, reason or label, controls), with ten messages a second."""
    usage, now = Usage("hand"), 1000.0
    usage.follow(model, is_on=is_on)
    for seconds, state, word, controls in (*steps, (0.1, "no_signal", "silent", {})):
        for _ in range(round(10 * seconds)):
            now += 0.1
            label, reason = (word, None) if state == "active" else ("rest", word)
            message = {"sent_at": now, "state": state, "label": label, "reason": reason, "controls": controls}
            usage.hear(message, "rest", has_signal=state != "no_signal")
        if state == "bad_signal":
            fault = {"channel": "EMG3", "problem": "flat", "matters": True}
            usage.look(RunnerStatus(faults=[fault], drift={"score": 0.7, "due": True}), seconds)
    return usage


def a_day():
    usage = worn(
        (5, "disarmed", "disarmed", {}),
        (2, "active", FIST, {"speed": 0.2}),
        (1, "active", "rest", {"speed": 0}),
        (1, "active", FIST, {"speed": 0.8}),
        (3, "rejected", "unknown_movement", {}),
        (60, "no_signal", "silent", {}),
        (4, "bad_signal", "faulty_channel", {}),
        (7, "asleep", "asleep", {}),
    )
    usage.note("practice", {"targets": 8, "reached": 6, "mean_s": 3.5, "efficiency": 0.8, "model": "grip"})
    usage.note("calibration", {"gestures": [FIST], "cues": 6})
    return usage


def stored(store, *days):
    async def work():
        for usage, day in days:
            await store.add(*usage.take(day))
        return await store.days("hand", "2000", "3000")

    return asyncio.run(work())


def check(first, second):
    assert [len(day.pop(key)) for day in (first, second) for key in ("practice", "calibrations")] == [
        1,
        1,
        2,
        2,
    ]
    assert first == {
        "day": "2030-01-01",
        "worn_s": 23,
        "asleep_s": 7,
        "disarmed_s": 5,
        "commands": {FIST: {"count": 2, "seconds": 3, "mean_speed": 0.4}},
        "rejections": {
            "faulty_channel": {"count": 1, "seconds": 4},
            "unknown_movement": {"count": 1, "seconds": 3},
        },
        "faults_s": {"EMG3": 4},
        "drift": 0.7,
        "updates": 0,
    }
    assert (second["worn_s"], second["commands"][FIST]) == (46, {"count": 4, "seconds": 6, "mean_speed": 0.4})


def test_each_day_has_the_sums_of_its_messages_and_exports_them_as_text(tmp_path):
    days = stored(HistoryStore(tmp_path), *((a_day(), f"2030-01-0{n}") for n in (3, 1, 3)))
    check(*json.loads(days))
    rows = list(csv.reader(io.StringIO(history_report.table(days).decode())))
    assert ["2030-01-01", "command_mean_speed", f"'{FIST}", "0.4"] in rows
    page = history_report.report("hand", days).decode()
    assert all(words in page for words in ("2 of 3", "&lt;b&gt;fist", "40%", "6 of 8", "no taught gesture"))
    assert "<b>fist" not in page and "Nothing was recorded" in history_report.report("hand", "[]").decode()


def test_a_database_of_format_1_opens_whole(tmp_path):
    store = HistoryStore(tmp_path)
    shutil.copy(Path(__file__).parents[2] / "fixtures/history-v1.sqlite", store.path)
    check(*json.loads(stored(store)))


def test_a_regression_counts_each_velocity_and_nothing_counts_while_it_is_off(tmp_path):
    model = {"classes": [], "controls": {"grip": {"kind": "velocity", "range": [-50, 20]}}}
    steps = [(1, "active", "rest", {"grip": value}) for value in (-25, 0, 0)]
    (day,) = json.loads(stored(HistoryStore(tmp_path), (worn(*steps, model=model), "2030-01-01")))
    assert day["commands"] == {"grip": {"count": 1, "seconds": 1, "mean_speed": 0.5}}
    assert worn(*steps, model=model, is_on=False).take("2030-01-01") == ([], [])


def test_the_oldest_days_make_room_and_a_deletion_leaves_no_trace(tmp_path):
    store = HistoryStore(tmp_path, most_bytes=100_000)

    async def work():
        for year in range(2010, 2040):
            rows = [Sum("hand", f"{year}-01-01", "fault", f"secret {n}", 0, 1, 0) for n in range(200)]
            await store.add(rows, [])
        kept = [day["day"][:4] for day in json.loads(await store.days("hand", "2000", "3000"))]
        assert 3 < len(kept) < 15 and kept == [str(year) for year in range(2040 - len(kept), 2040)]
        assert store.path.stat().st_size < 130_000 and store.path.stat().st_mode & 0o077 == 0
        await store.delete("hand")
        assert await store.pipelines() == [] and b"secret" not in store.path.read_bytes()
        store.path.write_bytes(b"damaged" * 100)
        with pytest.raises(StorageError, match="move it away"):
            await store.pipelines()

    asyncio.run(work())
