"""The reference hop through `Pipeline.push`, beside an empty CUDA graph and the peers.

Nervelane's times include the quality check and the decision policy. reference.py describes the hop.
Run it with `python -m benchmarks.reference_hop`.
"""

import itertools
import time

import numpy as np

from benchmarks import peers, reference, timing
from nervelane.pipelines import Pipeline
from nervelane.service.cli.bench.hops import PAUSE_S, hop_times_us, warmed

_COMPARED_HOPS = 10
_FIRST_TRIES = 3


def from_its_inlet(pipeline, chunks, dtype):
    """A `push` of chunks that lie where liblsl would write them. On a GPU, a large hop's are pinned."""
    buffer = pipeline.decoder.feeder.buffer(chunks.shape, dtype)
    buffer[:] = chunks
    own, push = itertools.cycle(list(buffer)), pipeline.push
    return lambda _: push(next(own))


def contenders(case, backends, peer_names, most_threads=4):
    """Each one's `push` by its title, and how far their outputs are from those of SciPy with scikit-learn."""
    model, first = case.model, case.model.layout.window // case.model.layout.hop - 1
    chunks = case.chunks[: first + _COMPARED_HOPS]
    expected = case.peer(peers.ScikitLearn).decode(chunks)
    found, outputs = {}, []
    for backend in backends:
        decisions = Pipeline(model, backend=backend).push(np.concatenate(chunks))
        outputs.append(reference.probabilities_of(decisions))
        pipeline = warmed(model, backend, case.chunks)
        found[f"Nervelane, {backend}"] = from_its_inlet(pipeline, case.chunks, np.float32)
        if backend == "cuda":
            found["The same, from int16"] = from_its_inlet(pipeline, case.chunks, np.int16)
            found["The same, from any array"] = pipeline.push
    if "cuda" in backends:
        found["An empty graph"] = peers.empty_graph()
    for title, peer in peers.available(case, peer_names, backends, most_threads).items():
        for chunk in chunks[:first]:
            peer.features(chunk)
        outputs.append([peer.push(chunk) for chunk in chunks[first:]])
        found[title] = peer.push
    return found, max(reference.check_agreement(each, expected) for each in outputs)


def first_hops_us(case, backend):
    """A new pipeline's first hop and its first decision, paced."""
    pipeline, times = Pipeline(case.model, backend=backend), []
    for chunk in case.chunks[: case.model.layout.window // case.model.layout.hop]:
        time.sleep(PAUSE_S)
        times.append(1e6 * timing.seconds(lambda chunk=chunk: pipeline.push(chunk), 1, warm=False))
    return times[0], times[-1]


def print_ratios(found, backends):
    def medians(title):
        return np.array([found[title]["back_to_back"]["p50"], found[title]["p50"]])

    treelite = [medians(title) for title in found if title.startswith(peers.PEERS["treelite"][0])]
    for backend in backends if treelite else ():
        back_to_back, paced = np.min(treelite, axis=0) / medians(f"Nervelane, {backend}")
        print(
            f"{backend} is {paced:.1f} times as fast as Treelite paced, and {back_to_back:.1f} back to back."
        )
    if "cuda" in backends:
        ratio = found["Nervelane, cuda"]["p50"] / found["An empty graph"]["p50"]
        print(f"Paced, cuda takes {ratio:.2f} times an empty graph.")


def main():
    parser = timing.options(__doc__, 3, several=True)
    parser.add_argument(
        "--channels", type=int, nargs="+", default=[256], help="8 have 1 kHz, and 1024 30 kHz"
    )
    parser.add_argument("--peers", nargs="*", choices=peers.PEERS, default=list(peers.PEERS))
    parser.add_argument("--first", action="store_true", help="also time a new pipeline's first hops")
    arguments = parser.parse_args()
    backends = timing.backends_of(arguments)
    for channels in arguments.channels:
        case = reference.build(channels)
        pushes, worst = contenders(case, backends, arguments.peers)
        print(f"{case}. Probabilities agree within {worst:.4f}.")
        found = hop_times_us(pushes, case.chunks, arguments.seconds)
        timing.print_hops(found)
        print_ratios(found, backends)
        if arguments.first:
            hop, decision = np.median([first_hops_us(case, backends[0]) for _ in range(_FIRST_TRIES)], axis=0)
            print(f"A new pipeline's first hop takes {hop:.0f} µs, and its first decision {decision:.0f} µs.")


if __name__ == "__main__":
    main()
