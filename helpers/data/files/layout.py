"""Which columns hold the unit, the time and the value.

Flags speak first, then the plan's headings, then the file's, then the shape of the data. Where two
columns fit equally, the user chooses.
"""

import re
from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from helpers.data.files.dates import is_date
from helpers.data.files.measures import is_meter, time_units
from helpers.data.files.numbers import is_number
from helpers.data.files.sheets import UNCALCULATED
from helpers.data.files.table import Column, combinations
from helpers.data.files.words import meanings, words
from helpers.errors import InputError
from helpers.spelling import listing

_WORDS_AROUND_DATE = re.compile(r"\D*?((?:19|20)\d\d|\d[\d./-]{6,8}\d)\D*").fullmatch  # as in "UT 2019"


@dataclass(frozen=True)
class Layout:
    """With several `values`, their headings are the times if `across`, and otherwise the units."""

    unit: list[Column]
    time: Column | None
    values: list[Column]
    across: list[str] = field(default_factory=list)  # the time in each heading
    guessed: bool = False  # whether the data chose a column, where no heading did

    @property
    def wide(self) -> bool:
        """Whether each unit has a column."""
        return len(self.values) > 1 and not self.across


def find_layout(
    free: list[Column], unit: list[Column], time: Column | None, value: Column | None, *, snapshot: bool
) -> Layout:
    """Complete the given columns from the `free` ones."""
    names = unit or _headed_units(free, snapshot)
    free = [column for column in free if column not in names]
    if time is None and value is None and (across := _times_across(names, free, given=bool(unit))):
        return across

    time = time or one("time", _headed_times(free, names))
    measures = [column for column in free if column is not time and _may_be_measure(column)]
    by_heading = (names, time)
    names = names or _likely_units(free, time, several=value is None and len(measures) > 1)
    unit = unit or _settle_units(names, time)
    free = [column for column in free if column not in names]
    if time is None and not snapshot:
        time = _likely_time(free, unit)
    measures = [column for column in measures if column not in names and column is not time]
    if value:
        values = [value]
    elif not unit and time is not None:
        values = _unit_columns(measures)
    else:
        values = [_value(measures, unit, time)] if measures else []
    if not values:
        raise InputError(f"Found no column of readings. Set --value to one of {headings(free + names)}.")
    guessed = by_heading != (unit, time) or (value is None and len(values) < len(measures))
    return Layout(unit, time, values, guessed=guessed)


def headings(columns: list[Column]) -> str:
    return listing([column.name for column in columns], most=12)


def one(role: str, candidates: list[Column]) -> Column | None:
    if len(candidates) > 1:
        check_headings_differ(candidates)
        raise InputError(
            f"Several columns could be the {role}: {headings(candidates)}. Choose one with --{role}."
        )
    return candidates[0] if candidates else None


def check_headings_differ(columns: list[Column]) -> None:
    names = pd.Index([column.name for column in columns])
    if names.has_duplicates:
        raise InputError(f"Two columns are headed {names[names.duplicated()][0]!r}. Rename one of them.")


def varies(column: Column, unit: list[Column]) -> bool:
    """Whether it changes during a unit's life, as a date of installation does not."""
    return combinations(column, *unit) > (combinations(*unit) if unit else 1)


def _narrow(candidates: list[Column], *tests: Callable[[Column], bool]) -> list[Column]:
    """Apply each test in turn, unless it would leave nothing."""
    for test in tests:
        if len(candidates) > 1:
            candidates = list(filter(test, candidates)) or candidates
    return candidates


def _headed_units(free: list[Column], snapshot: bool) -> list[Column]:
    def headed(column: Column) -> bool:
        if column.kind == "text" and not column.meanings & {"context", "value", "time", "date"}:
            # Among numbers, "Pump A" heads one unit's readings, however many of them are text.
            wide = "other" in column.meanings and column.kinds["number"] > 0
            return bool(column.meanings & {"unit", "label"}) and not wide
        if column.meanings == {"label"}:  # "No." may only count the rows
            return snapshot or column.repeats
        return "unit" in column.meanings and column.meanings <= {"unit", "label"}

    return _narrow(
        list(filter(headed, free)),
        lambda column: column.variety > 1,
        lambda column: snapshot or column.repeats,
        lambda column: column.meanings <= {"unit", "label"},
        lambda column: "unit" in column.meanings,
    )


