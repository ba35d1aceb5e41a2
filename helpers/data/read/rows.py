"""A long table of numbers, whatever the file's layout. It has a row for each reading or event.

Its columns are the `position` that the log names, the `time` (dates count in days since 1970), the `value`
(NaN for none), the `event` bits and their `word`, the `row` and `line` that it came from, and one for each
role of the columns beside the readings.
"""

import re
from dataclasses import dataclass, field

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.data.read.cells import MAX_READINGS, UNCALCULATED, Cells, check_size, is_missing
from helpers.data.read.dates import are_years, dates_from_numbers, is_date, parse_dates
from helpers.data.read.events import read_events
from helpers.data.read.measures import DAYS, days_per, duration, measures, time_unit
from helpers.data.read.numbers import parse_numbers
from helpers.data.read.roles import Columns
from helpers.data.read.table import Column, joint_codes
from helpers.data.read.words import ENDS, UNKNOWN
from helpers.data.source import Source
from helpers.errors import InputError
from helpers.spelling import counted


@dataclass
class Parser:
    """Turns cells into numbers and dates. The flags settle a spelling first, then the file, then the plan."""

    columns: Columns
    separator: str | None
    flags: Source
    plan: Source
    decimal: str | None = None
    dates: str | None = None
    dated: bool = False
    notes: list[str] = field(default_factory=list)

    def rows(self, *, blanks: bool) -> pd.DataFrame:
        """In the file's order. With `blanks`, rows that lack a time or a value are kept."""
        rows, times, values = _melted(self.columns, self.plan, named=self.flags.event_named)
        named, event = rows["position"].notna().to_numpy(), rows["event"].to_numpy()
        is_reading = named & times.filled & values.filled
        is_event = named & (event != 0) & (times.filled | (event & ENDS > 0))
        if not is_reading.any():
            raise InputError("There are no readings: no row has a unit, a time and a value.")
        check_size(is_reading.sum(), MAX_READINGS, "readings")

        # Gaps are normal in a wide table, where units start and end at different times.
        expected = (named | times.filled) & (~is_event | (event == UNKNOWN)) & (len(self.columns.values) == 1)
        lost = (values.filled | expected) & ~is_reading
        if lost.any():
            count, line = counted(lost.sum(), "row"), rows["line"][lost].min()
            self.notes.append(f"Left out {count} with no unit, time or value, the first on line {line}.")
        wanted = is_reading | is_event | (blanks & named & lost)
        time, value = self._times_and_values(times.take(wanted), values.take(is_reading))
        rows = rows.assign(untimed=values.filled & ~times.filled)[wanted]
        rows = rows.assign(time=time, value=pd.Series(value, np.flatnonzero(is_reading)))
        if np.isnan(time).any():  # an event with no time happened at the row above
            by_unit = rows.groupby("position", observed=True)["time"]
            rows["time"] = by_unit.ffill().fillna(by_unit.transform("max")).fillna(np.nanmax(time))
        for role, column in self.columns.others.items():
            if (fact := self._fact(role, column)) is not None:
                rows[role] = fact[rows["row"]]
        return rows

    def _numbers(self, *columns: Cells) -> list[Array]:
        decimal, usual = self.flags.decimal, self.decimal or self.plan.decimal
        parsed, shown = parse_numbers(list(columns), decimal=decimal, usual=usual, separator=self.separator)
        self.decimal = self.decimal or shown
        return parsed

    def _days(self, column: Cells) -> Array:
        others = [self.columns.others.get(role) for role in ("installed", "failed at", "replaced at")]
        dates = [each for each in others if each and each.kind == "date"]
        days, shown = parse_dates(column, dates, order=self.flags.dates, usual=self.dates or self.plan.dates)
        self.dates = self.dates or shown
        return days

    def _times_and_values(self, times: Cells, values: Cells) -> tuple[Array, Array]:
        time = self.columns.others.get("time")
        self.dated = time.holds_dates and time.kind != "number" if time else is_date(times.cells[0])
        if self.dated:
            return self._days(times), self._numbers(values)[0]
        value, numbers = self._numbers(values, times)
        days = dates_from_numbers(numbers, headed_date=bool(time and time.holds_dates))
        self.dated = days is not None
        return numbers if days is None else days, value

    def _stamps(self, column: Column) -> Array:
        """A date beside the readings may be no more than a year."""
        if column.kind != "number":
            return self._days(column)
        days = dates_from_numbers(numbers := self._numbers(column)[0], headed_date=True)
        if days is None and not are_years(numbers):
            raise InputError(f"{column.at(column.filled)} is not a date. Write it as 2024-01-31.")
        return (numbers - 1970) * DAYS["years"] if days is None else days

    def _fact(self, role: str, column: Column) -> Array | None:
        if role == "group":
            return np.where((names := _names(column)) == "", np.nan, names)
        if role in ("installed", "failed at", "replaced at"):
            if column.holds_dates <= self.dated:
                return self._stamps(column) if self.dated else self._numbers(column)[0]
            self.notes.append(f"Did not use {column.name!r}, which is not in the units of the times.")
        if role in ("limit", "usage"):
            return self._numbers(column)[0] / (days_per(column.heading) if role == "usage" else 1)
        try:
            if role == "date":
                return self._stamps(column)
            if role in ("age", "nominal", "stated_limit"):
                return self._numbers(column)[0] * DAYS[time_unit(column.heading * (role == "age"), "days")]
        except InputError as error:  # nobody asked for these, so a file is not refused for them
            self.notes.append(f"Did not use {column.name!r}. {error}")
        return None


