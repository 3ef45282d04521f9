"""Charts. None relies on colour alone. A `form` is a format specification, such as `.0%`."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nervelane.pipelines.reports import drawing
from nervelane.pipelines.reports.drawing import LETTER, WIDTH, chart, printable
from nervelane.pipelines.reports.page import Part
from nervelane.pipelines.reports.style import LIGHT

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes

_DASHES = ((), (4, 2), (1, 2), (6, 2, 1, 2), (8, 3), (1, 1))
_POINTS = "os^D"
_ROW = 22
_LOOKS = {"wash": ("wash", _ROW - 2), "bar": ("s0", 6), "alarm": ("s1", 13)}
"""The colour and the height of a span."""


class Series(NamedTuple):
    """A line. A value that isn't finite leaves a gap."""

    name: str
    x: ArrayLike
    """Rising."""
    y: ArrayLike
    points: bool = False
    """Mark each value."""


class Track(NamedTuple):
    """Spans of one kind on a timeline."""

    name: str
    spans: Sequence[tuple[float, float, str]]
    """The start, the stop and the lane of each."""
    look: Literal["wash", "bar", "alarm"] = "bar"
    """A pale band that fills the lane, a narrow bar, or a tall bar with a pointer."""


def lines(
    title: str, series: Sequence[Series], *, x_label: str = "", y_label: str = "", y_form: str = "g"
) -> Part:
    """Lines over shared axes. A long one is thinned without losing a peak."""
    with chart(title, 240 + _ROW) as (part, figure):
        axes, keys = figure.add_subplot(xlabel=printable(x_label), ylabel=printable(y_label)), []
        for index, one in enumerate(series):
            colour, marker = LIGHT[f"s{index % 6}"], _POINTS[index % 4] if one.points else ""
            (line,) = axes.plot(one.x, _gapped(one.y), color=colour, marker=marker, dashes=_DASHES[index % 6])
            keys.append((one.name, line))
        axes.margins(x=0.02 * any(one.points for one in series))
        axes.locator_params("x", integer=all(np.asarray(one.x).dtype.kind in "iu" for one in series))
        axes.yaxis.set_major_formatter(f"{{x:{y_form}}}")
        axes.grid(axis="y")
        drawing.legend(figure, keys)
    return part


def path(title: str, names: Sequence[str], x: ArrayLike, y: ArrayLike, x_label: str, y_label: str) -> Part:
    """Named points, joined in their order. Points that coincide share a label."""
    with chart(title, 280) as (part, figure):
        axes = figure.add_subplot(xlabel=printable(x_label), ylabel=printable(y_label))
        axes.plot(x, y, color=LIGHT["s0"], marker="o", clip_on=False)
        points = list(zip(np.ravel(x), np.ravel(y), strict=True))
        for point in dict.fromkeys(points):
            label = ", ".join(name for name, own in zip(names, points, strict=True) if own == point)
            axes.annotate(printable(label), point, (6, 6), textcoords="offset points")
        axes.margins(0.1)
        axes.set(xlim=(0, None), ylim=(0, None))
        axes.grid()
    return part


def bars(
    title: str,
    names: Sequence[str],
    values: Sequence[float],
    *,
    form: str = ".3g",
    most: float | None = None,
    intervals: Sequence[tuple[float, float]] = (),
    mark: tuple[str, float] | None = None,
) -> Part:
    """A bar from 0 for each name, with its value. `mark` names a level, such as chance."""
    with chart(title, _ROW * (len(names) + 1 + bool(mark)) + 8) as (part, figure):
        axes, known = figure.add_subplot(), _gapped(values)
        axes.barh(range(len(names)), np.nan_to_num(known), 0.55, color=LIGHT["s0"])
        for row, interval in enumerate(intervals):
            axes.plot(_gapped(interval), (row, row), "|-k", linewidth=1)
        if mark:
            drawing.legend(figure, [(mark[0], axes.axvline(mark[1], color="k", linewidth=1, dashes=(4, 3)))])
        if most:
            axes.set_xlim(right=np.nanmax(_gapped([most, *values, *np.ravel(intervals)])))
        drawing.name_rows(axes, names)
        drawing.name_ticks(axes.secondary_yaxis("right").yaxis, [_shown(value, form) for value in known])
        axes.xaxis.set_major_formatter("{x:.0%}" if form.endswith("%") else "{x:g}")
        axes.grid(axis="x")
    return part


