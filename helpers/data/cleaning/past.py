"""Prepare a log for planning: set aside what wear cannot have done, and split unmarked lives."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from helpers.arrays import Array
from helpers.data.cleaning import ages, setbacks
from helpers.data.cleaning.campaigns import without_nominal_starts, without_offsets
from helpers.data.cleaning.levels import RENEWAL, Habits, Levels
from helpers.data.cleaning.sieve import Sieve, leading_zeros, split_noting
from helpers.data.cleaning.start import check_direction, common_limit, has_limit, rough_scale
from helpers.data.readings import NO_LIVES, Readings
from helpers.data.scale import Scale
from helpers.spelling import listing

MOST_PASSES = 8


def clean(readings: Readings, limit: float | None = None, new_level: float | None = None) -> Readings:
    """The readings without spikes, dips and offsets, each life a unit of its own, with notes on all that.

    `limit` is the level at which a unit has failed. Leave it out if the units have their own, or if there is
    none but the log records failures. Give `new_level` if it is known. For advice, see `in_service`.
    """
    new_given = new_level is not None
    with readings.source.named_in_errors():
        sieve = Sieve(readings)
        sieve.take(_placeholder_zeros(readings, limit))
        scale = rough_scale(sieve.readings, limit, new_level)
        backwards = np.sign(readings.steps.change).sum() * scale.direction < -len(readings) / 2
        if backwards and has_limit(readings, limit):  # or every reading would look impossible
            check_direction(sieve.readings, scale, new_given=new_given)
        scale = scale if new_given else _allowing_for_successors(sieve.readings, scale)
        sieve.readings = without_offsets(sieve.readings, scale)
        readings = without_nominal_starts(_sifted_lives(sieve, scale), scale)

        scale = scale if new_given else rough_scale(readings, limit)
        if new_given and has_limit(readings, limit):
            check_direction(readings, scale, new_given=True)
        readings = ages.settle_ages(readings, scale, limit, new_given=new_given)
        readings = _with_unread_failures(readings, limit, new_level)
    if (readings.units["stated_limit"].dropna() == limit).all():
        return readings
    column = f"The column {readings.source.stated_limit!r}"
    return readings.noting(f"{column} may hold each unit's own limit. To use it, name it with --fail-at.")


def _sifted_lives(sieve: Sieve, scale: Scale) -> Readings:
    """Take out what cannot be wear, plainest first, and split what is left at its replacements."""
    size = max(1.0, float(np.median(scale.wear(sieve.readings.value))) / scale.limit)
    levels = Levels.of(sieve.readings, scale, size)
    habits = Habits.of(levels)

    def sift(find: Callable[[Levels, Habits], Array], passes: int) -> None:
        nonlocal levels, habits
        for _ in range(passes):  # one bad reading can hide the next
            if not sieve.take(find(levels, habits)):
                break
            levels = Levels.of(sieve.readings, scale, size)
            habits = Habits.of(levels, habits.noise)

    sift(setbacks.sentinels, 1)
    placeholders = sieve.taken.copy()
    for find in (setbacks.better_than_new, setbacks.of_successor, setbacks.excursions, setbacks.false_starts):
        sift(find, MOST_PASSES)
    sift(setbacks.absurd_ends, 1)

    # A placeholder that follows the last reading of a life is its sudden failure.
    readings, given, before = sieve.readings, sieve.given, np.cumsum(~sieve.taken) - 1
    placeholders &= before >= readings.first[given.unit]
    after_placeholder = np.isin(np.arange(len(readings)), before[placeholders] + 1)
    begins = setbacks.replacements(levels, habits)
    begins |= after_placeholder & levels.halves & (levels.back > habits.noise)
    unexplained = readings.last[(readings.units["ended"] != "replaced").to_numpy()]
    fatal = placeholders & np.isin(before, np.r_[np.flatnonzero(begins) - 1, unexplained])
    lives = split_noting(readings, begins).noting(*sieve.notes(sieve.taken & ~fatal, scale))
    return _with_sudden_failures(lives, before[fatal], given.time[fatal], given.value[fatal])


def _with_sudden_failures(lives: Readings, after: Array, time: Array, value: Array) -> Readings:
    """A placeholder with each `time` and `value` came `after` a row. The first is when that life failed."""
    rows, first = np.unique(after, return_index=True)
    if not len(rows):
        return lives
    units, failed = lives.units.copy(), lives.units.index[lives.unit[rows]]
    units.loc[failed, "ended"], units.loc[failed, "ended_after"] = "failed", time[first] - lives.time[rows]
    return replace(lives, units=units).noting(
        f"Counted a last reading of {value[0]:g} as a sudden failure, of {listing(failed.tolist())}. "
        "If it only stands for no reading, delete it."
    )


def _placeholder_zeros(readings: Readings, limit: float | None) -> Array:
    """Loggers write 0 for no reading. It shows if the rest lie far from 0, or a falling path starts at it."""
    zeros = readings.value == 0
    if not zeros.any() or abs(np.sign(readings.value).sum()) <= 0.98 * (~zeros).sum():
        return np.zeros(len(readings), bool)
    rest = readings.keep(~zeros)
    size = np.abs(rest.value)
    if has_limit(rest, limit):
        start, end = np.median(size[rest.first]), abs(common_limit(rest, limit))
    else:
        start, end = np.quantile(size, [0.95, 0.05])
    shrinks = np.sign(size[rest.first] - size[rest.last]).mean()
    shrinks -= np.sign(rest.steps.change * rest.steps.level).sum() / max(len(rest.steps), 1)
    falls = start > end and shrinks > 0.3
    if falls:
        far_from_zero = end > start - end and np.quantile(size, 0.2) > start / 3
    else:
        usual_step = np.median(np.abs(rest.steps.change)) if len(rest.steps) else 0.0
        far_from_zero = min(start, end) > max(2 * abs(start - end), 10 * usual_step)
    return zeros if far_from_zero else leading_zeros(readings) & falls


def _allowing_for_successors(readings: Readings, scale: Scale) -> Scale:
    """If every position joined the log mid-life, only the parts fitted later show what new is."""
    wear = scale.wear(readings.value)
    twice = np.maximum(wear, np.roll(wear, 1))  # two readings in a row, so no spike
    twice[readings.first] = np.inf
    best = np.minimum.reduceat(twice, readings.first)
    newest = np.quantile(best.clip(max=0), 0.4)
    renewed = newest < -RENEWAL * scale.limit and np.median(readings.steps.change) * scale.direction > 0
    return replace(scale, new_level=float(scale.value(newest))) if renewed else scale


def _with_unread_failures(readings: Readings, limit: float | None, new: float | None) -> Readings:
    """A unit of known age that failed before it was read counts, with one reading: that it was new."""
    lives, readings = readings.unread, replace(readings, unread=NO_LIVES)
    lives = lives[(lives["ended"] == "failed") & lives["age_known"] & (lives["start_age"] > 0)]
    if lives.empty:
        return readings
    born, level = lives["time"] - lives["start_age"], ages.new_level(readings, limit) if new is None else new
    readings = readings.joined(lives.assign(ended_after=lives["start_age"], start_age=0.0), born, level)
    return readings.noting(f"Took {listing(lives.index.tolist())} to have started new.")
