"""The page that `clean --report` writes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from nervelane.pipelines.artifacts.excerpt import HIGHPASS_HZ, Excerpt, Finite, Floats, band, spread
from nervelane.pipelines.artifacts.scores import KINDS, spectra
from nervelane.pipelines.cleaning.scalp_map import Head
from nervelane.pipelines.reports import charts, drawing, page
from nervelane.pipelines.reports.drawing import AXIS_HEIGHT, WIDTH, Scale, text
from nervelane.pipelines.reports.page import Part, element

if TYPE_CHECKING:
    from nervelane.pipelines.cleaning.clean import Cleaning

_SHOWN_S = 10.0
_MOST_TRACES, _LANE = 12, 44
_HIGHEST_HZ = 130.0
_LEAST_PLACED = 4
_WHY = {
    "eye": "It is slow or blink-shaped, and strongest at the eyes.",
    "heart": "It repeats one shape at the rate of a pulse.",
    "muscle": "It is strong above 20 Hz, and its spectrum doesn't fall as the brain's does.",
    "mains": "Its power is at 50 or 60 Hz and their harmonics.",
    "user": "It was named with --remove.",
}


def render(cleaning: "Cleaning") -> bytes:
    """The report's file."""
    view, found, original = _View(cleaning), cleaning.components, cleaning.original
    kept = [index for index in range(len(found)) if not found.removed[index]]
    headline = {
        "Components removed": f"{len(found.removed_numbers)} of {len(found)}",
        f"Power removed above {HIGHPASS_HZ:g} Hz": f"{view.removed_share:.1%}",
        "Channels": str(len(original.channels)),
        "Length": f"{original.samples / original.rate_hz:.0f} s",
    }
    return page.render(
        f"Artifacts in {original.name}",
        page.figures(headline),
        page.paragraph(found.coverage()),
        *map(page.warning, (*original.warnings, *cleaning.warnings)),
        page.section(
            "Signal",
            page.note(
                f"The stretch in which most was removed, drawn with a high-pass at {HIGHPASS_HZ:g} Hz."
            ),
            view.traces(),
        ),
        page.section("Spectra", *view.spectra()),
        page.section(
            "Removed components",
            page.note(
                "Each has its map, its course over that time and its spectrum. A score over 0.5 removes it. "
                "To overrule that, run the command again with --keep or --remove and the component's number."
                if found.removed.any()
                else "None. The signal is as it was."
            ),
            *map(view.component, found.removed_numbers),
        ),
        page.section("Kept components", *map(view.component, kept)),
    )


