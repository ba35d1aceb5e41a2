"""From a file or a DataFrame, as people keep them, to validated readings."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import takewhile
from os import PathLike
from pathlib import Path
from typing import Literal, TypeAlias

import numpy as np
import pandas as pd

from helpers.arrays import Array
from helpers.checks import checked_flags
from helpers.data.files.cells import as_text
from helpers.data.files.columns import FLAGS, Columns, assign_columns
from helpers.data.files.keys import further_keys
from helpers.data.files.layout import headings
from helpers.data.files.lives import find_lives
from helpers.data.files.measures import check_alike, measures, time_unit
from helpers.data.files.numbers import measure_of
from helpers.data.files.parsing import Parser
from helpers.data.files.rows import Remarks, read_rows
from helpers.data.files.sheets import read_cells
from helpers.data.files.table import Column, columns_of_frame, columns_of_sheet
from helpers.data.readings import TRAIT, Readings, complete_units
from helpers.data.source import Source
from helpers.errors import InputError
from helpers.spelling import counted, listing

MOST_TRAIT_VALUES = 20

Readable: TypeAlias = str | Path | pd.DataFrame | pd.Series | Readings


@checked_flags
def read_readings(
    source: Readable,
    *,
    unit: str | Sequence[str] | None = None,
    time: str | None = None,
    value: str | None = None,
    event: str | None = None,
    group: str | None = None,
    limit: str | None = None,
    usage: str | None = None,
    installed: str | None = None,
    decimal: Literal["point", "comma", None] = None,
    dates: Literal["day-first", "month-first", "year-first", None] = None,
    sheet: str | None = None,
    encoding: str | None = None,
    snapshot: bool = False,
    like: Source | None = None,
) -> Readings:
    """Read a long or wide table from CSV, TSV, xlsx or pandas, with a unit for each life that it records.

    `unit` to `installed` name columns. `group`, `limit` and `usage` are read only if named, and the others
    are inferred. `decimal` and `dates` settle cells that can be read in two ways.

    `snapshot` is for units in service: the time column may be absent, and what is unclear about one unit
    goes in its `doubt` and does not stop the rest. `like` is the source of a plan: its columns are used
    if the table has them, and readings or times in other units are refused.
    """
    if isinstance(source, Readings):
        return source
    keys = () if unit is None else unit if isinstance(unit, list | tuple) else [unit]
    named = dict(zip(FLAGS, (time, value, event, group, limit, usage, installed), strict=True))
    flags = Source.model_validate(
        {role: as_text(name) for role, name in named.items() if name is not None}
        | {"unit": [as_text(name) for name in keys], "decimal": decimal, "dates": dates}
        | {"sheet": sheet, "encoding": encoding or (like and like.encoding)}
        | {"file": Path(source).name if isinstance(source, str | PathLike) else ""}
    )
    table, separator, notes = _read_table(source, flags, like or Source())
    columns = assign_columns(table, flags, like, snapshot=snapshot)
    parser = Parser(separator, flags, like or Source())
    with _source(parser, columns).named_in_errors():
        return _read(columns, parser, like, in_service=snapshot).noting(*notes)


def _read_table(source: object, flags: Source, plan: Source) -> tuple[list[Column], str | None, list[str]]:
    """The columns, their separator if they have one, and notes."""
    if isinstance(source, pd.DataFrame | pd.Series):
        return columns_of_frame(source), None, []
    if not isinstance(source, str | PathLike):
        raise InputError(
            f"Readings come from a path, a DataFrame or a Series, not a {type(source).__name__}."
        )
    path = Path(source).expanduser()
    cells, separator = read_cells(path, sheet=flags.sheet, usual_sheet=plan.sheet, encoding=flags.encoding)
    known = [name for each in (flags, plan) for name in (*each.unit, each.time, each.value) if name]
    columns, notes = columns_of_sheet(cells, known)
    # Between commas, an unquoted 0,5 falls into two cells, and its first half would pass for the number.
    for column in takewhile(lambda column: not column.heading, reversed(columns)):
        if separator == "," and column.kinds["number"]:
            raise InputError(
                f"{replace(column, name='').at(column.filled)} stands beyond the last heading. "
                "Put numbers that contain commas in quotes, or give the column a heading."
            )
    return columns, separator, notes


def _read(columns: Columns, parser: Parser, like: Source | None, *, in_service: bool) -> Readings:
    rows, clock = read_rows(columns, parser, remarks := Remarks(in_service))
    if keys := further_keys(rows, columns):
        if parser.flags.unit:
            flags = " ".join(f"--unit {column.name!r}" for column in (*columns.layout.unit, *keys))
            raise InputError(f"Each unit has several paths, told apart by {headings(keys)}. Set {flags}.")
        columns = columns.with_keys(keys)
        renamed, _ = read_rows(columns, parser, Remarks(in_service, doubts=remarks.doubts))
        rows = renamed.loc[rows.index]

    layout, notes = columns.layout, remarks.notes
    source = _source(parser, columns).model_copy(update={"dated": clock == "date"})
    if like:
        notes += check_alike(source, like, timed=clock != "none")
    if layout.guessed:
        wide = f" The readings are in {headings(layout.values)}." * (len(layout.values) > 1)
        notes.insert(0, source.columns_used + wide)

    rows, lives = find_lives(rows, clock, remarks)
    epoch = np.floor(rows["time"].min()) if source.dated else 0.0
    units = lives[lives["read"]].drop(columns=["read", "present", "time"])
    unread = lives[~lives["read"]].drop(columns="read")
    if "installed" in rows and not parser.flags.installed and units["age_known"].any():
        notes.append(f"Counted each unit's age from {source.installed!r}.")
    if silent := unread.index[unread["ended"] != "running"].tolist():
        notes.append(f"{counted(len(silent), 'unit')} ended with no reading: {listing(silent)}.")
    return Readings(
        tuple(units.index),
        pd.factorize(rows["life"])[0],
        rows["time"].to_numpy() - epoch,
        rows["value"].to_numpy(copy=True),
        time_label=(layout.time and layout.time.heading) or source.time_measure or "time",
        value_label=source.value or "value",
        epoch=str(np.datetime64(int(epoch), "D")) if source.dated else None,
        notes=tuple(notes),
        units=complete_units(units.assign(**_traits(columns.rest, rows))),
        unread=unread.assign(time=unread["time"] - epoch),
        timed=clock != "none",
        source=source,
    )


def _source(parser: Parser, columns: Columns) -> Source:
    """How the file is read, as far as is known yet."""
    layout, beside = columns.layout, columns.beside
    value = layout.values[0] if len(layout.values) == 1 and not layout.across else None
    used = {"time": layout.time, "value": value, "event": next(iter(columns.events), None)}
    used |= {role: beside.get(role) for role in ("group", "limit", "usage", "installed", "stated_limit")}
    value_measure = _stated_measure(beside["measure"]) if "measure" in beside else layout.values[0].measure
    time_measure = layout.time.measure if layout.time else measure_of("".join(layout.across[:1]))
    if layout.time and layout.time.kind == "clock":
        time_measure = time_unit(layout.time.heading, "hours")
    return parser.flags.model_copy(
        update={role: column and column.name for role, column in used.items()}
        | {"unit": tuple(column.name for column in layout.unit)}
        | {"time_measure": time_measure, "value_measure": value_measure}
        | {"decimal": parser.decimal, "dates": parser.dates}
        | {"ages": parser.plan.ages, "nominal": parser.plan.nominal}
    )


def _stated_measure(column: Column) -> str:
    stated = list({min(measures(text)): text for text in pd.unique(column.texts) if measures(text)}.values())
    if len(stated) > 1:
        raise InputError(
            f"Column {column.name!r} mixes {listing(stated)}. Convert the readings to one unit of measure."
        )
    return stated[0]


def _traits(rest: list[Column], rows: pd.DataFrame) -> dict[str, Array]:
    """The columns that keep one of a few values throughout each life, for the units table."""
    traits = {}
    for column in rest:
        if 1 < column.variety <= MOST_TRAIT_VALUES + 1 and column.kind in ("text", "number"):
            texts = pd.Series(column.texts).where(column.filled).iloc[rows["row"]]
            by_life = texts.groupby(rows["life"].to_numpy())
            values = by_life.first()
            if by_life.nunique().max() == 1 and 1 < values.nunique() < values.count():
                traits[TRAIT + column.name] = values.fillna("").to_numpy()
    return traits
