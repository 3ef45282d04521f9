"""A matplotlib figure as a part of a page: its text stays text, and its colours follow the page's theme."""

import io
import json
import re
import threading
import warnings
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any
from xml.etree import ElementTree

from nervelane.pipelines.reports.page import Part, element
from nervelane.pipelines.reports.style import LIGHT

if TYPE_CHECKING:
    from matplotlib.artist import Artist
    from matplotlib.axes import Axes
    from matplotlib.axis import Axis
    from matplotlib.figure import Figure

WIDTH = 900
LETTER = 7
"""About the width of one, in pixels."""
MOST_LETTERS = 28

_VARIABLES = {colour: f"var(--{name})" for name, colour in LIGHT.items()} | {"#000000": "var(--ink)"}
_SETTINGS: dict[str, Any] = {
    "svg.fonttype": "none",
    "text.parse_math": False,
    "font.size": 12,
    "path.simplify_threshold": 0.5,
    "lines.solid_capstyle": "butt",
    "axes.axisbelow": True,
    "axes.titley": 1.0,  # Or matplotlib measures every tick, to place a title that isn't there.
    "axes.formatter.useoffset": False,
    "axes.labelcolor": LIGHT["quiet"],
    "grid.color": LIGHT["rule"],
    "legend.frameon": False,
    **{f"axes.spines.{side}": False for side in ("left", "right", "top", "bottom")},
    **{f"{axis}tick.major.size": 0 for axis in "xy"},
}
_LOCK = threading.Lock()
"""matplotlib's settings belong to the whole process."""


@contextmanager
def chart(
    title: str, height: int, *facts: str, width: int = WIDTH, by_hand: bool = False
) -> Iterator[tuple[Part, "Figure"]]:
    """A part, and the figure that it shows once the block has ended. A point of the figure is a pixel.

    `by_hand` leaves the places of the axes to the caller, which halves the time.
    """
    from matplotlib import style
    from matplotlib.figure import Figure

    caption = element("figcaption", element("b", title), *(element("span", fact) for fact in facts))
    part = element("figure", caption, tabindex=0)
    # Without a salt, the ids in the SVG would be random.
    with (
        _LOCK,
        style.context(["default", _SETTINGS, {"svg.hashsalt": ascii(title)}]),
        warnings.catch_warnings(),
    ):
        # Browsers draw it.
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not")
        figure = Figure((width / 72, height / 72), dpi=72, layout=None if by_hand else "constrained")
        yield part, figure
        figure.savefig(file := io.BytesIO(), format="svg", transparent=True)
    size = {"width": width, "height": height, "viewBox": f"0 0 {width} {height}"}
    part.append(element("svg", *_inlined(file.getvalue()), **size, role="img", aria_label=title))


def printable(text: str) -> str:
    """Without what XML can't hold."""
    return re.sub(r"[\x00-\x1f\ud800-\udfff\ufffe\uffff]", "\ufffd", text)


def shortened(text: str) -> str:
    """A name that leaves room for the chart."""
    return printable(text if len(text) <= MOST_LETTERS else f"{text[: MOST_LETTERS - 1]}…")


def hint(artist: "Artist", *texts: str) -> None:
    """What shows under the pointer, for each of the artist's shapes."""
    artist.set_gid(json.dumps(texts))


def name_ticks(axis: "Axis", names: Sequence[str], **look: Any) -> None:
    """Names at 0, 1, 2 and so on. A long one is cut, and shows whole under the pointer."""
    axis.set_ticks(range(len(names)), [shortened(name) for name in names], **look)
    for label, name in zip(axis.get_ticklabels(), names, strict=True):
        hint(label, name)


def name_rows(axes: "Axes", names: Sequence[str], margin: float = 0.5) -> None:
    """From the top down."""
    name_ticks(axes.yaxis, names)
    axes.set_ylim(max(len(names), 1) - 1 + margin, -margin)


def legend(figure: "Figure", keys: Sequence[tuple[str, "Artist"]]) -> None:
    """Above the chart. Names are given outright, or matplotlib would drop those that start with `_`."""
    if named := [key for key in keys if key[0]]:
        artists, names = [artist for _, artist in named], [shortened(name) for name, _ in named]
        made = figure.legend(artists, names, loc="outside upper left", ncols=4, borderpad=0.2)
        for label, (name, _) in zip(made.get_texts(), named, strict=True):
            hint(label, name)


def _inlined(svg: bytes) -> list[Part]:
    """HTML has no namespaces. The file's style sheet and metadata stay behind."""
    root = ElementTree.fromstring(svg)
    for node in root.iter():
        node.tag = node.tag.rpartition("}")[2]
        node.attrib = {name.rpartition("}")[2]: value for name, value in node.items()}
        node.text, node.tail = node.text if node.tag == "text" else None, None
        if look := node.get("style"):
            node.set("style", re.sub(r"#\w{6}", lambda found: _VARIABLES.get(found[0], found[0]), look))
        if path := node.get("d"):
            node.set("d", re.sub(r"(?<=\.\d)\d+| +(?=[ A-Za-z])", "", path))
    for group in list(root.iter("g")):
        if (name := group.attrib.pop("id", "")).startswith("["):
            shapes = (shape for shape in group if shape.tag != "defs")
            for shape, text in zip(shapes, json.loads(name), strict=False):
                shape.append(element("title", text))
    return [node for node in root if node.tag != "metadata" and node.find("style") is None]
