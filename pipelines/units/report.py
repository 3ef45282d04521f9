"""The page about a decomposition."""

import itertools

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.recordings.recording import reading_warnings
from nervelane.pipelines.reports import page
from nervelane.pipelines.reports.drawing import chart, name_rows, printable
from nervelane.pipelines.reports.style import LIGHT
from nervelane.pipelines.units.trace import Trace

_HALF_S = 0.0125
_MOST_AVERAGED = 500


def render(trace: Trace) -> bytes:
    """One HTML page."""
    units, warnings = (
        trace.units(),
        [*reading_warnings([trace.recording]), *trace.model.describe()["warnings"]],
    )
    headings = ("Unit", "Grid", "Firings", "Rate (Hz)", "Variation", "Silhouette", "Pulse to noise (dB)")
    keys = ("firings", "rate_hz", "variation", "silhouette", "pulse_to_noise_db")
    rows = [
        (unit["name"], unit["grid"] + 1, *("-" if unit[key] is None else unit[key] for key in keys))
        for unit in units
    ]
    signal, edges = trace.signal(), list(itertools.accumulate(trace.fit["grids"], initial=0))
    potentials = []
    for unit, firings in zip(units, trace.firings.values(), strict=True):
        span = slice(*edges[unit["grid"] : unit["grid"] + 2])
        potentials.append(_potentials(unit["name"], trace, signal[:, span], span, firings))
    return page.render(
        f"Motor units of {trace.recording.name}",
        *map(page.warning, warnings),
        page.figures(
            {
                "Units": str(len(units)),
                "Firings": str(sum(unit["firings"] for unit in units)),
                "Median silhouette": f"{np.median([unit['silhouette'] for unit in units]):.2f}",
            }
        ),
        page.section("Firings", _raster(trace), _rates(trace)),
        page.section(
            "Units",
            page.table(headings, rows),
            page.note(
                "The silhouette and the pulse-to-noise ratio say how well the firings stand out. Above "
                "0.9 and 30 dB, few are wrong. The variation is that of the intervals, over their mean."
            ),
        ),
        page.section(
            "Action potentials",
            page.note(
                "Each electrode's mean around the unit's firings. Their places are inferred from the signal."
            ),
            *potentials,
        ),
    )


def _raster(trace: Trace) -> page.Part:
    rate_hz = trace.model.rate_hz
    with chart("Raster", 18 * len(trace.firings) + 60) as (part, figure):
        axes = figure.add_subplot(xlabel="Time (s)", xlim=(0, trace.recording.samples / rate_hz))
        for row, samples in enumerate(trace.firings.values()):
            heights = np.tile((row - 0.4, row + 0.4, np.nan), len(samples))
            axes.plot(np.repeat(samples / rate_hz, 3), heights, color=LIGHT[f"s{row % 2}"], linewidth=0.8)
        name_rows(axes, list(trace.firings))
    return part


def _rates(trace: Trace) -> page.Part:
    recording, step = trace.recording, max(len(trace.rates) // 1000, 1)
    times = trace.rate_samples[::step] / recording.rate_hz
    with chart("Firing rates" + " beside the force" * bool(recording.targets), 320) as (part, figure):
        axes = figure.add_subplot(
            xlabel="Time (s)", ylabel="Rate (Hz)", xlim=(0, recording.samples / recording.rate_hz)
        )
        axes.plot(times, trace.rates[::step], color=LIGHT["s0"], linewidth=0.7, alpha=0.6)
        axes.set_ylim(bottom=0)
        axes.grid(axis="y")
        if recording.targets:
            force = recording.read_targets(0, recording.samples)[trace.rate_samples[::step].clip(0), 0]
            beside = axes.twinx()
            beside.plot(times, force, color=LIGHT["s1"], linewidth=3)
            beside.set_ylabel(printable(f"{recording.targets[0]} (the thick line)"))
    return part


def _potentials(
    name: str, trace: Trace, signal: NDArray[np.float32], span: slice, firings: NDArray[np.int64]
) -> page.Part:
    half = round(_HALF_S * trace.model.rate_hz)
    firings = firings[(firings >= half) & (firings < len(signal) - half)][:_MOST_AVERAGED]
    if not len(firings):
        return page.note(f"{name} doesn't fire in this recording.")
    means = signal[firings[:, None] + np.arange(-half, half)].mean(axis=0, dtype=np.float64)
    means = (means - np.median(means, axis=0))[:, trace.model.used[span]]
    rows, columns = np.array(trace.fit["places"])[span][trace.model.used[span]].T
    size, gap = max(float(np.ptp(means, axis=0).max()), 1e-30), np.full((1, len(rows)), np.nan)
    x = np.vstack([columns + np.linspace(-0.45, 0.45, len(means))[:, None], gap]).T.ravel()
    y = np.vstack([1.4 * means / size - rows, gap]).T.ravel()
    unit = "µV" if trace.model.unit == "uV" else "counts"
    fact = f"{2000 * _HALF_S:g} ms each, and at most {size:.0f} {unit} from peak to peak"
    with chart(
        name, 30 * int(rows.max()) + 70, fact, by_hand=True, width=min(90 * int(columns.max() + 1), 900)
    ) as (part, figure):
        axes = figure.add_axes((0, 0, 1, 1), xticks=[], yticks=[])
        axes.plot(x, y, color=LIGHT["s0"], linewidth=1)
    return part
