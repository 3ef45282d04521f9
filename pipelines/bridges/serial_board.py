"""A board that prints a line of numbers for each sample, as an Arduino does for its serial plotter."""

import time
from collections import Counter
from collections.abc import Generator
from typing import NamedTuple

import numpy as np
import serial
from numpy.typing import NDArray

from nervelane.pipelines.bridges.board import FIRST_SILENT_S, Chunk, Layout, LinkError
from nervelane.pipelines.bridges.settings import SerialBridge
from nervelane.pipelines.channels import names
from nervelane.pipelines.common.ports import FAILURES, open_port, why
from nervelane.pipelines.recordings.roles import role_of
from nervelane.pipelines.recordings.text import headings
from nervelane.pipelines.recordings.text.lines import is_row, printed_cells

_USUAL_RATES_HZ = (50, 100, 125, 128, 200, 250, 256, 400, 500, 512, 800, 1000, 1024, 2000, 2048, 4000, 4096)
_RATE_SLACK = 0.011
"""Under half the way from 250 to 256, and over a ceramic resonator's error."""
_JUDGED_ROWS = 50
_MEASURED_S = 2.5
_READ_S = 0.1
_GATHER_S = 0.002
"""Between reads, so that a fast board doesn't wake this process for each byte."""
_LONGEST_LINE = 1 << 16


class _Line(NamedTuple):
    arrived: float
    names: tuple[str, ...]
    cells: list[str]
    values: list[float] | None


class _Format(NamedTuple):
    """Of a line."""

    width: int
    channels: list[int]
    counter: int | None
    layout: Layout


class SerialBoard:
    """See `Board`. It first listens for a moment, to learn what the lines hold."""

    def __init__(self, settings: SerialBridge) -> None:
        self._settings = settings
        self._format: _Format | None = None

    def chunks(self) -> Generator[Chunk, None, None]:
        try:
            with open_port(self._settings.port, self._settings.baud, timeout=_READ_S) as port:
                batches = _lines(port)
                heard: list[_Line] = []
                since = time.monotonic()
                while not self._has_heard_enough(heard, time.monotonic() - since):
                    heard += next(batches)
                    yield Chunk(None, np.empty((0, 0)))
                form = self._format = self._learn(heard)
                for lines in batches:
                    yield _chunk(lines, form)
        except FAILURES as error:
            raise LinkError(f"Can't read {self._settings.port}: {why(error)}.") from None

    def _has_heard_enough(self, heard: list[_Line], waited_s: float) -> bool:
        rows = [line.arrived for line in heard if line.values]
        if len(rows) < _JUDGED_ROWS:
            return bool(heard) and waited_s > FIRST_SILENT_S - 1
        return bool(self._settings.rate_hz or self._format) or rows[-1] - rows[0] > _MEASURED_S

    def _learn(self, heard: list[_Line]) -> _Format:
        settings, rows = self._settings, [line for line in heard if line.values]
        if len(rows) < 3 or 2 * len(rows) < len(heard[-_JUDGED_ROWS:]):
            raise LinkError(
                f'{settings.port} sends lines such as "{" ".join(heard[-1].cells)[:40]}", and not numbers. '
                f"Check that the board runs at {settings.baud} baud."
            )
        width = Counter(len(line.cells) for line in rows).most_common(1)[0][0]
        rows = [line for line in rows if len(line.cells) == width]
        if settings.labels and len(settings.labels) != width:
            raise LinkError(f"The lines have {width} numbers, but labels has {len(settings.labels)} names.")
        named = headings.from_rows(settings.labels or _printed_names(heard, rows[-1]), [], [])
        if (known := self._format) and known.width == width and not any(each.name for each in named):
            return known  # A board that didn't restart has not printed its names again.

        steps = np.diff([line.values or [] for line in rows], axis=0)
        roles = [role_of(each.name) for each in named]
        for place in (n for n, each in enumerate(named) if not each.name and width > 1):
            if np.mean(steps[:, place] == 1) > 0.9:
                roles[place] = "counter"
            elif _is_clock(steps[:, place]):
                roles[place] = "time"
        channels = [place for place, role in enumerate(roles) if role not in ("counter", "time")]
        if not channels:
            raise LinkError("The lines hold only counters and times.")
        kinds = {"signal": "ExG", "trigger": "Trigger"}
        layout = Layout(
            names.complete([named[place].name for place in channels], len(channels)),
            tuple(kinds.get(roles[place], "Misc") for place in channels),
            tuple(settings.unit or named[place].unit or "counts" for place in channels),
            settings.rate_hz or (known.layout.rate_hz if known else _usual_rate(rows)),
        )
        return _Format(width, channels, roles.index("counter") if "counter" in roles else None, layout)


