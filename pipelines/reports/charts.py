"""Charts as SVG. None relies on colour alone. A `form` is a format specification, such as `.0%`."""

import math
from collections.abc import Sequence
from typing import Any, Literal, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nervelane.pipelines.reports import drawing
from nervelane.pipelines.reports.drawing import AXIS_HEIGHT, WIDTH, Scale, figure, key, text
from nervelane.pipelines.reports.page import Part, element

_DASHES = ("none", "6 3", "2 3", "9 3 2 3", "12 4", "1 2")
_POINTS = (
    "m-3.5 0a3.5 3.5 0 1 0 7 0a3.5 3.5 0 1 0-7 0",
    "m-3-3h6v6h-6z",
    "m0-4.5l4 7.5h-8z",
    "m0-4.5l4 4.5-4 4.5-4-4.5z",
)
_ROW = 22
_RIGHT = WIDTH - 24


class Series(NamedTuple):
    """A line. A value that isn't finite leaves a gap."""

    name: str
    x: ArrayLike
    """Rising."""
    y: ArrayLike
    points: bool = False
    """Mark each value."""
    band: tuple[ArrayLike, ArrayLike] | None = None
    """A lower and an upper value for each `x`."""


class Track(NamedTuple):
    """Spans of one kind on a timeline."""

    name: str
    spans: Sequence[tuple[float, float, str]]
    """The start, the stop and the lane of each."""
    look: Literal["wash", "bar", "alarm"] = "bar"
    """A pale band that fills the lane, a narrow bar, or a tall bar with a pointer."""


def lines(
    title: str,
    series: Sequence[Series],
    *,
    x_label: str = "",
    y_label: str = "",
    y_form: str = "g",
    y_range: tuple[float, float] | None = None,
    shaded: Track | None = None,
    height: int = 240,
) -> Part:
    """Lines over shared axes. A long one is thinned without losing a peak. `shaded` marks stretches of x."""
    bottom = height - AXIS_HEIGHT
    across = Scale.over((one.x for one in series), 76, _RIGHT, 0.02 * any(one.points for one in series))
    values = [y_range] if y_range else [part for one in series for part in (one.y, *(one.band or ()))]
    up = Scale.over(values, bottom, 8, 0 if y_range else 0.05)
    shapes, keys = [], []
    if shaded:
        shapes.append(_spans(shaded.spans, across, 8, bottom - 8, "wash"))
        keys.append(key(shaded.name, element("rect", width=28, height=14, class_="wash")))
    whole = all(np.asarray(one.x).dtype.kind in "iu" for one in series)
    shapes += drawing.x_axis(across, bottom, bottom + 3, x_label, "g", whole)
    for tick in up.ticks(26):
        shapes.append(element("path", d=f"M{across.start} {up.at(tick):.1f}H{across.stop}", class_="grid"))
        shapes.append(text(format(tick, y_form), across.start - 8, up.at(tick), "end", class_="quiet"))
    shapes.append(text(y_label, -bottom / 2, 10, class_="quiet", transform="rotate(-90)"))
    for index, one in enumerate(series):
        x, y = across(one.x), up(np.where(np.isfinite(one.y), one.y, np.nan))
        if one.band:
            edge = _path(np.r_[x, x[::-1]], np.r_[up(one.band[0]), up(one.band[1])[::-1]])
            shapes.append(element("path", d=edge, class_=f"solid s{index % 6}", opacity=0.18))
        shapes += _line(index, trace(x, y), np.column_stack([x, y]) if one.points else [])
        if one.name:
            keys.append(key(one.name, *_line(index, "M0 7H28", [(14, 7)] if one.points else [])))
    return figure(title, WIDTH, height, shapes, keys)


