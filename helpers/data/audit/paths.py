"""A log's readings as levels, 0 for a new unit and 1 at the limit, and the noise in each life's steps.

Wear may jump forward by any amount, so a large step alone proves nothing. What wear cannot do is go far back.
"""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.data.read.words import ENDS, FITTED
from helpers.data.readings import ByUnit

DEVIATIONS = 6  # noise all but never makes a step of so many
FAR_BACK = 0.25  # of the wear that a unit typically shows in the log


def life_numbers(rows: pd.DataFrame) -> pd.Series:
    begins = rows["opens"] | (rows["event"] & FITTED > 0) | (rows["event"].shift(fill_value=0) & ENDS > 0)
    return begins.cumsum()


@dataclass(frozen=True, eq=False)
class Paths(ByUnit):
    """One entry a reading. A step is the one into a reading, and is NaN at the start of a life."""

    rows: pd.DataFrame  # of the log, with their `level`
    unit: Array  # the life
    level: Array
    plan_noise: float | None  # for units in service, it takes the place of the fleet's
    size: float  # the wear that a unit typically shows in the log

    @classmethod
    def of(cls, rows: pd.DataFrame, plan_noise: float | None, size: float) -> "Paths":
        read = rows["level"].notna()
        unit = pd.factorize(life_numbers(rows)[read])[0]
        return cls(rows[read], unit, rows["level"][read].to_numpy(), plan_noise, size)

    def by_life(self, values: Array, summary: str) -> Array:
        """A summary of each life's values, such as their "mean"."""
        return pd.Series(values).groupby(self.unit).agg(summary).to_numpy()

    def each(self, values: Array, summary: str) -> Array:
        """The same, at each of the life's readings."""
        return self.by_life(values, summary)[self.unit]

    def shifted(self, values: Array, by: int) -> Array:
        """The value `by` readings earlier in the same life, or NaN."""
        row = np.arange(len(values)) - by
        within = (row >= self.first[self.unit]) & (row <= self.last[self.unit])
        return np.where(within, values.take(row, mode="clip"), np.nan)

    @cached_property
    def step(self) -> Array:
        return self.level - self.shifted(self.level, 1)

    @cached_property
    def dt(self) -> Array:
        return self.rows["time"].to_numpy() - self.shifted(self.rows["time"].to_numpy(), 1)

    @cached_property
    def gap(self) -> Array:
        """The length of the step in its life's usual steps, but at least 1."""
        return np.fmax(1, self.dt / np.fmax(self.each(self.dt, "median"), 1e-300))

    @cached_property
    def usual(self) -> Array:
        """Each life's usual step."""
        return np.nan_to_num(self.each(self.step, "median")).clip(0, self.size / 3)

    @cached_property
    def scatter(self) -> Array:
        """The standard deviation of each life's steps, unmoved by a few large ones."""
        return 1.48 * np.nan_to_num(self.each(np.abs(self.step - self.each(self.step, "median")), "median"))

    @cached_property
    def noise(self) -> Array:
        """The larger of each life's scatter and the fleet's. It is noise only where small steps go back."""
        slips = np.where(np.isnan(self.step), np.nan, (self.step < 0) & (self.step > -self.small))
        own = self.scatter * (self.each(slips, "mean") > 0.1) * (self.each(slips, "count") > 5)
        fleet = max(1.48 * median(np.abs(self.step - median(self.step))), self.notch / 2.5)
        fleet *= pd.Series(slips).mean() > 0.02
        return np.fmax(own, fleet if self.plan_noise is None else self.plan_noise)

    @cached_property
    def notch(self) -> float:
        """The step of a gauge so coarse that it often shows no change, or else 0."""
        moves = np.abs(self.step[np.abs(self.step) > 1e-9])
        return float(moves.min(initial=1 / 3)) * ((self.step == 0).sum() > len(moves) / 3)

    @property
    def small(self) -> float:
        """No step back of this size or less is far, and one mark of the gauge never is."""
        return max(FAR_BACK * self.size, 1.5 * self.notch)

    @cached_property
    def reach(self) -> Array:
        """A step back of more than this is neither wear nor noise."""
        return np.maximum(DEVIATIONS * self.noise, self.small)


def middle(a: Array, b: Array, c: Array) -> Array:
    """The median of three. A missing one is passed over."""
    return np.fmax(np.fmin(a, b), np.fmin(np.fmax(a, b), c))


def median(values: Array) -> float:
    """Of those that are numbers, or 0."""
    return float(np.nan_to_num(pd.Series(values).median()))
