"""Validated readings, the table of their units, and the transitions between them."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Self

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.data.source import Source
from helpers.errors import InputError

# The columns of the units table, which has a row for each life, and their defaults.
UNIT_COLUMNS: dict[str, Any] = {
    "position": "",  # the name in the log, which the lives of one position share
    "group": "",
    "limit": np.nan,  # the unit's own, if the log gives one
    "start_age": 0.0,  # at the first reading
    "age_known": True,  # if not, `start_age` counts from the first reading in the log
    "ended": "running",  # or "replaced" or "failed"
    "ended_after": 0.0,  # the time from the last reading to that event
    "doubt": "",  # why the unit should be inspected before anyone acts on its readings
    "usage": np.nan,  # how far its meter runs in a day
    "last_date": np.datetime64("NaT", "us"),  # of the last reading
    "last_low": np.nan,  # the lowest and the highest, if it was read several times then
    "last_high": np.nan,
    "nominal": np.nan,  # its size when new, by the drawing
    "stated_limit": np.nan,  # from a column that is headed as a limit, but that nobody named
}
TRAIT = "trait: "  # begins the names of any further columns of the file that describe a life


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
        return np.append(self.first[1:], len(self.unit)) - 1

    def renumbered(self, rows: Array) -> tuple[Array, Array]:
        """The units that the masked rows belong to, and each such row's place among those units."""
        starts = np.diff(self.unit[rows], prepend=-1) > 0
        return self.unit[rows][starts], starts.cumsum() - 1


