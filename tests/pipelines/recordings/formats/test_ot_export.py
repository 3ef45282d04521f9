import numpy as np
import pytest
import scipy.io

from nervelane.pipelines import RecordingError, read_recording
from tests.support.kernels import noise

GRID = [f"Tibialis - IN 1 (Channel 1->1) - GR10MM0808 ({number})[mV]" for number in range(1, 5)]
OTHERS = ["Decomposition of Tibialis - GR10MM0808 (1)[a.u]", "Load cell[V]", "performed path[ %(MVC)]"]


def export(path, descriptions, data):
    """Data and Time are cells, as the program writes them."""
    cells = {name: np.empty((1, 1), object) for name in ("Data", "Time")}
    cells["Data"][0, 0], cells["Time"][0, 0] = data, 7 + np.arange(len(data))[:, None] / 2048
    texts = np.array(descriptions, object)[:, None]
    scipy.io.savemat(
        path, cells | {"Description": texts, "SamplingFrequency": np.uint16(2048), "OTBFile": "x"}
    )
    return path


def test_the_electrodes_are_the_signal_and_the_rest_can_be_targets(tmp_path):
    data = noise(500, 7)
    found = read_recording(export(tmp_path / "a.mat", GRID + OTHERS, data), targets=["Load cell"])
    assert (found.channels, found.rate_hz, found.unit) == (tuple(name[:-4] for name in GRID), 2048, "uV")
    np.testing.assert_allclose(found.read(0, 500), 1000 * data[:, :4], rtol=1e-6)
    np.testing.assert_array_equal(found.read_targets(0, 500)[:, 0], data[:, 5])


def test_descriptions_that_dont_fit_are_refused(tmp_path):
    with pytest.raises(RecordingError, match="7 columns of Data, but 4 descriptions"):
        read_recording(export(tmp_path / "a.mat", GRID, noise(500, 7)))
