"""A signal's independent components, and which of them are taken out."""

import dataclasses
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from nervelane.pipelines.artifacts.excerpt import Floats
from nervelane.pipelines.artifacts.scores import KINDS, Kind
from nervelane.pipelines.artifacts.sensors import Mask
from nervelane.pipelines.common.arrays import Shapes


@dataclass(frozen=True)
class Components:
    """`sources = unmixing @ sample`, each with unit variance. A column of `mixing` is a component's map."""

    unmixing: Floats
    mixing: Floats
    scores: Floats
    """For each of `KINDS`, from 0 to 1. It is 0 throughout only for a kind that was not looked for."""
    removed: Mask
    places: Floats
    """As `montage.places` gives them, but 0 for a channel that is not `placed`."""
    placed: Mask
    sees_eyes: Mask
    iterations: NDArray[np.int64]
    converged: Mask

    @staticmethod
    def shapes(channels: int) -> Shapes:
        """Of the fields."""
        return {
            "unmixing": (np.float64, ("rank", channels)),
            "mixing": (np.float64, (channels, "rank")),
            "scores": (np.float64, ("rank", len(KINDS))),
            "removed": (np.bool_, ("rank",)),
            "places": (np.float64, (channels, 2)),
            "placed": (np.bool_, (channels,)),
            "sees_eyes": (np.bool_, (channels,)),
            "iterations": (np.int64, (1,)),
            "converged": (np.bool_, (1,)),
        }

    @property
    def arrays(self) -> dict[str, NDArray[Any]]:
        """The fields, as a model keeps them."""
        return {name: np.ascontiguousarray(array) for name, array in vars(self).items()}

    def __len__(self) -> int:
        return len(self.removed)

    def but(self, **changes: Any) -> Self:
        """A copy with other fields."""
        return dataclasses.replace(self, **changes)

    @property
    def removed_numbers(self) -> list[int]:
        return [index for index, is_removed in enumerate(self.removed) if is_removed]

    @property
    def taken(self) -> tuple[Floats, Floats]:
        """The maps and the unmixing rows of the removed components."""
        return self.mixing[:, self.removed], self.unmixing[self.removed]

    @property
    def checked(self) -> list[Kind]:
        """The kinds of artifact that were looked for. Of the others, nothing is known."""
        return [kind for kind, scores in zip(KINDS, self.scores.T, strict=True) if scores.any()]

    def reason(self, index: int) -> Kind:
        """The kind of artifact that a component is most like."""
        return KINDS[int(self.scores[index].argmax())]

    def verdict(self, index: int, automatic: Mask | None = None) -> dict[str, Any]:
        """As JSON values. A component that is removed, but not in `automatic`, has the reason `user`."""
        score = round(float(self.scores[index].max()), 3)
        by_user = automatic is not None and self.removed[index] and not automatic[index]
        reason = "user" if by_user else self.reason(index) if score > 0 else None
        return {"component": index, "reason": reason, "score": score}

    def describe(self, channels: Sequence[str], automatic: Mask | None = None) -> dict[str, Any]:
        """The fit as JSON values."""
        return {
            "components": len(self),
            "iterations": int(self.iterations[0]),
            "converged": bool(self.converged[0]),
            "eye_channels": [channels[column] for column in np.flatnonzero(self.sees_eyes).tolist()],
            "checked": self.checked,
            "removed": [self.verdict(index, automatic) for index in self.removed_numbers],
        }

    def coverage(self) -> str:
        """`checked`, in words."""
        others = [kind for kind in KINDS if kind not in self.checked]
        sentence = f"Artifacts looked for: {', '.join(self.checked) or 'none'}."
        return f"{sentence} Not looked for: {', '.join(others)}." if others else sentence

    def warnings(self) -> list[str]:
        """What a user should know about the fit."""
        return [] if self.converged[0] else [f"FastICA did not converge in {self.iterations[0]} iterations."]

    def reordered(self, order: NDArray[np.int64], signs: Floats) -> Self:
        """Component n of the result is component `order[n]` times `signs[n]`."""
        return self.but(
            unmixing=self.unmixing[order] * signs[:, None],
            mixing=self.mixing[:, order] * signs,
            scores=self.scores[order],
            removed=self.removed[order],
        )

    def pinned(self, index: int, scalp_map: Floats, precision: Floats) -> Self:
        """The nearest components that are still uncorrelated, and of which one has exactly this map.

        `precision` is the pseudo-inverse of the signal's covariance.
        """
        row = precision @ scalp_map
        scale = np.sqrt(row @ scalp_map) * (1 if self.unmixing[index] @ scalp_map >= 0 else -1)
        row, scalp_map = row / scale, scalp_map / scale
        # The smallest rotation of the whitened signal that takes the old direction to the new one.
        overlaps = self.unmixing @ scalp_map
        turns = overlaps / (1 + overlaps[index])
        unmixing = self.unmixing - np.outer(turns, self.unmixing[index] + row)
        mixing = self.mixing - np.outer(self.mixing[:, index] + scalp_map, turns)
        unmixing[index], mixing[:, index] = row, scalp_map
        return self.but(unmixing=unmixing, mixing=mixing)


def cleaning_matrix(maps: Floats, rows: Floats) -> Floats:
    """(channels, channels): subtracts the components of `Components.taken`."""
    return np.eye(len(maps)) - maps @ rows


def likeness(first: Floats, second: Floats) -> Floats:
    """The correlation of each map in `first` with each in `second`, both (channels, maps)."""

    def unit(maps: Floats) -> Floats:
        # Any two maps share the reference's part. A little of it stays, for a map that is nothing else.
        centred = maps - 0.9 * maps.mean(axis=0)
        return np.asarray(centred / np.maximum(np.linalg.norm(centred, axis=0), 1e-300))

    return unit(first).T @ unit(second)
