"""The reference hop: 6 float64 biquads, a channels x channels projection, 4 Hudgins features and a 500-tree,
8-class forest that is fully grown on 3,000 rows. Its signal is simulated noise.

A forest takes up to a minute of one core to grow, so it is kept in build/benchmarks.
"""

import math
from pathlib import Path
from typing import Any, NamedTuple

import joblib
import numpy as np
from scipy.signal import butter, iirnotch

from benchmarks.peers import Scipy
from nervelane.kernels.ops import quality
from nervelane.kernels.ops.growth.cpu import from_scikit_learn
from nervelane.pipelines.artifacts.components import Components
from nervelane.pipelines.models.model import QUALITY_KEY, Blueprint, Model
from nervelane.pipelines.models.quality import default_limits
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.trees import to_learned

SHAPES = {1000: (10, 200), 2048: (20, 400), 30_000: (300, 3000)}
"""For each rate, the samples in a hop and in a window."""
USUAL_RATES = {8: 1000, 1024: 30_000}
"""Any other count of channels has 2048 Hz."""
TREES, CLASSES = 500, 8

_NOISE_UV = 30.0
_NOISE_VALUES = 1 << 22
_cache = joblib.Memory(Path(__file__).parent.parent / "build/benchmarks", verbose=0)


class Reference(NamedTuple):
    model: Model
    chunks: np.ndarray
    """(hops, samples, channels), to play in a loop."""
    forest: Any
    """scikit-learn's."""

    def peer(self, kind, **options):
        """One of `peers`, with the same filter and forest. Raises `ImportError` if its library is missing."""
        layout = self.model.layout
        return kind(self.model.learned["signal.0"]["sos"], layout, self.forest, **options)

    def __str__(self):
        layout = self.model.layout
        return (
            f"{len(layout.channels)} channels at {layout.rate_hz:g} Hz, "
            f"{layout.hop} new samples in a window of {layout.window}"
        )


def build(channels, rate_hz=None, *, tried="sqrt", ica=False):
    """Each split chooses among `tried` features. With `ica`, the projection can be refitted."""
    rate_hz = rate_hz or USUAL_RATES.get(channels, 2048)
    hop, window = SHAPES[rate_hz]
    blueprint = _blueprint(channels, rate_hz, ica)
    edges = [butter(4, hz, kind, fs=rate_hz, output="sos") for kind, hz in (("high", 20), ("low", 450))]
    sos = np.vstack([*edges, *(np.hstack(iirnotch(hz, hz / 2, fs=rate_hz)) for hz in (50, 100))])
    hops = min(max(_NOISE_VALUES // (hop * channels), 2 * window // hop), 400)
    chunks = _NOISE_UV * np.random.default_rng(0).standard_normal((hops, hop, channels), np.float32)
    chunks[0, 0] = 0  # Nervelane subtracts the first sample, and the peers don't.

    # Random labels on rows like the signal's own give the deepest trees that 3,000 rows can.
    scout = Scipy(sos, Layout(blueprint.input.channels, rate_hz, window, hop), None)
    seen = np.array([scout.features(chunk) for chunk in chunks])[window // hop :].reshape(-1, 4, channels)
    means, deviations = (
        tuple(float(f"{each:.3g}") for each in how(seen, (0, 2))) for how in (np.mean, np.std)
    )
    forest, trees = _grown(channels, means, deviations, tried)

    limits = default_limits(channels)
    limits[quality.LOW_LEVEL], limits[quality.STILL] = _NOISE_UV / 4, 0.03 * rate_hz
    limits[[quality.LEVEL, quality.MAINS_50, quality.MAINS_60]] = 6 * _NOISE_UV
    learned = {
        "signal.0": {"sos": sos},
        "signal.1": _mean_as_component(channels) if ica else {},
        "classifiers.0": {**trees, "importance": np.zeros(4 * channels, np.float32)},
        QUALITY_KEY: {"limits": limits},
    }
    return Reference(Model(blueprint, learned), chunks, forest)


def _blueprint(channels, rate_hz, ica):
    hop, window = SHAPES[rate_hz]
    recipe = {
        "window_ms": 1000 * window / rate_hz,
        "hop_ms": 1000 * hop / rate_hz,
        "signal": [
            {"stage": "filter", "highpass_hz": 20, "lowpass_hz": 450, "notch_hz": [50, 100]},
            {"stage": "ica" if ica else "reference"},
        ],
        "features": [{"stage": "hudgins"}],
        "classifiers": [{"stage": "random_forest", "trees": TREES}],
    }
    names = [f"EMG{number + 1}" for number in range(channels)]
    return Blueprint(
        recipe=recipe,
        input={"channels": names, "rate_hz": rate_hz, "unit": "uV", "recorded_channels": channels},
        classes=["rest", *(f"class{number}" for number in range(1, CLASSES))],
        rest="rest",
    )


@_cache.cache
def _grown(channels, means, deviations, tried):
    from sklearn.ensemble import RandomForestClassifier

    random = np.random.default_rng(0)
    rows = random.normal(np.repeat(means, channels), np.repeat(deviations, channels), (3000, 4 * channels))
    forest = RandomForestClassifier(TREES, max_features=tried, n_jobs=-1, random_state=0)
    forest.fit(rows.astype(np.float32), random.integers(CLASSES, size=len(rows))).set_params(n_jobs=1)
    return forest, to_learned(from_scikit_learn(forest.estimators_, CLASSES).trees)


def _mean_as_component(channels):
    """Removing it is the same projection as the average reference."""
    shapes = Components.shapes(channels).items()
    arrays = {
        name: np.zeros([1 if n == "rank" else n for n in shape], kind) for name, (kind, shape) in shapes
    }
    arrays["unmixing"][:] = arrays["mixing"][:] = 1 / math.sqrt(channels)
    arrays["removed"][:] = arrays["converged"][:] = True
    return arrays


def check_agreement(found, expected):
    """The largest difference between rows of probabilities.

    Rounding can send a row down the other branch of a few trees, so the bound is a few trees' worth.
    """
    worst = float(np.abs(np.subtract(found, expected)).max())
    assert worst <= 5 / TREES, f"the probabilities differ by {worst}"
    return worst


def probabilities_of(decisions):
    """(decisions, classes), of decisions in which the quality check found nothing."""
    assert decisions and all(decision.state != "bad_signal" for decision in decisions)
    return np.array([list(decision.probabilities.values()) for decision in decisions])
