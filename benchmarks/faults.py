"""Random faults in the middle of a gesture: the time to the safe state, and the time to recover.

The pipeline has the default settings. The time to the safe state runs from when the next chunk was due after
the fault, and ends when a websocket client has the safe message. Recovery runs from the fault's end to the
next command. Run it with `python -m benchmarks.faults`.
"""

import argparse
import random
import time
from collections import defaultdict

from benchmarks.serving import serving, spread
from nervelane.pipelines.lsl.library import now
from tests.support.models import grip
from tests.support.outlet import Amplifier

CHUNK_S, DEADLINE_S, SLACK_S = 0.01, 0.1, 0.05
WEIGHTS = {
    "outlet silent": 30,
    "outlet closed": 25,
    "engine stalled": 25,
    "engine killed": 15,
    "engine frozen": 5,
}


def one_fault(kind, service, subscriber, amplifier, lasts_s):
    """Returns the amplifier that now runs, the time to the safe state and the time to recover."""
    subscriber.wait(label="fist")
    engine = service.engine()
    start, began = len(subscriber.messages), now()
    if kind == "outlet silent":
        amplifier.is_silent = True
    elif kind == "outlet closed":
        amplifier.close()
    else:
        engine.kill() if kind == "engine killed" else engine.suspend()
    safe = subscriber.wait(lambda message: message["state"] != "active", since=start)

    ended = began
    if kind not in ("engine killed", "engine frozen"):
        time.sleep(lasts_s)
        ended = now()
        if kind == "outlet silent":
            amplifier.is_silent = False
        elif kind == "outlet closed":
            amplifier = Amplifier(amplifier.name)
        else:
            engine.resume()
    back = subscriber.wait(label="fist", since=safe)
    assert subscriber.received_at[back] > ended, "a command came during the fault"
    return amplifier, subscriber.received_at[safe] - began - CHUNK_S, subscriber.received_at[back] - ended


def false_alarms(subscriber, stream, seconds):
    """Messages that are not commands, on an unstamped stream whose bursts are up to 120 ms apart."""
    with Amplifier(stream, chunks=(9, 12, 90, 120, 12, 45), stamp_offset_s=None):
        start = subscriber.wait(label="fist")
        time.sleep(seconds)
        messages = subscriber.messages[start:]
    return sum(message["state"] != "active" for message in messages), len(messages)


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=100)
    parser.add_argument("--bursty-seconds", type=float, default=60)
    arguments = parser.parse_args()
    chance, times = random.Random(0), defaultdict(list)
    with serving(grip()) as (service, stream), service.subscribe("hand") as subscriber:
        amplifier = Amplifier(stream)
        for kind in chance.choices(list(WEIGHTS), list(WEIGHTS.values()), k=arguments.faults):
            subscriber.wait(label="fist")
            time.sleep(chance.uniform(0.2, 0.5))
            amplifier, *measured = one_fault(kind, service, subscriber, amplifier, chance.uniform(0.1, 1.0))
            times[kind].append(measured)
        amplifier.close()
        subscriber.wait(state="no_signal")
        alarms, messages = false_alarms(subscriber, stream, arguments.bursty_seconds)
        subscriber.check_safety()

    print(f"{'':16}count  safe, ms: p50, max  recovery, s: p50, max")
    for kind, measured in sorted(times.items()):
        safe_ms, recovery_s = [max(1000 * safe, 0) for safe, _ in measured], [back for _, back in measured]
        print(
            f"{kind:16}{len(measured):5}{spread(safe_ms, (50, 100), 0)}   {spread(recovery_s, (50, 100), 2)}"
        )
    in_time = sum(safe <= DEADLINE_S + SLACK_S for measured in times.values() for safe, _ in measured)
    print(f"{in_time} of {arguments.faults} were safe within the deadline plus {1000 * SLACK_S:.0f} ms.")
    print(f"On a bursty stream with no fault, {alarms} of {messages} messages were not commands.")


if __name__ == "__main__":
    main()
