"""From an LSL push to a websocket client with the reference hop, beside the transport floor.

The floor is a bare relay in one process, with an empty graph on cuda and no work on cpu. It runs before and
after the service, on the same stream and with the same client. Run it with `python -m benchmarks.latency`.
"""

import time
from types import SimpleNamespace

from benchmarks import peers, reference, timing
from benchmarks.relay import relaying
from nervelane.service.bench.rig import PATIENCE_S, decoding, measured, rig
from nervelane.service.bench.traffic import Listener, Tally


def through_relay(service, case, work, seconds):
    sender = service.sender(0)
    stream = SimpleNamespace(name=sender.name, hop=sender.step)
    with relaying(stream, len(case.model.channels), work) as url:
        listener = Listener(url, sender)
        service.traffic.begin(listener.listen())
        assert decoding([listener], PATIENCE_S), "the relay sends nothing"
        time.sleep(0.2)  # For the backlog of its first hop.
        return measured([listener], lambda: time.sleep(seconds))


def through_service(service, seconds):
    service.resize(1)
    assert decoding(service.listeners, PATIENCE_S), service.problem()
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
        service.sender(0)
        before = through_relay(service, case, nothing, seconds / 2)
        ours = through_service(service, seconds).describe()
        floor = Tally.joined([before, through_relay(service, case, nothing, seconds / 2)]).describe()
        timing.print_latency("The transport floor", floor)
        timing.print_latency(f"Nervelane, {backend}", ours)
        for name in arguments.relayed:
            titles = (
                ["Nervelane's hop"] if name == "nervelane" else peers.available(case, [name], [backend], 1)
            )
            for title in titles:
                found = through_relay(service, case, backend if name == "nervelane" else name, seconds)
                timing.print_latency(f"Relay: {title}", found.describe())
    print("Over the floor: " + ", ".join(f"{at} {ours[at] / floor[at]:.2f} times" for at in ("p50", "p99")))


if __name__ == "__main__":
    main()
