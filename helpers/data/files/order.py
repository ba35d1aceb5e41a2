"""Whether a log's rows stand in the order in which they were read. A fall is a time that goes back."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.errors import InputError

IN_ORDER = 1 / 3  # the largest share of steps that go back. In a shuffled log it is a half


@dataclass(frozen=True)
class LogPattern:
    """What the whole log shows, which the few rows around one fall cannot."""

    mostly_in_order: bool
    surely_in_order: bool
    direction: float  # -1 if readings mostly drop, and otherwise 1
    longest_gap: float  # of the ordinary ones between two readings, if the order is sure


def logged_order(rows: pd.DataFrame) -> tuple[pd.DataFrame, bool]:
    """The rows by position, oldest first, and whether dates vouch for that order."""
    step = rows.groupby("position", observed=True)["time"].diff()
    newest_first = (step < 0).sum() > (step > 0).sum()
    rows = (rows[::-1] if newest_first else rows).sort_values("position", kind="stable")
    if "date" not in rows or len(rows) < 2:
        return rows, False
    date = rows.groupby("position", observed=True)["date"].ffill().fillna(-1e9).to_numpy()
    order = np.lexsort((date, rows["position"].cat.codes))
    return rows.iloc[order], bool((np.diff(date[order]) == 0).mean() < 0.25)


def find_log_pattern(time: Array, value: Array, step: Array, by_date: bool) -> LogPattern | None:
    """None if no fall can mean anything. `step` is the change of time, and NaN where a position begins."""
    begins, falls, moves = np.isnan(step), np.flatnonzero(step < 0), (np.abs(step) > 0).sum()
    shallow = (time[falls] > time[falls - 1] / 2).sum()
    if by_date and shallow > max(1, moves / 5):
        raise InputError("The times often go back as the dates go on, so they are no meter. Set --time.")
    if not len(falls):
        return None
    # Could a shuffle have left so few falls? Among a position's n rows, their variance is (n + 1) / 12.
    standard_errors = (moves / 2 - len(falls)) / np.sqrt((moves + 2 * begins.sum()) / 12)
    mostly = by_date or standard_errors > 4 or len(falls) <= IN_ORDER * moves
    surely = by_date or (mostly and standard_errors > 2.5)
    if not mostly and len(falls) > 2:  # a few rows cannot show their order
        return None

    change = pd.Series(value).groupby(begins.cumsum()).ffill().diff().mask(begins | np.isnan(value))
    sorted_by_reading = not (by_date or ((change < 0).any() and (change > 0).any()))
    # A digit left out of a time looks much the same, but it is rare, and the fall is deep.
    if sorted_by_reading and (shallow or len(falls) > max(2, len(time) / 20)):
        return None
    surely = surely and (by_date or len(falls) == 1 or not _sorted_as_text(time, begins))
    gaps = step[step > 0]
    longest_gap = 1.25 * np.quantile(gaps, 0.9) if surely and len(gaps) else 0.0
    direction = np.sign(np.sign(change[step > 0]).sum()) or 1.0
    return LogPattern(mostly, surely, direction, longest_gap)


def _sorted_as_text(time: Array, begins: Array) -> bool:
    """Then 1000 comes before 200."""
    return all(begins[row] or str(time[row - 1]) <= str(time[row]) for row in range(1, len(time)))
