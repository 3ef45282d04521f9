"""A decision tree as text that a person can follow."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from nervelane.kernels.ops.trees import Trees
from nervelane.pipelines.common.settings import printable


def as_rules(trees: Trees, names: Sequence[str], leaf_text: Callable[[NDArray[np.float32]], str]) -> str:
    """The first tree as nested conditions. A threshold has the digits that make it exact in float32."""
    lines = []
    waiting = [(int(trees.roots[0]), -1, "always")]
    while waiting:  # Without recursion, since a tree may be thousands of levels deep.
        link, depth, condition = waiting.pop()
        if link < 0:
            lines.append(f"{'  ' * depth}{condition}: {leaf_text(trees.leaves[~link])}")
            continue
        if depth >= 0:
            lines.append(f"{'  ' * depth}{condition}:")
        name, threshold = names[trees.feature[link]], str(trees.threshold[link])
        left, right = trees.children[link].tolist()
        waiting += [
            (right, depth + 1, f"if {name} > {threshold}"),
            (left, depth + 1, f"if {name} <= {threshold}"),
        ]
    return "\n".join(map(printable, lines))


def class_leaf(classes: Sequence[Any] | NDArray[Any], shares: NDArray[np.float32]) -> str:
    """A leaf's likeliest class, and its share."""
    return f"{classes[int(shares.argmax())]} ({shares.max():.0%})"
