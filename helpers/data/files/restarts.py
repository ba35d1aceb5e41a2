"""A meter that starts again marks a new life.

Rows may come in any order, so a time that goes back means something only in a log that is otherwise in
order, or that has dates beside the meter. Even then the rows may be a copy, or were entered late. They are
a new life if they and the rows before them cannot be one path, or cover the same times twice.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.data.files.events import ENDS, FITTED
from helpers.data.files.order import LogPattern, find_log_pattern, logged_order
from helpers.data.files.rows import Remarks
from helpers.errors import InputError

LOOK_BACK = 2000  # rows


@dataclass(frozen=True, eq=False)
class _Path:
    """Readings in order of time."""

    time: Array
    value: Array

    @classmethod
    def of(cls, time: Array, value: Array) -> Self:
        order = time.argsort(kind="stable")
        order = order[~np.isnan(value[order])]
        return cls(time[order], value[order])

    def __len__(self) -> int:
        return len(self.time)

    def setback(self, direction: float) -> float:
        """The furthest that it goes back."""
        wear = direction * self.value
        return float((np.maximum.accumulate(wear) - wear).max())


def split_at_restarts(rows: pd.DataFrame, remarks: Remarks) -> pd.DataFrame:
    """The rows in the order in which they were logged, with a new `stint` wherever a meter starts again."""
    rows, by_date = logged_order(rows)
    begins = rows["position"].ne(rows["position"].shift()).to_numpy(copy=True)
    time, value, event = (rows[name].to_numpy() for name in ("time", "value", "event"))
    step = np.where(begins, np.nan, np.diff(time, prepend=0))
    falls = np.flatnonzero(step < 0)
    pattern = find_log_pattern(time, value, step, by_date)
    if pattern is None:
        return rows.assign(stint=begins.cumsum())

    run_starts = np.append(np.flatnonzero(~(step >= 0)), len(rows))
    run_ends = run_starts[np.searchsorted(run_starts, falls, side="right")]
    position_starts = np.flatnonzero(begins)[begins.cumsum()[falls] - 1]
    life_start, unclear = 0, []
    for fall, end, position_start in np.column_stack([falls, run_ends, position_starts]).tolist():
        life_start = max(life_start, position_start, fall - LOOK_BACK)
        old, new = (_Path.of(time[part], value[part]) for part in (slice(life_start, fall), slice(fall, end)))
        to_start, ends_log = time[fall] <= time[fall - 1] / 2, end == len(rows) or begins[end]
        # A word on every row marks nothing.
        marked = event[fall - 1] != event[fall] and (event[fall - 1] & ENDS or event[fall] & FITTED)
        marked = marked and (pattern.surely_in_order or (remarks.in_service and to_start))
        if not (len(old) and len(new)):
            begins[fall] = marked or (pattern.surely_in_order and (to_start or len(new) > 0))
        elif not by_date and _is_copy(old, new):
            # Every new part may read the same at 0, so that row alone can also be the next part.
            begins[fall] = new.time.tolist() == [0] and (remarks.in_service or life_start > position_start)
        elif marked:
            begins[fall] = True
        elif (by_date and to_start) or _is_another_life(old, new, pattern):
            begins[fall] = True
            if _carries_on(old, new):
                _doubt(rows[fall - 1 : fall + 1], "but the readings carry on", remarks)
        else:
            may_doubt = remarks.in_service and pattern.mostly_in_order and to_start and ends_log
            unclear.append((fall, new, may_doubt and _is_stray(old, new, pattern)))
        if begins[fall]:
            life_start = fall

    # Where many falls are plainly restarts, so is any other that is read like a new part.
    restarts_are_usual = pattern.surely_in_order and begins[falls].sum() >= max(2, len(falls) / 4)
    for fall, new, stray in unclear:
        if restarts_are_usual and np.diff(new.time[:2], prepend=0).max() <= pattern.longest_gap:
            begins[fall] = True
        elif stray:
            _doubt(rows[fall - 1 : fall + 1], "which may be a new part or a late entry", remarks)
    return rows.assign(stint=begins.cumsum())


def _doubt(pair: pd.DataFrame, oddity: str, remarks: Remarks) -> None:
    before, after = pair.itertuples()
    doubt = f"the time goes back from {before.time:g} to {after.time:g}, {oddity}"
    if not remarks.in_service:
        raise InputError(
            f"Line {after.line}: for unit {after.position!r} {doubt}. Correct the time, or mark a "
            "replacement in an event column."
        )
    remarks.doubts.setdefault(after.position, doubt)


def _is_copy(old: _Path, new: _Path) -> bool:
    """As where two exports overlap."""
    overlap = new.time <= old.time[-1]
    same = np.searchsorted(old.time, new.time[overlap])
    copied = (old.time[same] == new.time[overlap]) & (old.value[same] == new.value[overlap])
    return len(set(same[copied].tolist())) > 0.8 * len(set(new.time[overlap].tolist()))


def _is_another_life(old: _Path, new: _Path, pattern: LogPattern) -> bool:
    from_start = new.time[0] <= max(old.time[:2][-1], pattern.longest_gap)
    if from_start and len(set(old.time.tolist()).intersection(new.time.tolist())) >= 2:
        return True
    if not (new.time[0] <= old.time[-1] / 2 or (from_start and pattern.surely_in_order)):
        return False
    both = _Path.of(np.r_[old.time, new.time], np.r_[old.value, new.value])
    longer = max(old, new, key=len)
    direction = np.sign(longer.value[-1] - longer.value[0]) or pattern.direction
    noise = max(old.setback(direction), new.setback(direction))
    # Noise is much of the range of a few readings.
    share = 0.25 if pattern.surely_in_order or len(old) > 3 else 0.6
    if both.setback(direction) > max(2 * noise, share * np.ptp(both.value)):
        return True

    # Two lives may wear alike. Then they show by covering the same times twice.
    again = new.time[new.time <= old.time[-1]]
    alternations = len(set(np.searchsorted(old.time, again)))
    twice = alternations >= max(2, len(again) / 2, (old.time <= new.time[-1]).sum() / 3)
    if new.time[0] == old.time[0]:
        return pattern.surely_in_order or len(new) > 1
    return pattern.surely_in_order and bool((from_start and twice) or _apart(old, new))


def _is_stray(old: _Path, new: _Path, pattern: LogPattern) -> bool:
    """Whether rows that fit the old path could as well be a new part's first."""
    lone = len(new) == 1 and new.time[0] > 0 and (pattern.surely_in_order or len(old) > 3)
    return lone or _apart(old, new) or bool(0 < pattern.longest_gap < old.time[0] - new.time[-1])


def _apart(old: _Path, new: _Path) -> bool:
    """Whether `new` ends too long before `old` begins to be the start of the same life."""
    gaps = np.r_[np.diff(old.time), np.diff(new.time)]
    return len(gaps) > 0 and bool(old.time[0] - new.time[-1] > 4 * np.median(gaps))


def _carries_on(old: _Path, new: _Path) -> bool:
    """Whether the readings go on from where they were, as they do if the time is only mistyped."""
    travel = abs(old.value[-1] - old.value[0])
    resumes = len(new) == 1 or new.time[1] > old.time[-1]
    return len(old) > 3 and resumes and bool(abs(new.value[0] - old.value[-1]) < 0.25 * travel)