def bars(
    title: str,
    names: Sequence[str],
    values: Sequence[float],
    *,
    form: str = ".3g",
    most: float | None = None,
    intervals: Sequence[tuple[float, float]] = (),
    mark: tuple[str, float] | None = None,
    x_label: str = "",
) -> Part:
    """A bar from 0 for each name, with its value. `mark` names a level, such as chance."""
    left, bottom = drawing.room_for(names), _ROW * len(names)
    extent = [[0, most or 0, mark[1] if mark else 0], values, *intervals]
    across = Scale.over(extent, left + 60, _RIGHT)
    shapes = list(drawing.x_axis(across, 0, bottom, x_label, ".0%" if form.endswith("%") else "g"))
    for row, (name, value) in enumerate(zip(names, values, strict=True)):
        middle, known = _ROW * (row + 0.5), math.isfinite(value)
        shapes.append(drawing.name(name, left - 8, middle))
        shapes.append(text(format(value, form) if known else "-", across.start - 10, middle, "end"))
        if known:
            shapes.append(_spans([(min(value, 0), max(value, 0), "")], across, middle - 6, 12, "solid s0"))
    for row, (low, high) in enumerate(intervals):
        whisker = f"M{across.at(low):.1f} {_ROW * (row + 0.5) - 4}v8v-4H{across.at(high):.1f}v-4v8"
        shapes.append(element("path", d=whisker, class_="mark"))
    keys = []
    if mark:
        dashed = {"class_": "mark", "stroke_dasharray": "4 3"}
        shapes.append(element("path", d=f"M{across.at(mark[1]):.1f} 0V{bottom}", **dashed))
        keys.append(key(mark[0], element("path", d="M14 0V14", **dashed)))
    return figure(title, WIDTH, bottom + AXIS_HEIGHT - (0 if x_label else 18), shapes, keys)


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
    table = np.asarray(values, np.float64).reshape(len(rows), len(columns))
    sizes = np.abs(np.nan_to_num(table, posinf=0, neginf=0))
    most = most or float(sizes.max(initial=0)) or 1.0
    texts = texts or [[format(value, form) if np.isfinite(value) else "-" for value in row] for row in table]
    left, overhang = drawing.room_for(rows) + 20, round(0.71 * drawing.room_for(columns))
    top = overhang + 22
    wide = max(min((WIDTH - left - overhang) // max(len(columns), 1), 64), 13)
    high = min(max(wide, 16), 30)
    shapes = [
        text(column_label, left + wide * len(columns) / 2, 8, class_="quiet"),
        text(row_label, -top - high * len(rows) / 2, 8, class_="quiet", transform="rotate(-90)"),
        *(drawing.name(name, left - 8, top + high * (row + 0.5)) for row, name in enumerate(rows)),
    ]
    for column, name in enumerate(columns):
        turned = f"translate({left + wide * (column + 0.5)} {top - 8}) rotate({-45 if wide > 16 else -90})"
        shapes.append(drawing.name(name, 0, 0, "start", transform=turned))
    for (row, column), size in np.ndenumerate(sizes):
        x, y, content = left + wide * column, top + high * row, texts[row][column]
        opacity = round(0.03 + 0.57 * min(size / most, 1.0), 2)  # Text stays legible on the deepest shade.
        fill = f"solid s{int(table[row, column] < 0)}"
        cell = element(
            "g",
            element("title", f"{rows[row]}, {columns[column]}: {content}"),
            element("rect", x=x, y=y, width=wide - 1, height=high - 1, class_=fill, opacity=opacity),
            text(content, x + wide / 2, y + high / 2) if drawing.LETTER * len(content) < wide else None,
        )
        shapes.append(cell)
    return figure(title, left + wide * len(columns) + overhang, top + high * len(rows) + 4, shapes)


def timeline(
    title: str,
    lanes: Sequence[str],
    tracks: Sequence[Track],
    *,
    start: float = 0.0,
    stop: float,
    x_label: str = "Time (s)",
) -> Part:
    """A lane for each label, from `start` to `stop`. Later tracks are drawn over earlier ones."""
    left, bottom = drawing.room_for(lanes), _ROW * len(lanes)
    across = Scale.over([[start, stop]], left, _RIGHT)
    shapes = list(drawing.x_axis(across, 0, bottom, x_label, "g"))
    for row, lane in enumerate(lanes):
        shapes.append(drawing.name(lane, left - 8, _ROW * (row + 0.5)))
        shapes.append(element("path", d=f"M{left} {_ROW * (row + 1)}H{_RIGHT}", class_="grid"))
        for track in tracks:
            own = [span for span in track.spans if span[2] == lane and span[1] > start and span[0] < stop]
            shapes += _lane(track.look, own, across, _ROW * row, _ROW) if own else []
    sample = Scale(0, 28, 0, 28)
    keys = [key(track.name, *_lane(track.look, [(6, 22, "")], sample, 0, 14)) for track in tracks]
    return figure(title, WIDTH, bottom + AXIS_HEIGHT, shapes, keys)


def trace(x: NDArray[Any], y: NDArray[Any]) -> str:
    """The path through these pixels, thinned without losing a peak."""
    return _path(*_thinned(x, y))


def _lane(
    look: str, spans: Sequence[tuple[float, float, str]], across: Scale, top: float, height: float
) -> list[Part]:
    if look == "wash":
        return [_spans(spans, across, top + 1, height - 2, "wash")]
    if look == "bar":
        return [_spans(spans, across, top + height / 2 - 3, 6, "solid s0")]
    starts = np.unique(np.round(across([span[0] for span in spans])))
    pointers = element("path", d="".join(f"M{x:g} {top + 6}l-3.5-5h7z" for x in starts), class_="solid s1")
    return [_spans(spans, across, top + 6, height - 9, "solid s1"), pointers]


def _spans(
    spans: Sequence[tuple[float, float, str]], across: Scale, top: float, height: float, look: str
) -> Part:
    """One path for all the spans. The briefest is still a pixel wide, and those that touch are one."""
    merged: list[list[float]] = []
    for first, last in sorted(across([span[:2] for span in spans]).tolist()):
        if merged and first <= merged[-1][1]:
            merged[-1][1] = max(merged[-1][1], last)
        else:
            merged.append([first, max(last, first + 1)])
    boxes = "".join(f"M{first:.1f} {top:g}H{last:.1f}v{height:g}H{first:.1f}z" for first, last in merged)
    return element("path", d=boxes, class_=look)


def _line(index: int, path: str, points: Any) -> list[Part]:
    colour, shape = f"s{index % 6}", _POINTS[index % len(_POINTS)]
    marks = "".join(f"M{x:.1f} {y:.1f}{shape}" for x, y in points if math.isfinite(x + y))
    return [
        element("path", d=path, class_=f"line {colour}", stroke_dasharray=_DASHES[index % len(_DASHES)]),
        element("path", d=marks, class_=f"solid {colour}"),
    ]


def _path(x: NDArray[Any], y: NDArray[Any]) -> str:
    known = np.isfinite(x + y)
    verbs = np.where(np.r_[False, known][:-1], "L", "M")
    return "".join(
        f"{verb}{a:.1f} {b:.1f}" for verb, a, b in zip(verbs[known], x[known], y[known], strict=True)
    )


def _thinned(x: NDArray[Any], y: NDArray[Any]) -> tuple[NDArray[Any], NDArray[Any]]:
    """The least and the largest value in each column of pixels."""
    if len(x) <= 2 * WIDTH:
        return x, y
    starts = np.flatnonzero(np.r_[True, np.diff(np.round(x)) != 0])
    extremes = np.column_stack([np.fmin.reduceat(y, starts), np.fmax.reduceat(y, starts)])
    return np.repeat(x[starts], 2), extremes.ravel()