def _melted(columns: Columns, plan: Source, *, named: bool) -> tuple[pd.DataFrame, Cells, Cells]:
    """A row, a time and a value for each cell of readings. A row with none is kept, for its event.

    `named` says that the user chose the column of events.
    """
    for column in filter(None, (*columns.unit, columns.others.get("time"), *columns.values, *columns.events)):
        if UNCALCULATED in column.distinct:
            raise InputError(
                f"Line {column.lines[column.cells == UNCALCULATED][0]}: column {column.name!r} holds "
                "formulas with no stored values. Open the workbook in a spreadsheet program, and save it."
            )
    position, first = _positions(columns, plan), columns.values[0]
    rows = pd.DataFrame({"row": range(len(first.lines)), "line": first.lines, "event": 0}, dtype=np.int32)
    for each in columns.events:
        bits = read_events(each, np.zeros(len(rows)) if columns.wide else position.codes, named=named).astype(
            np.int32
        )
        rows["event"] |= bits * (not columns.wide or bits & ENDS > 0)
        rows["word"] = np.where(bits, each.texts, rows.get("word"))
    if columns.wide and (rows["event"].any() or {"failed at", "replaced at"} & set(columns.others)):
        raise InputError(
            "The table holds events, but with a column for each unit it cannot say whose they are. "
            "Use a row for each reading, with a column for the unit."
        )
    if len(columns.values) == 1 and not columns.across:
        return rows.assign(position=position), _time_cells(columns), first

    filled = np.stack([each.filled for each in columns.values])
    which, row = np.nonzero(filled | ~filled.any(axis=0))
    values = Cells("", np.stack([each.cells for each in columns.values])[which, row], first.lines[row])
    rows = rows.take(row).reset_index(drop=True).assign(position=position[which if columns.wide else row])
    return rows, _time_cells(columns).take(which if columns.across else row), values


def _positions(columns: Columns, plan: Source) -> pd.Categorical:
    """The name on each row of the table, or of each column in a wide one. Pump 2 comes before pump 10."""
    if columns.unit:
        fill = "time" in columns.others or len(columns.unit) > 1
        parts = [_names(column) if fill else column.texts for column in columns.unit]
    elif columns.wide:
        parts = [np.array([column.name for column in columns.values], dtype=object)]
    else:
        parts = [np.full(len(columns.values[0].cells), _lone_name(columns.values[0], plan), dtype=object)]
    codes = joint_codes(*(pd.factorize(part)[0] for part in parts))
    examples = pd.Series(codes).drop_duplicates().index
    joined = [" / ".join(filter(None, texts)) for texts in np.column_stack(parts)[examples]]
    names = pd.Index(sorted(set(joined) - {""}, key=_natural_order), dtype=object)
    return pd.Categorical.from_codes(names.get_indexer(joined)[codes], names)


def _names(column: Column) -> Array:
    """Merged cells, or a typist, may give a name only where its block of rows begins."""
    names = column.texts
    named = names != ""
    if named[0] and named.mean() <= 0.5 and (names[named][1:] != names[named][:-1]).all():
        return names[named][np.cumsum(named) - 1]
    return names


def _natural_order(name: str) -> tuple[list[str], str]:
    return [part.zfill(20) if part.isdigit() else part for part in re.split(r"(\d+)", name.casefold())], name


def _lone_name(column: Column, plan: Source) -> str:
    """The heading, if it names a unit, as "Pump 7" does, and not a quantity."""
    names_unit = "unit" in column.meanings or any(map(str.isdigit, column.heading))
    quantity = "value" in column.meanings or measures(column.heading) or column.heading == plan.value
    return column.heading if not quantity and (names_unit or (plan.time and not plan.value)) else "1"


def _time_cells(columns: Columns) -> Cells:
    """One for each row of the table, or for each column if the times stand across the top."""
    time, across, lines = columns.others.get("time"), columns.across, columns.values[0].lines
    if across:
        return Cells("", np.array(across, dtype=object), np.full(len(across), lines[0] - 1))
    if time is None:
        return Cells("", np.zeros(len(lines), dtype=object), lines)
    cells = time.cells
    if time.kind == "clock":
        unit = time_unit(time.heading, "hours")
        cells = np.array([duration(cell, unit) for cell in time.distinct], dtype=object)[time.codes]
    elif "clock" in columns.others:
        days = (str(day).removesuffix(" 00:00:00") for day in cells)
        pairs = zip(days, columns.others["clock"].cells, strict=True)
        cells = np.array([day if is_missing(day) else f"{day} {hour}" for day, hour in pairs], dtype=object)
    return Cells(time.name, cells, lines)
