"""The reference hop with other libraries. None has a quality check or a policy.

`push` takes a hop's samples, and gives its probabilities. `decode` takes (hops, samples, channels) from a
signal's start, and gives a row for each hop from the first full window on.
"""

import functools
import os

import joblib
import numpy as np
from scipy.signal import sosfilt


def hudgins(window, xp=np):
    steps = xp.diff(window, axis=0)
    crossings = xp.count_nonzero(window[1:] * window[:-1] < 0, axis=0)
    turns = xp.count_nonzero(steps[1:] * steps[:-1] < 0, axis=0)
    parts = xp.abs(window).mean(axis=0), crossings, turns, xp.abs(steps).sum(axis=0)
    return xp.concatenate([part.astype(np.float32) for part in parts])


@functools.lru_cache(1)
def _for_treelite(forest):
    import treelite

    return treelite.sklearn.import_model(forest)


class Scipy:
    """SciPy and NumPy, with Treelite."""

    xp, sosfilt, to_host = np, staticmethod(sosfilt), staticmethod(np.asarray)

    def __init__(self, sos, layout, forest, threads=1):
        xp, channels = self.xp, len(layout.channels)
        self.layout, self.sos, self.state = layout, xp.asarray(sos), xp.zeros((len(sos), 2, channels))
        self.matrix = xp.asarray((np.eye(channels) - 1 / channels).astype(np.float32))
        self.window = xp.zeros((layout.window, channels), np.float32)
        self.classify = forest and self.classifier(forest, threads)

    def classifier(self, forest, threads):
        import treelite

        model = _for_treelite(forest)
        return lambda rows: treelite.gtil.predict(model, rows, nthread=threads).reshape(len(rows), -1)

    def cleaned(self, samples):
        filtered, self.state = self.sosfilt(self.sos, self.xp.asarray(samples), axis=0, zi=self.state)
        return filtered.astype(np.float32) @ self.matrix

    def features(self, chunk):
        self.window = self.xp.concatenate([self.window[len(chunk) :], self.cleaned(chunk)])
        return self.to_host(hudgins(self.window, self.xp))

    def push(self, chunk):
        return self.classify(self.features(chunk)[None])[0]

    def decode(self, chunks):
        """As one would for a whole recording: each sample's terms are summed once, into its hop's sums."""
        xp, (hops, hop, channels) = self.xp, chunks.shape
        self.state, reach = xp.zeros_like(self.state), self.layout.window // hop
        signal = self.cleaned(chunks.reshape(-1, channels))
        steps = xp.diff(signal, axis=0, prepend=signal[:1])
        crossed, turned = (each * xp.concatenate([each[:1], each[:-1]]) < 0 for each in (signal, steps))
        columns = []
        # A window's first sample has no step, and its first two have no turn.
        for terms, skipped in ((xp.abs(signal), 0), (crossed, 1), (turned, 2), (xp.abs(steps), 1)):
            by_hop = terms.reshape(hops, hop, channels)
            sums = by_hop.sum(axis=1, dtype=np.float64)
            totals = xp.cumsum(sums, axis=0)
            leads = totals - sums + by_hop[:, :skipped].sum(axis=1)
            columns.append(totals[reach - 1 :] - leads[: hops - reach + 1])
        columns[0] /= self.layout.window
        return self.classify(self.to_host(xp.concatenate(columns, axis=1).astype(np.float32)))


class ScikitLearn(Scipy):
    """SciPy and NumPy, with scikit-learn's own forest."""

    def classifier(self, forest, threads):
        return lambda rows: forest.set_params(n_jobs=threads).predict_proba(rows)


class Cupyx(Scipy):
    """cupyx.scipy.signal and CuPy, with Treelite on the host."""

    def __init__(self, *arguments, **options):
        import cupy
        from cupyx.scipy import signal

        def filtered(sos, samples, axis, zi):
            output, state = signal.sosfilt(sos, samples, axis, zi)
            # CuPy 14 gives the state back with its first two axes swapped.
            return output, state if state.shape == zi.shape else state.swapaxes(0, 1)

        self.xp, self.sosfilt, self.to_host = cupy, filtered, cupy.asnumpy
        super().__init__(*arguments, **options)
        # CuPy's state is the last two inputs and outputs of each section.
        self.state = cupy.zeros((len(self.sos), 4, len(self.layout.channels)))


class Ezmsg(Scipy):
    """ezmsg-sigproc's filter, projection and window, called without its runtime. Then NumPy and Treelite."""

    def __init__(self, *arguments, **options):
        from ezmsg.sigproc import affinetransform, window
        from ezmsg.sigproc.filter import FilterTransformer
        from ezmsg.util.messages.axisarray import AxisArray

        super().__init__(*arguments, **options)
        self._message, self._sent = AxisArray, 0
        self._filter = FilterTransformer(coef_type="sos", coefs=self.sos)
        self._project = affinetransform.AffineTransformTransformer(weights=self.matrix, axis="ch")
        # It rounds a duration down to whole samples.
        seconds = (self.layout.window + 0.5) / self.layout.rate_hz
        self._window = window.WindowTransformer(newaxis="win", window_dur=seconds, zero_pad_until="input")

    def features(self, chunk):
        rate_hz = self.layout.rate_hz
        axes = {"time": self._message.TimeAxis(rate_hz, self._sent / rate_hz)}
        self._sent += len(chunk)
        filtered = self._filter(self._message(chunk, ["time", "ch"], axes=axes))
        filtered.data = filtered.data.astype(np.float32)
        return hudgins(self._window(self._project(filtered)).data[-1])


PEERS = {
    "treelite": ("SciPy with Treelite", Scipy),
    "scikit-learn": ("SciPy with scikit-learn", ScikitLearn),
    "cupyx": ("cupyx.scipy.signal with Treelite", Cupyx),
    "ezmsg": ("ezmsg-sigproc with Treelite", Ezmsg),
}


def available(reference, names, backends, most_threads):
    """The peers with these keys, by their titles. One that can't run gets a line that says so.

    Each has one thread. SciPy with Treelite also runs with up to `most_threads`.
    """
    found, several = {}, min(most_threads, int(os.environ.get("OMP_NUM_THREADS", joblib.cpu_count())))
    for title, kind in (PEERS[name] for name in names):
        if kind is Cupyx and "cuda" not in backends:
            print(f"Skipped {title}: it needs the back end cuda.")
            continue
        try:
            for count in sorted({1, several}) if kind is Scipy else [1]:
                found[f"{title}, {count} threads" if count > 1 else title] = reference.peer(
                    kind, threads=count
                )
        except ImportError as error:
            print(f"Skipped {title}: {error}.")
    return found


def empty_graph():
    """A hop that only launches a graph and waits for it."""
    import cupy

    stream = cupy.cuda.Stream(non_blocking=True)
    kernel = cupy.RawKernel('extern "C" __global__ void nothing() {}', "nothing")
    kernel.compile()
    with stream:
        stream.begin_capture()
        kernel((1,), (1,), ())
        graph = stream.end_capture()

    def push(chunk):
        graph.launch(stream)
        stream.synchronize()

    return push
