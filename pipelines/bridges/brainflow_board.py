"""A board that BrainFlow drives."""

import contextlib
import time
import warnings
from collections.abc import Generator, Mapping
from typing import Any

from nervelane.pipelines.bridges.board import Chunk, Layout, LinkError
from nervelane.pipelines.bridges.settings import BrainFlowBridge
from nervelane.pipelines.channels import names
from nervelane.pipelines.common.errors import StreamError
from nervelane.pipelines.common.settings import did_you_mean

_POLL_S = 0.005
_KEPT_S = 10
_SYNTHETIC = -1
"""The boards below it stand for files and for other BrainFlow programs."""


def boards() -> dict[str, int]:
    """BrainFlow's number for each board's name."""
    return {
        BrainFlowBridge(kind="brainflow", board=board.name).board: board.value
        for board in _library().BoardIds
        if board.value >= _SYNTHETIC
    }


class BrainFlowBoard:
    """See `Board`."""

    def __init__(self, settings: BrainFlowBridge, parameters: Mapping[str, Any] = {}) -> None:
        """`parameters` are more of BrainFlow's, such as `mac_address`. Raises `StreamError`."""
        self._library, self._name, known = _library(), settings.board, boards()
        if settings.board not in known:
            raise StreamError(
                f'BrainFlow has no board "{settings.board}"{did_you_mean(settings.board, known)}. '
                "`nervelane bridge brainflow --list` names them."
            )
        shim, self._number = self._library.BoardShim, known[settings.board]
        shim.disable_board_logger()
        self._parameters = self._library.BrainFlowInputParams()
        vars(self._parameters).update(parameters, serial_port=settings.port or "")
        about = shim.get_board_descr(self._number)
        kinds = ("eeg", "emg", "ecg", "eog")
        self._rows = sorted({row for kind in kinds for row in about.get(f"{kind}_channels", ())})
        self._counter, count = about.get("package_num_channel"), len(self._rows)
        if not count:
            raise StreamError(f'The board "{settings.board}" has no EEG or EMG channels.')
        if settings.labels and len(settings.labels) != count:
            raise StreamError(f"The board has {count} channels, but labels has {len(settings.labels)} names.")
        own = about.get("eeg_names", "").split(",")
        labels = names.complete(settings.labels or (own if len(own) == count else ()), count)
        self._layout = Layout(labels, ("ExG",) * count, ("microvolts",) * count, about["sampling_rate"])

    def chunks(self) -> Generator[Chunk, None, None]:
        board, failure = self._library.BoardShim(self._number, self._parameters), self._library.BrainFlowError
        try:
            board.prepare_session()
            board.start_stream(round(_KEPT_S * self._layout.rate_hz))
            while True:
                time.sleep(_POLL_S)
                rows = board.get_board_data()
                yield Chunk(
                    self._layout, rows[self._rows].T, None if self._counter is None else rows[self._counter]
                )
        except failure as error:
            code = str(error).split(":")[0]
            raise LinkError(
                f'BrainFlow can\'t reach the board "{self._name}" ({code}). '
                "Check its port, and that it is on."
            ) from None
        finally:
            with contextlib.suppress(failure):
                board.release_session()


def _library() -> Any:
    # On Python 3.11 it finds its binaries with pkg_resources, which warns.
    try:
        with warnings.catch_warnings(action="ignore"):
            from brainflow import board_shim

            board_shim.BoardShim.get_version()
    except ImportError:
        raise StreamError("This needs BrainFlow. Install Nervelane with the extra [brainflow].") from None
    return board_shim
