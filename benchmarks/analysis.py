"""The analysis kernels beside their peers and CPU twins, on seeded random data, from host array to result.

Run it with `python -m benchmarks.analysis`. The peers need deap and mlxtend.
Each output is checked against ours.
"""

import argparse
import functools
import linecache
import multiprocessing
import statistics
import sys
import time
from collections import Counter
from pathlib import Path

import numpy as np

from benchmarks import analysis_peers as peers
from nervelane.kernels.backends import get_backend
from nervelane.kernels.backends.cpu_parallel import THREADS
from nervelane.kernels.ops import apriori, bibit, kmeans
from nervelane.kernels.ops.lda_subsets import SubsetScorer
from nervelane.kernels.ops.lda_subsets.genetic import evolve
from nervelane.kernels.ops.rough_entropy import Table


def timed(work):
    start = time.perf_counter()
    result = work()
    return time.perf_counter() - start, result


def activity(random, rows, channels, background):
    """Thresholded channels: each row has one of 8 groups mostly active, over a random background."""
    groups, labels = random.random((8, channels)) < 0.2, random.integers(8, size=rows)
    return random.random((rows, channels), np.float32) < np.where(groups, 0.8, background)[labels], labels


class KMeans:
    def __init__(self, random, scale):
        count = int(1_000_000 * scale)
        self.size = f"{count:,} x 32, K = 240, 100 steps"
        self.rows = random.standard_normal((count, 32), np.float32)
        self.rows += random.standard_normal((40, 32), np.float32)[random.integers(40, size=count)]

    def ours(self, backend):
        return kmeans.cluster(backend, self.rows, [self.rows[:240]], max_iterations=100, tolerance=0)

    def check(self, ours, other):
        # Rounding sends a few rows the other way, and over many steps the two runs drift apart.
        assert abs(ours.inertia / other.inertia - 1) < 1e-3
        same = np.mean(ours.labels == other.labels)
        return f"{ours.iterations} and {other.iterations} steps, {same:.1%} of labels equal"

    peer = None  # The twin is the peer.


class Genetic:
    peer_name = "deap with scikit-learn's LDA"

    def __init__(self, random, scale):
        count = int(10_000 * scale)
        self.size = f"8 of 64 channels, {count:,} x 256, 8 classes, 5 folds, 8 generations of 128"
        self.labels = np.arange(count) // 25 % 8
        self.features = random.standard_normal((count, 256), np.float32)
        self.features += (0.25 * random.standard_normal((8, 256), np.float32))[self.labels]
        folds = np.arange(count) * 5 // count
        self.splits = [(np.flatnonzero(folds != fold), np.flatnonzero(folds == fold)) for fold in range(5)]

    def ours(self, backend):
        scorer = SubsetScorer(backend, self.features, self.labels, self.splits, 0.05)
        self.accuracy = lambda masks: scorer.score(np.tile(masks, 4)).accuracy
        return evolve(self.accuracy, 64, 8, population=128, generations=8, seed=0)

    def check(self, ours, other):
        assert abs(self.accuracy(ours.mask[None])[0] - ours.fitness) < 1e-3
        return "; ".join(f"best {one.fitness:.2%} of {one.evaluations} masks" for one in (ours, other))

    def peer(self, ours):
        problem = (self.features, self.labels, self.splits, 0.05, 64)
        with multiprocessing.get_context("spawn").Pool(THREADS, peers.hold_problem, problem) as pool:
            pool.map(peers.lda_accuracy, [ours.mask] * 4 * THREADS, chunksize=1)
            seconds, (mask, fitness) = timed(lambda: peers.deap_search(pool, 64, 8, 128, ours.evaluations))
        assert abs(self.accuracy(np.array([mask]))[0] - fitness) < 1e-3
        return seconds, f"best {fitness:.2%}, which our fitness confirms"


class Apriori:
    peer_name = "mlxtend"

    def __init__(self, random, scale):
        count = int(60_000 * scale)
        self.size = f"{count:,} x 64, support 3 %"
        self.rows, self.min_rows = activity(random, count, 64, 0.1)[0], round(0.03 * count)

    def ours(self, backend):
        return apriori.frequent_sets(backend, self.rows, self.min_rows, max_items=64, most_sets=10**7)

    def check(self, ours, other):
        assert all(map(np.array_equal, sum(ours, ()), sum(other, ()))) and len(ours) == len(other)
        return f"the same {sum(len(level.sets) for level in ours):,} sets"

    def peer(self, ours):
        import pandas as pd
        from mlxtend.frequent_patterns import apriori as mine

        table, count = pd.DataFrame(np.asfortranarray(self.rows)), len(self.rows)
        expected = {
            frozenset(items): n
            for level in ours
            for items, n in zip(*(a.tolist() for a in level), strict=True)
        }
        mine(table[:100], 0.2, n_jobs=THREADS)  # Its processes start.
        seconds, found = timed(lambda: mine(table, (self.min_rows - 0.5) / count, n_jobs=THREADS))
        assert dict(zip(found.itemsets, (found.support * count).round(), strict=True)) == expected
        return seconds, "the same sets"


