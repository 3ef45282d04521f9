import warnings

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.errors import DataError
from nervelane.kernels.ops.growth import TrainingRows
from nervelane.kernels.ops.mlp import DIVERGED, Options


def fit(data: TrainingRows, classes: int | None, options: Options) -> list[NDArray[np.float32]]:
    """Both layers, each (units, inputs + 1) with the bias last."""
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.neural_network import MLPClassifier, MLPRegressor

    perceptron = (MLPClassifier if classes else MLPRegressor)(
        hidden_layer_sizes=(options.units,),
        alpha=options.penalty,
        batch_size=options.batch,
        learning_rate_init=options.learning_rate,
        max_iter=options.epochs,
        n_iter_no_change=np.inf,
        random_state=options.seed,
    )
    answers = data.answers.ravel() if data.answers.size == len(data.rows) else data.answers
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", ConvergenceWarning)
        try:
            perceptron.fit(data.rows, answers, data.weights.astype(np.float32))
        except ValueError as error:
            if "non-finite" not in str(error):
                raise
            raise DataError(DIVERGED) from None
    if perceptron.n_iter_ < options.epochs:  # scikit-learn swallows it, and keeps a half-trained model.
        raise KeyboardInterrupt
    return [
        np.c_[weights.T, bias]
        for weights, bias in zip(perceptron.coefs_, perceptron.intercepts_, strict=True)
    ]
