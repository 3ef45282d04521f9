"""Three stages of your own, one of each kind. docs/stages.md explains them.

pip install ./examples/plugin
nervelane train examples/plugin/recipe.yaml recording.npz -o grip.safetensors
"""

import numpy as np
from pydantic import Field

from nervelane.pipelines.plugins import ClassifierPlugin, FeaturePlugin, SignalPlugin


class Teager(SignalPlugin):
    """The Teager-Kaiser energy, x[n-1]² - x[n] x[n-2], which sharpens a muscle's onset."""

    states = 2  # The two samples before this one, the older first.
    cuda = """
    __device__ double filter(int channel, Row sample, double* state, Parameters parameters) {
        const double energy = state[1] * state[1] - sample[channel] * state[0];
        state[0] = state[1];
        state[1] = sample[channel];
        return energy;
    }
    """

    def settle_ms(self):
        return 20  # Two samples at 100 Hz or more.

    def compute(self, samples, state, parameters):
        whole = np.vstack([state.T, samples])
        state[:] = whole[-2:].T
        return whole[1:-1] ** 2 - whole[2:] * whole[:-2]


class Level(FeaturePlugin):
    """The logarithm of each channel's mean magnitude, above a floor that is learned for the channel."""

    floor: float = Field(0.01, gt=0)
    """As a share of the channel's mean magnitude in training."""

    cuda = """
    __device__ double feature(int index, Window window, Parameters floors) {
        double sum = 0;
        for (int sample = 0; sample < window.samples; ++sample) sum += fabs(window(sample, index));
        return log(sum / window.samples + floors[index]);
    }
    """

    def names(self, channels):
        return [f"{channel} level" for channel in channels]

    def fit(self, training):
        usual = np.mean([np.abs(window).mean(axis=0) for window in training.windows], axis=0)
        return self.floor * usual + 1e-9  # A channel may be flat.

    def compute(self, window, floors):
        return np.log(np.abs(window).mean(axis=0) + floors)


class Centroid(ClassifierPlugin):
    """The class whose mean row is nearest."""

    cuda = """
    __device__ double margin(int target, Row row, Parameters means) {
        double sum = 0;
        for (int index = 0; index < row.size; ++index) {
            const double gap = row[index] - means[target * row.size + index];
            sum += gap * gap;
        }
        return -sum;
    }
    """

    def fit(self, training):
        return [training.features[training.labels == label].mean(axis=0) for label in range(training.classes)]

    def compute(self, row, means):
        return -((row - means.reshape(-1, len(row))) ** 2).sum(axis=1)
