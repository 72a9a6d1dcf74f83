"""Monotone and interaction constraints narrow down what a node may do, given the nodes above it.

Under *monotone* constraints each node has bounds on its leaves' values. A split on a constrained
feature must have its children's values in order, and their mean then bounds the low side from above
and the high side from below. So no leaf of the low side can ever exceed one of the high side.

Under *interaction* constraints the features on a path must all belong to one group.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from reference_impl import jit
from reference_impl.arrays import NONE, Flags, Floats, Integers, Records
from reference_impl.jit import Struct
from reference_impl.parameters import Settings

LOWER, UPPER = 0, 1  # the columns of an array of bounds


@dataclass(frozen=True, eq=False)
class Constraints(Struct):
    """The user's constraints, by column."""

    directions: Integers  # 1 where the score may only rise, -1 where it may only fall
    groups: Flags  # (n_groups, n_columns); none without interaction constraints
    at_root: Flags  # the columns that may split a root

    @classmethod
    def none(cls, n_columns: int) -> "Constraints":
        """Anything goes."""
        groups = np.zeros((0, n_columns), dtype=bool)
        return cls(np.zeros(n_columns, np.int64), groups, np.ones(n_columns, dtype=bool))

    @classmethod
    def of(
        cls, settings: Settings, n_features: int, n_columns: int, categorical: Sequence[int]
    ) -> "Constraints":
        """Those of the parameters. The columns after the features are target statistics."""
        params, constraints = settings.params, cls.none(n_columns)
        if params.monotone_constraints is not None:
            listed = _directions(params.monotone_constraints, n_features, categorical)
            constraints.directions[:n_features] = listed
        if params.interaction_constraints is None:
            return constraints
        groups = _groups(params.interaction_constraints, n_features)
        is_grouped, rule = groups.any(axis=0), settings.convention.ungrouped_features
        if rule == "one_group":
            groups = np.vstack([groups, ~is_grouped])
        return cls(constraints.directions, groups, np.asarray(is_grouped | (rule != "unused")))


def _directions(listed: Sequence[int], n_features: int, categorical: Sequence[int]) -> Integers:
    directions = np.array(listed, dtype=object)
    if directions.shape != (n_features,) or not all(each in (-1, 0, 1) for each in directions):
        raise ValueError(
            f"monotone_constraints must hold -1, 0 or 1 for each of {n_features} features; "
            f"got {listed!r}."
        )
    for feature in categorical:
        if directions[feature]:
            raise ValueError(
                f"monotone_constraints must be 0 for feature {feature}: categories have no order."
            )
    return directions.astype(np.int64)


def _groups(listed: Sequence[Sequence[int]], n_features: int) -> Flags:
    def is_group(group: object) -> bool:
        is_list = isinstance(group, list | tuple | range | np.ndarray)
        return is_list and all(each in range(n_features) for each in group)  # type: ignore[attr-defined]

    if not (len(listed) and all(map(is_group, listed))):
        raise ValueError(
            f"interaction_constraints must hold lists of positions from 0 to {n_features - 1}; "
            f"got {listed!r}."
        )
    return np.array([np.isin(range(n_features), group) for group in listed])


@jit.inlined
def clipped(value: float, bounds: Floats) -> float:
    """A value within a node's bounds."""
    return min(max(value, bounds[LOWER]), bounds[UPPER])


@jit.kernel
def part_bounds(
    bounds: Floats, low: int, high: int, one: float, other: float, is_narrow: bool
) -> None:
    """Bound two children by the mean of their values, which `is_narrow` takes in float32."""
    middle = np.float64(np.float32(one) + np.float32(other)) / 2 if is_narrow else (one + other) / 2
    bounds[low, UPPER] = bounds[high, LOWER] = middle


@jit.kernel
def keep_interacting(
    usable: Flags, nodes: Records, splits: Records, parent: int, groups: Flags, allowed: Flags
) -> None:
    """Leave a child of `parent` its path's features, and those of each group that has them all."""
    for feature in range(len(usable)):
        allowed[feature] = False
    for group in range(len(groups)):
        above, has_path = parent, True
        while above != NONE:
            allowed[splits[above]["feature"]] = True
            has_path = has_path and groups[group, splits[above]["feature"]]
            above = nodes[above]["parent"]
        for feature in range(len(usable) if has_path else 0):
            allowed[feature] |= groups[group, feature]
    for feature in range(len(usable)):
        usable[feature] &= allowed[feature]
