"""Put a log's rows in order, and mark where a meter starts again.

Dates give the order if there are any. Otherwise it is that of the meter, unless the file reads as one life
after another: it goes back to the start, and through the same times again.
"""

import numpy as np
import pandas as pd

from helpers.data.read.words import ENDS, FITTED, REPLACED
from helpers.errors import InputError


def in_order(rows: pd.DataFrame, *, metered: bool, dated: bool) -> tuple[pd.DataFrame, list[str]]:
    """The rows, and the positions whose latest reading is uncertain.

    `opens` marks a position's first row, a new meter or a new date of fitting. `restart` marks a new meter
    that nothing in the log explains.
    """
    rows, unsure = rows.sort_values("position", kind="stable"), list[str]()
    if not metered:
        rows = rows.assign(restart=False)
    elif "date" in rows and rows["date"].notna().all():
        latest = rows.groupby(["position", "date"], observed=True)["time"].max()
        before = latest.groupby("position", observed=True).shift().rename("before")
        again = rows["time"] < rows.join(before, on=["position", "date"])["before"]  # on the day of a swap
        rows = rows.iloc[np.lexsort((rows["time"], again, rows["date"], rows["position"].cat.codes))]
        rows = rows.assign(restart=_steps(rows) < 0)
    else:
        rows, unsure = _by_the_file(rows)
    stint = (rows["restart"] | ~rows["position"].duplicated()).cumsum().to_numpy()
    rows = rows.assign(restart=stint, late=rows["restart"].groupby(stint).transform("first"))
    rows = rows.iloc[np.lexsort((rows["time"], stint))].reset_index(drop=True)
    opens = refitted = pd.Series(np.diff(stint, prepend=0) > 0)
    if "installed" in rows:  # a register may hold only the present part's date, beside earlier readings too
        fitted = rows["installed"].groupby(stint).ffill().groupby(stint).bfill()
        rows["installed"] = fitted.where(fitted < rows["time"] + dated + 1e-9)
        if (earlier := (rows["installed"].diff() < 0) & ~opens).any():
            raise InputError(
                f"Line {rows['line'][earlier].iloc[0]}: the part was fitted before the one that was read "
                "before it. Correct the time, or the time of fitting, of one of those two readings."
            )
        refitted = rows["installed"].fillna(-np.inf) != rows["installed"].fillna(-np.inf).shift()
    explained = (rows["event"].shift(fill_value=0) & ENDS > 0) | (rows["event"] & (FITTED | REPLACED) > 0)
    return rows.assign(opens=opens | refitted, restart=opens & rows.pop("late") & ~explained), unsure


def _steps(rows: pd.DataFrame) -> pd.Series:
    return rows.groupby("position", observed=True)["time"].diff()


def _by_the_file(rows: pd.DataFrame) -> tuple[pd.DataFrame, list[str]]:
    step = _steps(rows)
    if (step < 0).sum() > max((step > 0).sum(), 2):  # newest first
        rows = rows[::-1].sort_values("position", kind="stable")
        step = _steps(rows)
    falls, time = step < 0, rows["time"]
    if not falls.any():
        return rows.assign(restart=False), []

    # A run is a stretch of rows in which the meter does not fall. Compare each with the run before it.
    run = (falls | step.isna()).cumsum()
    runs = time.groupby(run).agg(["min", "max"])
    now, before, after = (runs.shift(by).reindex(run).set_axis(rows.index) for by in (0, 1, -1))
    news = (time <= before["max"]) & ~rows.duplicated(["position", "time", "value"])
    overlap = time.between(after["min"], after["max"]).groupby(run).sum().shift().reindex(run).to_numpy()
    news, again = (each.groupby(run).transform("sum") for each in (news, time <= before["max"]))

    usual = _steps(rows.sort_values("time").drop_duplicates(["position", "time"])).median()
    earliest = time.groupby(rows["position"], observed=True).transform("min")
    deep = (time <= before["max"] / 2) | (time <= 1.5 * usual)
    covers = falls & deep & (again >= 2) & (overlap >= 2) & (news > 0)
    longest = 1.5 * np.nan_to_num(step[step > 0].quantile(0.95), nan=usual)
    start = longest if covers.sum() >= falls.sum() / 2 else 1.5 * usual  # lives that interleave shorten that
    early = deep & (time <= np.maximum(1.5 * earliest, start))
    joins = (before["min"] - now["max"]).between(0, longest, inclusive="right")  # as two exports may
    brief = falls & early & (now["max"] <= before["max"]) & ~joins & ((news > 0) | covers.any())
    marked = falls & ((rows["event"].shift(fill_value=0) & ENDS > 0) | (rows["event"] & FITTED > 0))
    restart = covers | brief | marked
    restart &= restart.sum() >= falls.sum() / 2  # or else the rows are in no order

    # The last row of a position that is otherwise in order may be a new part, or a late entry.
    plain = restart & (covers.any() | marked)
    unclear = falls & ~plain & (now["max"] < before["max"]) & (news > 0)
    unclear &= ~rows["position"].duplicated(keep="last").groupby(run).transform("last")
    tidy = falls.sum() <= max(step.count() / 4, 2)
    return rows.assign(restart=restart), rows["position"][unclear & tidy].tolist()
