"""What a recipe's networks give for the windows of a training signal."""

from collections.abc import Callable, Sequence

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.ops import inference
from nervelane.pipelines.common.arrays import Learned
from nervelane.pipelines.common.errors import TrainingError
from nervelane.pipelines.stages.onnx import Onnx, as_model_error
from nervelane.pipelines.stages.signal import TrainingSignal

Inputs = Sequence[NDArray[np.float32]] | NDArray[np.float32]


def network_rows(
    stage: Onnx, learned: Learned | None, trunk: TrainingSignal, inputs_of: Callable[[TrainingSignal], Inputs]
) -> NDArray[np.float32]:
    """(wanted windows, the stage's width). `inputs_of` gives a signal's wanted windows, or their features.

    A recurrent network goes through every window of each segment, as it would live.
    """
    if not learned:
        stage.refuse_training()
    signal = trunk.with_every_window() if stage.states else trunk
    inputs, pieces, start = inputs_of(signal), [np.zeros((0, stage.width), np.float32)], 0
    if not len(inputs):
        return pieces[0]
    with as_model_error():
        run = inference.runner(trunk.backend, stage.network(learned), stage.form, inputs[0].shape)
    for hops, wanted in zip(signal.hops, trunk.hops, strict=True):
        if len(wanted):
            places = np.searchsorted(hops, wanted)
            pieces.append(run(inputs[start : start + places[-1] + 1])[places])
        start += len(hops)
    if not np.isfinite(rows := np.concatenate(pieces)).all():
        raise TrainingError(
            "The model's network gives NaN or inf for this signal. Check its unit and its channels."
        )
    return rows