def _likely_units(free: list[Column], time: Column | None, *, several: bool) -> list[Column]:
    """Columns of names, or else of whole numbers that tell apart the rows that share a time."""
    if time and several and not time.repeats and not any(map(_in_blocks, free)):
        return []
    free = [column for column in free if column is not time and not column.meanings & {"context", "value"}]
    texts = [column for column in free if column.kind == "text" and "repeat" not in column.roles]
    if names := [column for column in texts if column.variety > 1]:
        return _narrow(names, lambda column: bool(column.filled.all()))
    numbered = [column for column in free if column.variety > 1 and column.repeats and column.whole]
    if time and time.repeats:
        numbered = [each for each in numbered if combinations(each, time) > 0.9 * len(time.cells)]
    else:
        numbered = [column for column in numbered if several and _in_blocks(column)]
    numbered = _narrow(numbered, _in_blocks)
    return numbered or (texts if len(texts) == 1 and not several else [])  # a lone unit keeps its name


def _in_blocks(column: Column) -> bool:
    """Whether it numbers units 1, 2, 3 and so on, each with its rows together."""
    if not (column.whole and 2 < column.variety <= len(column.cells) / 3 and column.filled.all()):
        return False
    numbers = np.array(column.distinct, dtype=float)
    return numbers[0] > 0 and (np.diff(numbers) == 1).all() and bool((np.diff(column.codes) >= 0).all())


def _settle_units(candidates: list[Column], time: Column | None) -> list[Column]:
    """Of several columns of names, the one that tells the rows apart, or all if it takes them all."""
    if len(candidates) < 2:
        return candidates
    finest = max(candidates, key=lambda column: column.variety)
    timing = [time] if time else []
    together = combinations(*candidates, *timing)
    enough = [column for column in candidates if combinations(column, *timing) > 0.98 * together]
    if not enough:
        check_headings_differ(candidates)
        return candidates
    if time is None and combinations(*candidates) == finest.variety:
        return [finest]
    # A name and a serial number for the same thing are no choice at all.
    if any(column.variety != combinations(*enough) for column in enough):
        one("unit", enough)
    return enough[:1]


def _headed_times(free: list[Column], unit: list[Column]) -> list[Column]:
    def headed(column: Column) -> bool:
        timely = column.meanings & {"time", "date"}
        # "wear per day" and "data" are readings, but "reading time" is a time.
        said = words(column.heading)
        measured = said[-1:] == ["data"] or "per" in said or column.heading.lower() in ("t-min", "t min")
        measured |= "value" in column.meanings and meanings(said[-1]) != {"time"}
        counted = column.kind == "number" or (column.kind == "clock" and not dates)
        return column.kind == "date" or (counted and bool(timely) and not measured)

    def meter(column: Column) -> bool:
        """Use is what wears a unit, so a meter comes before the date beside it."""
        return column.kind == "number" and "date" not in column.meanings and _keeps_pace(column, dates, unit)

    dates = [column for column in free if column.kind == "date"]
    candidates = _narrow(
        list(filter(headed, free)),
        lambda column: "other date" not in column.roles,
        lambda column: varies(column, unit),
        lambda column: "value" not in column.meanings or column.kind == "date",
        lambda column: len(column.heading) != 1,  # units may be called H and T
        lambda column: not time_units(column.heading) & {"strokes", "revolutions"} or column.kind == "date",
    )
    if dates := [column for column in candidates if column in dates or column.meanings == {"date"}]:
        candidates = list(filter(meter, candidates)) or dates
    misspelt = [each for each in free if each.meanings in ({"time"}, {"date"}) and each.kind != "number"]
    return candidates or misspelt


