"""Which way units wear, and roughly from where, judged before the readings are clean."""

import numpy as np

from helpers.arrays import Array
from helpers.data.readings import Readings
from helpers.data.scale import Scale
from helpers.errors import InputError

_SENTINELS = [float("9" * n + end) for n in range(2, 10) for end in ("", ".9", ".99", ".999")]
_SENTINELS += [32_767, 65_535, *(10**n for n in range(3, 10))]


def common_limit(readings: Readings, limit: float | None) -> float:
    """`limit`, or the most common of the units' own, or the typical last reading before a failure."""
    if limit is not None:
        if not np.isfinite(limit):
            raise InputError(f"--fail-at must be a finite number, not {limit}.")
        return limit
    if len(own := readings.units["limit"].mode()):
        return float(own.iloc[0])
    failed = readings.last[(readings.units["ended"] == "failed") & (readings.last > readings.first)]
    if not len(failed):
        raise InputError(
            "The log records no failure of a unit that was read twice. Set --fail-at, or --event."
        )
    # The failed row itself may hold a placeholder.
    values, before = readings.value[failed], readings.value[failed - 1]
    placeholder = ((values == 0) | is_sentinel(values)) & (np.abs(values - before) > np.abs(before) / 2)
    return float(np.median(np.where(placeholder, before, values)))


def is_sentinel(values: Array) -> Array:
    """Loggers and people write such numbers when there is nothing to read."""
    return np.isin(np.abs(values), _SENTINELS)


def has_limit(readings: Readings, limit: float | None) -> bool:
    return limit is not None or bool(readings.units["limit"].notna().any())


def rough_scale(readings: Readings, limit: float | None, new: float | None = None) -> Scale:
    """A scale that is good enough to clean by, from readings that are not yet clean."""
    level = common_limit(readings, limit)
    if new is not None:
        if not np.isfinite(new) or new == level:
            raise InputError(f"--new-level {new:g} is not on the working side of the limit, {level:g}.")
        return Scale(new, level)
    firsts = readings.value[readings.first]
    direction = _direction(readings, level, known=has_limit(readings, limit))
    start = float(np.median(fresh_starts(firsts, level, direction, reading_noise(readings))))
    if direction * (level - start) > 1e-9 * abs(level):
        return Scale(start, level)
    if not has_limit(readings, limit):  # the failures came early, so the other units show how far wear goes
        return Scale(start, start + direction * (np.ptp(np.quantile(readings.value, [0.05, 0.95])) or 1))
    if len(readings.steps) or not readings.units["start_age"].any():
        raise _starts_at_limit(start, level)
    return Scale(level - direction * (np.ptp(firsts) or abs(level) or 1), level)


def _direction(readings: Readings, limit: float, *, known: bool) -> float:
    """Towards the limit, if nearly all units start on one side of it. Otherwise the way that they move."""
    firsts = readings.value[readings.first]
    side = np.sign(readings.units["limit"].fillna(limit).to_numpy() - firsts).mean()
    if not len(readings.steps):
        return float(np.sign(slope_across_units(readings) or side or 1))
    # A log of several lives may end anywhere, and a noisy one steps either way, so both get a vote.
    moves = np.sign(readings.value[readings.last] - firsts).mean() + np.sign(readings.steps.change).mean()
    return float(np.sign((side if known and abs(side) > 0.6 else moves) or side or 1))


def check_direction(readings: Readings, scale: Scale, *, new_given: bool = False) -> None:
    own = scale.wear(readings.units["limit"].fillna(scale.fail_at).to_numpy())
    first, last = scale.wear(readings.value[readings.first]), scale.wear(readings.value[readings.last])
    # A bare majority may be noise.
    if (last < first).sum() > 2 * (last > first).sum() and np.median(first - last) > 0:
        way, side = ("fall", "above") if scale.direction > 0 else ("rise", "below")
        if new_given:
            raise InputError(
                f"Readings mostly {way}, so --new-level {scale.new_level:g} is not on the working side of "
                f"the limit, {scale.fail_at:g}."
            )
        raise InputError(
            f"Readings start near {scale.new_level:.4g} and mostly {way}, but the limit {scale.fail_at:g} "
            f"lies {side} that. Check --fail-at, which is a level in the file's own units, and --value."
        )
    if len(readings.steps) and (first >= own).mean() > 0.5:
        raise _starts_at_limit(scale.new_level, scale.fail_at)


def slope_across_units(readings: Readings) -> float:
    """Of the first readings against age, or 0 if there is no plain one."""
    age, firsts = readings.units["start_age"].to_numpy(), readings.value[readings.first]
    if len(age) < 3 or not (np.ptp(age) and np.ptp(firsts)) or abs(np.corrcoef(age, firsts)[0, 1]) < 0.4:
        return 0.0
    return float(np.polyfit(age, firsts, 1)[0])


def fresh_starts(firsts: Array, limit: float, direction: float, noise: float) -> Array:
    """The first readings of the units that seem to have been new.

    Units that joined the log mid-life start on the worn side of the rest. So this begins with the least worn
    quarter, and takes in the others while they look like the same group.
    """
    worn = np.sort(direction * firsts)
    size = max(3, len(worn) // 4)
    quartile = worn[len(worn) // 4]
    span = abs(direction * limit - quartile)
    worn = worn[worn <= quartile + max(0.4 * span, 5 * noise)]
    while size < len(worn):
        group = worn[:size]
        reach = max((3 + 10 / size) * group.std(), 0.05 * span, 3 * noise)
        within = np.searchsorted(worn, group.mean() + reach, side="right")
        if within <= size:
            break
        size = int(within)
    return direction * worn[:size]


def reading_noise(readings: Readings) -> float:
    """About the standard deviation of a reading's error. Wear goes one way, and noise goes both."""
    change = readings.steps.change
    if len(change) < 10:
        return 0.0
    return max(0.0, float(min(np.quantile(change, 0.75), -np.quantile(change, 0.25))))


def _starts_at_limit(level: float, limit: float) -> InputError:
    return InputError(
        f"Units start near {level:.4g}, which is already at the limit {limit:g}. "
        "Set --fail-at to the level at which a unit has failed."
    )