class _View:
    """What the charts share."""

    def __init__(self, cleaning: "Cleaning") -> None:
        self._cleaning, original = cleaning, cleaning.original
        self._rate_hz, self._unit = original.rate_hz, original.unit.replace("uV", "µV")
        self._scalp = np.flatnonzero(~cleaning.sensors.auxiliary)
        recordings = (original, cleaning.recording)

        first, last = next(span for span in original.segments if span[1] > cleaning.worst_sample)
        length = min(round(_SHOWN_S * self._rate_hz), last - first)
        start = min(max(cleaning.worst_sample - length // 2, first), last - length)
        self._times_s = np.arange(start, start + length) / self._rate_hz
        self._shown = [
            band(Finite(each).read(start, start + length), (HIGHPASS_HZ, None), self._rate_hz)
            for each in recordings
        ]

        before, after = (Excerpt.of_recording(each).samples for each in recordings)
        (hz, power_before), (_, power_after) = (spectra(each, self._rate_hz) for each in (before, after))
        shown = (hz >= HIGHPASS_HZ) & (hz <= min(_HIGHEST_HZ, 0.49 * self._rate_hz))
        self._hz, self._powers = hz[shown], (power_before[shown], power_after[shown])
        sources = before @ cleaning.components.unmixing.T.astype(np.float32)
        self._source_power = spectra(sources, self._rate_hz)[1][shown] if sources.size else sources
        self._changes = (before - after).var(axis=0)
        self.removed_share = float(self._changes.sum() / (before.var(axis=0)[self._scalp].sum() or 1))
        placed = cleaning.sensors.placed
        self._head = Head(cleaning.sensors.places[placed], 48) if placed.sum() >= _LEAST_PLACED else None

    def traces(self) -> Part:
        """The channels that changed most, and others from all over the list."""
        evenly = self._scalp[np.linspace(0, len(self._scalp) - 1, _MOST_TRACES - 4).round().astype(int)]
        ranked = self._scalp[np.argsort(-self._changes[self._scalp], kind="stable")]
        columns = sorted(list(dict.fromkeys([*evenly.tolist(), *ranked.tolist()]))[:_MOST_TRACES])
        names = [self._cleaning.original.channels[column] for column in columns]
        typical = float(np.median(spread(self._shown[1][:, columns]))) or 1.0
        step = float(f"{max(8 * typical, np.abs(self._shown[0][:, columns]).max() / 1.4):.1g}")
        top, bottom = 1.5 * _LANE, _LANE * (len(columns) + 2)
        across = Scale.over([self._times_s], drawing.room_for(names), WIDTH - 10)
        shapes = list(drawing.x_axis(across, 0, bottom, "Time (s)", "g"))
        for lane, (column, name) in enumerate(zip(columns, names, strict=True)):
            middle = top + _LANE * (lane + 0.5)
            shapes.append(drawing.name(name, across.start - 8, middle))
            for signal, colour in zip(self._shown, ("s1", "s0"), strict=True):
                shapes.append(_line(across(self._times_s), middle - _LANE * signal[:, column] / step, colour))
        keys = [drawing.key(*pair) for pair in (("Before", _sample("s1")), ("After", _sample("s0")))]
        title = f"{len(columns)} of {len(self._scalp)} channels, {step:g} {self._unit} apart"
        return drawing.figure(title, WIDTH, bottom + AXIS_HEIGHT, shapes, keys)

    def spectra(self) -> Iterator[Part]:
        """Of all channels, and of the one that changed most."""
        choices = {"Mean of the channels": self._scalp}
        if self._changes.any():
            column = int(self._changes.argmax())
            choices[f"{self._cleaning.original.channels[column]}, which changed most"] = np.array([column])
        for title, columns in choices.items():
            before, after = (10 * np.log10(power[:, columns].mean(axis=1)) for power in self._powers)
            series = [charts.Series("After", self._hz, after), charts.Series("Before", self._hz, before)]
            yield charts.lines(title, series, x_label="Frequency (Hz)", y_label=f"dB of 1 {self._unit}²/Hz")

    def component(self, index: int) -> Part:
        """One row: the map, the course and the spectrum."""
        cleaning, found = self._cleaning, self._cleaning.components
        verdict, weights = found.verdict(index, cleaning.automatic), found.mixing[:, index]
        colour = "s1" if found.removed[index] else "s5"
        strongest = self._scalp[np.argsort(-np.abs(weights[self._scalp]))[:3]].tolist()
        names = [cleaning.original.channels[column] for column in strongest]
        if self._head is not None:
            shapes = [self._head.draw(weights[cleaning.sensors.placed], 50, 58)]
        else:
            shapes = [drawing.name(name, 0, 36 + 18 * row, "start") for row, name in enumerate(names)]
        source, level = self._shown[0] @ found.unmixing[index], 10 * np.log10(self._source_power[:, index])
        across, along = Scale.over([self._times_s], 130, 660), Scale.over([self._hz], 690, WIDTH - 12)
        shapes.append(_line(across(self._times_s), Scale.over([source, [-4, 4]], 90, 6)(source), colour))
        shapes.append(_line(along(self._hz), Scale.over([level], 90, 6)(level), colour))
        for scale, unit in ((across, "s"), (along, "Hz")):
            shapes += [
                text(f"{tick:g} {unit}", scale.at(tick), 100, class_="quiet") for tick in scale.ticks(50)
            ]

        scores = zip(KINDS, found.scores[index].tolist(), strict=True)
        facts = [", ".join(f"{kind} {score:.2f}" for kind, score in scores if score >= 0.005)]
        facts.append(f"{abs(weights[strongest[0]]):.3g} {self._unit} RMS at {names[0].rstrip('.')}")
        if found.removed[index]:
            facts.append(_WHY[verdict["reason"]])
        elif cleaning.automatic[index]:
            facts.append("It was named with --keep.")
        title = f"Component {index}" + (f": {verdict['reason']}" if found.removed[index] else "")
        return drawing.figure(title, WIDTH, 110, shapes, [element("span", fact) for fact in facts if fact])


def _line(x: Floats, y: Floats, colour: str) -> Part:
    return element("path", d=charts.trace(x, y), class_=f"line {colour}", style="stroke-width: 0.9")


def _sample(colour: str) -> Part:
    return element("path", d="M0 7H28", class_=f"line {colour}")
