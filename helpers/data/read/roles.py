"""The part that each column plays.

A column gets its role from a flag, from the plan, from its heading, or by being the only one of its type.
Where that leaves a choice, the user makes it.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass

import pandas as pd

from helpers.data.read.cells import UNCALCULATED, as_text
from helpers.data.read.dates import is_date
from helpers.data.read.events import holds_events
from helpers.data.read.measures import is_meter, measures, time_units
from helpers.data.read.numbers import is_number
from helpers.data.read.table import Column, combinations, varies
from helpers.data.read.words import FAILED, meanings, terms, words
from helpers.data.source import ROLES, Source
from helpers.errors import InputError
from helpers.spelling import listing

_WORDS_AROUND_DATE = re.compile(r"\D*?((?:19|20)\d\d|\d[\d./-]{6,8}\d)\D*").fullmatch  # as in "UT 2019"


@dataclass(frozen=True)
class Columns:
    """With several `values`, their headings are the times if `across`, and otherwise the units."""

    unit: list[Column]
    values: list[Column]
    across: list[str]  # the time in each heading
    events: list[Column]
    others: dict[str, Column]  # by role, the time among them
    ignored: list[Column]

    @property
    def wide(self) -> bool:
        return len(self.values) > 1 and not self.across


def assign_roles(columns: list[Column], flags: Source, plan: Source, *, snapshot: bool) -> Columns:
    unit, roles = _named(columns, flags, plan)

    def free() -> list[Column]:
        return [each for each in columns if each not in (*unit, *roles.values(), *events) and each.kinds]

    events: list[Column] = []
    for role in ("failed at", "replaced at", "installed", "measure"):
        if role not in roles and (found := _one(role, [each for each in free() if _side_role(each) == role])):
            roles[role] = found
    events = [roles.pop("event")] if "event" in roles else list(filter(holds_events, free()))
    events = [each for each in events if each.kind != "date" or not roles.setdefault(_side_role(each), each)]

    names = unit or _headed_units(free())
    across = {each: time for each in free() if each not in names and (time := _time_in(each.heading))}
    dated = any(map(is_date, across.values()))  # numbers across the top may as well name the units
    named_rows = names or any(may_name(each) and (dated or each.kind == "text") for each in free())
    if {"time", "value"} & set(roles) or not named_rows or len(across) < 2 - dated:
        across = {}
    rest = [each for each in free() if each not in (*names, *across)]
    if not across and "time" not in roles and (found := _time(rest, names, plan, optional=snapshot)):
        roles["time"] = found
    if not unit and flags.unit != ("none",) and (names or plan.unit or not plan.value):
        rest = [each for each in free() if each not in across]
        unit = _unit(names, rest, roles.get("time"), valued="value" in roles)
    values = [roles.pop("value")] if "value" in roles else list(across) or _values(free(), unit, roles)

    rest = [each for each in free() if each not in values]
    for role in ("clock", "date", "age", "nominal", "stated_limit"):
        fitting = [each for each in rest if _side_role(each) == role and _fits(each, role, unit, roles)]
        if len(fitting) == 1:
            roles[role] = fitting[0]
    ignored = [each for each in free() if each not in values]
    places = [each for each in ignored if "place" in each.roles and each.name not in plan.ignored]
    if plan.unit and not flags.unit and any(may_name(each) and varies(each, unit) for each in places):
        raise which_unit([*unit, *places])
    return Columns(unit, values, list(across.values()), events, roles, ignored)


def headings(columns: list[Column]) -> str:
    return listing([column.name for column in columns], most=12)


def _named(columns: list[Column], flags: Source, plan: Source) -> tuple[list[Column], dict[str, Column]]:
    """The columns that the flags name must exist, and so must the plan's groups and limits."""

    def find(name: str | None, flag: str | None, among: list[Column]) -> Column | None:
        found = [each for each in among if each.name == as_text(name)]
        found = found or [each for each in among if "".join(words(each.name)) == "".join(words(name or ""))]
        if name and flag and not found:
            raise InputError(f"There is no column {name!r}. Set {flag} to one of {headings(columns)}.")
        return _one("", found) if name else None

    unit = [find(name, "--unit", columns) for name in flags.unit if name != "none"]
    flag = {role: f"--{role}" for role in ROLES} | {"limit": "--fail-at"}
    roles = {role: found for role in ROLES if (found := find(getattr(flags, role), flag[role], columns))}
    chosen = [*unit, *(column for role, column in roles.items() if role != "group")]
    if len(set(chosen)) < len(chosen):
        raise InputError("--unit, --time, --value and the other flags must name different columns.")
    rest = [each for each in columns if each not in chosen]
    roles = {role: found for role in ROLES if (found := find(getattr(plan, role), None, rest))} | roles
    for role in ("group", "limit"):
        if getattr(plan, role) and role not in roles:
            raise InputError(
                f"The plan takes each unit's {role} from the column {getattr(plan, role)!r}, which is not "
                f"among {headings(rest)}. Add it to the file."
            )
    return list(filter(None, unit if flags.unit else [find(name, None, rest) for name in plan.unit])), roles


