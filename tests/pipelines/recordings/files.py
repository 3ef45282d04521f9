"""Simulated recordings, and files of them."""

import struct

import edfio
import numpy as np

RATE_HZ = 200
GESTURES = ("rest", "fist", "écart")
XDF_TYPES = {
    "int8": "<i1",
    "int16": "<i2",
    "int32": "<i4",
    "int64": "<i8",
    "float32": "<f4",
    "double64": "<f8",
}
BOUNDARY = b"\x01\x12\x05\x00" + bytes.fromhex("43a546dccbf5410fb30ed5467383cbe4")


def simulated_emg(trial_samples=200, repetitions=2):
    """(samples, 3) with two decimals, and each sample's gesture and repetition."""
    classes = np.tile(np.repeat(np.arange(3), trial_samples), repetitions)
    loudness = np.array([[300, 300, 300], [400, 300, 260], [300, 380, 340]])[classes]
    signal = (np.random.default_rng(0).standard_normal(loudness.shape) * loudness).round(2)
    return signal, np.array(GESTURES)[classes], np.repeat(np.arange(repetitions), 3 * trial_samples)


def whole(recording):
    return np.concatenate(list(recording.blocks()))


def spans(recording):
    return [trial[:3] for trial in recording.trials]


def write_edf(path, signals, annotations=None):
    """`signals` maps a name to its values, rate and unit."""
    file, signal = (edfio.Bdf, edfio.BdfSignal) if path.suffix == ".bdf" else (edfio.Edf, edfio.EdfSignal)
    made = [
        signal(np.asarray(values, float), rate_hz, label=name, physical_dimension=unit)
        for name, (values, rate_hz, unit) in signals.items()
    ]
    file(made, annotations=annotations and [edfio.EdfAnnotation(*each) for each in annotations]).write(path)
    return path


class Xdf:
    """Builds an XDF file chunk by chunk."""

    def __init__(self):
        self.content = bytearray(b"XDF:")
        self._formats = {}
        self._chunk(1, b"<info><version>1.0</version></info>")

    def stream(self, number, name, kind, channels, rate_hz, value_format, source_id=""):
        """`channels` is a count, or a (label, type, unit) for each, and then any scaling factor."""
        self._formats[number] = value_format
        entries = [] if isinstance(channels, int) else channels
        described = "".join(
            f"<channel><label>{label}</label><type>{each}</type><unit>{unit}</unit>"
            + "".join(f"<scaling_factor>{factor}</scaling_factor>" for factor in factors)
            + "</channel>"
            for label, each, unit, *factors in entries
        )
        xml = (
            f"<info><name>{name}</name><type>{kind}</type><source_id>{source_id}</source_id>"
            f"<channel_count>{len(entries) or channels}</channel_count>"
            f"<nominal_srate>{rate_hz}</nominal_srate>"
            f"<channel_format>{value_format}</channel_format>"
            f"<desc><channels>{described}</channels></desc></info>"
        )
        return self._chunk(2, struct.pack("<I", number) + xml.encode())

    def samples(self, number, stamps, rows):
        """A stamp of None is left for the reader to deduce."""
        body = bytearray(struct.pack("<IBI", number, 4, len(rows)))
        for stamp, row in zip(stamps, rows, strict=True):
            body += b"\0" if stamp is None else struct.pack("<Bd", 8, stamp)
            if self._formats[number] == "string":
                text = row if isinstance(row, bytes) else row.encode()
                body += struct.pack("<BI", 4, len(text)) + text
            else:
                body += np.asarray(row, XDF_TYPES[self._formats[number]]).tobytes()
        return self._chunk(3, body)

    def signal(self, number, start_s, rate_hz, rows, chunk=50):
        for first in range(0, len(rows), chunk):
            part = rows[first : first + chunk]
            self.samples(number, start_s + (first + np.arange(len(part))) / rate_hz, part)
        return self

    def offset(self, number, time_s, offset_s):
        return self._chunk(4, struct.pack("<Idd", number, time_s, offset_s))

    def save(self, path):
        path.write_bytes(self.content)
        return path

    def _chunk(self, tag, body):
        self.content += struct.pack("<BIH", 4, len(body) + 2, tag) + body
        return self
