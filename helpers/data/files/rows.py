"""A long table of numbers, whatever the file's layout. It has a row for each reading or event.

Its columns are the `position` that the log names, the `time` (dates count in days since 1970), the `value`
(NaN beside an event with no reading), the `event` bits and any unclear `word`, the `row` and `line` that it
came from, and one for each role of the columns beside the readings.
"""

import re
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.data.files.cells import Cells, is_missing
from helpers.data.files.columns import Columns, read_events
from helpers.data.files.dates import are_years, dates_from_numbers, is_date
from helpers.data.files.events import DUE, ENDS, FAILED, UNKNOWN
from helpers.data.files.layout import Layout
from helpers.data.files.measures import DAYS, days_per, duration, measures, time_unit
from helpers.data.files.parsing import Parser
from helpers.data.files.sheets import MAX_READINGS, UNCALCULATED, check_size
from helpers.data.files.table import Column, joint_codes
from helpers.data.source import Source
from helpers.errors import InputError
from helpers.spelling import counted, listing

# A meter counts from when a unit was new. A calendar, such as a column of years, does not.
Clock = Literal["date", "meter", "calendar", "none"]


@dataclass
class Remarks:
    in_service: bool  # then what is unclear about one position is a doubt, and does not stop the rest
    notes: list[str] = field(default_factory=list)
    doubts: dict[str, str] = field(default_factory=dict)


def whose(rows: pd.DataFrame) -> str:
    return listing(rows["position"].dropna().drop_duplicates().sort_values().tolist())


def read_rows(columns: Columns, parser: Parser, remarks: Remarks) -> tuple[pd.DataFrame, Clock]:
    """In the file's order."""
    rows, times, values = _melted(columns, parser.plan)
    named, event = rows["position"].notna().to_numpy(), rows["event"].to_numpy()
    is_reading = named & times.filled & values.filled
    is_event = named & (event != 0) & (times.filled | (event & ENDS > 0))
    if not is_reading.any():
        raise InputError("There are no readings: no row has a unit, a time and a value.")
    check_size(is_reading.sum(), MAX_READINGS, "readings")

    # Gaps are normal in a wide table, where units start and end at different times.
    expected = (named | times.filled) & (~is_event | (event == UNKNOWN)) & (len(columns.layout.values) == 1)
    if len(lost := rows[(values.filled | expected) & ~is_reading]):
        where = f" ({whose(lost)})" if whose(lost) else ""
        remarks.notes.append(f"Left out {counted(len(lost), 'reading')} with no unit, time or value{where}.")
    if remarks.in_service:
        untimed = rows["position"][named & values.filled & ~times.filled]
        remarks.doubts |= dict.fromkeys(untimed, "one of its readings has no time")

    wanted = is_reading | is_event
    time, value, clock = _parse(times.take(wanted), values.take(is_reading), columns, parser)
    rows = rows[wanted].assign(time=time, value=pd.Series(value, rows.index[is_reading]))
    if np.isnan(time).any():  # an event with no time happened at the row above
        by_unit = rows.groupby("position", observed=True)["time"]
        rows["time"] = by_unit.ffill().fillna(by_unit.transform("max")).fillna(np.nanmax(time))
    for role, fact in _facts(columns, parser, clock == "date", remarks).items():
        rows[role] = fact[rows["row"]]
    return rows, clock


def _melted(columns: Columns, plan: Source) -> tuple[pd.DataFrame, Cells, Cells]:
    """A row, a time and a value for each cell of readings. A row with none is kept, for its event."""
    layout, first = columns.layout, columns.layout.values[0]
    _check_calculated(*layout.unit, layout.time, *layout.values, *columns.events)
    position = _positions(layout, plan)
    rows = pd.DataFrame({"row": range(len(first.lines)), "line": first.lines, "event": 0}, dtype=np.int32)
    for each in columns.events:
        bits = read_events(each, position.codes).astype(np.int32)
        rows["event"] |= bits
        rows["word"] = np.where(bits & (DUE | UNKNOWN), each.texts, rows.get("word"))
    if len(layout.values) == 1 and not layout.across:
        return rows.assign(position=position), _time_cells(columns), first

    filled = np.stack([each.filled for each in layout.values])
    column, row = np.nonzero(filled | ~filled.any(axis=0))
    values = Cells("", np.stack([each.cells for each in layout.values])[column, row], first.lines[row])
    rows = rows.take(row).reset_index(drop=True).assign(position=position[column if layout.wide else row])
    return rows, _time_cells(columns).take(column if layout.across else row), values


