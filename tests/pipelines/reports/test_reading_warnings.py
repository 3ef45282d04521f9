"""What the reader warned of is in every report."""

import pytest

from nervelane import pipelines as nl
from tests.pipelines.recordings.files import Xdf
from tests.support.models import CHANNELS, emg, grip, signal_of

CPU = {"backend": "cpu"}


@pytest.fixture(scope="module")
def cut(tmp_path_factory):
    arm, channels = emg(1), [(name, "EMG", "uV") for name in CHANNELS]
    file = (
        Xdf().stream(1, "amp", "EMG", channels, 1000, "float32").stream(2, "cues", "Markers", 1, 0, "string")
    )
    file.samples(2, [trial.start / 1000 for trial in arm.trials], [trial.label for trial in arm.trials])
    del file.signal(1, 0, 1000, signal_of(arm)).content[-5:]
    return file.save(tmp_path_factory.mktemp("cut") / "cut.xdf")


@pytest.mark.parametrize(
    "write",
    [
        lambda cut, page: nl.evaluate(grip(), [cut], report=page, **CPU),
        lambda cut, page: nl.cross_validate("emg-classic", [cut], report=page, **CPU),
        lambda cut, page: nl.analyze_channels([cut], 2, method="rough", **CPU).save_report(page),
        lambda cut, page: nl.analyze_rules([cut], **CPU).save_report(page),
        lambda cut, page: nl.analyze_states(cut, **CPU).save_report(page),
        lambda cut, page: nl.analyze_synergies(cut, **CPU).save_report(page),
        lambda cut, page: nl.clean(cut, **CPU).save_report(page),
    ],
    ids=["evaluate", "cross_validate", "channels", "rules", "states", "synergies", "clean"],
)
def test_a_report_says_that_its_file_was_cut_off(cut, tmp_path, write):
    write(nl.read_recording(cut, event_duration_s="next"), tmp_path / "a.html")
    assert "cut.xdf is cut off" in (tmp_path / "a.html").read_text()
