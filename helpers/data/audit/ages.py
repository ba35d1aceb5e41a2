"""The level of a new unit, and which ages the readings can bear.

Units of known age are traced back to age 0. Others are taken to be new at their first reading, unless they
start plainly more worn than the rest.
"""

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.data.audit.lives import Log
from helpers.data.audit.paths import middle
from helpers.data.read.measures import counts_loss
from helpers.data.readings import Readings
from helpers.data.scale import Scale
from helpers.errors import InputError
from helpers.spelling import listing

HARDLY = 0.02  # of the way to the limit: a unit that has worn less than this is as good as new
MIDLIFE = 0.4  # and one that is more worn than this when it is fitted was not new


def rough_scale(value: Array, position: Array, fail_at: float | None, new: float | None = None) -> Scale:
    """A scale to audit by, from readings in order that are not yet clean. The limit may be unknown."""
    if not np.isfinite([fail_at or 0, new or 0]).all():
        raise InputError("--fail-at and --new-level must be finite numbers.")
    paths = pd.Series(value).groupby(position)
    steps, start = paths.diff().dropna(), paths.first().median()
    rises = np.sign(steps).sum() / np.sqrt(max(steps.ne(0).sum(), 1))
    plain = abs(rises) > 3 or abs(np.sign(steps).sum()) == len(steps) > 2
    # Unless the readings plainly say otherwise, they go towards the limit.
    way = np.sign(rises if plain or fail_at is None else fail_at - (start if new is None else new)) or 1
    worn = way * pd.Series(value)
    before, after = (worn.groupby(position).shift(by) for by in (1, -1))
    steady = pd.Series(middle(before, worn, after)).where(before.notna() & after.notna())  # with no spikes
    steady = steady.groupby(position).agg(["min", "max"])
    usual = steps.abs().groupby(position[steps.index]).median()
    best = np.fmax(worn.groupby(position).min(), steady["min"] - 2 * usual)
    start = way * best.quantile(0.5 if len(steps) else 0.05) if new is None else new
    if new is None and (paths.first() == 0).mean() > 0.5 and 0 < start < (fail_at or value.max()) / 2:
        start = 0  # wear that runs in from nothing makes a large first step
    if fail_at is None:
        far = np.fmin(worn.groupby(position).max(), steady["max"]).quantile(0.75)
        fail_at = start + way * (far - way * start or 1)
    if way * (fail_at - start) > 0:
        return Scale(start, fail_at)
    moves = f"mostly {'rise' if way > 0 else 'fall'}"
    if new is not None:
        raise InputError(
            f"Readings {moves}, so --new-level {new:g} is not on the working side of {fail_at:g}."
        )
    raise InputError(
        f"Readings start near {start:.4g} and {moves}, so they are already at or past the limit, "
        f"{fail_at:g}. Check --fail-at, which is a level in the file's own units, and --value."
    )


def common_limit(own: pd.Series, fail_at: float | None) -> float | None:
    """`fail_at`, or the most common of the units' own."""
    return fail_at if fail_at is not None else next(iter(own.mode()), None)


def new_level(readings: Readings, limit: float | None = None) -> float:
    """The level of a unit at age 0. Clean the readings first. `limit` is as for `clean`."""
    units = readings.units
    limit = common_limit(units["limit"], limit)
    if np.ptp(readings.value[readings.first]) > abs(np.median(readings.value) - (limit or np.inf)):
        usual = np.flatnonzero(units["limit"] == limit)  # there may be several sizes
        readings = readings.select(usual) if len(usual) else readings
    scale, units = rough_scale(readings.value, readings.unit, limit), readings.units
    first = readings.value[readings.first]
    if units["position"].duplicated().sum() > 2 and _read_new(first):
        return float(np.median(first))
    before = _wear_before(readings, scale)
    age, known = units["start_age"].to_numpy(), units["age_known"].to_numpy()
    young = ~(before > HARDLY * scale.limit) & ((age == 0) | np.isfinite(before))
    slack = 3 * _noise(readings)
    if young.any():  # a log may start its clock at 0 on worn parts, and then their successors show it
        young |= scale.wear(first) < scale.wear(first[young]).min() - HARDLY * scale.limit - slack
    from_zero = scale.direction > 0 and scale.fail_at > 0 and np.median(first) >= 0
    nominal = next(iter(units.get("nominal", pd.Series()).mode()), np.nan)

    if (known & young).sum() < known.sum() / 4:
        level, error = _traced_back(first[known], age[known], scale.direction * before[known])
        if from_zero and not level > 3 * error + HARDLY / 2 * scale.limit:
            return 0.0  # the data do not say otherwise
        if np.isnan(level := nominal if np.isnan(level) else level):
            raise InputError("These few readings do not show the level of a new unit. Set --new-level.")
        return level

    fresh = first[young] if young.any() else first
    worn = scale.direction * fresh  # those that joined the log mid-life lie on one side of the rest
    low, quartile = np.quantile(worn, [0.05, 0.25])
    reach = np.clip(5 * (quartile - low), 0.05 * scale.limit, MIDLIFE * scale.limit) + slack
    fresh = fresh[worn <= quartile + reach]
    level = float(fresh[0] + (fresh - fresh[0]).mean())  # exact when all agree
    if known.mean() > 0.5:
        return level
    # Wear is nothing when new, and a survey may begin long after the units were fitted at their nominal size.
    if from_zero and counts_loss(readings.value_label) and first.std() > 0.15 * abs(level):
        return 0.0
    return nominal if scale.direction * (level - nominal) > 0.05 * scale.limit else level


