"""EDF and EDF+, with labels from the annotations."""

from pathlib import Path
from typing import Any

import edfio
import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.channels import names, units
from nervelane.pipelines.errors import RecordingError
from nervelane.pipelines.recordings.options import ReadOptions
from nervelane.pipelines.recordings.recording import Recording, number_repetitions
from nervelane.pipelines.settings import listed


def read(path: Path, options: ReadOptions) -> Recording:
    if options.label_column:
        raise RecordingError(f"{path.name} takes its labels from annotations. Leave out --label-column.")
    edf = edfio.read_edf(path, header_encoding="latin-1")
    signals = [signal for signal in edf.signals if options.channels or names.is_signal(signal.label)]
    rates = sorted({signal.sampling_frequency for signal in signals})
    if len(rates) != 1:
        raise RecordingError(f"{path.name} needs channels of one rate, but has {listed(rates)} Hz.")
    if not edf.is_continuous:
        raise RecordingError(f"{path.name} has gaps between its records (EDF+D). Export it as EDF+C.")
    rate_hz = rates[0]
    samples = edf.num_data_records * signals[0].samples_per_data_record
    scales = [units.microvolts_per(options.unit or signal.physical_dimension) for signal in signals]

    def read_block(start: int, stop: int) -> NDArray[Any]:
        block = np.empty((stop - start, len(signals)), np.float32)
        for column, (signal, scale) in enumerate(zip(signals, scales, strict=True)):
            block[:, column] = signal.get_data_slice(start / rate_hz, stop / rate_hz) * (scale or 1.0)
        return block

    def sample_at(seconds: float) -> int:
        return min(max(round(seconds * rate_hz), 0), samples)

    spans = [(sample_at(a.onset), sample_at(a.onset + (a.duration or 0)), a.text) for a in edf.annotations]
    return Recording(
        name=path.name,
        channels=names.complete([signal.label for signal in signals], len(signals)),
        rate_hz=options.rate_hz or rate_hz,
        unit="uV" if all(scales) else "counts",
        samples=samples,
        read=read_block,
        trials=number_repetitions([span for span in spans if span[2]]),
    )
