"""Every named feature beside LibEMG's, on windows of a real recording.

LibEMG needs NumPy 1, so it runs in an environment of its own, with SciPy, librosa, PyWavelets, scikit-learn
and Matplotlib. Run this with `python -m benchmarks.libemg_agreement DATA_FOLDER THAT_PYTHON`.
"""

import argparse
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from nervelane.kernels.backends import get_backend
from nervelane.kernels.ops.emg_features.plan import NAMES
from nervelane.pipelines import read_recording
from nervelane.pipelines.stages.emg_features import GROUPS, EmgFeatures
from nervelane.pipelines.stages.filter import Filter
from nervelane.pipelines.stages.layout import Layout
from nervelane.pipelines.stages.signal import TrainingSignal

# Only the extractor's file is loaded: the package would import its GUI and its device drivers.
_PEER = """
import importlib.util, runpy, sys, numpy as np
folder = importlib.util.find_spec("libemg").submodule_search_locations[0]
peer = runpy.run_path(folder + "/feature_extractor.py")["FeatureExtractor"]()
found = peer.extract_features(peer.get_feature_list(), np.load(sys.argv[1]), {"WAMP_threshold": 10.0})
np.savez(sys.argv[2], **found, **{"group " + name: own for name, own in peer.get_feature_groups().items()})
"""


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path)
    parser.add_argument("python")
    arguments, backend = parser.parse_args(), get_backend("auto")
    recording = read_recording(arguments.data / "emg_3dc/participant03.npz")
    layout, hops = Layout(tuple(recording.channels), 1000, 200, 200), np.arange(5, 200, 20)
    raw = TrainingSignal(backend, layout, 0, [np.float32(recording.read(0, 40_000))], [hops])
    highpass = Filter(highpass_hz=20)
    signal = raw.after(highpass, highpass.fit(raw))
    windows = signal.segments[0].reshape(-1, layout.window, len(layout.channels))[hops]
    with tempfile.TemporaryDirectory() as folder:
        given, taken = Path(folder, "windows.npy"), Path(folder, "features.npz")
        np.save(given, windows.swapaxes(1, 2).astype(float))
        subprocess.run([arguments.python, "-W", "ignore", "-c", _PEER, given, taken], check=True)
        theirs = dict(np.load(taken))

    groups = {name[6:]: tuple(theirs.pop(name)) for name in list(theirs) if name.startswith("group ")}
    print(f"{backend.hardware()}. Same names: {set(theirs) == set(NAMES) - {'AR9'}}.", end=" ")
    print(f"Same groups: {groups == GROUPS | {'DFTR': ('DFTR',)}}.")
    agreeing = []
    for name, expected in theirs.items():
        stage = EmgFeatures(use=[name])
        ours = signal.per_window(
            lambda space, source, rows, stage=stage: stage.bind(space, layout, {}, source, rows, 0),
            (stage.width(layout),),
        )
        if name in ("AR", "CC"):  # LibEMG has these two by channel first.
            ours = ours.reshape(len(ours), stage.ar_order, -1).swapaxes(1, 2).reshape(ours.shape)
        difference = np.abs(ours - expected).max() / np.abs(expected).max()
        if difference < 1e-5:
            agreeing.append(name)
        else:
            print(f"{name} differs by up to {difference:.2g} of its largest value")
    print(f"{len(agreeing)} agree within 1e-5 of their largest value: {' '.join(agreeing)}")


if __name__ == "__main__":
    main()
