"""The page that `clean --report` writes."""

from collections.abc import Iterator
from typing import TYPE_CHECKING

import numpy as np

from nervelane.pipelines.artifacts.excerpt import HIGHPASS_HZ, Excerpt, Finite, Floats, band, spread
from nervelane.pipelines.artifacts.scores import KINDS, spectra
from nervelane.pipelines.reports import charts, drawing, page
from nervelane.pipelines.reports.page import Part
from nervelane.pipelines.reports.style import LIGHT

if TYPE_CHECKING:
    from matplotlib.axes import Axes

    from nervelane.pipelines.cleaning.clean import Cleaning

_SHOWN_S = 10.0
_MOST_TRACES, _LANE = 12, 44
_HIGHEST_HZ = 130.0
_LEAST_PLACED = 4
_LEAST_BREADTH = 0.1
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
    shown = f"The stretch in which most was removed, drawn with a high-pass at {HIGHPASS_HZ:g} Hz."
    return page.render(
        f"Artifacts in {original.name}",
        page.figures(headline),
        page.paragraph(found.coverage()),
        *map(page.warning, (*original.warnings, *cleaning.warnings)),
        page.section("Signal", page.note(shown), view.traces()),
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

    def traces(self) -> Part:
        """The channels that changed most, and others from all over the list."""
        evenly = self._scalp[np.linspace(0, len(self._scalp) - 1, _MOST_TRACES - 4).round().astype(int)]
        ranked = self._scalp[np.argsort(-self._changes[self._scalp], kind="stable")]
        columns = sorted(list(dict.fromkeys([*evenly.tolist(), *ranked.tolist()]))[:_MOST_TRACES])
        names = [self._cleaning.original.channels[column] for column in columns]
        typical = float(np.median(spread(self._shown[1][:, columns]))) or 1.0
        step = float(f"{max(8 * typical, np.abs(self._shown[0][:, columns]).max() / 1.4):.1g}")
        title = f"{len(columns)} of {len(self._scalp)} channels, {step:g} {self._unit} apart"
        with drawing.chart(title, _LANE * (len(columns) + 4)) as (part, figure):
            axes, keys = figure.add_subplot(xlabel="Time (s)", xmargin=0), []
            for name, signal, colour in zip(("Before", "After"), self._shown, ("s1", "s0"), strict=True):
                lanes = np.arange(len(columns)) - signal[:, columns] / step
                keys.append((name, axes.plot(self._times_s, lanes, color=LIGHT[colour], linewidth=0.9)[0]))
            drawing.name_rows(axes, names, margin=2)
            drawing.legend(figure, keys)
            axes.grid(axis="x")
        return part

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
        strongest = self._scalp[np.argsort(-np.abs(weights[self._scalp]))[:3]].tolist()
        names = [cleaning.original.channels[column] for column in strongest]
        scores = zip(KINDS, found.scores[index].tolist(), strict=True)
        facts = [", ".join(f"{kind} {score:.2f}" for kind, score in scores if score >= 0.005)]
        facts.append(f"{abs(weights[strongest[0]]):.3g} {self._unit} RMS at {names[0].rstrip('.')}")
        if found.removed[index]:
            facts.append(_WHY[verdict["reason"]])
        elif cleaning.automatic[index]:
            facts.append("It was named with --keep.")
        title = f"Component {index}" + (f": {verdict['reason']}" if found.removed[index] else "")
        source, level = self._shown[0] @ found.unmixing[index], 10 * np.log10(self._source_power[:, index])
        with drawing.chart(title, 110, *filter(None, facts), by_hand=True) as (part, figure):
            placed = cleaning.sensors.placed
            if placed.sum() >= _LEAST_PLACED:
                _scalp_map(figure.add_axes((0, 0, 0.12, 1)), weights[placed], cleaning.sensors.places[placed])
            else:
                figure.text(0, 0.5, "\n".join(map(drawing.shortened, names)), va="center")
            course = figure.add_axes((0.15, 0.18, 0.58, 0.8))
            spectrum = figure.add_axes((0.77, 0.18, 0.2, 0.8))
            course.update_datalim([(self._times_s[0], -4), (self._times_s[0], 4)])
            for axes, x, y, unit in ((course, self._times_s, source, "s"), (spectrum, self._hz, level, "Hz")):
                axes.plot(x, y, color=LIGHT["s1" if found.removed[index] else "s5"], linewidth=0.9)
                axes.xaxis.set_major_formatter(f"{{x:g}} {unit}")
                axes.yaxis.set_visible(False)
                axes.margins(x=0)
                axes.locator_params("x", nbins=5, steps=[1, 2, 5, 10])
        return part


def _scalp_map(axes: "Axes", weights: Floats, places: Floats) -> None:
    """Seen from above, with the nose up. Orange is positive, blue is negative, and 0 shows the page."""
    from matplotlib.colors import LinearSegmentedColormap
    from mne.viz import plot_topomap

    stops = [(0, LIGHT["s0"]), (0.5, f"{LIGHT['s0']}00"), (0.5, f"{LIGHT['s1']}00"), (1, LIGHT["s1"])]
    # Bipolar channels may share a place.
    places, which = np.unique(places, axis=0, return_inverse=True)
    weights = np.bincount(which, weights) / np.bincount(which)
    most, colours = np.abs(weights).max() or 1, LinearSegmentedColormap.from_list("signs", stops)
    # Electrodes in one row enclose no area, and their map would be empty.
    is_row = np.linalg.svdvals(places - places.mean(axis=0))[-1] < _LEAST_BREADTH
    plot_topomap(
        weights / most,
        places,
        axes=axes,
        sphere=1.0,
        vlim=(-1, 1),
        cmap=colours,
        contours=0,
        extrapolate="head" if is_row else "local",
        res=48,
        show=False,
    )
