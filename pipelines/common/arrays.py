"""Learned arrays, and the shapes that they must have."""

from collections.abc import Mapping
from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.common.settings import listed

Learned: TypeAlias = Mapping[str, NDArray[Any]]

Shapes: TypeAlias = dict[str, tuple[type[np.generic], tuple[int | str, ...]]]
"""The type and shape of each learned array. A string is a free size that is the same wherever it is used."""

ANY_NAME = "named_"
"""As a key of `Shapes`, it allows any arrays of numbers whose names begin so."""


def check_sizes(learned: Learned, most: float) -> None:
    """Raise `ValueError` for values so large that the host's sums with them could overflow."""
    if any(np.abs(array).max(initial=0) > most for array in learned.values() if array.dtype.kind == "f"):
        raise ValueError("its matrices are implausibly large")


def check_shapes(learned: Learned, shapes: Shapes) -> None:
    """Raise `ValueError` unless there are just these arrays, all finite."""
    if ANY_NAME in shapes:
        named = {name: array for name, array in learned.items() if name.startswith(ANY_NAME)}
        own: Shapes = {n: (a.dtype.type, a.shape) for n, a in named.items() if a.dtype.kind in "biuf"}
        shapes = {name: shape for name, shape in shapes.items() if name != ANY_NAME} | own
    if set(learned) != set(shapes):
        raise ValueError(f"it needs the arrays [{listed(shapes)}], but has [{listed(learned)}]")
    free: dict[str, int] = {}
    for name, (dtype, shape) in shapes.items():
        array = learned[name]
        sizes = zip(shape, array.shape, strict=False)
        wanted = tuple(
            free.setdefault(size, found) if isinstance(size, str) else size for size, found in sizes
        )
        if array.dtype != dtype or array.ndim != len(shape) or array.shape != wanted:
            raise ValueError(
                f"{name} must be {dtype.__name__} of shape {shape}, "
                f"but is {array.dtype} of shape {array.shape}"
            )
        if array.dtype.kind == "f" and not np.isfinite(array).all():
            raise ValueError(f"{name} holds a value that is not finite")
