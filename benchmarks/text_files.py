"""A million rows of text, read by Nervelane and by pandas: `python -m benchmarks.text_files`."""

import tempfile
import time
from pathlib import Path

import numpy as np
import pandas

from nervelane.pipelines import read_recording

ROWS = 1_000_000
ROUNDS = 5


def tables():
    """A name, the text, and pandas's arguments."""
    signal = np.random.default_rng(0).standard_normal((10_000, 8)) * 100
    decimals = [",".join(f"{value:.4f}" for value in row) for row in signal]
    counts = [",".join(f"{value + 2048:.0f}" for value in row) for row in signal]
    names = ",".join(f"muscle {number}" for number in range(8))
    labelled = f"time,{names},label\n" + "".join(
        f"{n / 1000:.3f},{decimals[n % 10_000]},{('rest', 'fist')[n // 5000 % 2]}\n" for n in range(ROWS)
    )
    yield "Times, 8 channels and labels", labelled, {}
    yield "The same with decimal commas", labelled.translate({44: 59, 46: 44}), {"sep": ";", "decimal": ","}
    yield "8 channels of counts", f"fs=1000\n{names}\n" + "\n".join(counts * 100), {"skiprows": 1}
    dated = (
        f"{n % 256},{decimals[n % 10_000]},{1.7e9 + n / 1000:.3f},"
        f"10:{n // 60_000:02}:{n % 60_000 / 1000:06.3f}\n"
        for n in range(ROWS)
    )
    yield "With a counter and times of day", f"index,{names},timestamp,date\n" + "".join(dated), {}


def seconds(read, *arguments, **options):
    """On the clock, and of all threads together."""
    start = np.array([time.perf_counter(), time.process_time()])
    read(*arguments, **options)
    return np.array([time.perf_counter(), time.process_time()]) - start


def main():
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "rows.csv"
        for name, text, options in tables():
            path.write_text(text)
            rounds = [
                (seconds(read_recording, path), seconds(pandas.read_csv, path, **options))
                for _ in range(ROUNDS)
            ]
            ours, theirs = np.min(rounds, axis=0)
            print(f"{name}: {ours[0]:.2f} s, pandas {theirs[0]:.2f} s.", end=" ")
            print(f"Ratios of time and of CPU time: {(ours / theirs).round(2)}")


if __name__ == "__main__":
    main()
