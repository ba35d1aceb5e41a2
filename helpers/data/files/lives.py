"""From the rows of a log to lives: each begins when a part is fitted, and ends as the log says.

A stint is a stretch of one position's log between restarts of its meter or new dates of fitting. Events
then split stints into lives.
"""

from typing import Any

import numpy as np
import pandas as pd

from helpers.data.files.dates import as_dates
from helpers.data.files.endings import settle_runs, settle_words
from helpers.data.files.events import ENDS, FAILED, FITTED, REPLACED
from helpers.data.files.repeats import merge_repeats
from helpers.data.files.restarts import split_at_restarts
from helpers.data.files.rows import Clock, Remarks
from helpers.data.readings import name_lives
from helpers.spelling import counted

LASTING_FACTS = ["group", "limit", "usage", "nominal", "stated_limit"]  # given once, they hold for successors


def find_lives(rows: pd.DataFrame, clock: Clock, remarks: Remarks) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The readings in order, each with its `life`, and the units table, with lives that were never read."""
    rows = merge_repeats(_with_event_times(_in_stints(rows, clock, remarks)), remarks, timed=clock != "none")
    if rows["event"].any():
        rows = _with_last_fittings(settle_runs(settle_words(rows, remarks), remarks))
    rows["opens"] = rows["stint"].diff().ne(0)
    begins = rows["opens"] | (rows["event"] & FITTED > 0) | (rows["event"].shift(fill_value=0) & ENDS > 0)
    rows["life"] = begins.cumsum()

    lives = _describe(rows, clock)
    lives["doubt"] = lives["position"].map(remarks.doubts).where(lives["present"])
    # A row that only says that a failed part was swapped is no life.
    follows_failure = lives.groupby("position")["ended"].shift().fillna("failed") == "failed"
    lives = lives[lives["read"] | (lives["ended"] != "replaced") | ~follows_failure]
    if changes := (lives["read"] & ~lives["present"]).sum():
        remarks.notes.append(
            f"The log marks {counted(changes, 'change')} of part, by an event, a new meter or a new date."
        )
    # A part of which nothing is known yet does not take the name from the one that it replaced.
    names, known = lives["position"].to_numpy(copy=True), lives["read"] | (lives["ended"] != "running")
    names[known] = name_lives(names[known])
    return rows.dropna(subset="value"), lives.set_axis(pd.Index(names, name="unit", dtype=object))


def _in_stints(rows: pd.DataFrame, clock: Clock, remarks: Remarks) -> pd.DataFrame:
    rows = rows.assign(stint=rows["position"].cat.codes)
    if clock == "meter":
        rows = split_at_restarts(rows, remarks)
    if "installed" not in rows or clock == "none":
        return rows
    rows = rows.sort_values(["stint", "time"], kind="stable")
    fitted = _filled(rows["installed"], rows["stint"])
    # A register may hold only the present part's date, beside the readings of earlier parts too.
    fitted = fitted.where(fitted < rows["time"] + (clock == "date") + 1e-9)
    return rows.assign(installed=fitted, stint=rows.groupby(["stint", fitted.fillna(-np.inf)]).ngroup())


def _with_event_times(rows: pd.DataFrame) -> pd.DataFrame:
    """Add a row for each time in a column such as "date of failure"."""
    for role, event in (("failed at", FAILED), ("replaced at", REPLACED)):
        if role in rows:
            ends = rows.dropna(subset=role).drop_duplicates(["stint", role])
            if event == REPLACED:  # a time after every reading in the file may be only a plan
                ends = ends[ends[role] <= rows["time"].max()]
            rows = pd.concat([rows, ends.assign(time=ends[role], value=np.nan, event=event)])
    return rows


def _with_last_fittings(rows: pd.DataFrame) -> pd.DataFrame:
    """Where a position's log ends with a replacement, add a row for the part that went in."""
    last = rows.drop_duplicates("position", keep="last")
    fittings = last[last["event"] & REPLACED > 0].assign(value=np.nan, low=np.nan, high=np.nan, event=FITTED)
    return pd.concat([rows, fittings]).sort_index(kind="stable", ignore_index=True)


def _describe(rows: pd.DataFrame, clock: Clock) -> pd.DataFrame:
    """A row for each life, with the columns of the units table."""
    start, end = _first_and_last(rows)
    has_value = rows["value"].notna()
    read = has_value.groupby(rows["life"]).transform("any")
    first, last = _first_and_last(rows[has_value | ~(read | rows["life"].duplicated(keep="last"))])

    born = end["time"].shift().mask(start["opens"], 0.0 if clock == "meter" else np.nan)
    stated = np.fmax(first.get("installed", np.nan), first["time"] - first.get("age", np.nan))
    born = np.fmax(born, stated) * (np.nan if clock == "none" else 1)
    born = born.mask(start["event"] & FITTED > 0, start["time"])

    present, has_end = ~start["position"].duplicated(keep="last"), end["event"] & ENDS > 0
    ended = np.select([end["event"] & FAILED > 0, has_end | ~present], ["failed", "replaced"], "running")
    ended_at = np.fmax(end["time"], born.shift(-1).mask(present | has_end))
    facts = rows.filter(["life", *LASTING_FACTS]).groupby("life").last()
    lives = _filled(facts, start["position"]).assign(
        position=start["position"].astype(object),
        start_age=(first["time"] - born).clip(0).fillna(0.0),
        age_known=born.notna(),
        ended=ended,
        ended_after=(ended_at - last["time"]) * (ended != "running"),
        last_low=last.get("low", np.nan),
        last_high=last.get("high", np.nan),
        read=last["value"].notna(),
        present=present,
        time=end["time"],
    )
    if clock == "date":
        return lives.assign(last_date=as_dates(last["time"]))
    if "date" not in rows:
        return lives
    usage, last_day = _usage(rows, first, last)
    return lives.assign(usage=lives.get("usage", usage).fillna(usage), last_date=as_dates(last_day))


def _filled(facts: Any, groups: pd.Series) -> Any:
    """With each gap filled from the value before it in its group, or else the one after."""
    return facts.groupby(groups, observed=True).ffill().groupby(groups, observed=True).bfill()


def _first_and_last(rows: pd.DataFrame) -> tuple[pd.DataFrame, pd.DataFrame]:
    first, last = (rows.drop_duplicates("life", keep=end).set_index("life") for end in ("first", "last"))
    return first, last


def _usage(rows: pd.DataFrame, first: pd.DataFrame, last: pd.DataFrame) -> tuple[pd.Series, pd.Series]:
    """How far each life's meter ran in a day, and the day of its last reading."""
    dated = rows.dropna(subset="date")[["life", "date", "time"]]
    since, until = (each.reindex(first.index) for each in _first_and_last(dated))
    fitted = first.get("installed on", since["date"])
    lone = (until["date"] == since["date"]) & (fitted < until["date"])
    since.loc[lone, "date"], since.loc[lone, "time"] = fitted, 0.0
    ran = until - since
    usage = ran["time"] / ran["date"].where(ran["date"] > 0)
    usage = usage.groupby(first["position"], observed=True).ffill()
    return usage, until["date"] + ((last["time"] - until["time"]) / usage.where(usage > 0)).fillna(0)
