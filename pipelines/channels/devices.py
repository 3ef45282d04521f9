"""What is particular to a maker's files and streams. To add a device, add its entry and a test."""

import re
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from nervelane.pipelines.channels import names, units

BRAINFLOW = "BrainFlow's columns"
"""What a reader says of a table that has them. The file doesn't name its board."""
OPENBCI_CARD = "OpenBCI's hexadecimal rows"
_RATE_SLACK = 0.1


@dataclass(frozen=True)
class Device:
    """It is recognised by all that it gives of `says`, `has` and `width`."""

    name: str
    says: str = ""
    """A pattern in the lines above a file's data, or in a stream's name."""
    has: tuple[str, ...] = ()
    """A pattern for each of some columns that it always has. Names lose their spaces and underscores."""
    width: int = 0
    """Its count of columns. With a width, the rate must be its own too."""
    signal: str | range = ""
    """The signal's columns, by a pattern of their names or by place. Without it, the usual rules apply."""
    counter: int | None = None
    """The place of its packet counter, by which it is recognised if it says nothing."""
    unit: str = ""
    """Of the signal, where the source gives none."""
    rates_hz: tuple[float, ...] = ()
    """Those that it can have, the usual one first."""
    rate_pattern: str = ""
    """Finds the rate in the lines above the data, where no word says what it is."""

    def rate_near(self, measured_hz: float | None) -> float | None:
        """Its own rate that time stamps show roughly, or its usual one if there are none."""
        near = (r for r in self.rates_hz if measured_hz is None or abs(measured_hz / r - 1) < _RATE_SLACK)
        return next(near, None)


def _brainflow(name: str, width: int, signal: range, *rates_hz: float, counter: int = 0) -> Device:
    return Device(name, BRAINFLOW, width=width, signal=signal, counter=counter, unit="uV", rates_hz=rates_hz)


_VICON = r'^"?(?:Devices|Trajectories|Model Outputs|Joints|Segments)\b.*\n+"?(\d+(?:\.\d+)?)(?![^",;\t\n])'
_MUSE = ("tp9", "af7", "af8", "tp10")

DEVICES = (
    Device("OpenBCI GUI", says=r'^"?%\s*(OpenBCI|OBCI)|^obci_eeg\d$', unit="uV"),
    # 4.5 V over 24 bits, at the gain of 24 that the board starts with.
    Device("OpenBCI SD card", says=OPENBCI_CARD, counter=0, unit="0.022351744uV"),
    Device(
        "Mind Monitor",
        has=tuple(f"raw{name}" for name in _MUSE),
        signal="raw.*",
        unit="uV",
        rates_hz=(256, 220),
    ),
    Device("muse-lsl", has=("timestamps", *_MUSE), unit="uV", rates_hz=(256,)),
    Device(
        "Unicorn Recorder",
        has=("eeg8", "batterylevel|validationindicator", "counter|gyroscopez"),
        signal=r"eeg\d",
        unit="uV",
        rates_hz=(250,),
    ),
    Device("Unicorn LSL", says=r"^UN-\d{4}\.", width=17, signal=range(8), unit="uV", rates_hz=(250,)),
    Device("Unicorn without a header", width=17, counter=15, signal=range(8), unit="uV", rates_hz=(250,)),
    Device(
        "Emotiv",
        has=(r"(eeg\.)?counter", r"(eeg\.)?interpolated?"),
        signal=rf"(eeg\.)?{names.ELECTRODE}",
        unit="uV",
        rates_hz=(128, 256),
    ),
    Device("Delsys EMGworks", has=("x", ".*:(d?emg|ekg).*"), signal=".*:(d?emg|ekg).*", unit="V"),
    Device("Delsys Trigno Discover", says="Trigno Discover", signal="(.*:)?(emg|ekg).*"),
    Device("Vicon Nexus", says=_VICON, rate_pattern=_VICON),
    _brainflow("Muse 2016", 7, range(1, 5), 256),
    _brainflow("Muse 2 and S", 8, range(1, 5), 256),
    _brainflow("Enophone", 7, range(1, 5), 250),
    _brainflow("Explore 4", 8, range(1, 5), 250),
    _brainflow("gForcePro", 11, range(1, 9), 500),
    _brainflow("Ganglion", 15, range(1, 5), 200),
    _brainflow("Unicorn", 19, range(8), 250, counter=15),
    _brainflow("Cyton", 24, range(1, 9), 250, 1000),
    _brainflow("Cyton and Daisy, and the synthetic board", 32, range(1, 17), 125, 250, 1000),
    _brainflow("FreeEEG32", 35, range(1, 33), 512),
)


def recognise(
    origin: str, channels: Sequence[str], rate_hz: float | None = None, counters: Collection[int] = ()
) -> Device | None:
    """`origin` is a file's title lines or a stream's name. `counters` are the columns that count up."""

    def fits(device: Device) -> bool:
        if device.width and (device.width != len(channels) or not device.rate_near(rate_hz)):
            return False
        if not device.says and not device.has:
            return device.counter in counters
        return bool(re.search(device.says, origin, re.MULTILINE)) and all(
            any(_matches(pattern, name) for name in channels) for pattern in device.has
        )

    # Some boards differ in nothing but their rates, 250 and 256 Hz.
    fitting = list(filter(fits, DEVICES))
    alike = [device for device in fitting if device.says == fitting[0].says and device.width and rate_hz]
    if alike and rate_hz:
        return min(alike, key=lambda device: abs((device.rate_near(rate_hz) or 0) - rate_hz))
    return next(iter(fitting), None)


def allows(device: Device | None, place: int, name: str) -> bool:
    """Whether this column of the device may be signal."""
    if device is None or not device.signal:
        return True
    return place in device.signal if isinstance(device.signal, range) else _matches(device.signal, name)


def stream_signal(
    device: Device | None, channels: Sequence[str], kinds: Sequence[str], spelt: Sequence[str]
) -> list[int]:
    """The columns of a stream that are signal, live and in XDF. `spelt` are their units."""
    allowed = [place for place, name in enumerate(channels) if allows(device, place, name)]
    signal = [place for place in allowed if names.is_signal(channels[place], kinds[place])]
    # Some amplifiers call every input AUX.
    signal = signal or [place for place in allowed if names.is_signal(channels[place])]
    return [place for place in signal if not units.is_foreign(spelt[place])] or signal


def _matches(pattern: str, name: str) -> bool:
    return re.fullmatch(pattern, re.sub(r"[\s_]", "", name), re.IGNORECASE) is not None
