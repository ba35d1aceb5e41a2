"""What a large step back means.

If a leap of the same size goes with it, the readings between were a spike or a dip. If the path starts
again from near new, the unit was replaced. Each function returns a mask of the readings.
"""

from dataclasses import dataclass

import numpy as np

from helpers.arrays import Array
from helpers.data.cleaning.levels import RENEWAL, SMALL, Habits, Levels
from helpers.data.cleaning.start import is_sentinel

SPIKE = 0.23  # the least height of an excursion
FAR = 0.5  # no reading is this much better than new
LONGEST_EXCURSION = 200  # readings
ABSURD = 3.0  # the least forward jump that can be doubted without a reading after it


@dataclass(frozen=True)
class Excursion:
    """Readings off the path, from `start` up to `end`. It steps back at one edge and leaps at the other."""

    start: int
    end: int
    worn: bool  # or else they are too good

    @property
    def setback(self) -> int:
        return self.end if self.worn else self.start

    @property
    def leap(self) -> int:
        return self.start if self.worn else self.end


def sentinels(levels: Levels, habits: Habits) -> Array:
    """Numbers such as 9999, far from any wear."""
    return is_sentinel(levels.readings.value) & (np.abs(levels.level) > ABSURD)


def of_successor(levels: Levels, habits: Habits) -> Array:
    """The row that logs the end of a life may hold the reading of the part that came after."""
    readings = levels.readings
    ended = (readings.units["ended"] != "running") & (readings.units["ended_after"] == 0)
    at_end = np.isin(np.arange(len(readings)), readings.last[ended])
    return at_end & (levels.back > max(habits.noise, 0.02)) & (levels.level < levels.back)


def better_than_new(levels: Levels, habits: Habits) -> Array:
    """Readings far better than a new unit's, and than those on either side."""
    neighbours = np.fmin(levels.shifted(levels.level, -1), levels.shifted(levels.level, 1))
    return levels.level < np.minimum(neighbours, 0) - max(FAR, habits.noise)


def excursions(levels: Levels, habits: Habits, *, in_service: bool = False) -> Array:
    """Runs of readings that leave the path abruptly and return to it.

    In service, worn readings are not set aside on the word of the last reading alone.
    """
    found = [each for row in _large_setbacks(levels, habits) if (each := _excursion_at(levels, habits, row))]
    if in_service:
        last = set(levels.readings.last.tolist())
        found = [each for each in found if not (each.worn and each.end in last)]
    elif found:
        found = _without_short_lives(found, levels, habits)
    mask = np.zeros(len(levels.level), bool)
    for each in sorted(found, key=lambda each: each.end - each.start):
        if not mask[each.start - 1 : each.end + 1].any():  # or else its edges may be those of another
            mask[each.start : each.end] = True
    return mask


def _large_setbacks(levels: Levels, habits: Habits) -> list[int]:
    height, unit = max(SPIKE, habits.noise), levels.readings.unit
    leaps = np.bincount(unit, levels.back < -height) > 0
    # Scatter often grows beyond the limit.
    return np.flatnonzero((levels.back > height * np.clip(levels.level, 1, 2)) & leaps[unit]).tolist()


def _excursion_at(levels: Levels, habits: Habits, row: int) -> Excursion | None:
    """The shortest run that the step back into `row` could end or begin, with a leap to match."""
    readings, back, unit = levels.readings, levels.back, levels.readings.unit[row]
    first = max(readings.first[unit], row - LONGEST_EXCURSION)
    last = min(readings.last[unit], row + LONGEST_EXCURSION)
    least = max(SPIKE, habits.noise, back[row] / 3, 2 * habits.usual_step)
    edges = first + 1 + np.flatnonzero(np.abs(back[first + 1 : last + 1]) > least)
    earlier, later = edges[edges < row], edges[edges > row]

    runs = []
    if len(earlier):
        top = earlier[-1]
        start = top - 1 if top - 1 in earlier and back[top - 1] < 0 else top  # a leap may take two steps
        leap = levels.level[top] - levels.level[start - 1]
        if leap > max(least, back[row] - max(SMALL, habits.noise / 2, back[row] / 7)):
            runs.append(Excursion(start, row, worn=True))
    # A recovery takes a while to fade, so less will do on the way back from it.
    if len(later) and -back[later[0]] > back[row] - max(SMALL, habits.noise / 2, back[row] / 4):
        runs.append(Excursion(row, later[0], worn=False))
    runs = [run for run in runs if _stands_out(run, levels)]
    return min(runs, key=lambda run: run.end - run.start, default=None)