@dataclass(frozen=True, eq=False)
class Readings(ByUnit):
    """Readings in order of unit, then time. Reading i belongs to the unit called `names[unit[i]]`."""

    names: tuple[str, ...]
    unit: Array
    time: Array
    value: Array
    time_label: str = "time"
    value_label: str = "value"
    epoch: str | None = None  # if the times were dates, they count days from this ISO date
    notes: tuple[str, ...] = ()  # what was split, merged or set aside
    units: pd.DataFrame = field(default_factory=pd.DataFrame)  # UNIT_COLUMNS, indexed by name
    unread: pd.DataFrame = field(default_factory=lambda: NO_LIVES)  # lives with no reading, in that form
    timed: bool = True  # False for a table of current readings with no times, which are then all 0
    source: Source = Source()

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
        if tuple(self.units.index.tolist()) != self.names or not UNIT_COLUMNS.keys() <= set(self.units):
            object.__setattr__(self, "units", complete_units(self.units.reindex(self.names)))

    @classmethod
    def from_paths(cls, paths: Array, dt: float = 1.0) -> Self:
        """From an array of shape (units, times), evenly spaced from time 0. NaN marks no reading."""
        unit, column = np.nonzero(~np.isnan(paths))
        names = tuple(str(i + 1) for i in range(len(paths)))
        return cls(names, unit, column * float(dt), paths[unit, column])

    def __len__(self) -> int:
        return len(self.unit)

    @property
    def traits(self) -> pd.DataFrame:
        traits = self.units.filter(regex=f"^{TRAIT}").fillna("")
        return traits.rename(columns=lambda name: name.removeprefix(TRAIT))

    @cached_property
    def age(self) -> Array:
        """The time since the unit was new."""
        return self.time - (self.time[self.first] - self.units["start_age"].to_numpy())[self.unit]

    @cached_property
    def steps(self) -> Steps:
        same, change, dt = np.diff(self.unit) == 0, np.diff(self.value), np.diff(self.time)
        return Steps(self.unit[1:][same], self.value[:-1][same], change[same], dt[same])

    def paths(self) -> list[tuple[Array, Array]]:
        """(age, value) for each unit."""
        ages, values = np.split(self.age, self.first[1:]), np.split(self.value, self.first[1:])
        return list(zip(ages, values, strict=True))

    def keep(self, rows: Array) -> Self:
        """The readings where the mask `rows` is true. Units left without any are dropped."""
        if not rows.any():
            raise InputError("There are no readings left.")
        old, unit = self.renumbered(rows)
        kept = self._with(self.units.take(old), unit=unit, time=self.time[rows], value=self.value[rows])
        later = kept.time[kept.first] - self.time[self.first[old]]
        earlier = self.time[self.last[old]] - kept.time[kept.last]
        return kept.with_units(
            start_age=kept.units["start_age"] + later,
            ended_after=kept.units["ended_after"] + earlier * (kept.units["ended"] != "running"),
            last_date=self._dates_before(kept.units, earlier),
        )

    def select(self, units: Sequence[int] | Array) -> Self:
        """The readings of the units with these indices."""
        return self.keep(np.isin(np.arange(len(self.names)), units)[self.unit])

    def noting(self, *notes: str) -> Self:
        """With these notes added, unless they are there already."""
        return replace(self, notes=tuple(dict.fromkeys((*self.notes, *notes))))

    def with_units(self, **columns: Any) -> Self:
        """With these columns of the units table set."""
        return replace(self, units=self.units.assign(**columns))

    def split(self, begins: Array) -> Self:
        """With a new life, of unknown age, from each reading in the mask. The last keeps the unit's name."""
        starts = np.union1d(self.first, np.flatnonzero(begins))
        parent, ends = self.unit[starts], np.append(starts[1:], len(self)) - 1
        later, earlier = starts != self.first[parent], ends != self.last[parent]
        units = self.units.take(parent)
        units["last_date"] = self._dates_before(units, self.time[self.last[parent]] - self.time[ends])
        units.loc[later, ["start_age", "age_known"]] = 0.0, False
        units.loc[earlier, ["ended", "ended_after", "doubt"]] = "replaced", 0.0, ""
        names = pd.Index(name_lives(units.index, self.unread.index), name="unit", dtype=object)
        return self._with(units.set_axis(names), unit=np.repeat(np.arange(len(starts)), ends - starts + 1))

    def joined(self, lives: pd.DataFrame, time: Array, value: float) -> Self:
        """With these lives, given as rows of the units table, added with one reading each."""
        return self._with(
            pd.concat([self.units, complete_units(lives).reindex(columns=self.units.columns)]),
            unit=np.r_[self.unit, len(self.names) + np.arange(len(lives))],
            time=np.r_[self.time, time],
            value=np.r_[self.value, np.full(len(lives), value)],
        )

    def _with(self, units: pd.DataFrame, **arrays: Any) -> Self:
        return replace(self, names=tuple(units.index.tolist()), units=units, **arrays)

    def _dates_before(self, units: pd.DataFrame, time: Array) -> Array:
        """The date at `time` before the last reading of each of `units`. A meter runs at its `usage`."""
        days = time if self.epoch else np.where(time == 0, 0, time / units["usage"].replace(0, np.nan))
        return units["last_date"].to_numpy() - (days * 86_400).round().astype("timedelta64[s]")

    def to_frame(self) -> pd.DataFrame:
        return pd.DataFrame({"unit": np.array(self.names)[self.unit], "time": self.time, "value": self.value})


def complete_units(given: pd.DataFrame) -> pd.DataFrame:
    """With every column of `UNIT_COLUMNS`, and its default for whatever is not given."""
    index = pd.Index(given.index, name="unit", dtype=object)
    columns = {name: given[name].to_numpy() for name in given}
    for name, default in UNIT_COLUMNS.items():
        kind = object if isinstance(default, str) else np.asarray(default).dtype
        column = index.to_numpy(copy=True) if name == "position" else np.full(len(index), default, kind)
        if name in columns:
            present = pd.notna(columns[name])
            column[present] = columns[name][present]
        columns[name] = column
    return pd.DataFrame({name: columns[name] for name in UNIT_COLUMNS | columns}, index)


# An unread life also has the `time` of its last row, and says if it is its position's `present` one.
NO_LIVES: pd.DataFrame = complete_units(pd.DataFrame()).assign(time=0.0, present=True)


def name_lives(positions: Iterable[str], taken: Collection[str] = ()) -> list[str]:
    """A position's last life keeps its name, and the earlier ones are "P1 (life 1)" and so on."""
    series = pd.Series(list(positions), dtype=object)
    names, used = series.tolist(), {*taken, *series}
    number = series.groupby(series, sort=False).cumcount().to_numpy() + 1
    for i in np.flatnonzero(series.duplicated(keep="last")):
        while names[i] in used:
            names[i] = f"{names[i]} (life {number[i]})"
        used.add(names[i])
    return names
