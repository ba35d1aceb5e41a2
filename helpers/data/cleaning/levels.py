"""Readings as levels, 0 for a new unit and 1 at the limit, and what is normal for a fleet's steps.

Wear may jump forward by any amount, so a large step alone proves nothing. What wear cannot do is go far
back. A step back is large if it exceeds both a fixed share of the way to the limit and what noise explains.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Self

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.data.readings import Readings
from helpers.data.scale import Scale

RENEWAL = 0.3  # the least step back at a replacement, in most fleets
SMALL = 0.1  # the least such step in a fleet that otherwise hardly goes back
NEAR_NEW = 0.3
RARE = 0.03  # of all steps
ENOUGH_STEPS = 30  # to learn what is normal for the fleet


@dataclass(frozen=True, eq=False)
class Levels:
    """Entry i of `back`, `dt`, `gap` and `jump` is for the step into reading i, and NaN at a unit's start."""

    readings: Readings
    level: Array
    limit: Array  # the level of each unit's limit

    @classmethod
    def of(cls, readings: Readings, scale: Scale, size: float = 1.0) -> Self:
        """`size` stretches the scale, for a fleet that runs on far beyond its limit."""
        span = scale.limit * size
        level, own = scale.wear(readings.value) / span, scale.wear(readings.units["limit"].to_numpy()) / span
        # Units with limits of their own may be of other sizes too. Each is then measured from its start.
        first = level[readings.first]
        other_size = (np.abs(own - 1 / size) > NEAR_NEW) & (np.abs(first) > 0.5) & (first < own)
        origin = np.where(other_size, first, 0.0)
        level -= origin[readings.unit]
        return cls(readings, level, np.where(np.isnan(own), 1 / size, own - origin))

    @cached_property
    def back(self) -> Array:
        return self.shifted(self.level, -1) - self.level

    @property
    def dt(self) -> Array:
        return self.readings.time - self.shifted(self.readings.time, -1)

    @cached_property
    def gap(self) -> Array:
        """The length of the step in usual steps, but at least 1."""
        return np.maximum(1, self.dt / pd.Series(self.dt).median())

    @cached_property
    def jump(self) -> Array:
        """The step forward, scaled down across a longer gap than usual."""
        return -self.back / self.gap

    def shifted(self, values: Array, offset: int) -> Array:
        """The values `offset` readings later in the same unit, or NaN."""
        unit = self.readings.unit
        moved = np.where(np.roll(unit, -offset) == unit, np.roll(values, -offset), np.nan)
        moved[slice(len(unit) - min(offset, len(unit)), None) if offset > 0 else slice(-offset)] = np.nan
        return moved

    @property
    def halves(self) -> Array:
        """Steps that undo at least half of the wear so far."""
        return (self.back > SMALL) & (self.level < self.back)


@dataclass(frozen=True)
class Habits:
    """What a fleet's steps are like. The defaults are for a unit that is judged alone."""

    noise: float  # a step back that noise all but never makes: about six standard deviations of a step
    usual_step: float = 0.0
    least_renewal: float = RENEWAL
    regenerates: bool = False  # whether units recover by themselves, as rested batteries do

    @classmethod
    def of(cls, levels: Levels, noise: float | None = None) -> Self:
        noise = _noise_reach(levels) if noise is None else noise
        steps = np.isfinite(levels.back).sum()
        usual = max(0.0, float(np.nanquantile(levels.jump, 0.8))) if steps >= 10 else 0.0
        if steps < ENOUGH_STEPS:
            return cls(noise, usual)
        recoveries = levels.back[(levels.back > 0) & ~levels.halves]
        renewals = (levels.halves & (levels.back > RENEWAL)).sum()
        regenerates = (recoveries > max(SMALL, noise)).sum() > renewals
        least = np.clip(3 * recoveries.max(initial=0), SMALL, 2 * RENEWAL if regenerates else RENEWAL)
        return cls(noise, usual, float(least), bool(regenerates))

    def near_new(self, levels: Levels) -> Array:
        """Whether each reading could be a replacement's first, which may come a whole step after fitting."""
        worn_since = self.usual_step * levels.gap if self.usual_step else 0.0
        return levels.level < NEAR_NEW + self.noise / 3 + np.minimum(worn_since, 2 * NEAR_NEW)


def _noise_reach(levels: Levels) -> float:
    """The smaller of two estimates.

    The scatter of all steps overstates the noise where wear is erratic but never goes back, and the usual
    step back overstates it where those are few.
    """
    steps = levels.back[~np.isnan(levels.back)]
    if not steps.any():
        return 0.0
    notch = np.abs(steps[steps != 0]).min()
    coarse_gauge = (steps == 0).mean() > 0.25 and notch < 0.5 and np.isclose(steps, notch).mean() > RARE
    flicker = 2.5 * notch if coarse_gauge else 0.0

    backs = steps[(steps > 0) & (steps < RENEWAL)]
    if len(backs) <= RARE * len(steps) or backs.min() > SMALL:
        return flicker
    scatter = 1.48 * np.median(np.abs(steps - np.median(steps)))
    return max(flicker, min(6.5 * scatter, 10 * np.median(backs)))
