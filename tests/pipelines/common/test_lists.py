"""Python takes lists and names as the command line does."""

import numpy as np
import pytest

from nervelane.pipelines import Recording, RecordingError, clean, evaluate, read_recording, train
from tests.support.models import altered, eeg, emg, save_npz, signal_of


def test_lists_may_be_text_with_commas(tmp_path):
    save_npz(path := tmp_path / "arm.npz", emg())
    recording = read_recording(path, labels="rest=idle, fist,open", channels="0-2,5")
    assert recording.channels == tuple(emg().channels[number] for number in (0, 1, 2, 5))
    assert set(recording.classes) == {"idle", "fist", "open"}
    assert train("emg-classic", [recording], classes="fist,open", backend="cpu").classes == ("fist", "open")
    assert Recording.from_array(np.ones((9, 2)), 100, channels="C3,C4").channels == ("C3", "C4")
    with pytest.raises(RecordingError, match='numbers such as 0,3, and not "0,x"'):
        clean(eeg(), keep="0,x", backend="cpu")


@pytest.mark.parametrize("form", ["EEG {}", "EEG {}-REF"])
def test_an_electrode_is_found_under_its_name_in_edf(form):
    model, other = train("emg-classic", [eeg()], backend="cpu"), eeg(1)
    renamed = altered(
        other, signal_of(other)[:, ::-1], channels=[form.format(n) for n in other.channels[::-1]]
    )
    plain, found = (evaluate(model, [each], backend="cpu").confusion for each in (other, renamed))
    np.testing.assert_array_equal(found, plain)
