"""Units in service under a saved plan: their histories, their calendars, and the rule that each follows."""

from dataclasses import dataclass, replace
from datetime import date
from functools import cached_property
from pathlib import Path
from typing import Annotated, Any, Self

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.checks import Positive
from helpers.data.audit.lives import Log
from helpers.data.audit.logs import Readable, answered
from helpers.data.audit.service import in_service
from helpers.data.read.reader import Table
from helpers.data.read.words import REPLACED
from helpers.degradation.fleet.belief import beliefs
from helpers.degradation.fleet.families import FAMILIES
from helpers.degradation.fleet.process import WearProcess
from helpers.degradation.histories import Histories
from helpers.errors import InputError
from helpers.planning.fit.fleet_log import as_histories, from_new, with_ages
from helpers.planning.fit.gauge import COARSE
from helpers.planning.guard import WINDOWS, Guard, is_stuck
from helpers.planning.plan_file import Plan, load_plan
from helpers.spelling import listing

MAX_UNITS = 100_000
CHUNK = 20_000  # units worked on at once
FEWEST_SCRAPPED = 3
STALE, FEWEST_FOR_A_PACE = 1.25, 5  # so many units must be off by this factor, and by three standard errors
DAY = pd.Timedelta(days=1)

Date = str | date | None
Usage = Annotated[Positive | str | None, "how far the meter runs in a day, above zero, or its column"]


class Batch:
    """Some units that follow one rule, and what the plan's model makes of their readings."""

    def __init__(
        self, plan: Plan, group: str, units: pd.DataFrame, histories: Histories, pace: float
    ) -> None:
        self.plan, self.group, self.units, self.histories, self.pace = plan, group, units, histories, pace
        self.part, self.process = plan.groups.get(group, plan), plan.process_of(group)
        self.rule, self.problem = plan.rule_of(group)
        self.places, self.elapsed = units["place"].to_numpy(), units["elapsed"].to_numpy()
        throughout = beliefs(self.process, histories)
        self.correction = plan.calibration.correction(self.process, histories, throughout)
        cap = min((cap.value for cap in plan.caps if cap.name == "failure chance"), default=1.0)
        # A coarse gauge's turn from one mark to the next is no sudden wear.
        blurred = replace(self.process, noise=max(self.process.noise, plan.gauge_step / 2))
        worth, well_seen = self.part.recommended.cost_rate, self.part.outlook.well_seen
        self.guard = Guard(self.rule, blurred, self.problem, worth, well_seen, cap)
        self.verdict = self.guard.verdict(histories, throughout, histories.last, self.elapsed)
        stuck = is_stuck(blurred, histories, throughout, plan.gauge_step) & (units["doubt"] == "")
        self.doubt = np.where(stuck, "its reading hardly changes, as under a stuck gauge", units["doubt"])
        level = histories.value if plan.gauge_step > COARSE * plan.scale.limit else throughout.level
        worn_out = level[histories.last] >= histories.limit * (1 - 1e-9)
        self.failed = np.isfinite(histories.failed_at) | (worn_out & (plan.fail_at is not None))


