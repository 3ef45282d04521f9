"""In a worker: the history of use as a page to print, and as CSV."""

import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from pydantic import TypeAdapter

from nervelane.pipelines.common.settings import listed
from nervelane.pipelines.reports import charts, page
from nervelane.pipelines.reports.page import Part
from nervelane.pipelines.reports.tables import as_csv
from nervelane.service.runtime.history import Day

_DAYS = TypeAdapter(list[Day])
_COLUMNS = ("day", "measure", "name", "value")
_MOST_BARS = 16
_REASONS = {
    "unsure": "The model was unsure",
    "vote": "A gesture was still being recognised",
    "dwell": "A gesture had yet to be held for long enough",
    "unknown_movement": "The movement was no taught gesture",
    "everyday_activity": "Everyday activity",
    "artifact": "An artifact",
    "effort_ended": "A gesture was being let go",
    "awaiting_rest": "Waiting for the wearer to relax",
    "repeat": "A brief gesture had just been commanded",
    "switch": "The wearer's switch was worked",
    "not_in_mode": "The gesture was not of the present mode",
    "faulty_channel": "A faulty electrode",
    "rate": "The amplifier sent at a wrong rate",
    "gain": "The signal had another size",
    "turned": "The band was turned",
    "reversed": "The band was reversed",
    "swapped": "Two leads were swapped",
    "lifted": "An electrode was lifted",
    "loose": "The band was loose",
}


def table(days: str) -> bytes:
    """A row for each figure of each day. `days` is the store's JSON."""
    rows = ((day.day.isoformat(), *row) for day in _DAYS.validate_json(days) for row in _figures(day))
    return as_csv(_COLUMNS, (dict(zip(_COLUMNS, row, strict=True)) for row in rows))


def _figures(day: Day) -> Iterator[tuple[str, str, Any]]:
    yield from (
        (key, "", getattr(day, key)) for key in ("worn_s", "asleep_s", "disarmed_s", "drift", "updates")
    )
    for kind, counts in (("command", day.commands), ("rejection", day.rejections)):
        yield from ((f"{kind}_{key}", name, value) for name, own in counts.items() for key, value in own)
    yield from (("fault_s", name, seconds) for name, seconds in day.faults_s.items())
    yield from (("calibration_cues", each.time.isoformat(), each.cues) for each in day.calibrations)
    for run in day.practice:
        for key in ("targets", "reached", "mean_s", "efficiency"):
            yield f"practice_{key}", run.time.isoformat(), getattr(run, key)


def report(pipeline: str, found: str) -> bytes:
    """One HTML page. `found` is the store's JSON."""
    title, days = f"Use of {pipeline}", _DAYS.validate_json(found)
    if not days:
        return page.render(title, page.paragraph("Nothing was recorded in this time."))
    span, worn = (days[-1].day - days[0].day).days + 1, [day for day in days if day.worn_s]
    commands = sum(own.count for day in days for own in day.commands.values())
    figures = {
        "Days worn": f"{len(worn)} of {span}",
        "Hours a day, when worn": f"{sum(day.worn_s for day in days) / 3600 / max(len(worn), 1):.1f}",
        "Commands a day, when worn": f"{commands / max(len(worn), 1):.0f}",
        "Calibrations": str(sum(len(day.calibrations) for day in days)),
    }
    hours = {
        name: [getattr(day, f"{name.lower()}_s") / 3600 for day in days]
        for name in ("Worn", "Asleep", "Disarmed")
    }
    drift = [math.nan if day.drift is None else day.drift for day in days]
    return page.render(
        title,
        page.note(f"From {days[0].day} to {days[-1].day}. Worn means that the electrodes' signal arrived."),
        page.figures(figures),
        page.section("Time", _by_day("Hours on each day", days, hours, absent=0)),
        page.section("Commands", *_commands(days)),
        page.section("What held commands back", _rejections(days)),
        page.section("Faults by electrode", _faults(days)),
        page.section(
            "Drift",
            _by_day("How far the signal lay from the model's", days, {"Mean score": drift}, absent=math.nan),
            page.note(
                f"Above 0.6, a recalibration is due. Updates from use: {sum(day.updates for day in days)}."
            ),
        ),
        page.section("Calibrations", _calibrations(days)),
        page.section("Practice", _practice(days)),
    )


def _by_day(title: str, days: Sequence[Day], values: Mapping[str, Sequence[float]], absent: float) -> Part:
    numbers = [(day.day - days[0].day).days + 1 for day in days]
    every, series = list(range(1, numbers[-1] + 1)), []
    for name, own in values.items():
        known = dict(zip(numbers, own, strict=True))
        series.append(charts.Series(name, every, [known.get(n, absent) for n in every], len(every) <= 62))
    return charts.lines(title, series, x_label=f"Day, with {days[0].day} as 1")


def _commands(days: Sequence[Day]) -> Iterator[Part]:
    daily = [sum(own.count for own in day.commands.values()) for day in days]
    yield _by_day("Commands on each day", days, {"All gestures": daily}, absent=0)
    rows = []
    for name in sorted({name for day in days for name in day.commands}):
        own = [day.commands[name] for day in days if name in day.commands]
        seconds, moved = sum(each.seconds for each in own), sum(e.seconds * (e.mean_speed or 0) for e in own)
        speed = f"{moved / seconds:.0%}" if seconds else "-"
        rows.append((name, sum(each.count for each in own), f"{seconds / 60:.1f}", speed))
    yield _table(("Command", "Times", "Minutes", "Mean speed"), rows)


def _rejections(days: Sequence[Day]) -> Part:
    counts, seconds = Counter[str](), dict[str, float]()
    for reason, own in (pair for day in days for pair in day.rejections.items()):
        counts[reason] += own.count
        seconds[reason] = seconds.get(reason, 0) + own.seconds
    ranked = sorted(seconds, key=seconds.__getitem__, reverse=True)
    rows = [
        (_REASONS.get(reason, reason), counts[reason], f"{seconds[reason] / 60:.1f}") for reason in ranked
    ]
    return _table(("Reason", "Times", "Minutes"), rows)


def _faults(days: Sequence[Day]) -> Part:
    names = {name for day in days for name in day.faults_s}
    minutes = {name: sum(day.faults_s.get(name, 0) for day in days) / 60 for name in sorted(names)}
    worst = sorted(minutes, key=minutes.__getitem__, reverse=True)[:_MOST_BARS]
    if not worst:
        return page.paragraph("None.")
    return charts.bars("Minutes with a fault", worst, [minutes[name] for name in worst], form=".1f")


def _calibrations(days: Sequence[Day]) -> Part:
    rows = [
        (f"{e.time:%Y-%m-%d %H:%M}", listed(e.gestures), e.cues) for day in days for e in day.calibrations
    ]
    return _table(("When", "Of", "Cues"), rows)


def _practice(days: Sequence[Day]) -> Part:
    rows = [
        (
            f"{run.time:%Y-%m-%d %H:%M}",
            f"{run.reached} of {run.targets}",
            "-" if run.mean_s is None else f"{run.mean_s:.1f}",
            "-" if run.efficiency is None else f"{run.efficiency:.0%}",
        )
        for day in days
        for run in day.practice
    ]
    return _table(("When", "Targets reached", "Mean time, s", "Path efficiency"), rows)


def _table(headings: Sequence[str], rows: Sequence[Sequence[object]]) -> Part:
    return page.table(headings, rows) if rows else page.paragraph("None.")
