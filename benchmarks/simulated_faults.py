"""Ten thousand seeded faults on a simulated clock, among edits, swaps, arming and sleep.

Run it with `python -m benchmarks.simulated_faults`. `benchmarks.faults` has real processes.
"""

import argparse
from collections import Counter

from tests.support.faults.planted import PLANTED
from tests.support.faults.trial import FAULTS, tried

_OF_A_SEED = 25


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=10_000)
    totals, failures = Counter(), 0
    for seed in range(parser.parse_args().faults // _OF_A_SEED):
        counts, broken = tried(seed, _OF_A_SEED)
        totals += counts
        failures += len(broken)
        if broken:
            print(f"Seed {seed}:", *broken[0], flush=True)
    print(f"{sum(totals[kind] for kind in FAULTS)} faults, and {failures} messages that broke a promise.")
    print(*(f"{count:8} {name}" for name, count in totals.most_common()), sep="\n")
    for promise, planted in PLANTED.items():
        with planted():
            caught = sum(any(each[0] == promise for each in tried(seed, _OF_A_SEED)[1]) for seed in range(4))
        print(f'The mistake planted against "{promise}" is caught in {caught} of 4 seeds.')


if __name__ == "__main__":
    main()