def _lines(port: serial.Serial) -> Generator[list[_Line], None, None]:
    """The whole lines of each read."""
    rest = b""
    while True:
        time.sleep(_GATHER_S)
        *whole, rest = (
            (rest[-_LONGEST_LINE:] + port.read(max(port.in_waiting, 1))).replace(b"\r", b"\n").split(b"\n")
        )
        arrived = time.monotonic()
        yield [_line(text.decode(errors="replace"), arrived) for text in whole if text.strip()]


def _line(text: str, arrived: float) -> _Line:
    titles, cells = printed_cells(text)
    try:
        return _Line(arrived, titles, cells, list(map(float, cells)) if is_row(cells) else None)
    except ValueError:
        return _Line(arrived, titles, cells, None)


def _is_clock(steps: NDArray[np.float64]) -> bool:
    """An envelope may rise for a while too, but not evenly. millis() steps by 0 or 1 on a fast board."""
    usual = np.median(steps)
    is_even = np.mean(np.abs(steps - usual) <= max(usual / 4, 1)) > 0.9
    return bool(steps.min() >= 0 and np.mean(steps > 0) > 0.2 and is_even)


def _printed_names(heard: list[_Line], row: _Line) -> list[str]:
    """Those in a row such as `a:1,b:2`, or in a header just before the rows. Empty ones if there are none."""
    if len(row.names) == len(row.cells):
        return list(row.names)
    headers = [line.cells for line in heard if line.values is None and len(line.cells) == len(row.cells)]
    is_header = (
        headers
        and len(row.cells) > 1
        and all(cell[:1].isalpha() and cell.isprintable() for cell in headers[-1])
    )
    return headers[-1] if is_header else [""] * len(row.cells)


def _usual_rate(rows: list[_Line]) -> float:
    # The first may have waited in the board. Of lines that came together, only the last came on time.
    times = np.array([line.arrived for line in rows])
    ends = np.flatnonzero((np.diff(times) > 0) & (times[:-1] > times[0] + _MEASURED_S / 10))
    if len(ends) < 4:
        raise LinkError("The board sends too seldom to measure its rate. Give the rate.")
    # A busy machine only makes lines late, so the most punctual of the first third and of the last count.
    lags = times[ends] - ends * np.polyfit(ends, times[ends], 1)[0]
    third = max(len(ends) // 3, 1)
    first, last = ends[np.argmin(lags[:third])], ends[-third:][np.argmin(lags[-third:])]
    measured_hz = (last - first) / (times[last] - times[first])
    usual_hz = min(_USUAL_RATES_HZ, key=lambda rate: abs(rate - measured_hz))
    if abs(measured_hz / usual_hz - 1) > _RATE_SLACK:
        raise LinkError(
            f"The board sends about {measured_hz:.0f} lines a second, which is no usual rate. "
            "If that is meant, give it as the rate. If not, time the sketch with micros(), "
            "or raise its baud rate."
        )
    return float(usual_hz)


def _chunk(lines: list[_Line], form: _Format) -> Chunk:
    rows = np.array([line.values for line in lines if line.values and len(line.values) == form.width])
    rows = rows.reshape(-1, form.width)
    # A message such as "Battery low" is no damage.
    damaged = sum(bool(line.values) or not line.cells[0].isalpha() for line in lines) - len(rows)
    return Chunk(
        form.layout, rows[:, form.channels], None if form.counter is None else rows[:, form.counter], damaged
    )
