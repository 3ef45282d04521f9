"""What the charts share: scales, axes, text and the frame."""

import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from nervelane.pipelines.reports.page import Part, element

WIDTH = 900
LETTER = 7
"""About the width of one, in pixels."""
AXIS_HEIGHT = 42

_MOST_LETTERS = 28


class Scale(NamedTuple):
    """Puts values from `low` to `high` on the pixels from `start` to `stop`."""

    low: float
    high: float
    start: float
    stop: float

    @classmethod
    def over(cls, values: Iterable[ArrayLike], start: float, stop: float, margin: float = 0.0) -> "Scale":
        """A scale that holds all finite values, with a `margin` of their range on each side."""
        joined = np.concatenate([[], *(np.ravel(np.asarray(value, np.float64)) for value in values)])
        finite = joined[np.isfinite(joined)]
        low, high = (float(finite.min()), float(finite.max())) if len(finite) else (0.0, 1.0)
        room = margin * (high - low) if high - low > 1e-9 * abs(high) + 1e-300 else abs(high) / 10 or 1.0
        return cls(low - room, high + room, start, stop)

    def __call__(self, values: ArrayLike) -> NDArray[Any]:
        """The pixels. A value beyond the scale is put at its end."""
        share = (np.asarray(values, np.float64) - self.low) / (self.high - self.low)
        return np.asarray(self.start + np.clip(share, 0, 1) * (self.stop - self.start))

    def at(self, value: float) -> float:
        """The pixel of one value."""
        return float(self(value))

    def ticks(self, spacing: int, whole: bool = False) -> list[float]:
        """Round values, at least `spacing` pixels apart."""
        least = (self.high - self.low) * spacing / abs(self.stop - self.start)
        least = max(least, 1) if whole else least
        power = 10.0 ** math.floor(math.log10(least))
        step = next(factor * power for factor in (1, 2, 5, 10) if factor * power >= least)
        counts = range(math.ceil(self.low / step - 1e-9), math.floor(self.high / step + 1e-9) + 1)
        return [count * step for count in counts]


def text(content: str, x: float, y: float, anchor: str = "middle", **attributes: object) -> Part:
    """Text centred on `y`."""
    return element("text", content, x=x, y=y + 4, text_anchor=anchor, **attributes)


def name(content: str, x: float, y: float, anchor: str = "end", **attributes: object) -> Part:
    """The name of a row or a column. A long one is cut, and shows whole under the pointer."""
    shown = content if len(content) <= _MOST_LETTERS else f"{content[: _MOST_LETTERS - 1]}…"
    return element("g", element("title", content), text(shown, x, y, anchor, **attributes))


def room_for(names: Iterable[str]) -> int:
    """The pixels that the longest of these needs."""
    return 14 + LETTER * min(max(map(len, names), default=0), _MOST_LETTERS)


def x_axis(
    scale: Scale, top: float, bottom: float, label: str, form: str, whole: bool = False
) -> Iterator[Part]:
    """Grid lines from `top` to `bottom`, and `AXIS_HEIGHT` of text under them."""
    for tick in scale.ticks(60, whole):
        yield element("path", d=f"M{scale.at(tick):.1f} {top}V{bottom}", class_="grid")
        yield text(format(tick, form), scale.at(tick), bottom + 12, class_="quiet")
    yield text(label, (scale.start + scale.stop) / 2, bottom + 31, class_="quiet")


def key(label: str, *shapes: Part | None) -> Part:
    """An entry of a legend, whose shapes lie in 28 by 14 pixels."""
    return element("span", element("svg", *shapes, width=28, height=14, aria_hidden="true"), label)


def figure(
    title: str, width: float, height: float, shapes: Iterable[Part | None], keys: Sequence[Part] = ()
) -> Part:
    """A chart under its title and legend."""
    drawing = element("svg", *shapes, width=width, height=height, role="img", aria_label=title)
    return element("figure", element("figcaption", element("b", title), *keys), drawing)
