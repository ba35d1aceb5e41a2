"""The part that each column plays: the flags, the plan's headings, and what stands beside the readings."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from helpers.arrays import Array
from helpers.data.files.cells import as_text, is_missing
from helpers.data.files.events import ENDS, FAILED, UNKNOWN, event_of, flag_of
from helpers.data.files.layout import (
    Layout,
    check_headings_differ,
    find_layout,
    headings,
    one,
    time_in,
    varies,
)
from helpers.data.files.measures import measures, time_units
from helpers.data.files.table import Column
from helpers.data.files.words import words
from helpers.data.source import Source
from helpers.errors import InputError

FLAGS = {"time": "--time", "value": "--value", "event": "--event", "group": "--group"}
FLAGS |= {"limit": "--fail-at", "usage": "--usage", "installed": "--installed"}


@dataclass(frozen=True)
class Columns:
    layout: Layout
    beside: dict[str, Column]  # by role: those of `FLAGS`, and those of `_find_beside`
    events: list[Column]  # of words or flags
    event_times: list[Column]  # such as "date of failure"
    rest: list[Column]

    def with_keys(self, keys: list[Column]) -> Self:
        """With these columns added to the name of a unit."""
        layout = replace(self.layout, unit=[*self.layout.unit, *keys], guessed=True)
        return replace(self, layout=layout, rest=[column for column in self.rest if column not in keys])


def assign_columns(columns: list[Column], flags: Source, plan: Source | None, *, snapshot: bool) -> Columns:
    """`flags` holds the headings that the user named, which must exist. The plan's are used if they do."""
    unit = [_named(columns, name, "--unit") for name in flags.unit]
    names = {role: getattr(flags, role) for role in FLAGS}
    named = {role: _named(columns, name, FLAGS[role]) for role, name in names.items() if name}
    chosen = [*unit, *(column for role, column in named.items() if role != "group")]
    if len(set(chosen)) < len(chosen):
        raise InputError("--unit, --time, --value and the other flags must name different columns.")
    if plan:
        unit = _follow_plan([column for column in columns if column not in chosen], unit, named, plan)

    free = [column for column in columns if column not in (*unit, *named.values()) and column.kind != "empty"]
    events = [named["event"]] if "event" in named else list(filter(_holds_events, free))
    event_times = list(filter(_holds_event_times, dict.fromkeys([*events, *free])))
    events = [column for column in events if column not in event_times]
    free = [column for column in free if column not in (*events, *event_times)]
    if "installed" not in named and (found := one("installed", list(filter(_holds_fittings, free)))):
        named["installed"] = found
    if found := next(filter(_holds_measure, free), None):
        named["measure"] = found
    free = [column for column in free if column not in named.values()]

    if plan and "time" not in named and len(alike := _times_like(free, plan)) == 1:
        named["time"] = alike[0]
        free.remove(alike[0])

    layout = find_layout(free, unit, named.pop("time", None), named.pop("value", None), snapshot=snapshot)
    if layout.wide:
        _check_no_ends(events, event_times)
        events = []
    used = {*layout.unit, layout.time, *layout.values}
    rest = [column for column in free if column not in used]
    beside = _find_beside(rest, layout) | named
    rest = [column for column in rest if column not in beside.values()]
    return Columns(layout, beside, events, event_times, rest)


def read_events(column: Column, unit: Array) -> Array:
    """The event bits of each row. `unit` numbers the rows' units."""
    texts = ["" if is_missing(cell) else as_text(cell) for cell in column.distinct]
    if all(flag_of(text) is not None for text in texts if text):
        flags = np.array([flag_of(text) for text in texts], dtype=float)[column.codes]
        if {"censored", "suspended"} & set(words(column.heading)):  # a unit failed if it never was
            return FAILED * ((flags == 0) & ~np.isin(unit, unit[flags == 1]))
        if event_of(column.heading) == 0:  # such as "running"
            return FAILED * (flags == 0)
        return (column.event or FAILED) * (flags == 1)
    remarks = "context" in column.meanings and not ("event" in column.roles or column.event)
    bits = np.array([event_of(text, strict=remarks) for text in texts])
    if remarks:
        bits &= ENDS
    elif column.event and "" in texts:  # under "failure mode", any word is a failure
        bits[bits == UNKNOWN] = column.event
    return bits[column.codes]


def _check_no_ends(events: list[Column], event_times: list[Column]) -> None:
    ends = [each for each in events if (read_events(each, np.zeros(len(each.cells))) & ENDS).any()]
    if found := [*event_times, *ends]:
        raise InputError(
            f"{found[0].name!r} holds events, but with a column for each unit it cannot say whose they "
            "are. Use a row for each reading, with a column for the unit."
        )


def _find(columns: list[Column], name: str | None) -> Column | None:
    """The column with this heading; letter case and punctuation count only where they must."""
    if name is None:
        return None
    found = [column for column in columns if column.name == as_text(name)]
    found = found or [column for column in columns if _plain(column.name) == _plain(name)]
    check_headings_differ(found)
    return found[0] if found else None


def _plain(name: str) -> str:
    return "".join(words(name))


def _named(columns: list[Column], name: str, flag: str) -> Column:
    if column := _find(columns, name):
        return column
    raise InputError(f"There is no column {name!r}. Set {flag} to one of {headings(columns)}.")


