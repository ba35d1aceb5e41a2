"""The level of a new unit, and whether the times are ages.

Units of known age are traced back to age 0. Others are taken to be new at their first reading, unless they
start plainly more worn than the rest.
"""

from dataclasses import replace

import numpy as np

from helpers.arrays import Array
from helpers.data.cleaning.start import (
    check_direction,
    fresh_starts,
    has_limit,
    reading_noise,
    rough_scale,
    slope_across_units,
)
from helpers.data.files.measures import counts_loss
from helpers.data.readings import Readings
from helpers.data.scale import Scale
from helpers.errors import InputError

HARDLY = 0.01  # of the way to the limit: a unit that has worn less than this is as good as new
MIDLIFE = 0.4  # and one that starts more worn than this was not new, whatever its meter says


def new_level(readings: Readings, limit: float | None = None) -> float:
    """The level of a unit at age 0. Clean the readings first. `limit` is as for `clean`."""
    with readings.source.named_in_errors():
        scale = rough_scale(readings, limit)
        level = _traced_back(readings, scale)
        scale = replace(scale, new_level=_from_first_readings(readings, scale) if level is None else level)
        if has_limit(readings, limit):
            check_direction(readings, scale)
        return scale.new_level


def settle_ages(readings: Readings, scale: Scale, limit: float | None, *, new_given: bool) -> Readings:
    """Keep the ages that the readings bear out, and say what was assumed of the others."""
    readings = _without_false_ages(readings, scale, new_given=new_given)
    units, firsts = readings.units, readings.value[readings.first]
    age, known = units["start_age"].to_numpy(), units["age_known"].to_numpy()
    if known.all() and scale.wear(firsts[age == 0]).max(initial=0) < MIDLIFE * scale.limit:
        return readings

    new = scale.new_level if new_given else new_level(readings, limit)
    worn = scale.direction * (firsts - new) / scale.limit
    noise = 3 * reading_noise(readings) / scale.limit
    spread = 3 * np.abs(worn[worn < 0]).mean() if (worn < 0).any() and not new_given else 0.0
    looks_new = worn <= max(2 * HARDLY, noise, spread)
    believed = np.where(age > 0, known, looks_new | (known & (worn < MIDLIFE + noise)))

    original, notes = ~units["position"].duplicated().to_numpy(), []
    if (original & ~known).any() and not new_given:
        notes.append(
            f"The log does not say when units were fitted, so a new unit was taken to read {new:.4g}. If "
            "that is wrong, so is the cost: set --installed or --new-level."
        )
    if midlife := (original & ~believed).sum():
        notes.append(f"{midlife:,} of the units joined the log worn. Their ages are judged by their levels.")
    return readings.with_units(age_known=believed).noting(*notes)


def _without_false_ages(readings: Readings, scale: Scale, *, new_given: bool) -> Readings:
    """A successor may have waited for its turn, and a meter may be the machine's and not the part's."""
    units, firsts = readings.units, scale.wear(readings.value[readings.first]) / scale.limit
    age, known = units["start_age"].to_numpy(), units["age_known"].to_numpy()
    successor = units["position"].duplicated().to_numpy()
    worn_before = _wear_before(readings, scale) / scale.limit
    aged = known & ~_are_young(readings, scale)
    certainly_new = firsts[known & (age == 0) & ~successor]
    anchor = 0.0 if new_given else float(np.median(certainly_new)) if len(certainly_new) else None

    def are_false(group: Array) -> bool:
        telling = group.any() and len(readings.steps) > 0
        return bool(telling) and _are_not_ages(firsts[group], worn_before[group], anchor, scale)

    false = aged & successor & are_false(aged & successor)
    # A few young units may well show no wear yet, so the meter is doubted only on the word of most.
    if (aged & ~successor).sum() >= (~successor).sum() / 2 and are_false(aged & ~successor):
        false |= aged & ~successor
        readings = replace(readings, source=readings.source.model_copy(update={"ages": False})).noting(
            "The times were not taken as ages, because the first readings show too little wear for that."
        )
    if not false.any():
        return readings
    return readings.with_units(start_age=np.where(false, 0.0, age), age_known=known & ~false)


def _are_young(readings: Readings, scale: Scale) -> Array:
    """Whether each unit had hardly worn before its first reading, at the fleet's pace."""
    age = readings.units["start_age"].to_numpy()
    if not (age.any() and len(readings.steps)):
        return age == 0
    return age * _wear_before(readings, scale).sum() / age.sum() < 2 * HARDLY * scale.limit


def _are_not_ages(first: Array, worn_before: Array, anchor: float | None, scale: Scale) -> bool:
    """Whether the first readings make more sense as they are than traced back to age 0. All are levels."""
    origin = first - worn_before
    if anchor is not None:
        return bool(np.abs(first - anchor).mean() < 0.7 * np.abs(origin - anchor).mean())
    all_alike = len(first) >= 3 and (first == np.median(first)).mean() > 0.8
    scattered = origin.std() > 2 * first.std() + 0.05 and np.ptp(worn_before) > np.median(worn_before) / 2
    # Most rising signals count from zero, and cannot have started far below it.
    from_zero = first.mean() + scale.new_level / scale.limit
    if scale.direction > 0 and from_zero > -5 * HARDLY and scale.fail_at > 0:
        too_far = from_zero < 0.2 * worn_before.mean()
    else:
        too_far = np.median(worn_before) > 5
    return bool(all_alike or scattered or too_far)