def heat_map(
    title: str,
    rows: Sequence[str],
    columns: Sequence[str],
    values: ArrayLike,
    *,
    form: str = ".2g",
    texts: Sequence[Sequence[str]] | None = None,
    most: float | None = None,
    row_label: str = "",
    column_label: str = "",
) -> Part:
    """Cells whose shade is their size. Each shows its text where that fits, and under the pointer."""
    from matplotlib.colors import to_rgba

    table = _gapped(values).reshape(len(rows), len(columns))
    sizes = np.abs(np.nan_to_num(table))
    colours = np.where(table[..., None] < 0, to_rgba(LIGHT["s1"]), to_rgba(LIGHT["s0"]))
    # Text stays legible on the deepest shade.
    colours[..., 3] = np.round(0.03 + 0.57 * np.minimum(sizes / (most or sizes.max(initial=0) or 1), 1), 2)
    texts = texts or [[_shown(value, form) for value in row] for row in table]
    left, top = _room_for(rows) + 20, _room_for(columns) + 20
    wide = max(min((WIDTH - left - top) // max(len(columns), 1), 64), 13)
    width, height = left + wide * len(columns) + top, top + min(max(wide, 16), 30) * len(rows)
    with chart(title, height + 4, width=width, by_hand=True) as (part, figure):
        axes = figure.add_axes((left / width, 0, max(width - left - top, 1) / width, 1 - top / (height + 4)))
        if table.size:
            cells = axes.pcolormesh(colours, edgecolor=LIGHT["paper"], linewidth=1, shading="nearest")
            drawing.hint(
                cells, *(f"{rows[r]}, {columns[c]}: {texts[r][c]}" for r, c in np.ndindex(table.shape))
            )
        for row, column in np.ndindex(table.shape):
            if 0 < LETTER * len(text := texts[row][column]) < wide:
                axes.text(column, row, printable(text), ha="center", va="center")
        axes.xaxis.tick_top()
        axes.xaxis.set_label_position("top")
        axes.set(xlabel=printable(column_label), ylabel=printable(row_label))
        turn = 45 if wide > 16 else 90
        drawing.name_ticks(axes.xaxis, columns, rotation=turn, ha="left", va="center", rotation_mode="anchor")
        drawing.name_rows(axes, rows)
    return part


def timeline(
    title: str, lanes: Sequence[str], tracks: Sequence[Track], *, start: float = 0.0, stop: float
) -> Part:
    """A lane for each label, from `start` to `stop`. Later tracks are drawn over earlier ones."""
    with chart(title, _ROW * (len(lanes) + 3) + 8) as (part, figure):
        axes = figure.add_subplot(xlabel="Time (s)", xlim=(start, stop if stop > start else start + 1))
        drawing.legend(figure, [(track.name, _track(axes, track, lanes)) for track in tracks])
        drawing.name_rows(axes, lanes)
        axes.hlines(np.arange(len(lanes)) + 0.5, start, stop, LIGHT["rule"], linewidth=0.8)
        axes.grid(axis="x")
    return part


def _track(axes: "Axes", track: Track, lanes: Sequence[str]) -> "Artist":
    """One thick line with gaps, since there may be thousands of spans. The briefest is still a pixel wide."""
    start, stop = axes.get_xlim()
    pixel, (colour, height) = (stop - start) / 600, _LOOKS[track.look]
    points = [
        point
        for first, last, lane in track.spans
        if lane in lanes and last > start and first < stop
        for point in ((first, lanes.index(lane)), (max(last, first + pixel), lanes.index(lane)), (np.nan, 0))
    ]
    x, y = np.reshape(points, (-1, 2)).T
    if track.look == "alarm":
        axes.plot(x[::3], y[::3] - 0.36, "v", color=LIGHT[colour], markersize=5)
    return axes.plot(x, y, color=LIGHT[colour], linewidth=height)[0]


def _gapped(values: ArrayLike) -> NDArray[Any]:
    numbers = np.asarray(values, np.float64)
    return np.where(np.isfinite(numbers), numbers, np.nan)


def _shown(value: float, form: str) -> str:
    return format(value, form) if np.isfinite(value) else "-"


def _room_for(names: Sequence[str]) -> int:
    return 14 + (LETTER + 1) * min(max(map(len, names), default=0), drawing.MOST_LETTERS)