class RoughEntropy:
    peer_name = "a NumPy sort for each candidate"

    def __init__(self, random, scale):
        count = int(500_000 * scale)
        self.size = f"{count:,} x 256, 4 bins, 8 classes"
        self.values = random.integers(4, size=(count, 256), dtype=np.uint8)
        self.labels = (self.values[:, ::40].sum(axis=1) + random.integers(3, size=count)).astype(
            np.int64
        ) // 3

    def ours(self, backend):
        return Table(backend, self.values, self.labels).reduce()

    def check(self, ours, other):
        assert (ours.attributes, ours.added) == (other.attributes, other.added)
        return f"the same {len(ours.attributes)} attributes"

    def peer(self, ours):
        columns = np.ascontiguousarray(self.values.T)
        seconds, kept = timed(lambda: peers.numpy_reduct(columns, self.labels, 4, THREADS))
        assert kept == ours.attributes
        return seconds, "the same attributes"


class BiBit:
    peer = None  # The twin is the peer.

    def __init__(self, random, scale):
        count = int(24_000 * scale**0.5)
        self.size = f"{count:,} x 64, at least 1 % of the rows and 8 columns"
        self.rows, self.min_rows = activity(random, count, 64, 0.12)[0], max(count // 100, 2)

    def ours(self, backend):
        return bibit.biclusters(backend, self.rows, min_rows=self.min_rows, min_columns=8, most=10**7)

    def check(self, ours, other):
        assert all(map(np.array_equal, ours, other))
        return f"the same {len(ours.rows):,} biclusters"


CASES = {"kmeans": KMeans, "genetic": Genetic, "apriori": Apriori, "rough": RoughEntropy, "bibit": BiBit}


def profile(work, backend):
    """Print the slowest lines under kernels/, waiting for the device after each."""
    spent, calls, last = Counter(), Counter(), [None, 0.0]

    def trace(frame, event, argument):
        if Path(frame.f_code.co_filename).parent.parent.name != "kernels":
            return None
        backend.works()
        spent[last[0]] += time.perf_counter() - last[1] if last[0] else 0
        place = frame.f_back if event == "return" else frame
        last[:] = (place.f_code.co_filename, place.f_lineno), time.perf_counter()
        calls[last[0]] += 1
        return trace

    sys.settrace(trace)
    try:
        work()
    finally:
        sys.settrace(None)
    for (file, line), seconds in spent.most_common(7):
        source = linecache.getline(file, line).strip()[:70]
        print(f"  {1000 * seconds:8.1f} ms {calls[file, line]:5} x {Path(file).name}:{line} {source}")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", metavar="CASE", help=f"of {', '.join(CASES)}; by default all")
    parser.add_argument("--ours", action="store_true", help="leave out the twins and the peers")
    parser.add_argument("--profile", action="store_true", help="also show where our time goes")
    parser.add_argument("--scale", type=float, default=1.0, help="of the number of rows")
    arguments, backend = parser.parse_args(), get_backend("auto")
    print(f"{backend.hardware()}; {THREADS} threads")
    for name in arguments.cases or CASES:
        case = CASES[name](np.random.default_rng(0), arguments.scale)
        run = functools.partial(case.ours, backend)
        ours = run()
        times = [timed(run)[0] for _ in range(3)]
        seconds = statistics.median(times)
        span = f"{1000 * min(times):.1f} to {1000 * max(times):.1f}"
        print(f"{name}, {case.size}\n  {backend.name}: {1000 * seconds:.1f} ms ({span})", flush=True)
        if arguments.profile:
            profile(run, backend)
        if arguments.ours:
            continue
        CASES[name](np.random.default_rng(0), arguments.scale / 100).ours(get_backend("cpu"))  # It compiles.
        twin_s, twin = timed(functools.partial(case.ours, get_backend("cpu")))
        print(
            f"  twin: {twin_s:.3f} s, {twin_s / seconds:.0f} times ours; {case.check(ours, twin)}", flush=True
        )
        if case.peer:
            peer_s, agreement = case.peer(ours)
            print(
                f"  {case.peer_name}: {peer_s:.1f} s, {peer_s / seconds:.0f} times ours; {agreement}",
                flush=True,
            )


if __name__ == "__main__":
    main()
