"""The reference hop's time against the count of channels, for the plot in docs/performance.md.

`python -m benchmarks.sweep` adds this machine's series to docs/hop-times.json, in place of any that it had
there. `python -m benchmarks.sweep --draw` only draws that file as docs/hop-times.svg.

So that the forests grow in seconds, each split chooses among 4 features, whatever the channels.
"""

import json
from pathlib import Path

from benchmarks import peers, reference, timing
from benchmarks.reference_hop import contenders
from nervelane.kernels.backends import get_backend
from nervelane.service.cli.bench.hops import hop_times_us

NUMBERS = Path(__file__).parent.parent / "docs/hop-times.json"
_TRIED = 4
_COLOURS = {"Nervelane, cuda": "#1b7f3b", "Nervelane, cpu": "#1f5fbf", "An empty graph": "#777777"}
_PEER_COLOUR = "#c2571a"


def measure(backends, rate_hz, counts, peer_names, seconds):
    """For each contender, a row for each count of channels."""
    series = {}
    for channels in counts:
        case = reference.build(channels, rate_hz, tried=_TRIED)
        pushes, worst = contenders(case, backends, peer_names, most_threads=1)
        print(f"{case}. Probabilities agree within {worst:.4f}.")
        timing.print_hops(found := hop_times_us(pushes, case.chunks, seconds))
        for title, times in found.items():
            series.setdefault(title, []).append({"channels": channels, **times})
    return series


def save(path, machine, rate_hz, series):
    panels = json.loads(path.read_text()) if path.exists() else []
    panels = [each for each in panels if (each["machine"], each["rate"]) != (machine, rate_hz)]
    panels.append({"machine": machine, "rate": rate_hz, "series": series})
    path.write_text(json.dumps(sorted(panels, key=lambda each: (each["machine"], each["rate"]))) + "\n")


def draw(path):
    """A panel for each machine and rate. A line is the paced median, and its band reaches up to p99."""
    import matplotlib
    from matplotlib.figure import Figure

    matplotlib.rcParams.update({"svg.fonttype": "none", "svg.hashsalt": "nervelane", "font.size": 9})
    panels = json.loads(path.read_text())
    columns = min(len(panels), 2)
    rows = -(-len(panels) // columns)
    figure = Figure((4.4 * columns, 3.6 * rows), layout="constrained")
    for number, panel in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number, xscale="log", yscale="log")
        for title, points in panel["series"].items():
            channels, medians, tails = ([each[key] for each in points] for key in ("channels", "p50", "p99"))
            colour = _COLOURS.get(title, _PEER_COLOUR)
            axes.plot(channels, medians, "o-", color=colour, markersize=3, label=title)
            axes.fill_between(channels, medians, tails, color=colour, alpha=0.15, linewidth=0)
        hop_us = 1e6 * reference.SHAPES[panel["rate"]][0] / panel["rate"]
        axes.axhline(hop_us, color="black", linestyle="--", linewidth=0.8, label="The time between hops")
        axes.set(
            title=f"{panel['machine']}\n{panel['rate']:,} Hz", xlabel="Channels", ylabel="µs for a paced hop"
        )
        axes.set_xticks(channels, map(str, channels))
        axes.set_ylim(5, 500_000)
        axes.yaxis.set_major_formatter("{x:,.0f}")
        axes.minorticks_off()
        axes.grid(alpha=0.25)
        axes.legend(loc="upper left", fontsize=8, frameon=False, ncols=2)
    figure.savefig(path.with_suffix(".svg"), metadata={"Date": None})


def main():
    parser = timing.options(__doc__, 1, several=True)
    parser.add_argument("--channels", type=int, nargs="+", default=[8, 32, 128, 256, 512, 1024])
    parser.add_argument("--rates", type=int, nargs="+", choices=reference.SHAPES, default=[2048, 30_000])
    parser.add_argument("--peers", nargs="*", choices=peers.PEERS, default=["treelite"])
    parser.add_argument("--numbers", type=Path, default=NUMBERS)
    parser.add_argument("--draw", action="store_true", help="measure nothing, and draw the numbers")
    arguments = parser.parse_args()
    if arguments.draw:
        draw(arguments.numbers)
        return
    backends = timing.backends_of(arguments)
    machine = ", ".join(get_backend(name).hardware() for name in backends)
    for rate_hz in arguments.rates:
        series = measure(backends, rate_hz, sorted(arguments.channels), arguments.peers, arguments.seconds)
        save(arguments.numbers, machine, rate_hz, series)


if __name__ == "__main__":
    main()
