"""Each analysis as one HTML page."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from nervelane.pipelines.recordings.recording import Recording
from nervelane.pipelines.reports import charts, page
from nervelane.pipelines.reports.charts import Series, Track
from nervelane.pipelines.reports.page import Part

if TYPE_CHECKING:
    from nervelane.pipelines.analysis.channels import ChannelChoice
    from nervelane.pipelines.analysis.rules import Rules
    from nervelane.pipelines.analysis.states import States
    from nervelane.pipelines.analysis.synergies import Synergies

_MOST_BARS = 24


def channels(choice: "ChannelChoice") -> bytes:
    """The curve, and what each point of it keeps."""
    what, curve, total = choice.settings.choose, choice.curve, len(choice.candidates)
    counts, last = [row["count"] for row in curve], curve[-1]
    lines = [Series("Held out", counts, [row["holdout_accuracy"] for row in curve], points=True)]
    if "search_accuracy" in last:
        lines.append(Series("In the search", counts, [row["search_accuracy"] for row in curve], points=True))
    lines.append(Series(f"All {total}, held out", [counts[0], counts[-1]], [choice.all_accuracy] * 2))
    ever = [name for name in choice.candidates if any(name in row["chosen"] for row in curve)]
    kept = [[name in row["chosen"] for name in ever] for row in curve]
    figures = {
        f"With {last['count']}": f"{last['holdout_accuracy']:.1%}",
        f"With all {total}": f"{choice.all_accuracy:.1%}",
        "Chance": f"{1 / len(choice.classes):.1%}",
    }
    return page.render(
        f"The best {last['count']} of {total} {what}",
        *map(page.warning, (*choice.read_warnings, *choice.warnings)),
        page.figures(figures),
        page.paragraph(f"Chosen: {', '.join(last['chosen'])}. The classes are {', '.join(choice.classes)}."),
        charts.lines("Balanced accuracy of LDA", lines, x_label=what.capitalize(), y_form=".0%"),
        page.note(f"Held out: {choice.held_out}, which the search never saw."),
        _marks("What each size keeps", list(map(str, counts)), ever, kept),
        _table(curve),
    )


def states(found: "States") -> bytes:
    """When each state occurs, and what it looks like."""
    recording, names = found.recording, [state["name"] for state in found.states]
    spans = [
        (start / recording.rate_hz, stop / recording.rate_hz, name) for start, stop, name, _ in found.events
    ]
    amplitudes = [list(state["amplitudes"].values()) for state in found.states]
    tried = Series("", list(found.silhouettes), list(found.silhouettes.values()), points=True)
    return page.render(
        f"{len(names)} states in {recording.name}",
        *map(page.warning, (*recording.warnings, *found.warnings)),
        charts.timeline("When", names, [Track("Event", spans)], stop=recording.samples / recording.rate_hz),
        _table(found.table()),
        charts.heat_map(f"Mean amplitude ({recording.unit})", names, found.columns, amplitudes, form=".3g"),
        _against_labels(recording, found.states),
        charts.lines("How well the states stand apart", [tried], x_label="States", y_label="Silhouette")
        if len(found.silhouettes) > 1
        else None,
    )


def synergies(found: "Synergies") -> bytes:
    """Each group's channels, and when it is active."""
    recording, groups = found.recording, found.synergies
    names, columns = [group["name"] for group in groups], list(found.thresholds)
    spans = [(start, stop, group["name"]) for group in groups for start, stop in group["spans"]]
    explained = sum(group["explains"] for group in groups)
    members = [[name in group["channels"] for name in columns] for group in groups]
    length_s = recording.samples / recording.rate_hz
    pictures = (
        _marks("Channels", names, columns, members),
        charts.timeline("When", names, [Track("All active", spans)], stop=length_s),
        _table(found.table()),
        _against_labels(recording, groups),
    )
    return page.render(
        f"Synergies in {recording.name}",
        *map(page.warning, (*recording.warnings, *found.warnings)),
        page.figures({"Synergies": str(len(groups)), "Activity explained": f"{explained:.0%}"}),
        page.note(f"Chosen from {found.biclusters:,} biclusters in {found.windows:,} windows."),
        *(pictures if groups else ()),
        _thresholds(found.thresholds, recording.unit),
    )


def rules(found: "Rules") -> bytes:
    """The best rule of each class, and how active each channel is in each."""
    best = list({rule["class"]: rule for rule in reversed(found.rules)}.values())
    best = sorted(best, key=lambda rule: -rule["lift"])[:_MOST_BARS]
    names = [f"{' + '.join(rule['channels'])} → {rule['class']}" for rule in best]
    confidences = [rule["confidence"] for rule in best]
    activity = (found.classes, list(found.thresholds), found.active_shares)
    return page.render(
        f"{len(found.rules)} rules from active channels to classes",
        *map(page.warning, (*found.read_warnings, *found.warnings)),
        charts.bars("Each class's surest rule", names, confidences, form=".0%", most=1) if best else None,
        charts.heat_map("How often each channel is active", *activity, form=".0%", most=1),
        _table(found.rules),
        page.note(
            f"Support is the share of the {found.windows:,} windows with the channels active and the class. "
            "Confidence is the class's share while they are active. Lift is that over its usual share."
        ),
        _thresholds(found.thresholds, found.unit),
    )


def cells(row: dict[str, Any]) -> list[str]:
    """A table's row for people. A fraction is a percentage."""

    def shown(name: str, value: object) -> str:
        if isinstance(value, float):
            return format(value, ".2f" if name in ("lift", "entropy_bits") else ".1%")
        return ", ".join(value) if isinstance(value, list) else "-" if value is None else str(value)

    return [shown(name, value) for name, value in row.items()]


def headings(row: dict[str, Any]) -> list[str]:
    """The keys of a table's row, as words."""
    return [name.replace("_", " ").capitalize() for name in row]


def _table(rows: Sequence[dict[str, Any]]) -> Part | None:
    return page.table(headings(rows[0]), map(cells, rows)) if rows else None


def _marks(title: str, rows: Sequence[str], columns: Sequence[str], marked: list[list[bool]]) -> Part:
    texts = [["•" if mark else "" for mark in row] for row in marked]
    return charts.heat_map(title, rows, columns, marked, texts=texts, most=1)


def _against_labels(recording: Recording, groups: Sequence[dict[str, Any]]) -> Part | None:
    shares = [list(group["labels"].values()) for group in groups]
    if not any(map(any, shares)):
        return None
    title = "The recording's own labels, which the analysis didn't use"
    names = [group["name"] for group in groups]
    return charts.heat_map(title, names, recording.classes, shares, form=".0%", most=1)


def _thresholds(thresholds: dict[str, float], unit: str) -> Part:
    rows = [(name, f"{value:.3g}") for name, value in thresholds.items()]
    return page.folded("When a channel is active", page.table(("Channel", f"Above ({unit})"), rows))
