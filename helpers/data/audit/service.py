"""The present life of each position, for advice.

The log goes through the same audit as the plan's did, with the plan's answers, scale and noise. No finding
stops the rest. Whatever stays unclear becomes the unit's `doubt`.
"""

from dataclasses import replace

import numpy as np
import pandas as pd

from helpers.data.audit.ages import MIDLIFE, with_believed_ages
from helpers.data.audit.audit import MOST_OUTLIERS, Audit
from helpers.data.audit.findings import TOO_GOOD
from helpers.data.audit.lives import Log, as_log, table_of
from helpers.data.audit.logs import summary
from helpers.data.audit.paths import life_numbers
from helpers.data.read.reader import Table
from helpers.data.read.words import DUE, ENDS, FITTED, REPLACED, UNKNOWN
from helpers.data.readings import Readings
from helpers.data.scale import Scale
from helpers.errors import InputError
from helpers.spelling import listing

RECENT = 3  # readings


def in_service(readings: Readings | Table, *, limit: float, new_level: float, noise: float) -> Log:
    """A unit for each position, named after it: its present life, with its `doubt` and `last_reading` set.

    `limit` and `new_level` are the plan's, and a unit's own limit comes first. `noise` is the standard
    deviation of a change between two readings that is not wear.
    """
    if not (np.isfinite([limit, new_level, noise]).all() and limit != new_level and noise >= 0):
        raise InputError(
            "The limit and the level of a new unit must differ, and the noise cannot be negative."
        )
    table, scale = readings if isinstance(readings, Table) else table_of(readings), Scale(new_level, limit)
    audit = Audit(table, scale, noise)
    if audit.crowded:
        audit.require_answers()
    logged = audit.rows[_is_present(audit.rows)].astype({"position": object})

    rows, unread = _with_unread_parts(audit.run().rows, new_level)
    lives = with_believed_ages(as_log(rows, audit.table).noting(*summary(audit)), scale, noise / 2)
    lives = lives.select(np.flatnonzero(~lives.units["position"].duplicated(keep="last")))
    lives = replace(lives, names=tuple(lives.units["position"]))
    if unread:
        lives = lives.noting(
            f"The part now in {listing(unread)} has not been read, so a new unit's level stands in."
        )

    last = logged.drop_duplicates("position", keep="last").set_index("position").reindex(lives.names)
    doubts = pd.concat([_of_rows(audit, logged, last), _of_paths(scale, lives, noise)])
    doubt = doubts[~doubts.index.duplicated()].reindex(lives.names).mask(last["event"] & ENDS > 0).fillna("")
    logged_last = last["value"].mask(last["event"] & REPLACED > 0)
    reading = np.where(logged_last.isna(), lives.value[lives.last], logged_last)
    return lives.with_units(doubt=doubt.to_numpy(object), last_reading=reading)


def _is_present(rows: pd.DataFrame) -> pd.Series:
    life = life_numbers(rows)
    return life == life.groupby(rows["position"], observed=True).transform("max")


def _with_unread_parts(rows: pd.DataFrame, new: float) -> tuple[pd.DataFrame, list[str]]:
    """A part went in after a last replacement. One that has not been read yet is taken to be new."""
    swapped = ~rows["position"].duplicated(keep="last") & (rows["event"] & REPLACED > 0)
    fitted = rows[swapped].assign(value=np.nan, event=FITTED, opens=False)
    rows = pd.concat([rows, fitted]).sort_index(kind="stable", ignore_index=True)
    life = life_numbers(rows)
    unread = _is_present(rows) & ~life.duplicated() & (rows["value"].groupby(life).transform("count") == 0)
    return rows.assign(value=rows["value"].mask(unread, new)), list(rows["position"][unread])


def _of_rows(audit: Audit, logged: pd.DataFrame, last: pd.DataFrame) -> pd.Series:
    """Doubts from the findings on each position's present life, and from its last row. The first counts."""
    readings = logged.dropna(subset="value").rename(columns={"position": "unit"})
    readings["later"] = readings.groupby("unit").cumcount(ascending=False)
    found = audit.findings.merge(readings[["unit", "time", "later"]], on=["unit", "time"])
    kind, answer, outlier = found["kind"], found["answer"], found["kind"] == "outlier"
    count, outliers = found["unit"].map(readings["unit"].value_counts()), outlier.groupby(found["unit"])
    too_worn = audit.scale.wear(found["reading"]) > MIDLIFE * audit.scale.limit
    found = found[
        ((answer == "open") & ~kind.isin(["repeat", "round"]))
        | ((answer == "done") & (outliers.transform("sum") > np.maximum(count * MOST_OUTLIERS, 1)))
        | ((answer == "accepted") & ((kind == "odd-unit") | ((kind == "new-life") & too_worn)))
        | ((answer != "kept") & (kind != "new-life") & (found["later"] <= outlier))  # or none is recent
    ]
    said = [f"its reading of {x.reading:g} on line {x.line} {x.seen}" for x in found.itertuples()]
    event, names = last["event"], last.index
    doubts = {
        "one of its readings has no time": audit.table.rows.query("untimed")["position"],
        "its last reading is blank": names[last["value"].isna() & (event == 0)],
        "its last row is marked as due, or with an unknown word": names[event & (DUE | UNKNOWN) > 0],
        "its meter goes back, for a new part or a late entry": audit.table.unsure,
    }
    others = (pd.Series(doubt, list(whose), dtype=object) for doubt, whose in doubts.items())
    return pd.concat([pd.Series(said, found["unit"], dtype=object)[::-1], *others])


def _of_paths(scale: Scale, lives: Log, noise: float) -> pd.Series:
    """Doubts about readings that the audit would pass in a past log, but on which nobody should act."""
    units, first, last, wear = lives.units, lives.first, lives.last, scale.wear(lives.value)
    limit = scale.wear(units["limit"].fillna(scale.fail_at))
    within, past = wear[last] < limit, wear - limit[lives.unit]
    was_past = (np.bincount(lives.unit, past >= 0) > 1) | (np.bincount(lives.unit, past >= 1.5 * noise) > 0)
    fall = np.max([wear[np.maximum(last - back, first)] for back in range(RECENT + 1)], axis=0) - wear[last]
    too_good = (wear[last] < TOO_GOOD * scale.limit - 5 * noise) & (limit == scale.limit)
    stated = scale.wear(units.get("stated_limit", np.nan))
    doubts = {
        "it has read past its limit before": within & was_past,
        "its reading has gone back, and no event says why": fall > max(5 * noise, scale.limit / 20),
        "its reading is far better than a new unit's": too_good,
        "the file gives no limit for it": units["limit"].isna() & bool(lives.source.limit),
        "it is past the limit that the file gives for it": within & (stated > 0) & (wear[last] > stated),
    }
    return pd.Series(np.select(list(doubts.values()), list(doubts), ""), units.index, dtype=object)