def too_fresh_for_ages(readings: Readings, scale: Scale) -> bool:
    """Whether most first readings show far less wear than their meters imply, as under a machine's meter."""
    before = _wear_before(readings, scale) / scale.limit
    aged = (before > 0.1) & readings.units["age_known"].to_numpy()
    if aged.sum() < max(len(aged) / 2, 1):
        return False
    first, before = readings.value[readings.first][aged] * scale.direction / scale.limit, before[aged]
    scattered = (first - before).std() > 2 * first.std() + 0.05
    below_zero = scale.direction > 0 and -HARDLY < first.mean() < 0.2 * before.mean()
    return bool(_read_new(first) or scattered or below_zero or np.median(before) > 5)


def too_old(readings: Readings, scale: Scale) -> list[str]:
    """Units that would have worn out ten times before their first reading."""
    return list(readings.units.index[_wear_before(readings, scale) > 10 * scale.limit])


def with_believed_ages(readings: Log, scale: Scale, noise: float | None = None) -> Log:
    """A unit of unknown age that first read as new was new, and one that was fitted worn was not."""
    worn = scale.wear(readings.value[readings.first]) - 3 * (_noise(readings) if noise is None else noise)
    known, aged = readings.units["age_known"].to_numpy(), readings.units["start_age"].to_numpy() > 0
    other_size = (readings.units["limit"].fillna(scale.fail_at) != scale.fail_at).to_numpy()
    believed = np.where(
        known, aged | other_size | (worn < MIDLIFE * scale.limit), worn <= HARDLY * scale.limit
    )
    # A swap that is marked on the old part's last reading has no time of its own.
    units = readings.units
    untimed = (
        units["position"].duplicated() & (units["ended_after"].shift() == 0) & (not readings.source.installed)
    )
    waited = untimed & (units["start_age"] != readings.time[readings.first])
    waited &= scale.wear(readings.value[readings.first]) <= 1e-9 * scale.limit
    if used := listing(list(units.index[known & ~believed])):
        readings = readings.noting(f"{used} read well worn at age 0, so the age is taken from the wear.")
    return readings.with_units(age_known=believed, start_age=units["start_age"].mask(waited, 0.0))


def _read_new(first: Array) -> bool:
    """Whether nearly all these first readings are the same. Parts that had served would differ."""
    return len(first) > 2 and (first == np.median(first)).mean() > 0.8


def _wear_before(readings: Readings, scale: Scale) -> Array:
    """The wear that each unit had before its first reading, at the pace of the fleet's first steps."""
    first, last = readings.first, readings.last
    end = np.minimum(first + np.maximum(4, (last - first) // 10), last)
    time = (readings.time[end] - readings.time[first]).sum()
    pace = scale.direction * (readings.value[end] - readings.value[first]).sum() / time if time else np.nan
    return np.maximum(pace, 0) * readings.units["start_age"].to_numpy()


def _traced_back(first: Array, age: Array, change: Array) -> tuple[float, float]:
    """The level at age 0 and its standard error. With no steps, by a line across the units."""
    weight = 1 / (age + np.median(age[age > 0]) / 4)  # the youngest say most
    if np.isfinite(change).all():
        origins, weight = first - change, weight**2 / (weight**2).sum()
        error = origins.std() * np.linalg.norm(weight) if len(age) > 2 else 0.0
        return float(origins @ weight), float(max(error, np.abs(change) @ weight / 6))
    if len(age) < 3 or not (np.ptp(age) and np.ptp(first)) or abs(np.corrcoef(age, first)[0, 1]) < 0.4:
        return np.nan, np.inf
    (_, level), covariance = np.polyfit(age, first, 1, w=weight, cov=True)
    return float(level), float(np.sqrt(covariance[1, 1]))


def _noise(readings: Readings) -> float:
    """About the standard deviation of a reading's error. Wear goes one way, and noise goes both."""
    change = readings.steps.change
    return max(0.0, min(np.quantile(change, 0.75), -np.quantile(change, 0.25))) if len(change) >= 10 else 0.0
