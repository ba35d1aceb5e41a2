"""Validated readings, and the steps between them."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.errors import InputError


@dataclass(frozen=True, eq=False)
class Steps:
    """Pairs of consecutive readings of one unit. All arrays have one entry a pair."""

    unit: Array
    level: Array
    change: Array
    dt: Array

    def __len__(self) -> int:
        return len(self.unit)


class ByUnit:
    """Rows in order of `unit`, which counts from 0."""

    unit: Array

    @cached_property
    def first(self) -> Array:
        """The row of each unit's first reading."""
        return np.flatnonzero(np.diff(self.unit, prepend=-1))

    @cached_property
    def last(self) -> Array:
        return np.flatnonzero(np.diff(self.unit, append=-1))


@dataclass(frozen=True, eq=False)
class Readings(ByUnit):
    """Readings in order of unit, then time. Reading i belongs to the unit called `names[unit[i]]`."""

    names: tuple[str, ...]
    unit: Array
    time: Array
    value: Array
    time_label: str = "time"
    value_label: str = "value"
    facts: Mapping[str, Array] = field(default_factory=dict)  # whatever is known of each unit; see `units`

    def __post_init__(self) -> None:
        if not len(self.unit) == len(self.time) == len(self.value) > 0:
            raise InputError("There are no readings, or the columns differ in length.")
        if not (np.isfinite(self.time).all() and np.isfinite(self.value).all()):
            raise InputError("Times and values must be finite numbers.")
        moves = np.diff(self.unit)
        if self.unit[0] != 0 or self.unit[-1] != len(self.names) - 1 or not np.isin(moves, (0, 1)).all():
            raise InputError("Readings must be grouped by unit, and every unit needs a reading.")
        if (np.diff(self.time)[moves == 0] <= 0).any():
            raise InputError("The times of each unit must increase.")

    @classmethod
    def from_paths(cls, paths: Array, dt: float = 1.0) -> Self:
        """From an array of shape (units, times), evenly spaced from time 0. NaN marks no reading."""
        unit, column = np.nonzero(~np.isnan(paths))
        names = tuple(str(i + 1) for i in range(len(paths)))
        return cls(names, unit, column * float(dt), paths[unit, column])

    def __len__(self) -> int:
        return len(self.unit)

    @cached_property
    def units(self) -> pd.DataFrame:
        """The `facts` as a table. Unless they say otherwise, a unit was first read new and still runs."""
        life = {"start_age": 0.0, "age_known": True, "ended": "running", "ended_after": 0.0}
        place = {"position": self.names, "group": "", "limit": np.nan, "usage": np.nan, "last_date": pd.NaT}
        columns = {**place, **life, "doubt": "", **self.facts}
        return pd.DataFrame(columns, pd.Index(self.names, name="unit", dtype=object))

    @cached_property
    def age(self) -> Array:
        """The time since the unit was new."""
        return self.time - (self.time[self.first] - self.facts.get("start_age", 0.0))[self.unit]

    @property
    def count(self) -> int:
        """The number of units. `len` gives that of readings."""
        return len(self.names)

    @cached_property
    def later(self) -> Array:
        """The rows that follow an earlier reading of the same unit. Each ends one of the `steps`."""
        return np.flatnonzero(np.diff(self.unit) == 0) + 1

    @cached_property
    def steps(self) -> Steps:
        before = self.later - 1
        change, dt = np.diff(self.value)[before], np.diff(self.time)[before]
        return Steps(self.unit[before], self.value[before], change, dt)

    def paths(self) -> list[tuple[Array, Array]]:
        """(age, value) for each unit."""
        ages, values = np.split(self.age, self.first[1:]), np.split(self.value, self.first[1:])
        return list(zip(ages, values, strict=True))

    def keep(self, rows: Array) -> Self:
        """The readings where the mask `rows` is true. Units left without any are dropped."""
        starts = np.diff(self.unit[rows], prepend=-1) > 0
        units = self.unit[rows][starts]
        readings = {"unit": starts.cumsum() - 1, "time": self.time[rows], "value": self.value[rows]}
        return replace(self, names=tuple(self.names[i] for i in units), **readings, **self._of(units, rows))

    def _of(self, units: Array, rows: Array) -> dict[str, Any]:
        """What is known of these units, once only their masked rows remain."""
        if not rows.any():
            raise InputError("There are no readings left.")
        facts, ages = {key: of[units] for key, of in self.facts.items()}, self.age[rows]
        first = ages[np.searchsorted(self.unit[rows], units)]
        last = ages[np.searchsorted(self.unit[rows], units, side="right") - 1]
        earlier = (self.age[self.last[units]] - last) * (facts.get("ended", "running") != "running")
        return {"facts": facts | {"start_age": first, "ended_after": facts.get("ended_after", 0.0) + earlier}}

    def select(self, units: Sequence[int] | Array) -> Self:
        """The readings of the units with these indices, or where this mask is true."""
        chosen = np.flatnonzero(units) if np.asarray(units).dtype == bool else units
        return self.keep(np.isin(np.arange(self.count), chosen)[self.unit])

    def with_units(self, **facts: Any) -> Self:
        """With these columns of `units` set."""
        given = {key: np.broadcast_to(of, len(self.names)) for key, of in facts.items()}
        return replace(self, facts={**self.facts, **given})

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({"unit": np.array(self.names)[self.unit], "time": self.time, "value": self.value})
