"""Errors that a whole round of inspections shares: a gauge that was set wrong, or a nominal first reading."""

from dataclasses import replace

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.data.cleaning.levels import Levels
from helpers.data.readings import Readings
from helpers.data.scale import Scale

FEWEST_UNITS = 3
MOST_CAMPAIGNS = 60  # a log with more is kept by a logger, not in rounds
MOST_OFFSETS = 3
ENOUGH_UNITS = 400  # to measure an offset by
LEAST_OFFSET = 0.01  # of the way to the limit


def without_offsets(readings: Readings, scale: Scale) -> Readings:
    """Correct the campaigns in which nearly every unit reads off its own path by the same amount.

    A unit's last reading is only ever corrected towards more wear.
    """
    campaign = _campaigns(readings)
    if campaign is None:
        return readings
    sample = readings.unit % -(-len(readings.names) // ENOUGH_UNITS) == 0
    for _ in range(MOST_OFFSETS):
        found = _find_offset(Levels.of(readings.keep(sample), scale), campaign[sample])
        if found is None:
            break
        rows, offset = campaign == found[0], found[1] * scale.limit * scale.direction
        time = readings.time[rows].min()
        when = np.datetime64(readings.epoch) + int(time) if readings.epoch else f"{time:g}"
        note = (
            f"The campaign at {when} reads about {abs(offset):.3g} too {'high' if offset > 0 else 'low'} on "
            "nearly every unit, so its readings were corrected by that. Check the gauge."
        )
        readings = replace(readings, value=readings.value - offset * rows).noting(note)
    return readings


def _campaigns(readings: Readings) -> Array | None:
    """Number the rounds of readings. A round may take some days, but little of the interval."""
    if len(readings.names) < FEWEST_UNITS or not len(readings.steps):
        return None
    interval, times = np.median(readings.steps.dt), np.unique(readings.time)
    begins = np.diff(times, prepend=-np.inf) > interval / 4
    widths = times[np.roll(begins, -1)] - times[begins]
    if begins.sum() > MOST_CAMPAIGNS or widths.max() > interval / 2:
        return None
    return np.searchsorted(times[begins], readings.time, side="right") - 1


def _find_offset(levels: Levels, campaign: Array) -> tuple[int, float] | None:
    """The campaign with the plainest offset, and that offset as a level."""
    step, dt = -levels.back, levels.dt
    rate = step / dt

    # Within the log, the step in is off one way and the step out the other, by the pace before or after.
    before, after = levels.shifted(rate, -1), levels.shifted(rate, 2)
    paces = [np.where(np.isnan(one), other, one) for one, other in ((before, after), (after, before))]
    step_out, dt_out = levels.shifted(step, 1), levels.shifted(dt, 1)
    views = [step - pace * dt for pace in paces] + [pace * dt_out - step_out for pace in paces]
    goes_back = np.fmin(step, step_out)
    within = _shared(views, campaign, goes_back, step, dated=levels.readings.epoch is not None)
    if len(within):
        return within.abs().idxmax(), within[within.abs().idxmax()]

    # At its end there is only the step in, to compare with the unit's recent pace.
    recent = pd.DataFrame({i: levels.shifted(rate, -i) for i in (1, 2, 3)})
    views = [step - recent.mean(axis=1).to_numpy() * dt, step - recent[1].to_numpy() * dt]
    # One earlier step is too little if it may start from a nominal reading.
    measured = np.ptp(levels.level[levels.readings.first]) > 0
    dated = levels.readings.epoch is not None and bool(measured or recent[2].notna().any())
    at_end = _shared(views, campaign, step, step, dated=dated)
    is_last = pd.Series(np.isnan(step_out)).groupby(campaign).mean() > 0.5
    at_end = at_end[(at_end < 0) & is_last[at_end.index]]
    return (at_end.idxmin(), at_end.min()) if len(at_end) else None


def _shared(views: list[Array], campaign: Array, goes_back: Array, step: Array, *, dated: bool) -> pd.Series:
    """The offset of each campaign that has one in every view. Each view is an estimate from each reading."""
    frame = pd.DataFrame(np.column_stack(views))
    by_campaign = frame.groupby(campaign)
    median, count = by_campaign.median(), by_campaign.count().min(axis=1)
    scatter = 1.48 * (frame - median.loc[campaign].to_numpy()).abs().median()
    offset = median.mean(axis=1)
    signed = median.mul(np.sign(offset), axis=0)

    stands_out = signed.ge(np.outer(np.maximum(1, 5 / np.sqrt(count.clip(1))), scatter)).all(axis=1)
    stands_out &= (count >= FEWEST_UNITS) & (signed.min(axis=1) > offset.abs() / 3)
    stands_out &= offset.abs() > max(LEAST_OFFSET, 0.3 * abs(np.nanmedian(step)))
    agree = np.sign(frame.mean(axis=1)) == np.sign(offset.loc[campaign].to_numpy())
    stands_out &= agree.groupby(campaign).sum() >= 0.8 * count
    # Seasons and changes of duty are shared too, but they recur, and they never undo wear.
    others = [offset.drop(each).abs().dropna() for each in offset.index]
    calm = offset.abs() > [3 * each.median() if len(each) else 0.0 for each in others]
    chance = scatter.min() / np.sqrt(count.clip(1)) + LEAST_OFFSET / 2
    undone = pd.Series(goes_back).groupby(campaign).median() < -chance
    # In a shutdown all steps are near zero. Under an offset each is still close to its own unit's pace.
    steps = pd.DataFrame({"step": step, "off pace": views[0]})
    spread = (steps - steps.groupby(campaign).transform("median")).abs().groupby(campaign).mean()
    calm &= spread["off pace"] < 2 * spread["step"]
    return offset[stands_out & (undone | (calm & dated))]


def first_step_errors(levels: Levels) -> tuple[Array, Array]:
    """How far each unit's first step exceeds the pace of its next three, and the same for all later steps."""
    time = levels.readings.time
    pace = np.full(len(time), np.nan)
    for ahead in (1, 2, 3):
        further = (levels.shifted(levels.level, ahead) - levels.level) / (levels.shifted(time, ahead) - time)
        pace = np.where(np.isnan(further), pace, further)
    error = -levels.back - pace * levels.dt
    return levels.shifted(error, 1)[levels.readings.first], levels.shifted(error, 2)[levels.readings.first]


def looks_nominal(readings: Readings, nominal: float | None) -> Array:
    """The units whose first reading is their nominal size. 0, 1 and 100 are new by definition, and exact."""
    firsts = readings.value[readings.first]
    is_nominal = (firsts == readings.units["nominal"].to_numpy()) | (firsts == nominal)
    return is_nominal & ~np.isin(firsts, (0, 1, 100)) & (readings.last > readings.first + 1)


def without_nominal_starts(readings: Readings, scale: Scale) -> Readings:
    """Leave out first readings that are all the same, if the paths do not start from them."""
    values, counts = np.unique(readings.value[readings.first], return_counts=True)
    common = values[counts >= max(FEWEST_UNITS, len(readings.names) / 5)]  # there may be a few sizes
    nominal = np.any([looks_nominal(readings, each) for each in (None, *common)], axis=0)
    if nominal.sum() < FEWEST_UNITS:
        return readings
    first, second = (np.abs(errors[nominal]) for errors in first_step_errors(Levels.of(readings, scale)))
    if np.isfinite(second).sum() < FEWEST_UNITS:
        return readings
    usual_error = max(np.nanmedian(second), 0.8 * np.nanmean(second))
    if not np.nanmedian(first) > max((2 + 4 / np.sqrt(len(first))) * usual_error, LEAST_OFFSET):
        return readings
    usual = float(values[counts.argmax()])
    source = readings.source.model_copy(update={"nominal": usual})
    return drop_nominal(replace(readings, source=source), nominal)


def drop_nominal(readings: Readings, units: Array) -> Readings:
    """Without the first reading of these units. It still says when they were new."""
    if not units.any():
        return readings
    rows = np.ones(len(readings), bool)
    rows[readings.first[units]] = False
    note = (
        f"Left out the first reading of {units.sum():,} of the units. It is the nominal size, such as "
        f"{readings.value[~rows][0]:g}, and the measured path does not start from it."
    )
    return readings.with_units(age_known=readings.units["age_known"] | units).keep(rows).noting(note)