def _one(role: str, candidates: list[Column]) -> Column | None:
    names = pd.Index([column.name for column in candidates])
    if names.has_duplicates:
        raise InputError(f"Two columns are headed {names[names.duplicated()][0]!r}. Rename one of them.")
    if len(candidates) > 1 and role in ROLES:
        raise InputError(
            f"Several columns could be the {role}: {headings(candidates)}. Choose with --{role}."
        )
    return candidates[0] if candidates else None


def _narrow(candidates: list[Column], *tests: Callable[[Column], object]) -> list[Column]:
    """Apply each test in turn, unless it would leave nothing."""
    for test in tests:
        if len(candidates) > 1:
            candidates = list(filter(test, candidates)) or candidates
    return candidates


def may_name(column: Column) -> bool:
    other = column.meanings & {"context", "value", "time", "date"} or column.roles & {"limit", "nominal"}
    numbered = column.kind == "number" and column.whole and "measure" not in column.meanings
    return not other and (column.kind == "text" or numbered)


def _headed_units(free: list[Column]) -> list[Column]:
    def plainly(column: Column) -> bool:  # as "Asset", "Serial no" and "Side" are
        return "place" in column.roles or "unit" in column.meanings and column.meanings <= {"unit", "label"}

    def headed(column: Column) -> bool:
        # Above numbers, "Pump A" heads one unit's readings.
        pump = "unit" in column.meanings and not column.kinds["number"]
        if plainly(column) and column.meanings & {"unit", "label"}:
            return column.kind != "date"
        return may_name(column) and (plainly(column) or pump or "label" in column.meanings)

    found = _narrow(list(filter(headed, free)), lambda each: each.variety > 1)
    return _narrow(found, lambda each: plainly(each) or "unit" in each.meanings)


def _unit(headed: list[Column], free: list[Column], time: Column | None, *, valued: bool) -> list[Column]:
    if time:  # "No." and a column with no heading may only count the rows
        free = [each for each in free if each.repeats or not each.meanings <= {"label"}]
    if headed := [each for each in headed if each in free]:
        timing = [time] if time else []
        together = combinations(*headed, *timing)
        enough = [each for each in headed if combinations(each, *timing) > 0.98 * together]
        whole = [each for each in enough if each.variety == combinations(*headed)]
        if any("place" not in each.roles for each in enough if each not in whole):
            raise which_unit(headed)  # as with parts that move between positions
        return whole[:1] or headed
    named = [each for each in free if may_name(each) and each.variety > 1]
    # Whole numbers may be readings, unless the times repeat or another column is likelier.
    valued |= any("value" in each.meanings for each in free) or time is None or time.repeats
    valued |= any(
        each.kind == "number" and not each.whole and "context" not in each.meanings for each in free
    )
    named = [each for each in named if not each.kinds["number"] or (valued and (each.repeats or not time))]
    if len(named) == 1 and (not time or time.repeats or (named[0].kind == "text" and named[0].repeats)):
        return named
    if named:
        raise which_unit(named)
    lone = [each for each in free if each.kind == "text" and each.variety == 1 and may_name(each)]
    return lone[: len(free) < 3]  # the name of the only unit


def which_unit(columns: list[Column]) -> InputError:
    return InputError(
        f"Cannot tell what names a unit: {headings(columns)}. Set --unit, once for each column of the name, "
        "or to none if the table has no such column."
    )


