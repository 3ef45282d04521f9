"""The time of a call."""

import statistics
import time


def seconds(call, repeats, warm=True):
    """The median time. With `warm`, one call comes first, so that compiling stays out of it."""
    times = []
    for _ in range(warm + repeats):
        start = time.perf_counter()
        call()
        times.append(time.perf_counter() - start)
    return statistics.median(times[warm:])
