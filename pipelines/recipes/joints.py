"""Joints: each has one or two movements, and a class may be movements of several joints at once."""

import itertools
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, TypeAlias

from pydantic import Field

from nervelane.pipelines.common.settings import Text, listed

AND = "+"
MOST_JOINTS = 6

Joints: TypeAlias = Annotated[
    dict[Text, Annotated[tuple[Text, ...], Field(min_length=1, max_length=2)]], Field(max_length=MOST_JOINTS)
]
Combinations: TypeAlias = Annotated[tuple[Text, ...], Field(max_length=200)]
_Joints: TypeAlias = Mapping[str, Sequence[str]]


def movements_of(joints: _Joints) -> list[str]:
    """In the order of the joints."""
    return [movement for own in joints.values() for movement in own]


def check_joints(joints: _Joints, combinations: Iterable[str]) -> None:
    """Raises `ValueError`."""
    movements = movements_of(joints)
    if len(set(movements)) < len(movements):
        raise ValueError("a movement can drive only one joint, in one direction")
    if odd := [name for name in movements if AND in name or name != name.strip()]:
        raise ValueError(
            f'a movement\'s name must have no "{AND}" and no space at an end, unlike {listed(odd)}'
        )
    if wrong := [name for name in combinations if AND not in (class_of(joints, name) or "")]:
        raise ValueError(
            f"a combination is movements of different joints, joined by {AND}, unlike {listed(wrong)}"
        )


def class_of(joints: _Joints, label: str) -> str | None:
    """A label such as `fist + flexion` as a model spells it. None if it is no movement of these joints."""
    parts = [part.strip() for part in label.split(AND)]
    own = [[movement for movement in movements if movement in parts] for movements in joints.values()]
    if sum(map(len, own)) < len(parts) or any(len(each) > 1 for each in own):
        return None
    return AND.join(itertools.chain(*own))


def classes_of(joints: _Joints, combinations: Sequence[str] | None, labels: Iterable[str]) -> list[str]:
    """The movements, and then these combinations. By default, those are all pairs and any among `labels`."""
    if combinations is None:
        pairs = (itertools.product(*two) for two in itertools.combinations(joints.values(), 2))
        combinations = [*(AND.join(pair) for pair in itertools.chain(*pairs)), *labels]
    spelt = filter(None, (class_of(joints, name) for name in combinations))
    return list(dict.fromkeys([*movements_of(joints), *spelt]))


def directions(joints: _Joints, name: str) -> list[int]:
    """For each joint, whether this class drives it up (1), down (-1) or not at all."""
    parts = name.split(AND)
    return [
        sum(sign for sign, movement in zip((1, -1), own, strict=False) if movement in parts)
        for own in joints.values()
    ]