def _keeps_pace(column: Column, dates: list[Column], unit: list[Column]) -> bool:
    """Whether a number is a meter, and not the year, the hour of the day or the hours since the last row."""
    if not is_meter(column.heading) or column.filled.sum() < 0.9 * dates[0].filled.sum():
        return False
    if set(words(column.heading)) & {"day", "hour", "last", "previous", "interval", "step", "period"}:
        return False
    return combinations(column, *unit) > 0.5 * combinations(dates[0], *unit)


def _likely_time(free: list[Column], unit: list[Column]) -> Column:
    """A grid that the units share, or without a unit column a first column that is evenly spaced."""
    numbers = [column for column in free if column.kind == "number"]
    if unit and combinations(*unit) > 1:
        rows, units = len(unit[0].cells), combinations(*unit)
        shared = [column for column in numbers if rows / column.variety >= max(2, units / 2)]
        likely = [column for column in shared if combinations(column, *unit) == rows]
    else:
        likely = [column for column in numbers[:1] if not column.heading or _evenly_spaced(column)]
    if len(likely) != 1 or "value" in likely[0].meanings:
        raise InputError(f"Cannot tell which column is the time. Set --time to one of {headings(free)}.")
    return likely[0]


def _evenly_spaced(column: Column) -> bool:
    gaps = np.diff(np.sort(pd.to_numeric(column.cells, errors="coerce")))
    return len(gaps) > 1 and gaps[0] > 0 and bool(np.allclose(gaps, gaps[0]))


def time_in(heading: str) -> str | None:
    """The time that heads a column of a table with a row for each unit."""
    found = _WORDS_AROUND_DATE(heading)
    if found and is_date(found[1]):
        return found[1]
    if is_number(heading) or is_date(heading):
        return heading
    return found[1] if found and len(found[1]) == 4 else None


def _times_across(names: list[Column], free: list[Column], *, given: bool) -> Layout | None:
    """A row for each unit, under headings that are times. Other columns may describe the unit."""
    times = {column: time for column in free if (time := time_in(column.heading))}
    rest = [column for column in free if column not in times]
    dated = all(map(is_date, times.values()))
    if len(times) < (1 if dated and names else 2) or (not dated and _headed_times(rest, names)):
        return None
    texts = [each for each in rest if each.kind == "text" and not each.meanings & {"time", "date", "context"}]
    names = names or texts or [column for column in rest[:1] if column.whole and column.heading and dated]
    if not names:
        return None
    return Layout(names if given else _settle_units(names, None), None, list(times), list(times.values()))


def _may_be_measure(column: Column) -> bool:
    timely = column.meanings and column.meanings <= {"time", "date"} and len(column.heading) > 1
    counter, numeric = column.meanings <= {"label"}, column.kinds["number"] or column.meanings == {"value"}
    return bool(numeric) and (column.heading.lower() == "data" or not (timely or counter))


def _value(measures: list[Column], unit: list[Column], time: Column | None) -> Column:
    candidates = _narrow(
        measures,
        lambda column: column.kind == "number" or "value" in column.meanings,
        lambda column: varies(column, unit) or UNCALCULATED in column.distinct,
        lambda column: not column.roles & {"limit", "nominal"},
        lambda column: not (column.roles & {"place", "repeat"} and column.whole),
        lambda column: "context" not in column.meanings,
        lambda column: "value" in column.meanings,
    )
    value = one("value", candidates) or measures[0]
    followed = time and unit and combinations(time, *unit) > 2 * combinations(*unit)
    if followed and "value" not in value.meanings and not varies(value, unit):
        raise InputError(
            f"Found no readings: {value.name!r} never changes within a unit. Set --value, or --unit."
        )
    return value


def _unit_columns(measures: list[Column]) -> list[Column]:
    """The columns of a wide table, unless their headings speak of different quantities."""
    columns = _narrow(
        measures,
        lambda column: not column.meanings & {"context", "summary"},
        lambda column: not column.roles & {"limit", "nominal"},
    )
    quantities = [[word for word in words(each.heading) if meanings(word) == {"value"}] for each in columns]
    if any(each != quantities[0] for each in quantities):
        columns = _narrow(columns, lambda column: varies(column, []))
        one("value", columns)
    check_headings_differ(columns)
    return columns
