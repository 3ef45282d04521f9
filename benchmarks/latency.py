"""From an LSL push to a websocket client with the reference hop, beside the transport floor.

The floor is a bare relay in one process, with an empty graph on cuda and no work on cpu. It runs before and
after the service, on the same stream and with the same client. Run it with `python -m benchmarks.latency`.
"""

import time

from benchmarks import peers, reference, timing
from benchmarks.relay import relaying
from nervelane.service.cli.bench.rig import decoding, measured, rig
from nervelane.service.cli.bench.traffic import Delivery, TimedSubscriber


def through_relay(service, url, seconds):
    listener = TimedSubscriber(url, service.sender(0))
    listening = service.traffic.begin(listener.listen())
    assert decoding([listener], timing.PATIENCE_S), "the relay sends nothing"
    time.sleep(0.2)  # For the backlog of its first hop.
    found = measured([listener], lambda: time.sleep(seconds))
    listening.cancel()
    return found


def through_service(service, seconds):
    service.resize(1)
    assert decoding(service.listeners, timing.PATIENCE_S), service.problem()
    found = measured(service.listeners, lambda: time.sleep(seconds))
    service.resize(0)
    return found


def main():
    parser = timing.options(__doc__, 10)
    parser.add_argument("--channels", type=int, default=256)
    parser.add_argument(
        "--relayed",
        nargs="*",
        choices=["nervelane", *peers.PEERS],
        default=["nervelane", "treelite", "ezmsg"],
        help="hops to time in the bare relay too",
    )
    arguments = parser.parse_args()
    (backend,), seconds = timing.backends_of(arguments), arguments.seconds
    case, nothing = reference.build(arguments.channels), "graph" if backend == "cuda" else "nothing"
    with rig(case.model, case.chunks, backend, streams=1) as service:
        print(f"{case}\n{timing.LATENCY_HEADINGS}")
        with relaying(service.sender(0), arguments.channels, nothing) as url:
            before = through_relay(service, url, seconds / 2)
            ours = through_service(service, seconds).describe()
            floor = Delivery.joined([before, through_relay(service, url, seconds / 2)]).describe()
        timing.print_latency("The transport floor", floor)
        timing.print_latency(f"Nervelane, {backend}", ours)
        for name in arguments.relayed:
            titles = (
                ["Nervelane's hop"] if name == "nervelane" else peers.available(case, [name], [backend], 1)
            )
            for title in titles:
                work = backend if name == "nervelane" else name
                with relaying(service.sender(0), arguments.channels, work) as url:
                    timing.print_latency(f"Relay: {title}", through_relay(service, url, seconds).describe())
    print("Over the floor: " + ", ".join(f"{at} {ours[at] / floor[at]:.2f} times" for at in ("p50", "p99")))


if __name__ == "__main__":
    main()
