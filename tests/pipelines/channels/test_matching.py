import pytest

from nervelane.pipelines import MismatchError
from nervelane.pipelines.channels.matching import Input, SignalInfo, match
from nervelane.pipelines.channels.names import numbered


def matched(wanted, offered, *, unit="uV", units="uV", rate_hz=200, recorded=None, signal=None, chosen=False):
    expected = Input(channels=wanted, rate_hz=200, unit=unit, recorded_channels=recorded or len(wanted))
    info = SignalInfo(
        'stream "Myo"', offered, [units] * len(offered), rate_hz, signal or range(len(offered)), chosen
    )
    return match(expected, info, 'Model "grip"')


def test_names_match_in_any_order_case_and_padding_among_extras():
    route = matched(("C3", "Cz"), ("TRIG", "cz..", "Fp1", " C3"), rate_hz=200.1)
    assert (route.columns.tolist(), route.warnings) == ([3, 1], ())


@pytest.mark.parametrize(
    ("units", "scale"),
    [
        ("V", 1e6),
        ("Volts", 1e6),
        ("0", 1e6),
        ("mV", 1e3),
        ("millivolt", 1e3),
        ("µV", 1),
        ("μV", 1),
        ("-6", 1),
        ("MicroVolts", 1),
    ],
)
def test_units_however_they_are_spelt(units, scale):
    assert matched(("C3",), ("C3",), units=units).scales.tolist() == [scale]


@pytest.mark.parametrize(
    ("arguments", "words"),
    [({"units": ""}, "taken to be in microvolts"), ({"unit": "counts"}, "trained on counts")],
)
def test_a_unit_that_cannot_be_checked_is_a_warning(arguments, words):
    assert words in matched(("C3",), ("C3",), **arguments).warnings[0]


def test_where_one_side_has_no_names_position_decides():
    assert matched(("C3", "C4"), numbered(2)).by_position
    assert matched(numbered(2), ("TRIG", "A", "B"), signal=[1, 2]).columns.tolist() == [1, 2]
    assert matched(numbered(2), numbered(3), signal=[1, 2]).columns.tolist() == [1, 2]
    assert matched(("ch2", "ch5"), numbered(8), recorded=8).columns.tolist() == [1, 4]
    assert matched(("C3", "C4"), ("A", "B", "C"), signal=[2, 0], chosen=True).columns.tolist() == [2, 0]


def test_the_rate_error_gives_the_remedy():
    with pytest.raises(MismatchError) as caught:
        matched(numbered(8), numbered(8), rate_hz=250)
    assert str(caught.value) == (
        'Model "grip" expects 8 channels at 200 Hz, but stream "Myo" has 8 at 250 Hz. '
        "Train on a recording from this amplifier, or set the amplifier to 200 Hz."
    )


@pytest.mark.parametrize(
    ("wanted", "offered", "words"),
    [
        (numbered(8), numbered(10), "has 10 at"),
        (numbered(8), numbered(7), "has 7 at"),
        (("C3", "C4"), numbered(3), "has 3 at"),
        (("C3", "C4"), ("C3", "P4"), "needs the channels C4"),
        (numbered(2), ("ch2", "AUX"), "has 2 at"),
    ],
)
def test_another_amplifier_is_refused(wanted, offered, words):
    with pytest.raises(MismatchError, match=words):
        matched(wanted, offered)
