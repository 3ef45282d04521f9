import numpy as np
import pytest
from sklearn.utils.estimator_checks import check_estimator

from nervelane.pipelines.estimators import CascadeClassifier


@pytest.mark.filterwarnings("ignore")
def test_scikit_learns_checks(backend):
    checks = check_estimator(CascadeClassifier((2, 3), backend=backend.name), on_fail=None)
    assert {check["check_name"]: check["exception"] for check in checks if check["status"] == "failed"} == {}
    assert sum(check["status"] == "passed" for check in checks) > 35


def test_recall_holds_on_new_groups_only_if_groups_are_held_out_whole(backend):
    def examples(seed):
        """Groups of near copies, as a trial's windows are."""
        random, groups = np.random.default_rng(seed), np.arange(600) // 6
        rows = (random.normal(size=(100, 8)) + 0.6 * (np.arange(100) % 2)[:, None])[groups]
        return rows + random.normal(0, 0.01, rows.shape), np.array(["rest", "signal"])[groups % 2], groups

    (rows, labels, groups), (new, truth, _) = examples(0), examples(1)
    cascade = CascadeClassifier((30,), recall=0.9, backend=backend.name)
    whole, apart = (
        np.mean(cascade.fit(backend.upload(rows), labels, given).predict(new)[truth == "signal"] == "signal")
        for given in (groups, None)
    )
    assert whole > 0.85 > apart
