"""The present life of each position, for advice.

A wrong "keep" costs more than a wrong "inspect". So a reading is set aside only if it is too good, or if
later readings have twice shown that it was wrong, and whatever stays unclear becomes the unit's `doubt`.
Each unit is judged by the plan's scale and noise, never by the other units, except for a campaign's offset.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.data.cleaning import setbacks
from helpers.data.cleaning.campaigns import drop_nominal, first_step_errors, looks_nominal, without_offsets
from helpers.data.cleaning.levels import Habits, Levels
from helpers.data.cleaning.sieve import Sieve, leading_zeros, split_noting
from helpers.data.readings import NO_LIVES, Readings
from helpers.data.scale import Scale
from helpers.errors import InputError
from helpers.spelling import listing

NOISE_REACH = 5  # standard deviations
LEAST_FALL = 0.12  # of the way to the limit: a smaller step back raises no doubt
UNCONFIRMED = 3  # readings: so few after a step back are left out, and the unit is judged on those before


def in_service(readings: Readings, *, limit: float, new_level: float, noise: float) -> Readings:
    """A unit for each position, named after it: its present life, cleaned, with its `doubt` set.

    `limit` and `new_level` are the plan's, and a unit's own limit comes first. `noise` is the standard
    deviation of a change between two readings that is not wear. `units["last_reading"]` is as in the file.
    """
    if not (np.isfinite([limit, new_level, noise]).all() and limit != new_level and noise >= 0):
        raise InputError(
            "The limit and the level of a new unit must differ, and the noise cannot be negative."
        )
    scale = Scale(new_level, limit)
    habits = Habits(NOISE_REACH * noise / scale.limit)
    logged = _present_lives(readings, new_level)
    last_time, last_reading = logged.time[logged.last], logged.value[logged.last]
    logged = _with_worse_repeats(logged.with_units(last_reading=last_reading), scale, habits)

    sieve = Sieve(without_offsets(logged, scale))
    sieve.take(leading_zeros(logged) & (scale.wear(0.0) > scale.limit))
    sieve.take(_too_good(Levels.of(sieve.readings, scale), habits))
    sieve.take(setbacks.excursions(Levels.of(sieve.readings, scale), habits, in_service=True))
    lives = split_noting(sieve.readings, _confirmed_replacements(Levels.of(sieve.readings, scale), habits))
    lives = lives.select(np.flatnonzero(lives.units.index.isin(logged.names)))
    lives = lives.noting(*sieve.notes(sieve.taken, scale))

    lives = _with_falls_doubted(Levels.of(lives, scale), habits)
    cut_short = lives.time[lives.last] < last_time
    lives = _doubting(lives, cut_short, "its last reading, {last_reading:g}, is impossible")
    lives = _with_limits_doubted(Levels.of(lives, scale), scale, habits)
    lives = _with_ages(Levels.of(lives, scale), habits)
    return drop_nominal(lives, _nominal_starts(Levels.of(lives, scale), scale, habits))


def _present_lives(readings: Readings, new_level: float) -> Readings:
    """The last life of each position. One that has not been read yet is new."""
    units, position = readings.units, readings.units["position"]
    unread = readings.unread[readings.unread["present"]]
    last = ~position.duplicated(keep="last") & ~position.isin(unread["position"])
    renewed = last & (units["ended"] == "replaced")
    if renewed.any():
        fitted = units.assign(time=readings.time[readings.last] + units["ended_after"])[renewed]
        unread = pd.concat([unread, fitted.drop(columns=["start_age", "age_known", "ended", "ended_after"])])

    lives = replace(readings.with_units(successor=position.duplicated()), unread=NO_LIVES)
    if len(unread):
        lives = lives.joined(unread.assign(successor=True), unread["time"], new_level)
        names = listing(unread["position"].tolist())
        lives = lives.noting(
            f"The part now in {names} has not been read, so the level of a new unit stands in."
        )
    lives = lives.select(np.flatnonzero(np.r_[last & ~renewed, np.ones(len(unread), bool)]))
    names = pd.Index(lives.units["position"], name="unit", dtype=object)
    return replace(lives, names=tuple(names), units=lives.units.set_axis(names))


def _doubting(readings: Readings, units: Array, reason: str, **more: Array) -> Readings:
    """Give these units the reason, filled in from their rows of the units table, unless they have one."""
    doubt = readings.units["doubt"].to_numpy().copy()
    units = units & (doubt == "") & (readings.units["ended"] != "failed").to_numpy()
    if not units.any():
        return readings
    doubt[units] = [reason.format(**row) for row in readings.units.assign(**more)[units].to_dict("records")]
    return readings.with_units(doubt=doubt)


def _with_worse_repeats(readings: Readings, scale: Scale, habits: Habits) -> Readings:
    """If a unit's last readings were taken at one time and disagree, the worst counts."""
    low, high = readings.units["last_low"].to_numpy(), readings.units["last_high"].to_numpy()
    worst = high if scale.direction > 0 else low
    disagree = high - low > max(habits.noise, LEAST_FALL / 2) * scale.limit * readings.timed
    value = readings.value.copy()
    value[readings.last[disagree]] = worst[disagree]
    readings = replace(readings, value=value).with_units(last_reading=value[readings.last])
    return _doubting(readings, disagree, "it read both {last_low:g} and {last_high:g} at its last time")


