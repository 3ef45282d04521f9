import math
from pathlib import Path
from typing import get_args

import numpy as np
import pytest
from pydantic import ValidationError

from nervelane.pipelines.decoding.decision import Decision
from nervelane.pipelines.engine import protocol, wire
from nervelane.pipelines.engine.settings import LiveSettings

UPDATE = protocol.Update(LiveSettings.model_validate({"source": {"name": "amp"}}), True, [])
REMOVAL = protocol.Removal("id", [[0.1, 1 / 3]], [[1e-300], [2.0]], 5)
MODEL = protocol.ModelFile("grip", Path("models/grip"), REMOVAL)
COMMANDS = [
    protocol.Start(UPDATE, MODEL),
    UPDATE,
    protocol.SetSwitch(protocol.SwitchState(True, "fine")),
    protocol.Track("id", "AAAA", 2),
    protocol.Swap(MODEL),
    protocol.Stop(),
    protocol.GetStatus(),
    protocol.SaveRecent(Path("recent")),
    protocol.Clean(REMOVAL, 2),
    protocol.Record(Path("Запись\n.xdf"), None, True),
    protocol.EndRecording(),
    protocol.RecordMessage({"state": "no_signal"}),
    protocol.RecordTrial(1.5, {"label": "fist"}),
]


def test_every_command_arrives_as_it_was_sent_in_one_line():
    assert {type(command) for command in COMMANDS} == set(get_args(protocol.AnyCommand))
    for command in COMMANDS:
        line = wire.REQUESTS.dump_json((7, 3, command))
        assert b"\n" not in line
        assert wire.REQUESTS.validate_json(line) == (7, 3, command)


def test_a_report_keeps_every_bit_of_its_numbers():
    decision = Decision("active", "a", 2**40, "a", 1 / 3, {"a": 1 / 3}, "id", ("EMG1",), {"x": None})
    report = protocol.Report([(decision, 0.1 + 0.2)], 1.0, 2.0, 3.0, math.inf, False, "no_cue")
    assert wire.unpacked(wire.parcel([wire.packed(1, report)])) == ([(1, report)], b"")


def test_notices_arrive_whole_wherever_the_pipe_cuts_them():
    decision = Decision("active", "\n[", np.int64(10), controls={"x": np.float64(0.5)}, firings={"1": [91]})
    report = protocol.Report([(decision, 1.0)], 1.0, 2.0, 3.0, 4.0, np.False_, "no_cue")
    sent = [(0, protocol.Pulse()), (10, report), (2, protocol.Frame("signal", "x" * 300)), (91, report)]
    content = b"".join(wire.parcel(wire.packed(*each) for each in part) for part in (sent[:3], sent[3:]))
    for cut in range(len(content)):
        first, rest = wire.unpacked(content[:cut])
        others, rest = wire.unpacked(rest + content[cut:])
        assert (first + others, rest) == (sent, b"")


@pytest.mark.parametrize("line", ['[1, 1, {"do": "__init__"}]', '[1, 1, {"do": "swap"}]', "[1, 1, {}]"])
def test_what_is_no_command_is_refused(line):
    with pytest.raises(ValidationError):
        wire.REQUESTS.validate_json(line)
