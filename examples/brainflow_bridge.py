"""Sends a BrainFlow board's EEG or EMG as an LSL stream that Nervelane can read.

It needs `brainflow`, and on Python 3.11 also `setuptools<81`.
Without hardware, `python examples/brainflow_bridge.py` sends BrainFlow's synthetic board, which is simulated.
For an OpenBCI Cyton, add `--board CYTON_BOARD --serial-port /dev/ttyUSB0`.
"""

import argparse
import contextlib
import time

import numpy as np
import pylsl
from brainflow.board_shim import BoardIds, BoardShim, BrainFlowInputParams

POLL_S = 0.005


def open_outlet(name: str, board_id: int, rows: list[int]) -> pylsl.StreamOutlet:
    rate_hz = BoardShim.get_sampling_rate(board_id)
    info = pylsl.StreamInfo(name, "ExG", len(rows), rate_hz, "double64", f"brainflow-{board_id}-{name}")
    labels = BoardShim.get_board_descr(board_id).get("eeg_names", "").split(",")
    if len(labels) == len(rows):
        info.set_channel_labels(labels)
    info.set_channel_units("microvolts")
    return pylsl.StreamOutlet(info, max_buffered=5)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--board", default="SYNTHETIC_BOARD", choices=BoardIds.__members__, metavar="BOARD")
    parser.add_argument("--serial-port", default="")
    parser.add_argument("--name", default="brainflow")
    arguments = parser.parse_args()

    board_id, settings = BoardIds[arguments.board].value, BrainFlowInputParams()
    settings.serial_port = arguments.serial_port
    rows, time_row = BoardShim.get_exg_channels(board_id), BoardShim.get_timestamp_channel(board_id)
    outlet, board = open_outlet(arguments.name, board_id, rows), BoardShim(board_id, settings)
    board.prepare_session()
    try:
        board.start_stream()
        while True:
            time.sleep(POLL_S)
            data = board.get_board_data()
            if data.shape[1]:
                # BrainFlow stamps in Unix time. Keeping each sample's age lets Nervelane see a backlog.
                stamps = data[time_row] + (pylsl.local_clock() - time.time())
                outlet.push_chunk(np.ascontiguousarray(data[rows].T), stamps.tolist())
    finally:
        board.release_session()


if __name__ == "__main__":
    with contextlib.suppress(KeyboardInterrupt):
        main()
