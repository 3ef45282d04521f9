"""openhdemg opens our motor units, and reads OT Bioelettronica's export as we do."""

import json
import os
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest

from nervelane.pipelines import read_recording
from nervelane.pipelines.units.decompose import with_force
from tests.support.controllers import needed
from tests.support.grids import decomposed

INSTALLED = Path(__file__).parents[2] / "build/clients"
FOLDER = INSTALLED / "openhdemg"
EXPORT = FOLDER / "openhdemg/library/decomposed_test_files/otb_testfile.mat"
SCRIPT = """
import json, sys
import openhdemg.library as emg
ours, theirs = emg.emg_from_json(sys.argv[1]), emg.emg_from_otb(sys.argv[2])
pulses, sources = ours["MUPULSES"], ours["IPTS"]
print(json.dumps({
    "pulses": [each.tolist() for each in pulses],
    "least_peak": min(sources[unit][each].min() for unit, each in enumerate(pulses)),
    "rates": emg.compute_idr(ours)[0]["idr"].dropna().tolist(),
    "ratio": emg.compute_pnr(sources[0], pulses[0], ours["FSAMP"]),
    "sizes": [ours["RAW_SIGNAL"].shape, ours["REF_SIGNAL"].shape, ours["BINARY_MUS_FIRING"].shape],
    "rows": theirs["RAW_SIGNAL"][::5000].values.tolist(),
    "force": theirs["REF_SIGNAL"][::5000].values.tolist(),
}))
"""


def test_both_ways(tmp_path):
    needed(INSTALLED / "python/bin/python")
    found, _ = decomposed()
    found.save_firings(tmp_path / "units.json")
    command = [sys.executable, "-c", SCRIPT, tmp_path / "units.json", EXPORT]
    env = os.environ | {"PYTHONPATH": str(FOLDER)}
    seen = json.loads(
        subprocess.run(command, env=env, check=True, stdout=subprocess.PIPE).stdout.splitlines()[-1]
    )
    unit, samples = found.describe()["units"][0], found.recording.samples
    assert seen["pulses"] == list(found.firings.values()) and seen["least_peak"] >= 1
    intervals_s = 1 / np.array(seen["rates"])
    assert 1 / intervals_s[intervals_s < 0.25].mean() == pytest.approx(unit["rate_hz"], abs=0.06)
    assert seen["ratio"] == pytest.approx(unit["pulse_to_noise_db"], abs=2)
    assert seen["sizes"] == [[samples, 16], [samples, 1], [samples, len(found.firings)]]

    export = with_force(lambda **more: read_recording(EXPORT, **more))
    assert (export.rate_hz, export.unit, export.targets) == (2048, "uV", ("acquired data",))
    np.testing.assert_allclose(export.read(0, export.samples)[::5000], seen["rows"], rtol=1e-6)
    np.testing.assert_allclose(export.read_targets(0, export.samples)[::5000], seen["force"], rtol=1e-6)