def _time(free: list[Column], unit: list[Column], plan: Source, *, optional: bool) -> Column | None:
    def headed(column: Column) -> bool:
        # "wear per day" and "data" are readings, but "reading time" is a time.
        measured = terms(column.heading, "quantities", "measures") or {"data", "per"} & set(
            words(column.heading)
        )
        counted = column.kind == "number" or (column.kind == "clock" and not any(map(dated, free)))
        return column.kind == "date" or bool(counted and column.meanings & {"time", "date"} and not measured)

    def dated(column: Column) -> bool:
        return column.kind == "date" or column.meanings == {"date"}

    def as_planned(column: Column) -> bool:
        return dated(column) if plan.dated else bool(time_units(column.heading) & time_units(plan.time or ""))

    candidates = _narrow(
        list(filter(headed, free)),
        lambda each: "other date" not in each.roles,
        lambda each: varies(each, unit),
        as_planned,
        lambda each: not time_units(each.heading) & {"strokes", "revolutions"} or dated(each),
    )
    if dates := list(filter(dated, candidates)):  # use is what wears a unit, so a meter comes first
        meters = [each for each in candidates if not dated(each) and is_meter(each.heading)]
        candidates = [each for each in meters if each.filled.sum() >= 0.9 * dates[0].filled.sum()] or dates
    misspelt = [each for each in free if each.meanings in ({"time"}, {"date"})]
    corner = [each for each in free[:1] if not (each.heading or unit) and each.kind == "number"]
    letter = [each for each in free if each.heading.lower() in ("t", "h")]  # which may also name a unit
    time = _one("time", candidates or misspelt or corner or letter)
    if time is None and not optional:
        raise InputError(
            f"Cannot tell which column is the time. Set --time to one of {headings(free)}, or if the times "
            "stand across the top, name the column of units with --unit."
        )
    return time


def _time_in(heading: str) -> str | None:
    """The time that heads a column of a table with a row for each unit."""
    found = _WORDS_AROUND_DATE(heading)
    if found and is_date(found[1]):
        return found[1]
    word, _, rest = heading.partition(" ")
    if word.isalpha() and is_date(rest):
        return rest
    if is_number(heading) or is_date(heading):
        return heading
    return found[1] if found and len(found[1]) == 4 else None


def _values(free: list[Column], unit: list[Column], roles: dict[str, Column]) -> list[Column]:
    """One column, or one for each unit if no column names the units and the headings agree."""

    def may_be(column: Column) -> bool:
        numeric = column.kinds["number"] or column.meanings == {"value"}
        counts = column.meanings <= {"time", "date"} or column.meanings == {"label"}
        return bool(numeric) and (words(column.name) == ["data"] or not counts)

    def aside(column: Column) -> bool:
        numbers = column.roles & {"place", "repeat"} and column.whole
        return bool(numbers or column.roles & {"limit", "nominal"} or "context" in column.meanings)

    def headed(column: Column) -> bool:
        vague = "vague" in column.roles and "other" in column.meanings
        return "value" in column.meanings and not (aside(column) or vague)

    found = [each for each in free if may_be(each)]
    if not found:
        raise InputError(f"Found no column of readings. Set --value to one of {headings(free)}.")
    if not unit and "time" in roles:
        found = _narrow(found, lambda each: not aside(each), lambda each: "summary" not in each.meanings)
        _one("", found)
        quantities = {frozenset(filter(_is_quantity, words(each.name))) for each in found}
        if len(quantities) > 1:
            _one("value", found)
        return found
    found = _narrow(
        found,
        lambda each: "value" in each.meanings or (each.kind == "number" and not aside(each)),
        lambda each: varies(each, unit) or UNCALCULATED in each.distinct,
        headed,
    )
    return [_one("value", found) or found[0]]


def _is_quantity(word: str) -> bool:
    return meanings(word) == {"value"}


def _side_role(column: Column) -> str:
    """What its heading and type make of a column beside the readings."""
    said, number, date = words(column.heading), column.kind == "number", column.kind == "date"
    stamp = date or (number and "value" not in column.meanings and bool({"at", "date"} & set(said)))
    if "other date" in column.roles:  # such as "replacement due"
        return ""
    if column.event and stamp:
        return "failed at" if column.event & FAILED else "replaced at"
    if "installed" in column.roles and (stamp or (number and (len(said) == 1 or "year" in said))):
        return "installed"
    if date or (number and column.meanings == {"date"}):
        return "installed" if date and said[:2] in (["in", "service"], ["service", "start"]) else "date"
    if column.kind == "text":  # a column headed "unit" may hold "mm", but one letter is more likely a name
        texts = (as_text(cell) for cell in column.distinct if cell != "")
        return "measure" * all(each == "%" or (each[1:].isalpha() and measures(each)) for each in texts)
    if "age" in column.roles or ("service" in said and terms(column.heading, "times")):
        return "age"
    if not number:
        return "clock"
    return "nominal" if "nominal" in column.roles else "stated_limit" if "limit" in column.roles else ""


def _fits(column: Column, role: str, unit: list[Column], roles: dict[str, Column]) -> bool:
    """A time of day and an age go with dates, and a date with a meter. A limit stays put."""
    time = roles.get("time")
    if role in ("clock", "age"):
        return time is not None and time.holds_dates
    if role == "date":
        return time is not None and not time.holds_dates and varies(column, unit) >= varies(time, unit)
    return role == "nominal" or not varies(column, unit)