def _follow_plan(
    free: list[Column], unit: list[Column], named: dict[str, Column], plan: Source
) -> list[Column]:
    """Add the plan's columns to `named`, and return the unit's."""
    for role in FLAGS:
        name = getattr(plan, role)
        if role not in named and (column := _find(free, name)):
            named[role] = column
        if name and role in ("group", "limit") and role not in named:
            raise InputError(
                f"The plan takes each unit's {role} from the column {name!r}, which is not among "
                f"{headings(free)}. Add it to the file."
            )
    return unit or [column for name in plan.unit if (column := _find(free, name))]


def _times_like(free: list[Column], plan: Source) -> list[Column]:
    """The columns that count time as the plan did, under another heading."""
    if plan.dated:
        return [column for column in free if column.kind == "date" and "other date" not in column.roles]
    timely = [column for column in free if "time" in column.meanings and "value" not in column.meanings]
    timely = [column for column in timely if len(column.heading) > 1 and not time_in(column.heading)]
    return [column for column in timely if time_units(column.heading) & time_units(plan.time or "")]


def _holds_events(column: Column) -> bool:
    """By its heading, or because it is full of the words of events, or has remarks that are just those."""
    headed = bool(column.event) or "event" in column.roles or words(column.heading) == ["censored"]
    if column.kind != "text" and not (headed and column.kind == "number"):
        return False
    texts = [as_text(cell) for cell in column.distinct[:1000] if not is_missing(cell)]
    if all(flag_of(text) is not None for text in texts):
        return headed and _flags_failures(column)
    if column.kind == "number":  # codes, which the user may have to put into words
        return words(column.heading) in (["event"], ["status"])
    if headed or column.kinds["number"] or column.meanings & {"unit", "value"}:
        return headed
    said = [event_of(text, strict=True) for text in texts if len(text) > 1]
    mostly_known = "context" in column.meanings or said.count(UNKNOWN) <= len(said) / 2
    return mostly_known and any(each & ENDS for each in said)


def _flags_failures(column: Column) -> bool:
    """Under "status", 1 may mean failed or running."""
    if column.event or words(column.heading) in (["censored"], ["event"]):
        return True
    ones = np.array([bool(flag_of(as_text(cell))) for cell in column.distinct])[column.codes].mean()
    if 0.25 < ones < 1:
        raise InputError(
            f"Cannot tell whether 1 under {column.name!r} means failed or running. If it means failed, name "
            "the column with --event. Otherwise write the words, or delete the column."
        )
    return ones < 1


def _holds_event_times(column: Column) -> bool:
    """Such as "Date replaced" or "Failed at (h)", but not "Replacement due" or "Hours to failure"."""
    said = set(words(column.heading))
    if not column.event or "other date" in column.roles or "to" in said:
        return False
    return column.kind == "date" or (column.kind == "number" and bool(said & {"at", "date"}))


def _holds_fittings(column: Column) -> bool:
    """The date of installation, or what the meter read then, but not the hours since."""
    said = words(column.heading)
    if column.kind == "date":
        return "installed" in column.roles or said[:2] in (["in", "service"], ["service", "start"])
    stated = len(said) == 1 or "date" in column.meanings or bool({"at", "year"} & set(said))
    counts = column.kind == "number" and "value" not in column.meanings
    return "installed" in column.roles and counts and stated


def _is_plain(column: Column) -> bool:
    """Whether its heading gives no reason to think that a date is of something other than fitting."""
    of_a_reading = "time" in column.meanings or {"last", "previous"} & set(words(column.heading))
    return not (column.roles or of_a_reading)


def _holds_age(column: Column) -> bool:
    return "age" in column.roles or ("time" in column.meanings and "service" in words(column.heading))


def _holds_measure(column: Column) -> bool:
    """A column headed "unit" may hold "mm". One letter is more likely a name."""
    texts = (as_text(cell) for cell in (column.distinct if column.kind == "text" else ["?"]) if cell != "")
    return all(text == "%" or (len(text) > 1 and text.isalpha() and measures(text)) for text in texts)


def _find_beside(rest: list[Column], layout: Layout) -> dict[str, Column]:
    """Columns that nobody named but that say something, where just one column fits the role."""
    dated = layout.time.kind == "date" if layout.time else bool(layout.across)
    numbers = [column for column in rest if column.kind == "number"]
    dates = [each for each in rest if each.kind == "date" or (each in numbers and each.meanings == {"date"})]
    dates = [column for column in dates if "other date" not in column.roles]
    followed = layout.time is not None and varies(layout.time, layout.unit)
    fixed = [column for column in dates if (followed or layout.across) and not varies(column, layout.unit)]
    candidates = {
        "clock": [column for column in rest if column.kind == "clock" and dated and layout.time],
        "date": [column for column in dates if not dated and column not in fixed],
        "installed": [each for each in fixed if dated and each.variety > 1 and _is_plain(each)],
        "age": [column for column in numbers if _holds_age(column) and dated and not layout.across],
        "nominal": [column for column in numbers if "nominal" in column.roles],
        "stated_limit": [each for each in numbers if "limit" in each.roles and not varies(each, layout.unit)],
    }
    return {role: found[0] for role, found in candidates.items() if len(found) == 1}