@dataclass(frozen=True, eq=False)
class Service:
    plan: Plan
    log: Log
    as_of: pd.Timestamp | None
    last_date: pd.DatetimeIndex  # of each unit's last reading
    per_day: Array  # how much of the plan's time each unit uses in a day; NaN if that is unknown

    @classmethod
    def of(
        cls, plan: Plan | str | Path, readings: Readable, as_of: Date, usage: Usage, **reader: Any
    ) -> Self:
        plan, today = plan if isinstance(plan, Plan) else load_plan(plan), _date(as_of)
        column = usage if isinstance(usage, str) else None
        table = answered(readings, snapshot=True, like=plan.source, usage=column, **reader)
        with table.source.named_in_errors():
            table = _known_by(table, today) if table.source.dated and today else table
            table = _without_scrapped(table)
            log = in_service(table, limit=plan.scale.fail_at, new_level=plan.new_level, noise=_noise(plan))
            _check_matches(plan, log, usage)
        if plan.groups and (strangers := listing(sorted(set(log.units["group"]) - set(plan.groups)))):
            log = log.noting(
                f"The plan knows no group {strangers}, so such units follow the whole fleet's rule."
            )

        per_day = np.ones(len(log.names)) if plan.dated or log.epoch else log.units["usage"].to_numpy()
        per_day = per_day if usage is None or column else np.full(len(per_day), usage)
        per_day = np.where(per_day > 0, per_day, np.nan)
        last_date = pd.DatetimeIndex(log.units["last_date"])
        if log.epoch:
            last_date = dates_after(pd.Timestamp(log.epoch), log.time[log.last])
        if today is None:
            today = last_date.max() if last_date.notna().any() else usage and pd.Timestamp(date.today())
        elif np.isnan(per_day).all():
            raise InputError(
                f"--as-of is a date, but the plan counts time in {plan.time_label!r}. Add --usage."
            )
        elif not log.epoch and (last_date.normalize() > today).any():
            raise InputError(
                f"Some readings are dated after --as-of {today:%Y-%m-%d}. Remove them, or give a later date."
            )
        return cls(plan, log, today, last_date.fillna(today) if today else last_date, per_day)

    @property
    def has_calendar(self) -> bool:
        return self.as_of is not None and not np.isnan(self.per_day).all()

    def dates(self, times: Array) -> pd.DatetimeIndex:
        """At these times after each unit's last reading. To the day, unless the log has times of day."""
        dates, given = dates_after(self.last_date, times / self.per_day), self.last_date.dropna()
        return dates.floor("D") if (given == given.normalize()).all() else dates.round("min")

    @cached_property
    def batches(self) -> list[Batch]:
        plan, batches = self.plan, []
        logged = as_histories(self.log, plan.scale, plan.sizes_differ)
        days = ((self.as_of - self.last_date) / DAY).to_numpy() if self.as_of else 0.0
        elapsed = np.nan_to_num(days * self.per_day).clip(0)
        units = self.log.units.assign(place=np.arange(logged.count), elapsed=elapsed)
        groups = units["group"].where(units["group"].isin(plan.groups), "").to_numpy()
        for group in np.unique(groups):
            members, process = units[groups == group], plan.process_of(group)
            histories = _from_new(
                logged.select(groups == group), members["age_known"].to_numpy(), plan, process
            )
            pace = _pace(process, histories, plan.groups.get(group, plan).outlook.life_error)
            chunk = np.arange(len(members)) // CHUNK
            for some in (chunk == each for each in np.unique(chunk)):
                batches.append(Batch(plan, group, members[some], histories.select(some), pace))
        return batches

    def about(self) -> dict[str, Any]:
        """The `attrs` that advice and a forecast share. The warnings are the first of the notes."""
        paces = {each.group: each.pace for each in self.batches if each.pace != 1}
        warnings = [
            f"The plan is stale: these units{f' of {group!r}' * bool(group)} wear {pace:.1f} times as fast "
            "as it expects. Plan again from recent readings."
            for group, pace in paces.items()
        ]
        return {
            "warnings": warnings,
            "notes": [*warnings, *self.log.notes],
            "time_label": self.plan.time_label,
            "as_of": None if self.as_of is None else self.as_of.isoformat().removesuffix("T00:00:00"),
        }


def dates_after(start: Any, days: Array) -> pd.DatetimeIndex:
    """NaT for what lies too far ahead to be a date."""
    return start + pd.to_timedelta(np.where(np.abs(days) < 80_000, days, np.nan), unit="D").round("s")


def _pace(process: WearProcess, histories: Histories, fit_error: float) -> float:
    """How many times as fast as the model's these units wear, lately or else since new. 1 if they fit."""
    last, (means, shares) = histories.last[histories.last > histories.first], process.rate_classes
    if len(last) < FEWEST_FOR_A_PACE:
        return 1.0
    # Slow units stay longer, so a fleet in service is slower than its new units are.
    slowest, fastest = means.min() * np.exp(-2 * process.rate_spread**2), means @ shares
    clock = process.time_to(histories.value - process.own_start * histories.start[histories.unit])
    first = histories.first[histories.unit[last]]
    for start in (np.maximum(last - WINDOWS.max(), first), first):
        usual, time = clock[last] - clock[start], histories.age[last] - histories.age[start]
        rate = usual.sum() / time.sum()
        expected = np.clip(rate, slowest, fastest)
        error = np.hypot(np.linalg.norm(usual - rate * time) / time.sum(), fit_error * expected)
        if abs(rate - expected) > 3 * error and not 1 / STALE < rate / expected < STALE:
            return float(max(rate, 0) / expected)
    return 1.0


