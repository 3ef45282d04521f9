import warnings
from typing import Any

import numpy as np

from nervelane.kernels.backends.cpu_parallel import spread
from nervelane.kernels.ops.smo import FOLDS, Solution, Task, most_steps


def solve(task: Task) -> Solution:
    from sklearn.exceptions import ConvergenceWarning
    from sklearn.svm import SVC

    rows, labels, bounds = task.data
    classes = len(task.starts) - 1
    sign = -1 if classes == 2 else 1  # With two classes, scikit-learn turns the margin round.
    margins, settings = np.zeros((len(rows), classes * (classes - 1) // 2)), (task.gamma, task.tolerance)

    def without(fold: int) -> Any:
        out = task.folds == fold
        machine = SVC(gamma=settings[0], tol=settings[1], max_iter=most_steps(len(rows)), random_state=0)
        machine.set_params(decision_function_shape="ovo").fit(rows[~out], labels[~out], bounds[~out])
        if out.any():
            margins[out] = sign * machine.decision_function(rows[out]).reshape(out.sum(), -1)
        return machine

    with warnings.catch_warnings():
        warnings.simplefilter("ignore", ConvergenceWarning)
        whole = spread(lambda start, stop: [without(run - 1) for run in range(start, stop)], FOLDS + 1)[0][0]
    coefficients, held_out = np.zeros((2, classes - 1, len(rows)))
    coefficients[:, whole.support_] = sign * whole.dual_coef_
    for pair, (one, other, members) in enumerate(task.pairs()):
        held_out[task.rivals(one, other, members)] = margins[members, pair]
    return Solution(coefficients, held_out, sign * whole.intercept_, whole.fit_status_ == 0)