def _wear_before(readings: Readings, scale: Scale) -> Array:
    """The wear that each unit had before its first reading, judged by its pace for as long again."""
    age = readings.units["start_age"].to_numpy()
    if not age.any() or not len(readings.steps):
        return np.zeros(len(age))
    wear, first, last = scale.wear(readings.value), readings.first, readings.last

    least_steps = np.maximum(4, (last - first) // 10)  # to average out the noise

    def pace_from(start: Array) -> tuple[Array, Array, Array]:
        """The pace over the next stretch, the age at its middle, and its end."""
        within = np.bincount(readings.unit, readings.time <= (readings.time[start] + age)[readings.unit])
        end = np.minimum(np.maximum(first + within.astype(int) - 1, start + least_steps), last)
        dt = np.where(end > start, readings.time[end] - readings.time[start], np.nan)
        return (wear[end] - wear[start]) / dt, readings.age[start] + dt / 2, end

    pace, middle, end = pace_from(first)
    next_pace, next_middle, _ = pace_from(end)
    # If wear plainly speeds up or slows down, it did so before the log began too.
    both, growth = np.isfinite(next_pace), 0.0
    change = (next_pace - pace)[both]
    if len(change) >= 3 and abs(change.mean()) > 4 * change.std() / np.sqrt(len(change) - 1):
        early, late = pace[both].mean(), next_pace[both].mean()
        growth = np.log(late / early) / (next_middle - middle)[both].mean() if min(early, late) > 0 else 0.0
    earlier_pace = pace * np.exp(np.clip(growth * (age / 2 - middle), -3, 1))
    return np.where(np.isnan(pace), np.nanmedian(earlier_pace), earlier_pace) * age


def _traced_back(readings: Readings, scale: Scale) -> float | None:
    """The level at age 0, from the units of known age. None if enough of them were read when new."""
    known, age = readings.units["age_known"].to_numpy(), readings.units["start_age"].to_numpy()
    firsts = readings.value[readings.first]
    worn_before = _wear_before(readings, scale)
    as_new = known & _are_young(readings, scale)
    aged = known & ~as_new
    if not aged.any() or as_new.sum() >= max(min(3, aged.sum()), known.sum() / 4):
        return None
    firsts, age = firsts[known], age[known]
    weight = 1 / (age + np.median(age[age > 0]) / 4) ** 2  # the youngest say most
    if len(readings.steps):
        origins = firsts - scale.direction * worn_before[known]
        reach = 5 * np.median(np.abs(origins - np.median(origins)))
        origins = origins.clip(np.median(origins) - reach, np.median(origins) + reach)
        level = np.average(origins, weights=weight)
        error = origins.std() * np.linalg.norm(weight) / weight.sum()
        if len(age) < 3:  # too few to show their scatter
            error = worn_before.mean() / 6
    elif np.sign(slope_across_units(readings)) == scale.direction:
        (_, level), covariance = np.polyfit(age, firsts, 1, w=np.sqrt(weight), cov=True)
        error = np.sqrt(covariance[1, 1])
    else:
        level, error = np.nan, np.inf
    if _may_count_from_zero(readings, scale) and not level > 3 * error + HARDLY * scale.limit:
        return 0.0  # the data do not say otherwise
    level = _nominal(readings) if np.isnan(level) else level
    if np.isnan(level):
        raise InputError("These few readings do not show the level of a new unit. Set --new-level.")
    return float(level)


def _may_count_from_zero(readings: Readings, scale: Scale) -> bool:
    return scale.direction > 0 and scale.fail_at > 0 and readings.value[readings.first].min() >= 0


def _nominal(readings: Readings) -> float:
    stated = readings.units["nominal"].mode()
    return float(stated.iloc[0]) if len(stated) else np.nan


def _from_first_readings(readings: Readings, scale: Scale) -> float:
    """The mean first reading of the units that were new when their log began."""
    units, firsts, noise = readings.units, readings.value[readings.first], reading_noise(readings)
    young = _are_young(readings, scale)
    if units["limit"].nunique() > 1 and np.ptp(firsts) > scale.limit:  # there are several sizes
        young &= (units["limit"] == scale.fail_at).to_numpy() | ~(units["limit"] == scale.fail_at).any()
    young |= not young.any()
    # A replacement is often first read an interval after it was fitted, when it has worn a little.
    original = young & ~units["position"].duplicated().to_numpy()
    groups = [
        fresh_starts(firsts[each], scale.fail_at, scale.direction, noise)
        for each in (young, original)
        if each.any()
    ]
    fresh = min(groups, key=lambda group: scale.direction * group.mean())
    level = float(fresh[0] + (fresh - fresh[0]).mean())  # exact when all agree
    # Wear is nothing when new, so if every unit first showed some of its own, none was read new.
    unknown = (~units["age_known"]).mean() > 0.5 and firsts.std() > 0.15 * abs(level)
    if unknown and counts_loss(readings.value_label) and _may_count_from_zero(readings, scale):
        return 0.0
    # A survey may begin long after the units were fitted at their nominal size.
    nominal = _nominal(readings)
    return nominal if scale.direction * (level - nominal) > 5 * HARDLY * scale.limit else level