def _check_calculated(*columns: Column | None) -> None:
    for column in filter(None, columns):
        if UNCALCULATED in column.distinct:
            raise InputError(
                f"Line {column.lines[column.cells == UNCALCULATED][0]}: column {column.name!r} holds "
                "formulas with no stored values. Open the workbook in a spreadsheet program, and save it."
            )


def _positions(layout: Layout, plan: Source) -> pd.Categorical:
    """The name on each row of the table, or of each column in a wide one. Pump 2 comes before pump 10."""
    if layout.unit:
        fill = layout.time is not None or len(layout.unit) > 1
        parts = [_names(column) if fill else column.texts for column in layout.unit]
    elif layout.wide:
        parts = [np.array([column.name for column in layout.values], dtype=object)]
    else:
        parts = [np.full(len(layout.values[0].cells), _lone_name(layout.values[0], plan), dtype=object)]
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
    time, across, lines = columns.layout.time, columns.layout.across, columns.layout.values[0].lines
    if across:
        return Cells("", np.array(across, dtype=object), np.full(len(across), lines[0] - 1))
    if time is None:
        return Cells("", np.zeros(len(lines), dtype=object), lines)
    cells = time.cells
    if time.kind == "clock":
        unit = time_unit(time.heading, "hours")
        cells = np.array([duration(cell, unit) for cell in time.distinct], dtype=object)[time.codes]
    elif "clock" in columns.beside:
        days = (str(day).removesuffix(" 00:00:00") for day in cells)
        pairs = zip(days, columns.beside["clock"].cells, strict=True)
        cells = np.array([day if is_missing(day) else f"{day} {hour}" for day, hour in pairs], dtype=object)
    return Cells(time.name, cells, lines)


def _parse(times: Cells, values: Cells, columns: Columns, parser: Parser) -> tuple[Array, Array, Clock]:
    time, across = columns.layout.time, columns.layout.across
    headed_date = time is not None and "date" in time.meanings
    dated = time.kind == "date" or (headed_date and time.kind == "text") if time else is_date(times.cells[0])
    if dated:
        others = filter(None, (columns.beside.get("installed"), *columns.event_times))
        days = parser.days(times, *(each for each in others if each.kind == "date"))
        return days, parser.numbers(values)[0], "date"
    value, numbers = parser.numbers(values, times)
    if (numbered_days := dates_from_numbers(numbers, headed_date=headed_date)) is not None:
        return numbered_days, value, "date"
    if not (time or across):
        return numbers, value, "none"
    years = are_years(numbers) and (time is None or time_unit(time.heading, "") == "years")
    return numbers, value, "calendar" if years or np.nanmin(numbers) < 0 else "meter"


def _facts(columns: Columns, parser: Parser, dated: bool, remarks: Remarks) -> dict[str, Array]:
    """The columns beside the readings by role, with an entry for each row of the table."""
    beside, facts = dict(columns.beside), {}
    for column in columns.event_times:
        beside["failed at" if column.event & FAILED else "replaced at"] = column
    if "installed" in beside and beside["installed"].holds_dates and not dated:
        beside["installed on"] = beside.pop("installed")  # it gives no age, but helps with the usage
    for role, column in beside.items():
        if role in ("failed at", "replaced at") and column.holds_dates != dated:
            remarks.notes.append(f"Did not use {column.name!r}, which is not in the units of the times.")
        elif role in ("installed", "failed at", "replaced at", "limit", "usage"):
            facts[role] = parser.column(column, dated=dated and role not in ("limit", "usage"))
        elif role in ("date", "installed on", "age", "nominal", "stated_limit"):
            try:
                facts[role] = parser.column(column, dated=role in ("date", "installed on"))
            except InputError as error:  # nobody asked for these, so a file is not refused for them
                remarks.notes.append(f"Did not use {column.name!r}. {error}")
    if "age" in facts:
        facts["age"] *= DAYS[time_unit(beside["age"].heading, "days")]
    if "usage" in facts:
        facts["usage"] /= days_per(beside["usage"].heading)
        if (facts["usage"] < 0).any():
            raise InputError(f"The usage in column {beside['usage'].name!r} cannot be negative.")
    if "group" in beside:
        names = _names(beside["group"])
        facts["group"] = np.where(names == "", np.nan, names)
    return facts
