"""Pipelines of the reference hop on 64 channels at 2048 Hz, each with a subscriber, until they no longer fit.

They fit if no hop is missed, and p99 from push to client is at most 10 ms. The first 32 have a stream each,
at a random phase, and further ones share those. Run it with `python -m benchmarks.many_pipelines`.
"""

from benchmarks import reference, timing
from nervelane.service.cli.bench.capacity import trial
from nervelane.service.cli.bench.rig import rig

_LIMIT_MS = 10


def main():
    parser = timing.options(__doc__, 5)
    parser.add_argument("--channels", type=int, default=64)
    parser.add_argument("--counts", type=int, nargs="+", default=[1, 4, 8, 12, 16, 24, 32, 48, 64, 96, 128])
    parser.add_argument("--streams", type=int, default=32, help="1 gives all pipelines their hops at once")
    arguments = parser.parse_args()
    (backend,), case = timing.backends_of(arguments), reference.build(arguments.channels, 2048)
    window_s = case.model.layout.window / case.model.rate_hz
    with rig(case.model, case.chunks, backend, arguments.streams) as service:
        print(f"{case}\n{timing.LATENCY_HEADINGS}")
        for count in arguments.counts:
            found = trial(service, count, arguments.seconds, _LIMIT_MS, window_s)
            timing.print_latency(f"{count} pipelines{'' if found['fit'] else ', too many'}", found)
            if not found["fit"]:
                break


if __name__ == "__main__":
    main()
