"""A report's frame, text and tables."""

import re
from collections.abc import Iterable, Mapping, Sequence
from typing import TypeAlias
from xml.etree import ElementTree

from nervelane.pipelines.reports.style import STYLE

Part: TypeAlias = ElementTree.Element

_POLICY = "default-src 'none'; style-src 'unsafe-inline'; img-src data:"
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?( ?[%\w]{1,3})?|-|")


def element(tag: str, /, *content: Part | str | None, **attributes: object) -> Part:
    """`class_` and `aria_label` become `class` and `aria-label`. Content that is None is left out."""
    named = {name.rstrip("_").replace("_", "-"): str(value) for name, value in attributes.items()}
    made = ElementTree.Element(tag, named)
    for item in content:
        if isinstance(item, str) and len(made):
            made[-1].tail = (made[-1].tail or "") + item
        elif isinstance(item, str):
            made.text = (made.text or "") + item
        elif item is not None:
            made.append(item)
    return made


def render(title: str, *parts: Part | None) -> bytes:
    """The page's file."""
    head = element(
        "head",
        element("meta", charset="utf-8"),
        element("meta", http_equiv="Content-Security-Policy", content=_POLICY),
        element("meta", name="viewport", content="width=device-width, initial-scale=1"),
        element("title", title),
        element("style", STYLE),
    )
    body = element("body", element("main", element("h1", title), *parts))
    text = ElementTree.tostring(element("html", head, body, lang="en"), encoding="unicode", method="html")
    # A file's name may hold bytes that aren't UTF-8.
    return f"<!DOCTYPE html>\n{text}\n".encode(errors="replace")


def section(heading: str, *parts: Part | None) -> Part:
    """Parts under a heading."""
    return element("section", element("h2", heading), *parts)


def paragraph(text: str) -> Part:
    """Plain text."""
    return element("p", text)


def note(text: str) -> Part:
    """Quieter text, such as how to read a chart."""
    return element("p", text, class_="note")


def warning(text: str) -> Part:
    """What the reader must not miss."""
    return element("p", element("strong", "Warning: "), text, class_="warning")


def figures(values: Mapping[str, str]) -> Part:
    """The few numbers that the report is about, large, each with its name."""
    items = (element("div", element("dt", name), element("dd", value)) for name, value in values.items())
    return element("dl", *items, class_="figures")


def table(headings: Sequence[str], rows: Iterable[Sequence[object]]) -> Part:
    """Cells are shown as `str` gives them. A column of numbers is set to the right."""
    cells = [[str(cell) for cell in row] for row in rows]
    kinds = [
        "number" if index and all(_NUMBER.fullmatch(row[index]) for row in cells) else "text"
        for index in range(len(headings))
    ]

    def line(tag: str, texts: Sequence[str]) -> Part:
        return element(
            "tr", *(element(tag, text, class_=kind) for text, kind in zip(texts, kinds, strict=True))
        )

    head = element("thead", line("th", headings)) if any(headings) else None
    body = element("tbody", *(line("td", row) for row in cells))
    return element("div", element("table", head, body), class_="scrolls")


def folded(summary: str, *parts: Part | None) -> Part:
    """Parts that show when the reader opens them."""
    return element("details", element("summary", summary), *parts)
