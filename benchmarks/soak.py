"""A day of signal, faster than real time: is memory flat, and do the results drift?

The model is the `emg` preset with a 200 ms hop, on a simulated 200 Hz armband that plays in a loop. The day
goes through a `Pipeline`, whose features can be read, and then over LSL through the service.
Run it with `python -m benchmarks.soak`.
"""

import argparse
import json
import threading

import numpy as np
import psutil
from websockets.sync.client import connect

from benchmarks.serving import serving
from nervelane.pipelines import Pipeline, load_recipe, train
from nervelane.pipelines.lsl.player import Player
from nervelane.pipelines.simulation.amplifier import record
from nervelane.pipelines.simulation.emg import SimulatedEmg

RATE_HZ = 200


def features_after(model, signal, loops):
    pipeline = Pipeline(model)
    for _ in range(loops):
        last = pipeline.push(signal)[-1]
    return pipeline.decoder.space.backend.download(pipeline.decoder.features), last


def through_the_service(model, recording, loops, speed):
    """The message at the end of the last loop, the count of hops, and the memory in each quarter, in MB."""
    with (
        serving(model, deadline_ms=2000) as (service, stream),
        connect(service.socket_url("hand"), proxy=None) as socket,
    ):
        processes = [psutil.Process(service.process.pid), service.engine()]
        player, total = Player(recording, stream, speed=speed), loops * recording.samples
        playing = threading.Thread(target=lambda: (player.wait_for_consumer(), player.play(loop=True)))
        playing.start()
        hops, memory, marks = 0, [], [total // 24, total // 4, total // 2, 3 * total // 4, total]
        try:
            while marks:
                if (message := json.loads(socket.recv(30)))["fresh"]:
                    hops += 1
                    if message["sample"] + 1 >= marks[0]:
                        memory.append([process.memory_info().rss / 1e6 for process in processes])
                        marks.pop(0)
        finally:
            player.stop.set()
            playing.join()
    return message, hops, np.array(memory).T


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hours", type=float, default=24)
    parser.add_argument("--speed", type=float, default=200)
    arguments = parser.parse_args()
    training, recording = (record(SimulatedEmg(seed, rate_hz=RATE_HZ), 3) for seed in (0, 1))
    model = train(load_recipe("emg").model_copy(update={"hop_ms": 200.0}), [training])
    signal = recording.read(0, recording.samples)
    loops = round(arguments.hours * 3600 * RATE_HZ / recording.samples)

    (fresh, expected), (soaked, _) = (features_after(model, signal, count) for count in (1, loops))
    print(
        f"After {arguments.hours:g} h, features differ from a fresh computation "
        f"by {np.abs(soaked - fresh).max():g}."
    )
    message, hops, memory = through_the_service(model, recording, loops, arguments.speed)
    print(f"The service sent {hops} of {loops * recording.samples // model.layout.hop} hops.")
    difference = max(
        abs(message["probabilities"][name] - value) for name, value in expected.probabilities.items()
    )
    print(f"Its last probabilities differ from a fresh computation by {difference:g}.")
    for name, values in zip(("Service", "Engine"), memory, strict=True):
        print(f"{name}, MB after 1/24, 1/4, 1/2, 3/4 and all: {np.round(values, 1).tolist()}")


if __name__ == "__main__":
    main()
