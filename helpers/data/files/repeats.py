"""Several rows of one position at one time.

Readings that agree within the noise become their median. Others are never averaged: they are an old part
and its successor, or one of them is a slip, or the table holds more than one path under a name.
"""

from typing import Any

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.data.files.events import ENDS, FAILED, FITTED, REPLACED
from helpers.data.files.rows import Remarks, whose
from helpers.errors import InputError
from helpers.spelling import counted

NOISE_REACH = 8  # standard deviations between the lowest and the highest of some repeats
LEAST_CONFLICT = 0.05  # of the range of the readings
SYSTEMATIC = 0.2  # of all times: more conflicts than this are no slips


def disagreement(rows: pd.DataFrame) -> float:
    """The share of the times with several readings at which they disagree."""
    slots = _slots(rows.assign(stint=rows["position"].cat.codes))
    return float((slots["high"] - slots["low"] > _tolerance(slots))[slots["count"] > 1].mean())


def merge_repeats(rows: pd.DataFrame, remarks: Remarks, *, timed: bool) -> pd.DataFrame:
    """One row for each stint and time, in that order, or two for an old and a new part.

    Where there were several, `low` and `high` hold the extremes of their readings.
    """
    rows = rows.iloc[np.lexsort((rows["value"], rows["time"], rows["stint"]))].reset_index(drop=True)
    start = np.flatnonzero(rows[["stint", "time"]].diff().ne(0).any(axis=1))
    if len(start) == len(rows):
        return rows
    event = np.bitwise_or.reduceat(rows["event"].to_numpy(), start)
    slots = _slots(rows).assign(event=event).set_axis(start)
    tolerance = _tolerance(slots) if timed else 0.0
    conflict = slots["high"] - slots["low"] > tolerance
    marked = (event & (ENDS | FITTED) > 0) & (slots["count"] == 2)
    _check_slips(slots.assign(slip=conflict & ~marked), rows["value"], remarks, timed=timed)

    settled, successors = _settle(slots.assign(marked=marked, conflict=conflict), rows["value"], tolerance)
    swapped = slots.index.isin(successors.index)
    slots.loc[settled.index, "value"] = settled
    slots.loc[swapped, ["low", "high"]] = np.nan
    slots["event"] = np.where(swapped, event & FAILED | REPLACED, event)
    if repeats := (slots["count"] - 1).clip(0)[~conflict & ~swapped].sum():
        remarks.notes.append(f"Merged {counted(repeats, 'repeated reading')}, taking the median.")
    if len(slips := slots[conflict & ~swapped]):
        times = counted(len(slips), "time")
        remarks.notes.append(f"Readings of {whose(slips)} disagree at {times}. Kept those that fit the path.")
    new_parts = slots[swapped].assign(value=successors, event=0)
    return pd.concat([slots, new_parts]).sort_index(kind="stable", ignore_index=True)


def _settle(slots: pd.DataFrame, readings: pd.Series, tolerance: float) -> tuple[pd.Series, pd.Series]:
    """The reading to keep of each slot that is in conflict or marked by an event, and any successor's."""
    unclear = slots["conflict"] | slots["marked"]
    path = slots["value"].mask(unclear).groupby(slots["stint"])
    slots = slots.assign(first=path.transform("first"), before=path.ffill(), after=path.bfill())
    kept, successors = {}, {}
    for slot in slots[unclear].itertuples():
        values = readings.to_numpy()[slot.Index :][: slot.count]
        if len(values) == 2 and (parts := _old_and_new(values, slot)):
            kept[slot.Index], successors[slot.Index] = parts
        elif slot.conflict:
            agreeing = values[np.abs(values - slot.value) <= tolerance / 2]
            neighbour = next(each for each in (slot.before, slot.after, slot.value) if np.isfinite(each))
            nearest = values[np.abs(values - neighbour).argmin()]
            kept[slot.Index] = np.median(agreeing) if len(agreeing) > max(1, len(values) / 2) else nearest
    return pd.Series(kept, dtype=float), pd.Series(successors, dtype=float)


def _slots(rows: pd.DataFrame) -> pd.DataFrame:
    """A row for each stint and time, with a summary of its readings."""
    by_slot = rows.groupby(["stint", "time"], as_index=False)
    summary = by_slot["value"].agg(value="median", low="min", high="max", count="count")
    return by_slot.first().assign(**summary)


def _tolerance(slots: pd.DataFrame) -> float:
    """How far apart repeats of one measurement may lie."""
    median, stint = slots.loc[slots["count"] > 0, ["value", "stint"]].to_numpy().T
    bends = np.diff(median, 2)[stint[2:] == stint[:-2]]
    noise = 1.48 * np.median(np.abs(bends)) / np.sqrt(6) if len(bends) else 0.0
    low, high = np.quantile(median, [0.01, 0.99])
    size = high - low if len(bends) > 2 else max(abs(low), abs(high))
    reach = NOISE_REACH * noise * np.sqrt(np.clip(slots["count"].median(), 1, 4))  # a median is steadier
    if len(bends) < 20:  # too few to outvote the conflicts themselves
        reach = min(reach, size / 3)
    return float(max(reach, LEAST_CONFLICT * size))


def _old_and_new(pair: Array, slot: Any) -> tuple[float, float] | None:
    """Two readings at one time, if one ends the path `before` and the other starts again from `first`."""
    first, before, after, marked = slot.first, slot.before, slot.after, slot.marked
    if np.isnan(before):  # the part that comes out is the one that does not carry on
        new, old = pair[np.abs(pair - after).argsort()]
        return (old, new) if marked and abs(new - after) < abs(old - after) / 2 else None
    old, new = pair[np.abs(pair - before).argsort()]
    starts_again = abs(new - first) < abs(old - first) / 2
    carries_on = abs(new - after) < abs(old - after) / 2
    return (old, new) if starts_again and (marked or carries_on) else None


def _check_slips(slots: pd.DataFrame, readings: pd.Series, remarks: Remarks, *, timed: bool) -> None:
    """Stop if the conflicts are too many to be slips. In service, a few such units are only in doubt."""
    slips = slots.groupby("position", observed=True)["slip"].agg(["sum", "mean"])
    muddled = (slips["mean"] > SYSTEMATIC) & ((slips["sum"] > 2) | (slips["mean"] == 1))
    if muddled.mean() <= (0.5 if remarks.in_service else 0):
        return
    slot = next(slots[slots["slip"] & (slots["position"] == muddled.idxmax())].itertuples())
    name, values = slot.position, ", ".join(f"{each:g}" for each in readings[slot.Index :][: slot.count][:5])
    keys = "If they are of different parts, name every column of a unit's name, each with its own --unit."
    if not timed:
        raise InputError(f"Unit {name!r} has several readings ({values}) and no time. {keys} Or set --time.")
    raise InputError(
        f"Unit {name!r} has several readings at one time ({values}) that differ by far more than the noise. "
        f"{keys} If the meter restarts, put the rows in the order in which they were read. Otherwise keep "
        "one row for each time."
    )