def _noise(plan: Plan) -> float:
    """The deviation of a change between two readings that is not wear."""
    step = plan.process.increment(plan.scale.limit / 2, plan.interval)
    dips = 0 if FAMILIES[plan.model].monotone else min(step.variance, step.variance**2 / step.mean**2)
    return float(np.sqrt(2 * plan.wear.noise**2 + dips))


def _from_new(histories: Histories, known: Array, plan: Plan, process: WearProcess) -> Histories:
    """With ages from new, and the wear before the first reading as evidence of the rate."""
    histories = with_ages(histories, known, process.time_to)
    starts = plan.early_life.starts(histories) * known
    age, wear = histories.age[histories.first], histories.value[histories.first]
    # A unit far too fresh for its age was renewed unrecorded, and that must not make it look slow.
    most_wear = np.maximum(wear, 0) + 3 * process.noise + plan.scale.limit / 20
    oldest = process.time_to(most_wear) * np.exp(3 * process.rate_spread + 0.5)
    told = known & (age > plan.early_life.until) & (age < oldest)
    # Units of several sizes start at several levels, so their own steps say more.
    told &= (histories.first == histories.last) | (not plan.sizes_differ)
    return from_new(replace(histories, start=starts), told)


def _date(given: Date) -> pd.Timestamp | None:
    if given is None:
        return None
    stamp = pd.to_datetime(str(given), format="ISO8601", errors="coerce", utc=True)
    if pd.isna(stamp) or not 1900 <= stamp.year <= 2200:
        raise InputError(f"--as-of {given!r} is not a date. Write it as 2024-01-31.")
    return stamp.tz_localize(None)


def _known_by(table: Table, today: pd.Timestamp) -> Table:
    """The log as it stood at the end of that day."""
    known = table.rows["time"] < (today.normalize() + DAY - pd.Timestamp(0)) / DAY
    if not table.rows["value"][known].count():
        raise InputError(f"No reading is as early as --as-of {today:%Y-%m-%d}.")
    later = table.rows["value"][~known].count()
    notes = [f"Left out {later:,} readings from after {today:%Y-%m-%d}."] * bool(later)
    return replace(table, rows=table.rows[known], notes=(*table.notes, *notes))


def _without_scrapped(table: Table) -> Table:
    """If replaced names never come back though the log goes on, they are serial numbers, not positions."""
    rows = table.rows
    replaced = rows[rows["event"] & REPLACED > 0]
    ends = replaced["position"].map(rows.groupby("position", observed=True)["time"].max()).astype(float)
    gone = rows["position"].isin(replaced["position"])
    if (replaced["time"] < ends).any() or gone.all() or (ends < rows["time"].max()).sum() < FEWEST_SCRAPPED:
        return table
    note = (
        f"Left out {replaced['position'].nunique():,} replaced parts, as no name is read again after its "
        "replacement. If the names are positions, add a row for each new part."
    )
    return replace(table, rows=rows[~gone], notes=(*table.notes, note))


def _check_matches(plan: Plan, log: Log, usage: Usage) -> None:
    if log.units["position"].nunique() > MAX_UNITS:
        raise InputError(
            f"Advice is limited to {MAX_UNITS:,} units at a time, and there are {len(log.names):,}."
        )
    if usage is not None and (plan.dated or log.epoch):
        raise InputError("--usage turns hours or cycles into dates, and this plan counts days already.")
    if log.epoch and not plan.dated and "day" not in plan.time_label.casefold():
        raise InputError(
            f"These readings have dates, but the plan counts time in {plan.time_label!r}. "
            "Give the same time column with --time, or only the latest reading of each unit with no date."
        )
    read = log.units["last_reading"].to_numpy()
    larger_by = (log.units["limit"] - plan.scale.fail_at).fillna(0).to_numpy() * plan.sizes_differ
    wear = plan.scale.wear(read - larger_by)[read != 0]
    if len(wear) and not -1 < np.median(wear) / plan.scale.limit < 10:
        raise InputError(
            f"Readings are typically {np.median(read):g}, but the plan's units start at "
            f"{plan.new_level:g} and fail at {plan.scale.fail_at:g}. Check that the file measures the same "
            "thing in the same units (--value)."
        )