def _stands_out(run: Excursion, levels: Levels) -> bool:
    readings, unit = levels.readings, levels.readings.unit[run.start]
    leap = -levels.back[run.leap]
    if run.end - run.start > 3:
        # A much larger leap has a cause of its own, and a start beyond the limit is no path to return to.
        began_failed = levels.level[readings.first[unit]] > levels.limit[unit]
        if leap > 2 * levels.back[run.setback] + SMALL or (began_failed and not run.worn):
            return False
    # Where wear is fast, so is its scatter.
    around = [row for row in (run.start - 1, run.end + 1) if row <= readings.last[unit]]
    pace = np.nanmax(np.abs(levels.back[around]), initial=0)
    return bool(leap > min(2 * pace, FAR * max(1, levels.level[run.start - 1])))


def _without_short_lives(found: list[Excursion], levels: Levels, habits: Habits) -> list[Excursion]:
    """A short life looks much like an excursion. It begins near new, and its leap is one that others make."""
    ordinary = np.isfinite(levels.jump)
    ordinary[[row for each in found for row in (each.start, each.end)]] = False
    jumps = levels.jump[ordinary]
    large_jump = max(np.quantile(jumps, 0.99) if len(jumps) else 0.0, habits.usual_step)
    renewals = ordinary & levels.halves & (levels.back > max(RENEWAL, habits.noise))
    replaces = renewals.any() or habits.usual_step > FAR / 2
    near_new = habits.near_new(levels) & (levels.level > -FAR)

    def is_life(run: Excursion) -> bool:
        leap = min(levels.jump[run.leap], levels.back[run.setback])
        believable = leap <= large_jump * (4 if run.worn else 2)
        wears = np.diff(levels.level[run.start : run.end]) > 0
        wears_from_new = not run.worn and wears.sum() > 2 and abs(levels.level[run.start]) < SMALL
        believable |= wears_from_new and leap <= 1.5 * jumps.max(initial=0)
        return (replaces or len(wears) > 0) and near_new[run.setback] and believable

    return found if habits.regenerates else [each for each in found if not is_life(each)]


def false_starts(levels: Levels, habits: Habits) -> Array:
    """A unit's first readings, if a step back leaves them all far behind and they cannot be an earlier life.

    They cannot if they begin beyond the limit, or show no wear.
    """
    readings, level = levels.readings, levels.level
    mask = np.zeros(len(level), bool)
    rows = np.flatnonzero(levels.back > max(RENEWAL, habits.noise))
    units = readings.unit[rows]
    first = readings.first[units]
    no_life = (level[first] > levels.limit[units]) | (level[rows - 1] <= level[first])
    for start, row in zip(first[no_life], rows[no_life], strict=True):
        # A recovery that soon fades is no new start.
        after = level[row : min(row + 2 + (row - start) // 10, readings.last[readings.unit[row]] + 1)].max()
        mask[start:row] |= level[start:row].min() > after + RENEWAL
    return mask


def absurd_ends(levels: Levels, habits: Habits) -> Array:
    """Readings from a leap that no wear could make, for as long as they stay so far off."""
    jumps = levels.jump[(levels.jump > 0) & (levels.jump < ABSURD)]
    large_jump = np.sort(jumps)[-3:][0] if len(jumps) else 0.0
    knee = 10 * np.nan_to_num(levels.shifted(levels.jump, -1))
    leaps = levels.jump > np.maximum(max(ABSURD, habits.noise, 10 * large_jump), knee)
    mask = np.zeros(len(leaps), bool)
    for row in np.flatnonzero(leaps):
        rest = levels.level[row : levels.readings.last[levels.readings.unit[row]] + 1]
        mask[row : row + np.append(rest < rest[0] / 2, True).argmax()] = True
    return mask


def replacements(levels: Levels, habits: Habits) -> Array:
    """The first reading of each life but a unit's first."""
    level, back, least, noise = levels.level, levels.back, habits.least_renewal, habits.noise
    starts_again = habits.near_new(levels) & ((level < back + noise / 3) | (back > 2 * RENEWAL))
    candidates = starts_again & (level + back > least) & (back > max(least, noise / 3))
    if not candidates.any():
        return candidates

    # Noise can hide a single step, but not a lasting change in the mean of three readings.
    change = sum(levels.shifted(level, -1 - i) - levels.shifted(level, i) for i in range(3)) / 3
    lasting = change > max(least, noise / 2)
    steepest = np.ones(len(level), bool)
    for offset in (-2, -1, 1, 2):
        steepest &= ~(levels.shifted(back, offset) > back)
    if habits.regenerates:  # a recovery soon fades
        return candidates & lasting & steepest & (levels.shifted(level, 2) < level + back / 4)
    return candidates & ((back > noise) | (lasting & steepest))
