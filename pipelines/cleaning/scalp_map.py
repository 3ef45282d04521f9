"""A component's weights, drawn on the head."""

import numpy as np

from nervelane.pipelines.artifacts.excerpt import Floats
from nervelane.pipelines.reports.page import Part, element

_CELLS = 64
_LEVELS = 6
_FARTHEST = 0.55
"""From any electrode, for a place to be coloured."""


class Head:
    """Seen from above, with the nose up. `places` is (electrodes, 2), as `montage.places` gives them."""

    def __init__(self, places: Floats, radius: float) -> None:
        self._extent = max(float(np.hypot(*places.T).max()) + 0.1, 1.1)
        self._places, self._radius = places, radius
        centres = ((np.arange(_CELLS) + 0.5) / _CELLS * 2 - 1) * self._extent
        cells = np.stack(np.meshgrid(centres, -centres), axis=-1).reshape(-1, 2)
        apart = np.linalg.norm(places[:, None] - places, axis=2)
        away = np.linalg.norm(cells[:, None] - places, axis=2)
        # A multiquadric interpolant, which takes any layout: electrodes in a row, or two at one place.
        basis, inverse = np.hypot(away, 0.15), np.linalg.pinv(np.hypot(apart, 0.15))
        self._spreading = basis @ inverse / (basis @ inverse).sum(axis=1, keepdims=True)
        self._spreading[(np.hypot(*cells.T) > self._extent) | (away.min(axis=1) > _FARTHEST)] = 0

    def draw(self, weights: Floats, x: float, y: float) -> Part:
        """Around the pixel (x, y). Orange is positive, and blue is negative."""
        field = (self._spreading @ weights / (np.abs(weights).max() or 1)).reshape(_CELLS, _CELLS)
        layers = [
            element(
                "path",
                d=_cells(sign * field > (level + 0.5) / _LEVELS),
                class_=f"solid {colour}",
                opacity=0.25,
            )
            for sign, colour in ((1, "s1"), (-1, "s0"))
            for level in range(_LEVELS)
        ]
        corner, scale = f"{x - self._radius:.1f} {y - self._radius:.1f}", self._radius / self._extent
        dots = "".join(f"M{x + scale * right:.1f} {y - scale * front:.1f}h0" for right, front in self._places)
        nose = f"M{x - 7:.1f} {y - self._radius + 0.5:.1f}l7 -7l7 7"
        return element(
            "g",
            element("g", *layers, transform=f"translate({corner}) scale({2 * self._radius / _CELLS:.4f})"),
            element("circle", cx=x, cy=y, r=self._radius, class_="mark"),
            element("path", d=nose, class_="mark"),
            element(
                "path", d=dots, class_="mark", stroke_width=2 - (len(weights) > 64), stroke_linecap="round"
            ),
        )


def _cells(inside: Floats) -> str:
    """Each row's runs of cells, as rectangles."""
    rows, edges = np.nonzero(np.diff(inside, axis=1, prepend=False, append=False))
    runs = zip(rows[::2], edges[::2], edges[1::2], strict=True)
    return "".join(f"M{start} {row}H{stop}v1H{start}z" for row, start, stop in runs)