def _too_good(levels: Levels, habits: Habits) -> Array:
    return levels.level < -setbacks.FAR - habits.noise


def _confirmed_replacements(levels: Levels, habits: Habits) -> Array:
    """A step back to near new is a new part once a later reading moves on, as a dead gauge's does not."""
    readings = levels.readings
    moves_on = readings.value[readings.last][readings.unit] != readings.value
    return setbacks.replacements(levels, habits) & moves_on


def _with_falls_doubted(levels: Levels, habits: Habits) -> Readings:
    """Doubt a unit that stepped far back and has not returned, and judge it on its readings before."""
    readings, unit = levels.readings, levels.readings.unit
    least = max(LEAST_FALL, habits.noise)
    still_below = levels.level + levels.back - levels.level[readings.last][unit] > least / 2
    rows = np.flatnonzero((levels.back > least) & still_below)
    units, earliest = np.unique(unit[rows], return_index=True)
    fall = readings.last + 1
    fall[units] = rows[earliest]
    fell = fall <= readings.last
    readings = _doubting(
        readings,
        fell,
        "it read {before:g} and then {after:g}, and no event says that it was replaced",
        before=readings.value[fall - 1],
        after=readings.value[np.minimum(fall, readings.last)],
    )
    recent = fell & (readings.last - fall < UNCONFIRMED)
    return readings.keep((np.arange(len(readings)) < fall[unit]) | ~recent[unit])


def _with_limits_doubted(levels: Levels, scale: Scale, habits: Habits) -> Readings:
    readings, units, last = levels.readings, levels.readings.units, levels.readings.last
    deviations = (levels.level - levels.limit[readings.unit]) / max(habits.noise / NOISE_REACH, 1e-12)
    times_past, times_far_past = (np.bincount(readings.unit, deviations >= each) for each in (0, 1.5))
    was_past, is_within = (times_past > 1) | (times_far_past > 0), deviations[last] < 0
    stated = scale.wear(units["stated_limit"].to_numpy())
    past_stated = (stated > 0) & (scale.wear(readings.value[last]) > stated)
    doubts = {
        "it has read past its limit before": was_past & is_within,
        "its reading, {last_reading:g}, is far better than a new unit's": _too_good(levels, habits)[last],
        "the file gives no limit for it": units["limit"].isna().to_numpy() & bool(readings.source.limit),
        "it is past the limit of {stated_limit:g} that the file gives for it": past_stated & is_within,
    }
    for reason, doubted in doubts.items():
        readings = _doubting(readings, doubted, reason)
    return readings


def _with_ages(levels: Levels, habits: Habits) -> Readings:
    """A unit of unknown age that first read as new was new. So was a successor, however late."""
    readings = levels.readings
    units, first = readings.units, levels.level[readings.first]
    age, known, successor = (units[name].to_numpy() for name in ("start_age", "age_known", "successor"))
    by_meter = age == readings.time[readings.first]
    if not readings.source.ages:
        age, known = np.where(successor, age, 0.0), known & successor
    age = np.where(successor & ~by_meter & (first <= 0), 0.0, age)
    looks_new = (age == 0) & (first <= max(0.02, habits.noise / 3))
    return readings.with_units(start_age=age, age_known=known | looks_new)


def _nominal_starts(levels: Levels, scale: Scale, habits: Habits) -> Array:
    """The units whose first reading is a nominal size from which their path does not start."""
    readings = levels.readings
    stated = looks_nominal(readings, readings.source.nominal)
    if readings.source.nominal is not None:
        return stated
    assumed = looks_nominal(readings, scale.new_level)
    if not (stated | assumed).any():
        return stated
    # The plan's own starts were true, so without a word from the file only a start that hides wear goes.
    error, next_error = first_step_errors(levels)
    reach = np.fmax(max(habits.noise, LEAST_FALL / 2), 4 * np.abs(next_error))
    return (stated & (error > reach)) | ((stated | assumed) & (error < -reach))
