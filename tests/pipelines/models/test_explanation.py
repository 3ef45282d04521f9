import re

import numpy as np
import pytest

from nervelane.pipelines import export_features, save_model, train
from nervelane.pipelines.models.explanation import explain_members
from nervelane.service.cli.explain import explain
from tests.support.models import emg, recipe


def follow(rules, row):
    """The class that a reader of the rules comes to."""
    depth = 0
    for indent, name, sign, threshold, label in re.findall(
        r"^( *)if (.+) (<=|>) (\S+):(?: (\w+))?", rules, re.M
    ):
        if len(indent) == depth and (row[name] <= np.float32(threshold)) == (sign == "<="):
            if label:
                return label
            depth += 2
    raise AssertionError(rules)


@pytest.fixture(scope="module")
def model(backend):
    members = [{"stage": "decision_tree", "min_leaf_windows": 1, "max_depth": None}, {"stage": "lda"}]
    return train(recipe(classifiers=members), [emg()], backend=backend.name)


def test_the_rules_give_each_training_window_its_label(backend, model):
    tree, lda = explain_members(model)
    table = export_features(model, [emg()], backend=backend.name)
    found = [
        follow(tree["rules"], dict(zip(table.feature_names, row, strict=True))) for row in table.features
    ]
    assert found == [table.class_names[label] for label in table.labels]
    assert set(tree["importance"]) == set(re.findall(r"if (.+) <=", tree["rules"]))
    assert sum(tree["importance"].values()) == pytest.approx(1)
    assert (lda["importance"], lda["rules"]) == (None, None)


def test_the_command_prints_the_leading_features_and_the_rules(model, tmp_path, capsys):
    save_model(model, tmp_path / "model")
    explain(tmp_path / "model", top=1)
    tree, lines = explain_members(model)[0], capsys.readouterr().out.splitlines()
    assert lines[2].startswith(max(tree["importance"], key=tree["importance"].get))
    assert "\n".join(lines[4:]).startswith(tree["rules"])
