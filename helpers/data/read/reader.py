"""From a file or a DataFrame, as people keep them, to its rows in order."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from itertools import takewhile
from os import PathLike
from pathlib import Path
from typing import Literal

import pandas as pd

from helpers.checks import checked_flags
from helpers.data.read.cells import as_text
from helpers.data.read.dates import are_years
from helpers.data.read.events import counted_once
from helpers.data.read.measures import check_alike, measures, time_unit
from helpers.data.read.names import check_keys, check_spellings
from helpers.data.read.numbers import measure_of
from helpers.data.read.order import in_order
from helpers.data.read.roles import assign_roles
from helpers.data.read.rows import Parser
from helpers.data.read.sheets import read_cells
from helpers.data.read.table import Column, columns_of_frame, columns_of_sheet
from helpers.data.read.words import FAILED, REPLACED, UNKNOWN
from helpers.data.source import ROLES, Source
from helpers.errors import InputError
from helpers.spelling import counted, listing

# A meter counts from when a unit was new. A calendar, such as a column of years, does not.
Clock = Literal["date", "meter", "calendar", "none"]


@dataclass(frozen=True, eq=False)
class Table:
    rows: pd.DataFrame  # as `rows` and `order` describe them
    source: Source
    clock: Clock
    time_label: str
    value_label: str
    notes: tuple[str, ...] = ()
    roles: dict[str, str] = field(default_factory=dict)  # of every column, by heading
    unsure: Sequence[str] = ()  # positions whose latest reading is uncertain


@checked_flags
def read_table(
    source: object,
    *,
    unit: str | Sequence[str] | None = None,
    time: str | None = None,
    value: str | None = None,
    event: str | None = None,
    group: str | None = None,
    limit: str | None = None,
    usage: str | None = None,
    installed: str | None = None,
    meter: Literal["part", "machine", None] = None,
    decimal: Literal["point", "comma", None] = None,
    dates: Literal["day-first", "month-first", "year-first", None] = None,
    sheet: str | None = None,
    encoding: str | None = None,
    snapshot: bool = False,
    like: Source | None = None,
) -> Table:
    """The keywords are those of `read_readings`."""
    plan, keys = like or Source(), () if unit is None else unit if isinstance(unit, list | tuple) else [unit]
    named = zip(ROLES, (time, value, event, group, limit, usage, installed), strict=True)
    flags = Source.model_validate(
        {role: as_text(name) for role, name in named if name is not None}
        | {"unit": list(map(as_text, keys)), "decimal": decimal, "dates": dates, "sheet": sheet}
        | {"file": Path(source).name if isinstance(source, str | PathLike) else "", "encoding": encoding}
        | {"ages": meter == "part" if meter else plan.ages, "accept": plan.accept, "keep": plan.keep}
        | {"event_named": event is not None or plan.event_named}
    )
    everything, separator, notes = _columns(source, flags, plan)
    columns = assign_roles(everything, flags, plan, snapshot=snapshot)
    parser, timing = Parser(columns, separator, flags, plan, notes=notes), columns.others.get("time")
    with _source(parser).named_in_errors():
        rows, read = parser.rows(blanks=snapshot), _source(parser)
        years = are_years(rows["time"]) and (timing is None or time_unit(timing.heading, "") == "years")
        clock: Clock = "date" if read.dated else "calendar" if years or rows["time"].min() < 0 else "meter"
        clock = clock if timing or columns.across else "none"
        if like:
            notes += check_alike(read, like, rows["value"].abs().max(), timed=clock != "none")
        check_spellings(rows)
        rows, unsure = in_order(rows, metered=clock == "meter", dated=read.dated)
        if not (flags.unit or columns.wide):
            check_keys(rows, columns, answered=plan.ignored)
        rows = _with_events(rows, notes, snapshot=snapshot)

    roles = dict.fromkeys(columns.unit, "unit") | dict.fromkeys(columns.values, "value")
    roles |= {each: role for role, each in columns.others.items()} | dict.fromkeys(columns.events, "event")
    return Table(
        rows,
        read,
        clock,
        (timing and timing.heading) or read.time_measure or "time",
        read.value or "value",
        tuple(notes),
        {each.name: roles.get(each, "ignored").replace("_", " ") for each in everything},
        unsure,
    )


def _columns(source: object, flags: Source, plan: Source) -> tuple[list[Column], str | None, list[str]]:
    """The columns, their separator if they have one, and notes."""
    if isinstance(source, pd.DataFrame | pd.Series):
        return columns_of_frame(source), None, []
    if not isinstance(source, str | PathLike):
        raise InputError(
            f"Readings come from a path, a DataFrame or a Series, not a {type(source).__name__}."
        )
    cells, lines, separator = read_cells(Path(source).expanduser(), flags, plan)
    known = [name for each in (flags, plan) for name in (*each.unit, each.time, each.value) if name]
    columns, notes = columns_of_sheet(cells, lines, known)
    # Between commas, an unquoted 0,5 falls into two cells, and its first half would pass for the number.
    for column in takewhile(lambda column: not column.heading, reversed(columns)):
        if separator == "," and column.kinds["number"]:
            raise InputError(
                f"{replace(column, name='').at(column.filled)} stands beyond the last heading. "
                "Put numbers that contain commas in quotes, or give the column a heading."
            )
    return columns, separator, notes


def _source(parser: Parser) -> Source:
    """How the file is read, as far as is known yet."""
    columns, time = parser.columns, parser.columns.others.get("time")
    value = columns.values[0] if len(columns.values) == 1 and not columns.across else None
    used = columns.others | {"value": value, "event": next(iter(columns.events), None)}
    stated = columns.others["measure"].texts if "measure" in columns.others else [columns.values[0].measure]
    stated = list({min(measures(text), default=""): text for text in set(stated) if text}.values())
    if len(stated) > 1:
        raise InputError(f"The readings mix {listing(sorted(stated))}. Convert them to one unit of measure.")
    time_measure = time.measure if time else measure_of("".join(columns.across[:1]))
    return parser.flags.model_copy(
        update={role: getattr(used.get(role), "name", None) for role in (*ROLES, "stated_limit")}
        | {role: tuple(each.name for each in getattr(columns, role)) for role in ("unit", "ignored")}
        | {
            "time_measure": time_unit(time.heading, "hours")
            if time and time.kind == "clock"
            else time_measure
        }
        | {"value_measure": "".join(stated), "dated": parser.dated}
        | {"decimal": parser.decimal, "dates": parser.dates}
    )


def _with_events(rows: pd.DataFrame, notes: list[str], *, snapshot: bool) -> pd.DataFrame:
    """With each event once, and a row for each time in a column such as "date of failure"."""
    rows = rows.assign(stint=rows["opens"].cumsum())
    for role, event in (("failed at", FAILED), ("replaced at", REPLACED)):
        if role in rows:
            ends = rows.dropna(subset=role).drop_duplicates(["stint", role])
            ends = ends[(event == FAILED) | (ends[role] <= rows["time"].max())]  # a later one is only a plan
            ends = ends.assign(time=ends[role], value=float("nan"), event=event, restart=False)
            rows = pd.concat([rows, ends]).sort_values(["stint", "time"], kind="stable", ignore_index=True)
    rows["opens"] = ~rows.pop("stint").duplicated()
    if not rows["event"].any():
        return rows
    unknown, last = rows[rows["event"] == UNKNOWN], ~rows["position"].duplicated(keep="last")
    for word, lines in unknown.groupby("word")["line"] if len(unknown) else ():
        if last[lines.index].mean() > 0.7 and len(lines) < len(rows) / 2 and not snapshot:
            raise InputError(
                f"Line {lines.iloc[0]}: cannot tell whether the event {word!r} ended a life. "
                "Write 'failed', 'replaced' or 'running' instead."
            )
    if len(unknown):
        words = listing([word[:40] for word in unknown["word"].unique()])
        notes.append(f"Took {words} to mean that a unit runs on. An end is 'failed' or 'replaced'.")
    if dead := len(rows) - len(rows := counted_once(rows).reset_index(drop=True)):
        notes.append(f"Left out {counted(dead, 'row')} after a failure.")
    return rows
